"""Checks put in front of a call that selects a GPU."""

from __future__ import annotations

from typing import NamedTuple

import libcst as cst

from devlint.findings import Edit
from devlint.fixes import edits, layout, leaders
from devlint.fixes.edits import Edits
from devlint.fixes.imports import Spelling, spell
from devlint.fixes.proposal import Proposal, propose
from devlint.fixes.ranks import group_rank, read_rank
from devlint.fixes.safety import selections
from devlint.knowledge import Knowledge
from devlint.syntax import expressions, scopes
from devlint.syntax.nodes import dotted_name
from devlint.syntax.sites import Site
from devlint.tracer.facts import CodeFact, DeviceUse, ProcessGroup
from devlint.tracer.logic.values import Form, Symbol
from devlint.tracer.trace import Trace


class _Rank(NamedTuple):
    """A short expression for the rank, with the lines above the call and the edits that make it available."""

    text: str
    lines: list[str]
    changes: list[Edit]
    is_integer: bool = False


def propose_guard(
    trace: Trace, use: DeviceUse, message: str, *, skip_if: str = "", check_count: bool = True
) -> Proposal | None:
    """Raises a clear error for a rank with no GPU. With `skip_if`, such as `-1`, that value selects nothing."""
    if not selections.always_takes_index(trace, use):
        return None
    form = selections.form_of_index(trace, use)
    changes = _guard_selection(use, trace.known, form, skip_if=skip_if, check_count=check_count)
    return propose(message, changes, selections.guard_proof(use, form), concerns=[use.site])


def _guard_selection(
    use: DeviceUse, known: Knowledge, form: Form | None, *, skip_if: str = "", check_count: bool = True
) -> Edits:
    statement, named = use.site.statement, _name_rank(use)
    if named is None or type(statement.node) is not cst.Expr:
        return None
    if use.site.is_within(cst.BaseComp, cst.IfExp, cst.BooleanOperation) or type(use.site.scope.node) is cst.Lambda:
        return None
    rank, lines, changes, is_integer = named
    unit, check = layout.indent_unit(statement), []
    if check_count:
        count = _count(use, known)
        if count is None:
            return None
        form = "int" if is_integer else form
        number = {"int": rank, "str": f"int({rank})"}.get(form or "", f"isinstance({rank}, int) and {rank}")
        complaint = layout.quoted(f"local rank {{{rank}}} has no GPU: start one process per visible GPU", statement)
        check, changes = (
            [f"if {number} >= {count.text}:", f"{unit}raise RuntimeError(f{complaint})"],
            [*changes, *count.imports],
        )
    if not skip_if:
        return [*edits.insert_above(statement, [*lines, *check]), *changes]
    test = f"if {rank} {'is not' if skip_if == 'None' else '!='} {skip_if}:"
    opening = edits.insert_above(statement, [*lines, test, *(unit + line for line in check)], deeper=unit)
    replaced = [statement.source.offsets(change.span) for change in changes]
    breaks = [at for at in layout.line_breaks(statement) if not any(start < at <= end for start, end in replaced)]
    return [*opening, *(edits.splice(statement.source, at, at, unit) for at in breaks), *changes]


def _name_rank(use: DeviceUse) -> _Rank | None:
    if use.index is None:
        return None
    index, statement = use.index.site, use.site.statement
    name = dotted_name(index.node)
    if statement.node not in index.ancestors():
        if name and _still_holds(index, statement):
            return _Rank(name, [], [])
        device = dotted_name(use.argument.node) if use.argument and use.is_from_device_object else ""
        if not device or index.scope != statement.scope or use.api.framework != "torch":
            return None
        is_built_once = [each.role for each in scopes.lookup(statement, device).bindings] == ["assignment"]
        return _Rank(f"{device}.index", [], [], is_integer=True) if is_built_once else None
    if name:
        return _Rank(name, [], [])
    fresh = edits.unused_name(index, "local_rank", "gpu_index", "selected_gpu")
    if fresh is None or type(statement.scope.node) is cst.ClassDef:  # There it would become an attribute.
        return None
    return _Rank(fresh, [f"{fresh} = {layout.on_one_line(index)}"], edits.replace(index, fresh))


def _count(use: DeviceUse, known: Knowledge) -> Spelling | None:
    counter = spell(use.site, use.api.count) if use.api.count else None
    if counter is None:
        return None
    gives_list = known.apis[use.api.count].returns == "devices"
    return counter._replace(text=f"len({counter.text}())" if gives_list else f"{counter.text}()")


def select_after(group: ProcessGroup) -> Edits:
    """Selects each rank's GPU just after the process group starts."""
    statement, select = group.site.statement, spell(group.site, "torch.cuda.set_device")
    rank = group_rank(group, statement)
    if select is None or rank is None:
        return None
    return [*select.imports, *rank.imports, *edits.insert_below(statement, f"{select.text}({rank.text})")]


def select_before(touch: CodeFact, selection: DeviceUse) -> Edits:
    """Makes a selection above the code that leads to an earlier use of the current GPU."""
    place = next((site for site in (touch.site, *touch.when.callers) if site.scope == selection.site.scope), None)
    if place is None or selection.argument is None or type(selection.site.parent) is not cst.Expr:
        return None
    statement = place.statement
    if selection.site.block.node not in statement.ancestors() or type(statement.parent) is cst.If:
        return None  # The selection has a condition that the use lacks, or the use is in an `elif`.
    if not leaders.is_sure_to_run(selection.site, statement):
        return None  # An exit in between may keep a process that has no rank from the selection.
    index = selection.index.value if selection.index else None
    reads_local_rank = isinstance(index, Symbol) and any(map(_is_launchers_local_rank, (index, *index.inputs)))
    # Any other expression may need a call in between, which fills in the options or starts the group.
    is_plain = reads_local_rank or type(selection.argument.node) is cst.Name
    if is_plain and _means_same_at(selection.site, statement):
        return edits.insert_above(statement, [layout.on_one_line(selection.site)])
    select, rank = spell(statement, "torch.cuda.set_device"), read_rank(statement, "LOCAL_RANK")
    if not reads_local_rank or select is None or rank is None:
        return None
    return [*select.imports, *rank.imports, *edits.insert_above(statement, [f"{select.text}({rank.text})"])]


def _is_launchers_local_rank(value: object) -> bool:
    return isinstance(value, Symbol) and value.origin is not None and value.origin.name == "LOCAL_RANK"


def _means_same_at(expression: Site, earlier: Site) -> bool:
    names = filter(None, (dotted_name(part.node) for part in expressions.parts(expression)))
    if any(scopes.is_rebound_between(earlier, name, earlier.start, expression.start) for name in names):
        return False
    bound = (name for name in expressions.variable_names(expression) if scopes.lookup(earlier, name).bindings)
    return all(scopes.is_available(earlier, name) for name in bound)


def _still_holds(index: Site, statement: Site) -> bool:
    """Whether a name that built a device a few lines up is certainly bound, to the same value, at the statement."""
    built = index.statement
    if built.fragment is not statement.fragment:
        return False
    is_rebound = scopes.is_rebound_between(index, dotted_name(index.node), built.start, statement.start)
    return built.block == statement.block and built.start < statement.start and not is_rebound
