"""The findings that can cause an error, the likeliest first."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from devlint.engine.linter import Linter
from devlint.engine.merge import Merged, position
from devlint.findings import Finding, Related, Span
from devlint.runtime.explain.outline import LocatedFrame
from devlint.runtime.known_errors.entry import KnownError
from devlint.runtime.signatures import BAD_VALUE, LOAD, MEMORY, NO_GPU, ORDINAL

_EFFECTS = {
    NO_GPU.name: r"hides every GPU",
    ORDINAL.name: r"is not read past",
    LOAD.name: r"hides every GPU|is not read past",
    BAD_VALUE.name: r"TypeError|allocator",
    MEMORY.name: r"_VISIBLE_DEVICES|\bmask\b|ALLOC_CONF",
}


class Tie(IntEnum):
    """How a finding is tied to the error, from the closest."""

    SETS_UP = 0
    FAILING_LINE = 1
    CALLING_LINE = 2
    INPUT = 3
    FUNCTION = 4
    PROGRAM = 5
    PROJECT = 6

    @property
    def is_in_traceback(self) -> bool:
        return self <= Tie.CALLING_LINE


class LikelyCause(NamedTuple):
    finding: Finding
    tie: Tie
    is_reported: bool
    """False if a comment or `per-file-ignores` silences it."""
    is_from_log: bool = False
    """The linter does not find it, so `--fix` cannot mend it."""


def likely_causes(known: KnownError, frames: Sequence[LocatedFrame], linter: Linter) -> list[LikelyCause]:
    """`frames` are innermost first. `linter` selects the error's rules."""
    reported = set(linter.lint().findings)
    traceback = _Traceback(frames, linter)
    ranked = []
    for merged in linter.merged:
        finding = merged.finding
        if finding.code not in known.rules:
            continue
        tie, depth = traceback.tie_of(merged)
        if not tie.is_in_traceback:
            if finding not in reported or not _can_act_from_afar(finding, known):
                continue
            if traceback.ends_before(merged, known):
                continue
            if finding.code in known.root_rules and finding.severity == "error" and tie <= Tie.PROGRAM:
                tie = Tie.SETS_UP
            elif not traceback.leaves_room_for(tie, known):
                continue
        is_rare = finding.code not in known.likely_rules
        order = is_rare, tie, depth, finding.severity != "error", known.rules.index(finding.code), position(finding)
        ranked.append((order, LikelyCause(_with_failing_line(finding, tie, frames), tie, finding in reported)))
    causes = [cause for _, cause in sorted(ranked, key=lambda each: each[0])]
    # Once a usual cause is in the traceback, others that merely could have led there are noise.
    return [each for each in causes if each.tie.is_in_traceback and each.finding.code in known.likely_rules] or causes


def _can_act_from_afar(finding: Finding, known: KnownError) -> bool:
    """The rules for the environment cover many variables and effects, and each message tells which."""
    effect = _EFFECTS.get(known.kind, "") if finding.code.startswith("GPU2") else ""
    return finding.code in known.likely_rules and bool(re.search(effect, finding.message))


def _spans(merged: Merged) -> Iterator[Span]:
    yield from (each.span for each in (merged.finding, *merged.absorbed))
    yield from (step.span for step in merged.finding.related)


class _Traceback:
    def __init__(self, frames: Sequence[LocatedFrame], linter: Linter) -> None:
        self._frames, self._workspace = frames, linter.workspace
        self._files = {frame.source.path for frame in frames}
        results = (linter.results[file] for file in self._files if file in linter.results)
        self._reached = {
            (each.finding.code, each.finding.span) for result in results for each in result.analysis.candidates
        }

    def tie_of(self, merged: Merged) -> tuple[Tie, int]:
        """With the depth of the frame, from the innermost."""
        spans = [span for span in _spans(merged) if span.path in self._files]
        for depth, frame in enumerate(self._frames):
            if any(frame.meets(span, frame.statement) for span in spans):
                return Tie.CALLING_LINE if depth else Tie.FAILING_LINE, depth
        for depth, frame in enumerate(self._frames):
            if any(frame.meets(span, rows) for span in spans for rows in frame.inputs):
                return Tie.INPUT, depth
        for depth, frame in enumerate(self._frames):
            if any(frame.meets(span, frame.function) for span in spans):
                return Tie.FUNCTION, depth
        depths = (depth for depth, frame in enumerate(self._frames) for span in spans if span.path == frame.source.path)
        finding = merged.finding
        if spans or (finding.code, finding.span) in self._reached or self._is_in_launcher(finding.span):
            return Tie.PROGRAM, next(depths, len(self._frames))
        return Tie.PROJECT, 0

    def _is_in_launcher(self, span: Span) -> bool:
        """In a script or a notebook whose commands name the program."""
        source = self._workspace.source(span.path)
        if source is None or not self._frames:
            return False
        name = re.escape(self._frames[-1].source.path.stem)
        launch = re.compile(rf"(?<![\w-]){name}\.py\b|-m +(?:[\w.]+\.)?{name}(?![\w.])")
        return any(launch.search(source.shell_text(block)) for block in source.shell_blocks)

    def ends_before(self, merged: Merged, known: KnownError) -> bool:
        """Whether the job failed before the finding's lines. Another rank, or an earlier job, may have run them."""
        if known.is_from_saved_file or merged.finding.code.startswith("GPU3"):
            return False
        frames = [frame for frame in self._frames if frame.is_confirmed]
        return all(any(frame.meets(span, frame.not_reached) for frame in frames) for span in _spans(merged))

    def leaves_room_for(self, tie: Tie, known: KnownError) -> bool:
        """Whether a finding that is on none of its lines can still be the cause."""
        if not self._frames or known.is_from_saved_file:
            return True
        innermost = self._frames[0]
        is_exact = innermost.row is not None and not innermost.is_changed
        return tie <= Tie.PROGRAM and not (known.is_raised_in_place and is_exact)


def _with_failing_line(finding: Finding, tie: Tie, frames: Sequence[LocatedFrame]) -> Finding:
    if tie > Tie.INPUT or not frames or frames[0].row is None:
        return finding
    failed = frames[0]
    if any(failed.meets(span, failed.statement) for span in (finding.span, *(step.span for step in finding.related))):
        return finding
    return finding._replace(related=(*finding.related, Related("the job failed here", failed.span)))
