"""The format that teaches: what goes wrong, the code that shows it, and what to do."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from devlint.findings import Finding
from devlint.report.concise import SEVERITY_STYLES
from devlint.report.frames import GUTTER_STYLE, Underline, frame, gutter, preview
from devlint.report.places import place
from devlint.report.text import Line, line
from devlint.sources.excerpts import Excerpts

_FIX_STYLES = {"safe": "bold green", "unsafe": "bold magenta"}


def render(findings: Sequence[Finding], excerpts: Excerpts) -> list[Line]:
    return [each for finding in findings for each in (*_explained(finding, excerpts), Line())]


def _explained(finding: Finding, excerpts: Excerpts) -> Iterator[Line]:
    style = SEVERITY_STYLES[finding.severity]
    yield line(
        (f"{place(finding.span)}:", "bold"), (f" {finding.code} {finding.name} ", style), f"({finding.severity})"
    )
    yield line("  ", finding.message, hang=2)

    marks = [Underline(step.span, step.message, "-", "cyan") for step in finding.related]
    marks.append(Underline(finding.span, finding.label, "^", style))
    spans = [mark.span for mark in marks] + [edit.span for edit in (finding.fix.edits if finding.fix else ())]
    width = len(str(max(span.end.row for span in spans))) + 2
    yield from _trail(marks, excerpts, width)

    if finding.help:
        yield line("  ", ("help: ", "bold"), finding.help, hang=8)
    if fix := finding.fix:
        heading = f"{fix.applicability} fix: "
        yield line("  ", (heading, _FIX_STYLES[fix.applicability]), fix.message, hang=2 + len(heading))
        yield from preview(fix, excerpts, width)


def _trail(marks: list[Underline], excerpts: Excerpts, width: int) -> Iterator[Line]:
    """A frame for each file or cell, in the order of the evidence, which ends at the finding: the last mark."""
    by_part: dict[tuple[Path, int | None], list[Underline]] = {}
    for mark in marks:
        by_part.setdefault((mark.span.path, mark.span.cell), []).append(mark)
    final = marks[-1].span
    parts = sorted(by_part.values(), key=lambda part: part[-1].span is final)
    for part in parts:
        if len(parts) > 1:
            shown = final if part is parts[-1] else part[0].span
            yield line((f"{'':>{width - 1}}--> {place(shown)}", GUTTER_STYLE))
        if rows := list(frame(part, excerpts, width)):
            yield from (line(gutter(width)), *rows, line(gutter(width)))
