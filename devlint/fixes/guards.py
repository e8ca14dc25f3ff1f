"""Checks put in front of a call that selects a GPU."""

from __future__ import annotations

import re

import libcst as cst

from devlint.findings import Edit
from devlint.fixes import edits
from devlint.fixes.edits import Edits
from devlint.fixes.imports import Spelling, spell
from devlint.fixes.indices import group_rank
from devlint.knowledge import knowledge
from devlint.syntax.nodes import dotted_name
from devlint.syntax.sites import Site
from devlint.tracer.facts import DeviceUse, ProcessGroup
from devlint.tracer.logic.values import Form


def guard_selection(use: DeviceUse, form: Form | None, *, skip_if: str = "", check_count: bool = True) -> Edits:
    """Raises a clear error for a rank with no GPU. With `skip_if`, such as `-1`, that value selects nothing."""
    statement, named = use.site.statement, _name_rank(use)
    if named is None or type(statement.node) is not cst.Expr or not edits.has_own_line(statement):
        return None
    if use.site.is_within(cst.BaseComp, cst.IfExp, cst.BooleanOperation) or type(use.site.scope.node) is cst.Lambda:
        return None
    rank, lines, changes = named
    unit, check = edits.indent_unit(statement.source), []
    if check_count:
        count = _count(use)
        if count is None:
            return None
        form = "int" if rank.endswith(".index") else form
        number = {"int": rank, "str": f"int({rank})"}.get(form or "", f"isinstance({rank}, int) and {rank}")
        complaint = edits.quoted(f"local rank {{{rank}}} has no GPU: start one process per visible GPU", statement)
        check, changes = (
            [f"if {number} >= {count.text}:", f"{unit}raise RuntimeError(f{complaint})"],
            [*changes, *count.imports],
        )
    if not skip_if:
        return [edits.insert_above(statement, [*lines, *check]), *changes]
    test = f"if {rank} {'is not' if skip_if == 'None' else '!='} {skip_if}:"
    opening = edits.insert_above(statement, [*lines, test, *(unit + line for line in check)])
    breaks = [statement.start + newline.end() for newline in re.finditer("\n", statement.text)]
    indents = [edits.splice(statement.source, offset, offset, unit) for offset in breaks]
    return [Edit(opening.span, opening.content + unit), *indents, *changes]


def _name_rank(use: DeviceUse) -> tuple[str, list[str], list[Edit]] | None:
    """A short expression for the rank, with the lines and edits that make it available."""
    if use.index is None:
        return None
    index, statement = use.index.site, use.site.statement
    name = dotted_name(index.node)
    if statement.node not in index.ancestors():
        if name and _still_holds(index, statement):
            return name, [], []
        device = dotted_name(use.argument.node) if use.argument and use.is_from_device_object else ""
        is_built_here = index.scope == statement.scope and statement.scope.text.count(f"{device} =") == 1
        return (f"{device}.index", [], []) if device and is_built_here and use.api.framework == "torch" else None
    if name:
        return name, [], []
    fresh = edits.unused_name(index, "local_rank", "gpu_index", "selected_gpu")
    if fresh is None or "\n" in index.text:
        return None
    return fresh, [f"{fresh} = {index.text}"], [Edit(index.span, fresh)]


def _count(use: DeviceUse) -> Spelling | None:
    counter = spell(use.site, use.api.count) if use.api.count else None
    if counter is None:
        return None
    gives_list = knowledge().apis[use.api.count].returns == "devices"
    return counter._replace(text=f"len({counter.text}())" if gives_list else f"{counter.text}()")


def select_after(group: ProcessGroup) -> Edits:
    """Selects each rank's GPU just after the process group starts."""
    statement, select = group.site.statement, spell(group.site, "torch.cuda.set_device")
    rank = group_rank(group, statement)
    if select is None or rank is None or not edits.has_own_line(statement):
        return None
    return [*select.imports, *rank.imports, edits.insert_below(statement, f"{select.text}({rank.text})")]


def _still_holds(index: Site, statement: Site) -> bool:
    """Whether a name that built a device a few lines up is certainly bound, to the same value, at the statement."""
    built = index.statement
    if built.fragment is not statement.fragment or built.parent is None or statement.parent is None:
        return False
    is_same_block = built.at(built.parent).parent is statement.at(statement.parent).parent
    between = statement.source.python[built.end : statement.start]
    return is_same_block and built.start < statement.start and index.text not in between
