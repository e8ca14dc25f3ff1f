"""Where the output of `devlint check` goes: results to standard output or a file, the rest to standard error."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from devlint.cli import discard
from devlint.cli.check_options import Options
from devlint.engine.linter import Result
from devlint.findings import Finding, Related
from devlint.report.places import place, relative
from devlint.report.summary import offered_fixes, summary
from devlint.report.text import Line, counted, is_terminal, line, plain, show, wants_colour
from devlint.settings import SettingsError
from devlint.sources.excerpts import Excerpts

if TYPE_CHECKING:
    from devlint.engine.baseline import Entry
    from devlint.engine.fixing import Change

_FOR_PEOPLE = ("full", "concise")
_MOST_LISTED = 10


def complain(message: str) -> None:
    show([line(("devlint: ", "bold red"), message)], sys.stderr)


class Output:
    def __init__(self, options: Options) -> None:
        self._options = options
        # With `--fix`, standard output is for the fixed source.
        self._stream = sys.stderr if options.stdin and options.fix and not options.diff else sys.stdout

    def results(self, results: list[Line] | str | bytes) -> None:
        file = self._options.output_file
        try:
            if file:
                text = plain(results) if isinstance(results, list) else results
                os.makedirs(os.path.dirname(file) or ".", exist_ok=True)
                Path(file).write_bytes(text.encode() if isinstance(text, str) else text)
            elif isinstance(results, list):
                show(results, self._stream)
            elif isinstance(results, str):
                self._stream.write(results)
            else:
                self._stream.buffer.write(results)
            self._stream.flush()
        except BrokenPipeError:
            raise
        except OSError as error:
            if not file:
                discard(self._stream)
            raise SettingsError(f"{file or 'standard output'}: cannot write the results: {error.strerror}") from None

    def note(self, message: str) -> None:
        self._aside([line(("devlint: ", "bold"), message)])

    def _aside(self, lines: list[Line]) -> None:
        if not self._options.quiet:
            show(lines, sys.stderr)

    def findings(self, result: Result, excerpts: Excerpts, *, files: int, fixed: int) -> None:
        options = self._options
        rendered = self._rendered(result.findings, excerpts)
        closing = summary(result.findings, files=files, accepted=len(result.accepted), fixed=fixed)
        # Only the full format is read by people alone; a program may be reading any of the others.
        if (
            isinstance(rendered, list)
            and options.output_format == "full"
            and not (options.output_file or options.quiet)
        ):
            self.results(rendered + closing)
            return
        self.results(rendered)
        if options.output_format in _FOR_PEOPLE or options.output_file:
            self._aside(closing)

    def _rendered(self, findings: Sequence[Finding], excerpts: Excerpts) -> list[Line] | str:
        name = self._options.output_format
        if self._options.statistics:
            from devlint.report import statistics

            return statistics.as_json(findings) if name == "json" else statistics.as_table(findings)
        if not findings and name in _FOR_PEOPLE:
            return []
        rendered: list[Line] | str = __import__(f"devlint.report.{name}", fromlist=["render"]).render(
            findings, excerpts
        )
        return rendered

    def diff(self, changes: Sequence[Change], left: Sequence[Finding]) -> None:
        from devlint.report.diff import for_reading, patch

        text = b"".join(patch(change.before.source.path, change.before.data, change.after.data) for change in changes)
        is_read = not self._options.output_file and (is_terminal(self._stream) or wants_colour(self._stream))
        self.results(for_reading(text) if is_read else text)
        fixed = counted(sum(len(change.fixed) for change in changes), "finding")
        verdict = f"Would fix {fixed} in {counted(len(changes), 'file')}." if changes else "Nothing would change."
        self._aside([line((verdict, "bold")), *offered_fixes(left)])

    def stale(self, entries: Sequence[Entry]) -> None:
        if not entries:
            return
        count = counted(len(entries), "stale entry", "stale entries")
        self.note(f"the baseline has {count}, which no finding matches; --write-baseline removes them")
        self._list([f"{relative(entry.path)}: {entry.code} {entry.text}" for entry in entries])

    def passed_over(self, notebooks: Sequence[Path]) -> None:
        if notebooks:
            self.note(f"not checked: {counted(len(notebooks), 'notebook')} in a language other than Python")
            self._list([relative(path) for path in notebooks])

    def mistyped(self, comments: Sequence[Related]) -> None:
        if comments:
            self.note(f"{counted(len(comments), 'mistake')} in suppression comments")
            self._list([f"{place(each.span)}: {each.message}" for each in comments])

    def cuts(self, cuts: Sequence[Related]) -> None:
        if cuts:
            self.note(f"the analysis stopped short in {counted(len(cuts), 'place')}, and may have missed findings")
            self._list([f"{place(cut.span)}: {cut.message}" for cut in cuts])

    def _list(self, items: Sequence[str]) -> None:
        more = [f"and {len(items) - _MOST_LISTED:,} more"] if len(items) > _MOST_LISTED else []
        self._aside([line(f"  {item}") for item in (*items[:_MOST_LISTED], *more)])

    def crashes(self, tracebacks: Mapping[Path, str]) -> None:
        for path, traceback in tracebacks.items():
            show([line(row) for row in traceback.splitlines()], sys.stderr)
            complain(f"{relative(path)}: internal error. Please report it, with the traceback above.")
