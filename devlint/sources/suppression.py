"""`# noqa` and `# devlint: ignore` comments."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator

from devlint.findings import Finding
from devlint.sources.scanner import scan
from devlint.sources.source import Source

_NOQA = re.compile(r"#\s*noqa(?![\w-])(?:\s*:([^#]*))?", re.IGNORECASE)
_NATIVE = re.compile(r"#\s*devlint\s*:\s*(file-)?ignore(?:\s*\[([^\]#]*)\]|(?![\w-]|\s*[\[(:=]))", re.IGNORECASE)
_SELECTOR = re.compile(r"[A-Za-z]+\d+|GPU|[a-z]+(?:-[a-z]+)+")
_EVERY_RULE = "GPU"


def unsuppressed(source: Source, findings: Iterable[Finding]) -> list[Finding]:
    """Those of `findings`, which all lie in `source`, that no comment silences."""
    findings = list(findings)
    lowered = source.text.lower() if findings else ""
    if "noqa" not in lowered and "devlint" not in lowered:
        return findings
    suppressions = _Suppressions(source)
    return [finding for finding in findings if not suppressions.cover(finding)]


class _Suppressions:
    """A comment covers the findings that touch its line.

    On the first or last line of a statement it covers the whole statement, for a formatter moves comments there.
    """

    def __init__(self, source: Source) -> None:
        self._source = source
        self._file_wide: set[str] = set()
        self._by_row: defaultdict[int, set[str]] = defaultdict(set)
        self._from_above: defaultdict[int, set[str]] = defaultdict(set)
        comments: list[tuple[int, int]] = []
        statement_ends = {0, len(source.text) + 1, *(cell.start for cell in source.cells)}
        for mark, start, end in _marks(source):
            if mark == "comment":
                comments.append((start, end))
            elif mark == "newline":
                statement_ends.add(end)
        self._statement_starts = sorted(statement_ends)
        self._read(sorted(comments))

    def cover(self, finding: Finding) -> bool:
        start, end = self._source.offsets(finding.span)
        statement = bisect_right(self._statement_starts, start)
        first, after = self._statement_starts[statement - 1 : statement + 1]
        rows = {self._row(first), *range(self._row(start), self._row(max(start, end - 1)) + 1)}
        selectors = self._file_wide.union(
            *(self._from_above.get(row, ()) for row in rows),
            *(self._by_row.get(row, ()) for row in (*rows, self._row(after - 1))),
        )
        return any(name == finding.name or finding.code.startswith(name.upper()) for name in selectors)

    def _read(self, comments: list[tuple[int, int]]) -> None:
        text, line_starts = self._source.text, self._source.line_starts
        # The row of the code below each comment that has a line to itself.
        code_below: dict[int, int] = {}
        for start, end in reversed(comments):
            row, comment = self._row(start), text[start:end]
            if not text[line_starts[row - 1] : start].strip():
                below = row + 1
                while below < len(line_starts) and text[line_starts[below - 1] : line_starts[below]].isspace():
                    below += 1
                code_below[row] = code_below.get(below, below)
            for noqa in _NOQA.finditer(comment):
                self._by_row[row] |= _selectors(noqa[1])
            for native in _NATIVE.finditer(comment):
                if native[1]:
                    self._file_wide |= _selectors(native[2])
                elif row in code_below:
                    self._from_above[code_below[row]] |= _selectors(native[2])
                else:
                    self._by_row[row] |= _selectors(native[2])

    def _row(self, offset: int) -> int:
        return bisect_right(self._source.line_starts, offset)


def _selectors(listed: str | None) -> set[str]:
    """The list ends where the reason begins."""
    if listed is None:
        return {_EVERY_RULE}
    selectors = set()
    for word in listed.replace(",", " ").split():
        selector = _SELECTOR.match(word)
        if not selector:
            break
        selectors.add(selector[0])
    return selectors


def _marks(source: Source) -> Iterator[tuple[str, int, int]]:
    for start, end in [(cell.start, cell.end) for cell in source.cells] or [(0, len(source.python))]:
        for mark, first, last in scan(source.python, start, end):
            # Where a command goes on over several lines, the shell says where it ends.
            blocks_above = bisect_right(source.shell_blocks, first, key=lambda block: block.start)
            if not blocks_above or source.shell_blocks[blocks_above - 1].end <= first:
                yield mark, first, last
    if source.shell_blocks:
        from devlint.jobs.lexer import shell_marks

        for block in source.shell_blocks:
            for kind, first, last in shell_marks(source.shell_text(block)):
                yield kind, block.start + first, block.start + last
