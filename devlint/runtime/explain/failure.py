"""Picks, among a log's errors, the one that ended the job."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from devlint.runtime.explain.errors import LoggedError
from devlint.runtime.explain.frames import LoggedFrame
from devlint.runtime.explain.prose import is_of_memory
from devlint.runtime.signatures import STALL

# What a launcher or another rank says once a process has died.
_ECHO = re.compile(
    r"ChildFailedError|CalledProcessError|Process(?:Exited|Raised)Exception|SignalException|KeyboardInterrupt"
    r"|BrokenPipeError|EOFError|ConnectionResetError|Dist(?:Backend|Network|Store)Error|NCCL (?:error|communicator)"
    r"|Connection (?:closed|reset) by peer|exited unexpectedly|RemoteTraceback"
)
_SOON = 50  # In lines.
_LINES_OF_A_FRAME = 3


class Failure(NamedTuple):
    error: LoggedError | None
    """The first device error that counts. Failing that, another error that ended the job."""
    stack: list[LoggedFrame]
    """Outermost first, with the frames of whatever passed the error on."""
    others: list[LoggedError]
    """One for each other device error in the log."""


def failure_among(errors: Sequence[LoggedError]) -> Failure:
    chosen = _chosen(errors)
    others: dict[str, LoggedError] = {}
    for error in errors:
        if error.known and not (chosen and chosen.known and chosen.known.kind == error.known.kind):
            others.setdefault(error.known.kind, error)
    return Failure(chosen, _whole_stack(chosen, errors) if chosen else [], list(others.values()))


def _chosen(errors: Sequence[LoggedError]) -> LoggedError | None:
    fatal = [error for error in errors if not error.is_survived]
    plain = [error for error in fatal if error.is_raised and not error.known and not _ECHO.search(error.text)]
    crashes = [error for error in plain if error.frames]
    waits = [error for error in fatal if error.known and error.known.kind == STALL.name]
    of_devices = [error for error in fatal if error.known and error.known.kind != STALL.name]
    endings = sorted([*crashes, *(error for error in of_devices if error.is_raised)], key=lambda each: each.line.row)
    last_of = {error.line.writer: error for error in endings}
    of_devices = [error for error in of_devices if not _is_outlived(error, last_of.get(error.line.writer))]
    raised = [error for error in of_devices if error.is_raised]
    # Libraries print such words as they probe for a GPU, and go on.
    printed = [error for error in of_devices if not _is_long_before(error, crashes)]
    # Ranks wait for one that has crashed, but a crash after the time-out is its result.
    causes_of_wait = [error for error in crashes if waits and error.line.row < waits[0].line.row]
    warnings = [error for error in errors if error.known]
    candidates = (raised, printed, causes_of_wait[-1:], waits, crashes[-1:], warnings, plain[-1:])
    first = next((each[0] for each in candidates if each), None)
    if first is None or first.known is None:
        return first
    # An abort or a logger may tell of it before the traceback does, and `devlint run` adds the tensor's origin.
    alike = [first, *(error for error in fatal if error.known is first.known)]
    with_origin = (error for error in alike if error.origin)
    traced = (error for error in alike if any(frame.may_be_the_users or frame.installed_as for frame in error.stack))
    return next(with_origin, None) or next(traced, first)


def _is_long_before(error: LoggedError, later: Sequence[LoggedError]) -> bool:
    """Than the traceback of the next of them."""
    at = bisect_right(later, error.line.row, key=lambda each: each.line.row)
    return at < len(later) and later[at].line.row - len(later[at].frames) * _LINES_OF_A_FRAME > error.line.row + _SOON


def _is_outlived(error: LoggedError, last: LoggedError | None) -> bool:
    """Programs run out of memory on purpose, as a search for a batch size does. `last` is by the same writer."""
    if not is_of_memory(error.known) or last is None or last.known is error.known or last.line.row < error.line.row:
        return False
    if not error.is_raised:
        return True
    if last.earlier is error:
        return False
    # A parent process tells of its child's end from other files. A caught error's traceback begins at its `try`.
    is_same_program = bool(error.frames) and any(frame.path == error.frames[0].path for frame in last.frames)
    if is_same_program and error.frames[0].function != "<module>" and last.frames[0].function == "<module>":
        return True
    return (is_same_program or last.known is not None) and _is_long_before(error, [last])


def _whole_stack(error: LoggedError, errors: Sequence[LoggedError]) -> list[LoggedFrame]:
    if error.earlier and error.link == "passed-on":
        return [*_whole_stack(error.earlier, ()), *error.stack]
    raised_from_it = (each for each in errors if each.earlier is error and each.link == "cause")
    return [*next((each.frames for each in raised_from_it), ()), *error.stack]
