"""Moves a write to the environment above an import."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from devlint.findings import Edit
from devlint.fixes import edits
from devlint.fixes.imports import bindings, small_statements, top_level
from devlint.knowledge import knowledge
from devlint.sources.source import Source
from devlint.syntax.nodes import descendants, dotted_name, last_name, variables
from devlint.syntax.sites import Place, Site
from devlint.tracer.trace import Trace

_ALWAYS_DEFINED = {"str", "int", "map", "list", "range", "len", "True", "False", "None"}
_WRITE = re.compile(r"\s*(?:\w+\.)?(?:environ|putenv)\b")
_NOQA = re.compile(r"#\s*noqa(?P<codes>:\s*[A-Z]+[0-9]+(?:[,\s]+[A-Z]+[0-9]+)*)?", re.IGNORECASE)


class Hoist(NamedTuple):
    edits: list[Edit]
    is_safe: bool


def hoist(trace: Trace, write: Place, variable: str, above: Site) -> Hoist | None:
    if not isinstance(write, Site) or above.source.path != write.source.path:
        return None
    moved, lines = _movable(write), list(top_level(write))
    target = next((line for line in reversed(lines) if line.start <= above.start), None)
    if moved is None or target is None or above.enclosing(cst.FunctionDef) or edits.indentation(target):
        return None
    passed = [line for line in lines if target.start <= line.start < moved.start]
    is_nested = moved not in lines
    imports = _imports_to_bring(moved, [line for line in lines if line.start < target.start], passed, is_nested)
    if not passed or imports is None or (is_nested and passed[-1] == target):
        return None
    changes = [_insertion(target, [*imports, moved], lines), *(_removal(line) for line in (*imports, moved))]
    if write.source.kind == "python" and trace.reports_e402(write.source.path):
        changes += [edit for line in passed if line not in imports for edit in _excuse_import(line)]
    is_peeked = variable in knowledge().words["peeked-variables"]
    return Hoist(changes, not is_nested and not is_peeked and all(_is_inert(trace, line, variable) for line in passed))


def _movable(write: Site) -> Site | None:
    """The write's line, or an `if` that holds nothing else, provided that nothing else makes it conditional."""
    statement = write.statement
    if not edits.has_own_line(statement) or not _WRITE.match(statement.text) or statement.parent is None:
        return None
    line = statement.at(statement.parent)
    for holder in line.ancestors():
        if type(holder) is cst.If and holder.orelse is None and list(holder.body.body) == [line.node]:
            line = line.at(holder)
        elif (
            type(holder) is cst.If and holder in write.fragment.module.body and "__name__" in line.at(holder.test).text
        ):
            break
        elif type(holder) is cst.FunctionDef:
            if holder.name.value != "main":
                return None
            break
        elif not isinstance(holder, cst.IndentedBlock | cst.Module):
            return None
    block = line.parent
    is_whole_block = type(block) is cst.IndentedBlock and len(block.body) == 1
    return None if is_whole_block or "__name__" in line.text else line


def _imports_to_bring(moved: Site, earlier: list[Site], passed: list[Site], is_nested: bool) -> list[Site] | None:
    """The standard imports and constants that must go with it. None if it needs anything else from below."""
    names = list(variables(moved.node))
    own = {
        name.value for node in descendants(moved.node) if type(node) is cst.CompFor for name in variables(node.target)
    }
    bring = []
    for name in sorted({name.value for name in names} - own - _ALWAYS_DEFINED):
        importers = [line for line in (*earlier, *passed) if name in dict(bindings(line.node))]
        if importers and importers[0] in earlier and _is_standard(importers[0]):
            continue
        if importers and _is_standard(importers[0]):
            bring.append(importers[0])
        elif not is_nested and (setter := _only_setter(name, earlier, passed)) is not None:
            bring.append(setter)
        elif is_nested or not _mentions(earlier, name) or _mentions(passed, name):
            return None
    return sorted(set(bring), key=lambda line: line.start)


def _only_setter(name: str, earlier: list[Site], passed: list[Site]) -> Site | None:
    """`NAME = "0,1"`, if nothing else up to the write names it."""
    naming = [line for line in (*earlier, *passed) if _mentions([line], name)]
    is_literal = len(naming) == 1 and re.fullmatch(rf"{name} *= *(?:\d+|\"[^\"]*\"|'[^']*')", naming[0].text)
    return naming[0] if is_literal and naming[0] in passed else None


def _mentions(lines: list[Site], name: str) -> bool:
    return any(re.search(rf"\b{name}\b", line.text) for line in lines)


def _is_standard(line: Site) -> bool:
    return all(target.partition(".")[0] in sys.stdlib_module_names for _, target in bindings(line.node))


def _is_inert(trace: Trace, line: Site, variable: str) -> bool:
    """Whether a line is known neither to touch the GPU nor to read the variable."""
    words = knowledge().words
    if imported := list(bindings(line.node)):
        is_own = len(imported) == 1 or type(small_statements(line.node)[0]) is cst.ImportFrom
        is_library = all(knowledge().is_inert(target) for _, target in imported)
        return is_library or (is_own and all(map(trace.is_inert_import, small_statements(line.node))))
    if isinstance(line.node, cst.FunctionDef):
        header = line.text.partition(":\n")[0]
        return not header.startswith("@") and header.count("(") == 1
    if not small_statements(line.node) or variable in line.text or line.text.startswith(("!", "%")):
        return False
    called = (node.func for node in descendants(line.node) if type(node) is cst.Call)
    return all(
        last_name(function) in words["inert-calls"] or _WRITE.match(dotted_name(function)) for function in called
    )


def _top_of_cell(source: Source, offset: int) -> int:
    cell = source.cell_at(offset)
    return cell.start if cell else 0


def _extent(line: Site) -> tuple[int, int]:
    """Its whole lines, with the comments that stand directly above it unless they head the file."""
    source = line.source
    first = start = edits.line_start(source, line.start)
    floor = _top_of_cell(source, start)
    while start > floor and source.text[edits.line_start(source, start - 1) : start].lstrip().startswith("#"):
        start = edits.line_start(source, start - 1)
    is_marker = re.search(r"%%|COMMAND|MAGIC|coding[:=]|^#!|:\s*(?:off|on|disable|enable)", source.text[start:first])
    return first if start == 0 or is_marker else start, min(edits.line_end(source, line.end) + 1, len(source.text))


def _text(line: Site) -> str:
    start, end = _extent(line)
    indent = edits.indentation(line)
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
    """It rewrites the target's first character, so that two hoists conflict and take turns, in order."""
    source, start = target.source, _extent(target)[0]
    imports = "".join(_text(line) for line in moving if any(bindings(line.node)))
    text = imports + ("\n" if imports else "") + "".join(_text(line) for line in moving if not any(bindings(line.node)))
    previous = lines[lines.index(target) - 1] if lines.index(target) else None
    opens_cell = start == 0 or any(cell.start == start for cell in source.cells)
    if not opens_cell and source.text[start - 2 : start] == "\n\n":
        if previous is not None and len(moving) == 1 and _WRITE.match(previous.text):
            return edits.splice(source, start - 1, start + 1, f"{text}\n{source.text[start]}")
    elif not opens_cell and previous is not None and (not imports or "__future__" in previous.text):
        text = "\n" + text
    return edits.splice(source, start, start + 1, f"{text}\n{source.text[start]}")


def _excuse_import(line: Site) -> Iterator[Edit]:
    source = line.source
    end = edits.line_end(source, line.start)
    row = source.text[line.start : end]
    if not any(bindings(line.node)) or row.endswith("\\"):
        return
    noqa = _NOQA.search(row)
    if noqa is None:
        yield edits.splice(source, end, end, "  # noqa: E402")
    elif noqa["codes"] and "E402" not in noqa["codes"]:
        yield edits.splice(source, line.start + noqa.end(), line.start + noqa.end(), ", E402")
