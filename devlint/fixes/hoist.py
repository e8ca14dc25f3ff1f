"""Moves a write to the environment above an import."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from devlint.findings import Edit
from devlint.fixes import edits, layout
from devlint.fixes.imports import bindings, small_statements, top_level
from devlint.sources.source import Source
from devlint.syntax import expressions, functions, scopes
from devlint.syntax.nodes import (
    descendants,
    dotted_name,
    imported_names,
    is_main_guard,
    string_value,
    variables,
)
from devlint.syntax.sites import Place, Site
from devlint.tracer.trace import Trace

_ALWAYS_DEFINED = {"str", "int", "map", "list", "range", "len", "True", "False", "None"}
_NOQA = re.compile(r"#\s*noqa(?P<codes>:\s*[A-Z]+[0-9]+(?:[,\s]+[A-Z]+[0-9]+)*)?", re.IGNORECASE)


class Hoist(NamedTuple):
    edits: list[Edit]
    moved: Site
    passed: list[Site]
    """The top-level lines that the write used to come after."""
    is_nested: bool
    """It is taken out of a function or the main block, so it now runs on import too."""


def hoist(trace: Trace, write: Place, variable: str, above: Site) -> Hoist | None:
    """Moves the write above the top-level line that holds `above`, along with the imports and constants it needs."""
    if not isinstance(write, Site) or above.source.path != write.source.path:
        return None
    moved, lines = _movable(write), list(top_level(write))
    target = next((line for line in reversed(lines) if line.start <= above.start), None)
    if moved is None or target is None or above.enclosing(cst.FunctionDef) or layout.indentation(target):
        return None
    passed = [line for line in lines if target.start <= line.start < moved.start]
    is_nested = moved not in lines
    imports = _lines_to_bring(moved, target, passed, is_nested)
    if not passed or imports is None or (is_nested and passed[-1] == target):
        return None
    # The order of two writes matters if they are of one variable, or if the second is made from the first.
    named = {string_value(node) for node in descendants(moved.node)} | {variable}
    overtaken = {name for line in passed for name in variables_written(line)}
    if overtaken & named or (overtaken and uses_unnamed_variable(moved)):
        return None
    changes = [_insertion(target, [*imports, moved], lines), *(_removal(line) for line in (*imports, moved))]
    if write.source.kind == "python" and trace.reports_e402(write.source.path):
        changes += [edit for line in passed if line not in imports for edit in _excuse_import(line)]
    return Hoist(changes, moved, [line for line in passed if line not in imports], is_nested)


def uses_unnamed_variable(line: Site) -> bool:
    """It reads or writes the environment as a whole, or under a name that is not written out."""
    for part in expressions.parts(line):
        is_getter = scopes.qualified_name(part) == "os.getenv"
        is_use = not part.is_within(cst.Import, cst.ImportFrom) and getattr(part.parent, "attr", None) is not part.node
        if is_use and (is_getter or is_environment(part)) and not all(map(string_value, _keys(part))):
            return True
    return False


def _keys(environ: Site) -> list[cst.CSTNode]:
    """What names the variables in this use. For a use of the whole, that is the use itself."""
    if (entry := expressions.subscripted(environ)) is not None:
        return [getattr(each.slice, "value", each) for each in cst.ensure_type(entry.node, cst.Subscript).slice]
    callee = environ.at(environ.parent) if environ.parent and expressions.member_read(environ) else environ
    call = callee.parent if expressions.is_called(callee) else None
    if type(call) is not cst.Call or not call.args or any(each.star for each in call.args):
        return [environ.node]
    first = call.args[0]
    if type(first.value) is cst.Dict:
        return [getattr(each, "key", each) for each in first.value.elements]
    return [] if first.keyword and expressions.member_read(environ) == "update" else [first.value]


def variables_written(line: Site) -> set[str]:
    """The environment variables that a line of simple statements sets by name."""
    names: list[str | None] = []
    for statement in filter(_is_write, map(line.at, small_statements(line.node))):
        for node in descendants(statement.node):
            if type(node) is cst.AssignTarget and type(node.target) is cst.Subscript:
                names.append(string_value(getattr(node.target.slice[0].slice, "value", node)))
            elif type(node) is cst.Expr and type(call := node.value) is cst.Call and call.args:
                keys = [each.key for each in descendants(call.args[0].value) if type(each) is cst.DictElement]
                names += [*map(string_value, keys or [call.args[0].value])]
                names += [each.keyword.value for each in call.args if each.keyword]
    return {name for name in names if name}


def _movable(write: Site) -> Site | None:
    """The write's line, or an `if` that holds nothing else, provided that nothing else makes it conditional."""
    statement = write.statement
    holder = statement.parent
    if not isinstance(holder, cst.SimpleStatementLine | cst.SimpleStatementSuite) or not _is_write(statement):
        return None
    if not all(other is statement.node or _imports_only_standard(other) for other in holder.body):
        return None
    line = statement.at(holder)
    for outer in line.ancestors():
        if is_main_guard(outer):
            continue
        if type(outer) is cst.If and outer.orelse is None and line.node in (outer.body, _only_line(outer.body)):
            line = line.at(outer)
        elif type(outer) is cst.FunctionDef:
            if not _runs_with_script(line.at(outer)):
                return None
            break
        elif not isinstance(outer, cst.IndentedBlock | cst.Module):
            return None
    is_whole_block = type(line.node) is cst.SimpleStatementSuite or _only_line(line.parent) is line.node
    is_elif = type(line.parent) is cst.If and line.parent.orelse is line.node
    return None if is_whole_block or is_elif else line


def _only_line(block: cst.CSTNode | None) -> cst.CSTNode | None:
    return block.body[0] if type(block) is cst.IndentedBlock and len(block.body) == 1 else None


def _runs_with_script(function: Site) -> bool:
    """Whether it is the script's main function: one that only top-level code names, and under no condition."""
    if type(functions.in_module(function).scope.node) is not cst.Module:
        return False
    reads = scopes.lookup(function, functions.function_name(function)).reads
    return bool(reads) and all(
        type(read.scope.node) is cst.Module and not read.is_conditional and not expressions.is_in_loop(read)
        for read in reads
    )


def _is_write(statement: Site) -> bool:
    """`os.environ[...] = ...`, a call of a method of `os.environ`, or `os.putenv(...)`, however `os` is imported."""
    node = statement.node
    heads = [statement.at(node.value)] if type(node) is cst.Expr else expressions.assignment_targets(statement)
    return len(heads) == 1 and any(map(is_environment, expressions.chain_links(heads[0])))


def is_environment(site: Site) -> bool:
    return scopes.qualified_name(site).removeprefix("os.") in ("environ", "putenv")


def _lines_to_bring(moved: Site, target: Site, passed: list[Site], is_nested: bool) -> list[Site] | None:
    """The standard imports and constants that must move with the write. None if it needs anything else from below."""
    bring = set()
    lines = [line for line in top_level(moved) if line.start < moved.start]
    for read in map(moved.at, variables(moved.node)):
        name = dotted_name(read.node)
        variable = scopes.lookup(read, name)
        is_own = bool(
            variable.bindings_between(moved.start, moved.end)
        )  # By a comprehension, or an import on its line.
        if is_own or read.is_within(cst.Import, cst.ImportFrom) or (name in _ALWAYS_DEFINED and not variable.bindings):
            continue
        if variable.scope is not None and variable.roles != {"import"}:
            return None
        if "definition" in variable.roles:
            return None  # A function may read any name of the file, and those below the import do not exist yet.
        importer = next((line for line in lines if name in dict(bindings(line.node))), None)
        if importer is not None and _is_standard(importer):
            bring |= {importer} & set(passed)
        elif is_nested:
            return None
        elif (setter := _only_setter(variable, moved)) in passed:
            bring.add(setter)
        elif not _is_settled_above(variable, target, moved):
            return None
    return sorted(bring, key=lambda line: line.start)


def _only_setter(variable: scopes.Identifier, moved: Site) -> Site | None:
    """The line `NAME = "0,1"`, if nothing else above the write names the variable."""
    found = variable.bindings_between(0, moved.start)
    if len(found) != 1 or variable.reads_between(0, moved.start):
        return None
    target = found[0].site
    value, line = expressions.assigned_value(target), target.statement.parent
    is_alone = line is not None and len(small_statements(line)) == len(expressions.assignment_targets(target)) == 1
    return target.at(line) if line and is_alone and value is not None and expressions.is_literal(value) else None


def _is_settled_above(variable: scopes.Identifier, target: Site, moved: Site) -> bool:
    """Whether the variable exists above the target, and no line in between can change it. A read can, by a method."""
    reads = variable.reads_between(0, target.start)  # A read that has run shows that `import *` brought it.
    exists = variable.bindings_between(0, target.start) or any(type(read.scope.node) is cst.Module for read in reads)
    between = target.start, moved.start
    return bool(exists) and not variable.bindings_between(*between) and not variable.reads_between(*between)


def _imports_only_standard(statement: cst.CSTNode) -> bool:
    packages = {target.partition(".")[0] for _, target in imported_names(statement)}
    return bool(packages) and packages <= sys.stdlib_module_names


def _is_standard(line: Site) -> bool:
    return all(target.partition(".")[0] in sys.stdlib_module_names for _, target in bindings(line.node))


def _top_of_cell(source: Source, offset: int) -> int:
    cell = source.cell_at(offset)
    return cell.start if cell else 0


def _extent(line: Site) -> tuple[int, int]:
    """Its whole lines, with the comments that stand directly above it unless they head the file."""
    source = line.source
    first = start = layout.line_start(source, line.start)
    floor = _top_of_cell(source, start)
    while start > floor and source.text[layout.line_start(source, start - 1) : start].lstrip().startswith("#"):
        start = layout.line_start(source, start - 1)
    is_marker = re.search(r"%%|COMMAND|MAGIC|coding[:=]|^#!|:\s*(?:off|on|disable|enable)", source.text[start:first])
    return first if start == 0 or is_marker else start, min(layout.line_end(source, line.end) + 1, len(source.text))


def _text(line: Site) -> str:
    start, end = _extent(line)
    indent = layout.indentation(line)
    return "".join(
        f"{row.removeprefix(indent)}\n" for row in line.source.text[start:end].removesuffix("\n").split("\n")
    )


def _removal(line: Site) -> Edit:
    source, (start, end) = line.source, _extent(line)
    floor = _top_of_cell(source, start)
    is_last = end == len(source.text) or any(cell.end == end for cell in source.cells)
    if start - 2 >= floor and source.text[start - 2 : start] == "\n\n" and (is_last or source.text[end] == "\n"):
        start -= 1  # It stood between blank lines, and one is enough.
    return edits.splice(source, start, end, "")


def _insertion(target: Site, moving: list[Site], lines: list[Site]) -> Edit:
    """The edit rewrites the target's first character too, so that two hoists overlap and are applied in turn."""
    source, start = target.source, _extent(target)[0]
    importing = [line for line in moving if any(bindings(line.node)) and line != moving[-1]]
    imports = "".join(map(_text, importing))
    text = imports + ("\n" if imports else "") + "".join(_text(line) for line in moving if line not in importing)
    previous = lines[lines.index(target) - 1] if lines.index(target) else None
    opens_cell = start == 0 or any(cell.start == start for cell in source.cells)
    if not opens_cell and source.text[start - 2 : start] == "\n\n":
        if (
            previous is not None
            and len(moving) == 1
            and any(_is_write(previous.at(each)) for each in small_statements(previous.node))
        ):
            return edits.splice(source, start - 1, start + 1, f"{text}\n{source.text[start]}")
    elif (
        not opens_cell
        and previous is not None
        and (not imports or any(name.startswith("__future__.") for _, name in bindings(previous.node)))
    ):
        text = "\n" + text
    return edits.splice(source, start, start + 1, f"{text}\n{source.text[start]}")


def _excuse_import(line: Site) -> Iterator[Edit]:
    """Adds `# noqa: E402` to an import that the write now stands above."""
    source = line.source
    end = layout.line_end(source, line.start)
    row = source.text[line.start : end]
    if not any(bindings(line.node)) or row.endswith("\\"):
        return
    noqa = _NOQA.search(row)
    if noqa is None:
        yield edits.splice(source, end, end, "  # noqa: E402")
    elif noqa["codes"] and "E402" not in noqa["codes"]:
        yield edits.splice(source, line.start + noqa.end(), line.start + noqa.end(), ", E402")
