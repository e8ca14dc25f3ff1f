"""The source text behind a span, for reports and baselines."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path

from devlint.findings import Span
from devlint.sources.source import Source

_LONGEST_TEXT = 240
_DEFINITION = re.compile(r"\s*(?:async\s+def|def|class)\s+(\w+)")


class Excerpts:
    """Gives empty text, never an error, for a file that is unreadable or has since become shorter."""

    def __init__(self, read: Callable[[Path], Source | None]) -> None:
        self._read = read
        self._lines: dict[tuple[Path, int | None], list[str]] = {}

    def lines(self, span: Span) -> list[str]:
        """All the lines of the span's file, or of its cell in a notebook."""
        key = (span.path, span.cell)
        if key not in self._lines:
            self._lines[key] = _lines_of(self._read(span.path), span.cell)
        return self._lines[key]

    def text(self, span: Span) -> str:
        """The lines that the span touches, as one line without indentation or trailing comments."""
        touched = self.lines(span)[span.start.row - 1 : span.end.row]
        return " ".join(word for line in touched for word in _without_comment(line).split())[:_LONGEST_TEXT]

    def scope(self, span: Span) -> str:
        """The dotted name of the enclosing definitions. Indentation decides, so this is a hint and needs no parse."""
        names: list[str] = []
        depth = None
        for line in reversed(self.lines(span)[: span.start.row]):
            code = line.lstrip()
            indent = len(line) - len(code)
            if not code or code[0] in "#)" or (depth is not None and indent >= depth):
                continue
            depth = indent
            if definition := _DEFINITION.match(line):
                names.append(definition[1])
            if depth == 0:
                break
        return ".".join(reversed(names))


def _without_comment(line: str) -> str:
    if "#" not in line:
        return line
    marks = re.finditer(r"""'[^']*'|"[^"]*"|(?<!\S)#""", line)
    return line[: next((mark.start() for mark in marks if mark[0] == "#"), None)]


def _lines_of(source: Source | None, cell_number: int | None) -> list[str]:
    if source is None:
        return []
    if not source.cells:
        return source.text.split("\n")
    cell = next((cell for cell in source.cells if cell.number == cell_number), None)
    return source.text[cell.start : cell.end].split("\n") if cell else []
