"""Code frames: numbered source lines with spans underlined, and what a fix would make of them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from devlint.findings import Edit, Fix, Span
from devlint.report.text import Line, Piece, inert, line
from devlint.sources.excerpts import Excerpts

GUTTER_STYLE = "bright_blue"
_WIDEST_CODE = 160
_LEAD_IN = 60
_MOST_ROWS_MARKED = 4
_MOST_ROWS_PREVIEWED = 8


class Underline(NamedTuple):
    span: Span
    label: str
    symbol: str
    style: str


def gutter(width: int, text: object = "") -> Piece:
    return f"{text!s:>{width}} | ", GUTTER_STYLE


def frame(marks: Sequence[Underline], excerpts: Excerpts, width: int) -> Iterator[Line]:
    """`marks` lie in one file or cell. `width` is that of the line numbers."""
    lines = excerpts.lines(marks[0].span)
    marks_by_row: dict[int, list[Underline]] = {}
    for mark in marks:
        for row in _marked_rows(mark.span):
            if row <= len(lines):
                marks_by_row.setdefault(row, []).append(mark)

    previous = None
    for row, row_marks in sorted(marks_by_row.items()):
        if previous is not None and row == previous + 2:
            yield line(gutter(width, row - 1), (_clipped(lines[row - 2]), "dim"))
        elif previous is not None and row > previous + 2:
            yield line((f"{'':>{width}} :", GUTTER_STYLE))
        previous = row
        yield from _marked_line(lines[row - 1], row, row_marks, width)


def _marked_rows(span: Span) -> range:
    last = span.end.row - 1 if span.end.column == 1 and span.end.row > span.start.row else span.end.row
    return range(span.start.row, min(last, span.start.row + _MOST_ROWS_MARKED - 1) + 1)


def _marked_line(text: str, row: int, marks: list[Underline], width: int) -> Iterator[Line]:
    shown_from = None
    for mark in marks:
        span = mark.span
        start = span.start.column - 1 if row == span.start.row else len(text) - len(text.lstrip())
        end = span.end.column - 1 if row == span.end.row else len(text.rstrip())
        left = _window_for(text, start)
        if left != shown_from:
            yield line(gutter(width, row), _clipped(text, left))
            shown_from = left
        indent = _cells(("..." if left else "") + text[left:start])
        length = max(_cells(text[start : min(end, left + _WIDEST_CODE)]), 1)
        label = mark.label if row == _marked_rows(span)[-1] else ""
        yield line(gutter(width), " " * indent, (f"{mark.symbol * length} {label}".rstrip(), mark.style))


def _window_for(text: str, offset: int) -> int:
    """Where to start showing a line so that `offset` is in view."""
    return offset - _LEAD_IN if len(text) > _WIDEST_CODE and offset > _WIDEST_CODE - _LEAD_IN else 0


def _clipped(text: str, left: int = 0) -> str:
    right = left + _WIDEST_CODE
    return ("..." if left else "") + _drawn(text[left:right]) + ("..." if len(text) > right else "")


def _drawn(text: str) -> str:
    return inert(text.replace("\t", "    "))


def _cells(text: str) -> int:
    drawn = _drawn(text)
    if drawn.isascii():
        return len(drawn)
    from rich.cells import cell_len

    return cell_len(drawn)


def preview(fix: Fix, excerpts: Excerpts, width: int) -> Iterator[Line]:
    """The lines that a fix takes out, with their numbers, and those that it puts in."""
    for edits in _on_shared_rows(fix.edits):
        lines = excerpts.lines(edits[0].span)
        first, last = edits[0].span.start.row, max(edit.span.end.row for edit in edits)
        if last > len(lines):
            continue
        old = lines[first - 1 : last]
        new = _edited(old, first, edits)
        while old and new and old[-1] == new[-1]:
            old, new = old[:-1], new[:-1]
        while old and new and old[0] == new[0]:
            old, new, first = old[1:], new[1:], first + 1
        in_view = edits[0].span.start.column - 1 if len(old) == len(new) == 1 else 0
        yield from _signed("-", "red", enumerate(old, first), in_view, width)
        yield from _signed("+", "green", (("", text) for text in new), in_view, width)
        if new and not old and first <= len(lines):  # New lines have no numbers, so show what they go above.
            yield line(gutter(width, first), (_clipped(lines[first - 1]), "dim"))


def _signed(sign: str, style: str, rows: Iterable[tuple[object, str]], in_view: int, width: int) -> Iterator[Line]:
    for count, (number, text) in enumerate(rows):
        if count == _MOST_ROWS_PREVIEWED:
            yield line((f"{'':>{width}} {sign} ...", style))
            return
        code = _clipped(text, _window_for(text, in_view))
        yield line((f"{number!s:>{width}} ", GUTTER_STYLE), (f"{sign} {code}", style))


def _on_shared_rows(edits: Sequence[Edit]) -> Iterator[list[Edit]]:
    ordered = sorted(edits, key=lambda edit: (edit.span.cell or 0, edit.span.start, edit.span.end))
    for _, in_cell in groupby(ordered, key=lambda edit: edit.span.cell):
        run: list[Edit] = []
        for edit in in_cell:
            if run and edit.span.start.row > run[-1].span.end.row:
                yield run
                run = []
            run.append(edit)
        yield run


def _edited(lines: list[str], first_row: int, edits: list[Edit]) -> list[str]:
    text = "\n".join(lines)
    for edit in reversed(edits):
        start, end = (
            sum(len(above) + 1 for above in lines[: position.row - first_row]) + position.column - 1
            for position in (edit.span.start, edit.span.end)
        )
        text = text[:start] + edit.content + text[end:]
    return text.split("\n")
