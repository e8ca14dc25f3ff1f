"""`# noqa` and `# devlint: ignore` comments."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from devlint.findings import Finding, Related
from devlint.sources.configurations import configuration_marks
from devlint.sources.directives import directives_in
from devlint.sources.scanner import scan
from devlint.sources.source import Source


def unsuppressed(source: Source, findings: Iterable[Finding], rules: Mapping[str, str]) -> list[Finding]:
    """Those of `findings`, which all lie in `source`, that no comment silences. `rules` has the names, by code."""
    findings = list(findings)
    lowered = source.text.lower() if findings else ""
    if "noqa" not in lowered and "devlint" not in lowered:
        return findings
    suppressions = _Suppressions(source, rules)
    return [finding for finding in findings if not suppressions.cover(finding)]


def mistyped_comments(source: Source, rules: Mapping[str, str]) -> list[Related]:
    lowered = source.text.lower()
    # Many files have a `noqa` for another tool, and scanning them all would be slow.
    is_ours = "noqa" in lowered and any("noqa" in row and "gpu" in row for row in lowered.split("\n"))
    return _Suppressions(source, rules).mistakes[::-1] if is_ours or "devlint" in lowered else []


class _Suppressions:
    """A comment covers the findings that touch its line.

    On the first or last line of a statement it covers the whole statement, for a formatter moves comments there.
    """

    def __init__(self, source: Source, rules: Mapping[str, str]) -> None:
        self.mistakes: list[Related] = []
        self._source, self._rules = source, rules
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
            for kind, selectors, mistakes in directives_in(comment, self._rules):
                self.mistakes += (Related(mistake, self._source.span(start, end)) for mistake in reversed(mistakes))
                if kind == "file-ignore":
                    self._file_wide |= selectors
                elif kind == "ignore" and row in code_below:
                    self._from_above[code_below[row]] |= selectors
                else:
                    self._by_row[row] |= selectors

    def _row(self, offset: int) -> int:
        return bisect_right(self._source.line_starts, offset)


def _marks(source: Source) -> Iterator[tuple[str, int, int]]:
    if source.kind == "configuration":
        yield from configuration_marks(source)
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
