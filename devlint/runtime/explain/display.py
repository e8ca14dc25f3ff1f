"""An explanation, for people."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from devlint.findings import Finding
from devlint.report import concise, full
from devlint.report.places import place, relative
from devlint.report.text import Line, line
from devlint.runtime.explain.advice import ADVICE
from devlint.runtime.explain.causes import LikelyCause, Tie
from devlint.runtime.explain.errors import LoggedError
from devlint.runtime.explain.failure import Failure
from devlint.runtime.explain.outline import LocatedFrame
from devlint.runtime.known_errors.entry import Check, KnownError
from devlint.runtime.signatures import KINDS, STALL
from devlint.sources.excerpts import Excerpts

_MOST_IN_FULL, _MOST_IN_BRIEF = 3, 10
_LONGEST_QUOTE = 300
_TIES = {
    Tie.SETS_UP: "it sets this program up to fail",
    Tie.FAILING_LINE: "it reaches the line that failed",
    Tie.CALLING_LINE: "it reaches a line of the traceback",
    Tie.INPUT: "a line of the traceback uses what it sets",
    Tie.FUNCTION: "it is in a function of the traceback, but on another line",
    Tie.PROGRAM: "it is in the program that failed",
    Tie.PROJECT: "it can give this error, though the log does not name its file",
}


class ExplainedLog(NamedTuple):
    failure: Failure
    root: Path
    frames: Sequence[LocatedFrame] = ()
    """Innermost first."""
    causes: Sequence[LikelyCause] = ()
    unreadable: Sequence[Finding] = ()
    """Of the traceback's files."""
    has_baseline: bool = False


def explanation_lines(explained: ExplainedLog, excerpts: Excerpts | None) -> Iterator[Line]:
    """Without `excerpts`, the findings are left out."""
    error = explained.failure.error
    if error is None or error.known is None:
        yield from _without_device_error(explained)
        return
    yield line((KINDS[error.known.kind].summary, "bold"))
    yield from _quoted(error, explained.frames)
    yield line("  ", error.known.meaning, hang=2)
    yield line()
    if excerpts:
        yield from _cause_lines(explained.causes, excerpts)
    yield from _notes(explained, error)
    yield from _next_steps(explained, error.known)


def _where(error: LoggedError) -> str:
    rank = "" if error.line.rank is None else f", rank {error.line.rank}"
    return f"{error.log}:{error.line.row}{rank}: " if error.log else ""


def _quoted(error: LoggedError, frames: Sequence[LocatedFrame]) -> Iterator[Line]:
    yield line("  ", (_where(error), "dim"), (error.telling_line[:_LONGEST_QUOTE], "red"), hang=2)
    if frames and frames[0].row:
        source, span = frames[0].source, frames[0].span
        yield line("  --> ", (place(span).rpartition(":")[0], "cyan"))
        yield line("      ", source.text[slice(*source.offsets(span))][:_LONGEST_QUOTE])


def _without_device_error(explained: ExplainedLog) -> Iterator[Line]:
    error = explained.failure.error
    if error:
        yield line(("The job ended with an error that is no known device error", "bold"))
        yield from _quoted(error, explained.frames)
        yield from _other_errors(explained.failure)
        return
    yield line(("No error found.", "bold"), " If the job hung, or gave wrong numbers:")
    yield from _advice("doctor", explained)
    yield from _advice("run-ranks", explained)
    yield line("  ", ("devlint check", "cyan"))
    yield line("    Some mistakes give no message, such as a mask that is set too late.", hang=4)


def _cause_lines(causes: Sequence[LikelyCause], excerpts: Excerpts) -> Iterator[Line]:
    for number, cause in enumerate(causes[:_MOST_IN_FULL]):
        heading = "Also possible" if number else "Likely cause" if cause.tie <= Tie.INPUT else "Possible cause"
        yield line((f"{heading}: ", "bold"), _TIES[cause.tie], "" if cause.is_reported else ", though it is suppressed")
        yield from full.render([cause.finding], excerpts)
    if rest := [cause.finding for cause in causes[_MOST_IN_FULL:]]:
        yield line(("Less likely:", "bold"))
        yield from concise.render(rest[:_MOST_IN_BRIEF], excerpts)
        if rest[_MOST_IN_BRIEF:]:
            yield line(f"and {len(rest) - _MOST_IN_BRIEF:,} more, which `--output-format json` lists")
        yield line()


def _note(text: str) -> Line:
    return line(("note: ", "bold"), text, hang=6)


def _other_errors(failure: Failure) -> Iterator[Line]:
    for other in failure.others:
        is_wait = other.known is not None and other.known.kind == STALL.name
        lead = "a warning or a caught error" if other.is_survived else "other ranks waited" if is_wait else "also"
        yield _note(f"{lead}: {_where(other)}{other.telling_line[:_LONGEST_QUOTE]}")


def _notes(explained: ExplainedLog, error: LoggedError) -> Iterator[Line]:
    frames = explained.frames
    if error.is_survived:
        yield _note("the log gives this as a warning, or says that the program went on")
    if not frames and any(frame.may_be_the_users for frame in explained.failure.stack):
        yield _note(f"the traceback's files are not in {explained.root}. Run this in the job's project")
    if frames and frames[0].is_changed:
        yield _note(f"{relative(frames[0].source.path)} lacks the line that the log shows. Was it edited?")
    for finding in explained.unreadable:
        yield _note(f"{relative(finding.span.path)}: {finding.message}")
    yield from _other_errors(explained.failure)


def _next_steps(explained: ExplainedLog, known: KnownError) -> Iterator[Line]:
    best = explained.causes[0] if explained.causes else None
    if best is None:
        yield line(("No finding in the project explains it.", "bold"))
    elif best.finding.fix and best.is_reported and not best.is_from_log:
        finding, file = best.finding, shlex.quote(relative(best.finding.span.path))
        unsafe = " --unsafe-fixes" if best.finding.fix.applicability == "unsafe" else ""
        baseline = " --no-baseline" if explained.has_baseline else ""
        yield line(f"To fix each {finding.code} in that file:")
        yield line("  ", (f"devlint check --fix{unsafe}{baseline} --select {finding.code} {file}", "cyan"))
    # Where the machine may be at fault, a finding on the failing line is only half of the answer.
    is_settled = best is not None and best.tie.is_in_traceback and known.check != "doctor"
    if known.check and not is_settled:
        yield line("To settle it:")
        yield from _advice(known.check, explained)


def _advice(check: Check, explained: ExplainedLog) -> Iterator[Line]:
    command, purpose = ADVICE[check]
    outermost = explained.frames[-1] if explained.frames else None
    is_script = outermost is not None and not outermost.function
    script = shlex.quote(relative(outermost.source.path)) if outermost and is_script else "SCRIPT"
    yield line("  ", (command.format(script=script), "cyan"))
    yield line("    ", purpose, hang=4)
