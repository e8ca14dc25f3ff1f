"""Edits that follow the layout of the code around them."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import libcst as cst

from devlint.findings import Edit
from devlint.fixes import layout
from devlint.sources.source import Source
from devlint.syntax import scopes
from devlint.syntax.sites import Place, Site

Edits = Sequence[Edit] | None
"""None where no fix can be offered."""
_PRIMARIES = (cst.Name, cst.Attribute, cst.Subscript, cst.Call, cst.List, cst.ListComp)


def splice(source: Source, start: int, end: int, content: str) -> Edit:
    return Edit(source.span(start, end), content)


def replace(expression: Site, content: str) -> list[Edit]:
    """Comments within the old expression are kept, in parentheses around the new one."""
    if comments := layout.comments(expression):
        outer = layout.indentation(expression)
        inner = outer + layout.indent_unit(expression)
        content = "(\n" + "".join(f"{inner}{line}\n" for line in (*comments, content)) + f"{outer})"
    return [Edit(expression.span, content)]


def replace_statement(statement: Site, content: str) -> list[Edit]:
    """Comments within the old statement are kept, above the new one."""
    comments = layout.comments(statement)
    return [*(insert_above(statement, comments) if comments else ()), Edit(statement.span, content)]


def surround(place: Place, before: str, after: str) -> list[Edit]:
    insertions = ((place.start, before), (place.end, after))
    return [splice(place.source, offset, offset, text) for offset, text in insertions if text]


def append(site: Site, suffix: str) -> list[Edit]:
    """Adds an attribute or a method call to an expression."""
    return surround(site, "", suffix) if isinstance(site.node, _PRIMARIES) else surround(site, "(", f"){suffix}")


def insert_above(statement: Site, lines: Sequence[str], *, deeper: str = "") -> list[Edit]:
    """`deeper` is added to the statement's indentation, for lines that open a block around it."""
    splits, indent = _one_statement_a_line(statement)
    source, start = statement.source, statement.start
    if splits:
        return [*splits, splice(source, start, start, "".join(f"{line}\n{indent}" for line in lines) + deeper)]
    start = layout.line_start(source, start)
    return [splice(source, start, start, "".join(f"{indent}{line}\n" for line in lines) + deeper)]


def insert_below(statement: Site, line: str) -> list[Edit]:
    splits, indent = _one_statement_a_line(statement)
    is_last = not splits or _line_mates(statement)[-1] == statement
    end = layout.line_end(statement.source, statement.end) if is_last else statement.end
    return [splice(statement.source, end, end, f"\n{indent}{line}"), *splits]


def _line_mates(statement: Site) -> list[Site]:
    line = statement.parent
    is_simple = isinstance(line, cst.SimpleStatementLine | cst.SimpleStatementSuite)
    return [statement.at(each) for each in getattr(line, "body", ())] if is_simple else [statement]


def _one_statement_a_line(statement: Site) -> tuple[list[Edit], str]:
    """The edits that break up `if a: b` or `a; b`, and the indentation that the statement has afterwards."""
    mates, source, line = _line_mates(statement), statement.source, statement.parent
    gaps = [(one.end, other.start) for one, other in pairwise(mates)]
    indent = layout.indentation(mates[0])
    if type(line) is cst.SimpleStatementSuite:
        header = statement.at(statement.at(line).parent or line)
        indent = layout.indentation(header) + layout.indent_unit(statement)
        gaps.append((mates[0].start - len(line.leading_whitespace.value), mates[0].start))
    return [splice(source, start, end, f"\n{indent}") for start, end in gaps], indent


def unused_name(site: Site, *candidates: str) -> str | None:
    return next((name for name in candidates if scopes.is_free(site, name)), None)
