"""Assembles a log's lines into errors, each with its frames, apart for each process that wrote."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from devlint.runtime.explain.excerpts import Stretch
from devlint.runtime.explain.frames import LoggedFrame, frame_in, late_frame_in, with_code, with_line
from devlint.runtime.explain.lines import CHAINED, EXCEPTION, HEADER, LogLine, lines_of
from devlint.runtime.explain.prose import error_worded_in, is_of_memory, only_mentions_error
from devlint.runtime.known_errors.entry import KnownError
from devlint.runtime.known_errors.matching import general_error, known_error
from devlint.runtime.signatures import KINDS

_MOST_FRAMES = 200
_LONGEST_MESSAGE = 12  # In lines.
_NEARBY = 6  # In lines.
_RAISED = re.compile(rf"(?<![\w.\"'(]){EXCEPTION}(?:\([\w.]+\))?(?::(?: |$)|$)|what\(\): ")
# The system ends a process, which has no chance to raise anything.
_KILLED = re.compile(r"error: Detected \d+ oom[-_]kill event|Segmentation fault +\(core dumped\)")
_WARNING = re.compile(r"\wWarning: |\bWARN(?:ING)?\b|(?i:^\W*warning\b)|^\[?W\d{3,4} |^\[W |: W [\w/]+\.cc")
_RECOVERY = re.compile(
    r"(?i)fall(?:ing|s)?[ -]?back|\bretry|trying again|\bignor(?:ed|ing)|\bskipp|\bcontinuing|\bswallowed|non-?fatal"
    r"|using (?:the )?cpu|carrying on"
)
# The next traceback is the original of this error, which a parent process or a library passes on.
_PASSES_ON = re.compile(r"Caught \w+ in |ProcessRaisedException|terminated with the following error|RayTaskError|: *$")
_SCRIPT = re.compile(r"(\S+\.py)(?: FAILED$|: error: )")
_ORIGIN = re.compile(r"the tensor on (\S+) comes from here")
_THREAD = re.compile(r" *(Thread|Current thread|Stack) .*\(most recent call first\)")
_PYTEST_LINE = re.compile(r"(\S+\.py):(\d{1,9}): $")
_KIND_BY_SUMMARY = {kind.summary: name for name, kind in KINDS.items()}
_SUMMARY = "|".join(map(re.escape, _KIND_BY_SUMMARY))
_REPORTED_BY_RUN = re.compile(rf"(?:(GPU\d+) [\w-]+: )?({_SUMMARY})(?: \(rank \d+\))?$")


@dataclass
class LoggedError:
    line: LogLine
    message: list[str]
    frames: list[LoggedFrame]
    """Outermost first."""
    is_raised: bool
    """It is an exception or an abort, and not only words that the program printed."""
    is_survived: bool = False
    """The log itself calls it a warning, says that the program goes on, or only mentions it."""
    earlier: LoggedError | None = None
    link: Literal["cause", "context", "passed-on"] = "cause"
    """How `earlier` is tied to it. One that was passed on is printed before its original."""
    reported_kind: str = ""
    """The kind of fault, if this is a report by `devlint run`."""
    reported_rule: str | None = None
    origin: tuple[str, LoggedFrame] | None = None
    """In such a report, the misplaced tensor's device and where it comes from."""
    late_frames: list[LoggedFrame] = field(default_factory=list)
    """Those that follow the message, innermost first."""
    log: str = ""

    @property
    def text(self) -> str:
        return " ".join(self.message)

    @property
    def telling_line(self) -> str:
        lines = self.message[1:2] if self.reported_kind else []
        return next((each for each in self.message if _is_known_wording(each)), (lines or self.message)[0])

    @property
    def stack(self) -> list[LoggedFrame]:
        return [*self.frames, *reversed(self.late_frames)]

    @cached_property
    def calls(self) -> str:
        """As a run records them, for the errors whose wording alone says too little."""
        own = [frame.code for frame in self.stack if frame.may_be_the_users][-1:]
        return "\n".join([*own, *(f"{frame.path}:{frame.function}" for frame in self.stack)])

    @cached_property
    def known(self) -> KnownError | None:
        if self.reported_kind:
            return known_error(self.text, self.calls, in_log=True) or general_error(self.reported_kind)
        return known_error(self.text, self.calls, in_log=True)


def _is_known_wording(shape: str) -> bool:
    return error_worded_in(shape) is not None


def errors_in(stretches: Iterable[Stretch], log: str = "") -> Iterator[LoggedError]:
    for stretch in stretches:
        writers: dict[str, _Writer] = {}
        found: list[LoggedError] = []
        scripts: list[LoggedFrame] = []
        for line in lines_of(stretch):
            if line.writer not in writers:
                writers[line.writer] = _Writer(found)
            writers[line.writer].read(line)
            if ".py" in line.text and (script := _SCRIPT.match(line.text.strip())):
                scripts.append(LoggedFrame(script[1].replace("\\", "/")))
        for error in found:
            # An abort has no traceback, but argparse and torchrun name the script.
            error.frames = error.frames or ([] if error.late_frames else scripts[:1])
            error.log = log
        yield from found


class _Writer:
    """Reads the lines of one process, or of several that have no labels."""

    def __init__(self, found: list[LoggedError]) -> None:
        self._found = found
        self._frames: deque[LoggedFrame] = deque(maxlen=_MOST_FRAMES)
        self._code: dict[str, None] = {}
        self._is_interleaved = False
        self._open_tracebacks = 0
        self._since_frame = self._since_error = 0
        self._awaits_code = self._is_in_message = self._is_survived = False
        self._last: LoggedError | None = None
        self._link: Literal["cause", "context", "passed-on"] | None = None
        self._previous = self._margin = ""
        self._dumped_thread: Literal["current", "other"] | None = None

    def read(self, line: LogLine) -> None:
        text = self._unwrapped(self._without_margin(line))
        self._since_frame += 1
        self._since_error += 1
        if not text.strip():
            self._is_in_message = False
            return
        if re.search(HEADER, text):
            self._begin_traceback()
        elif chained := re.search(CHAINED, text):
            self._link, self._is_in_message = "context" if chained[0].startswith("During") else "cause", False
        elif thread := _THREAD.match(text):
            self._dumped_thread = "other" if thread[1] == "Thread" else "current"
        elif frame := frame_in(text):
            self._add_frame(frame, line.margin)
            self._awaits_code &= not _PYTEST_LINE.match(f"{text} ")  # Its long form has the code first.
        elif self._last and not self._frames and (frame := late_frame_in(text)):
            if origin := _ORIGIN.search(text):
                self._last.origin = origin[1], frame
            self._add_late_frame(self._last, frame)
        elif not self._is_of_a_frame(text):
            self._read_words(line, text.strip())
        self._previous = text

    def _without_margin(self, line: LogLine) -> str:
        """A logger that puts its time and level before each frame puts them before the code and the error too."""
        margin = self._margin.rstrip()
        has_it = margin and re.sub(r"\d", "0", line.text[: len(margin)]) == re.sub(r"\d", "0", margin)
        return line.text[len(margin) :] if has_it else line.text

    def _unwrapped(self, text: str) -> str:
        """rich breaks a long path at the edge of its box."""
        above = self._previous
        is_path_above = above.startswith("│ ") and re.match(r"│ (?:/|[A-Z]:\\)\S+ │$", above) and text.startswith("│ ")
        return above[:-2] + text[2:] if is_path_above and len(above) < 1000 else text

    def _begin_traceback(self) -> None:
        last, is_near = self._last, self._since_error <= _NEARBY
        if last and is_near and not self._link and _PASSES_ON.search(last.text):
            self._link = "passed-on"
        elif not is_near:
            self._link = None
        if self._since_frame > _NEARBY or not self._open_tracebacks:
            self._forget_frames()
            self._open_tracebacks = 0
        self._open_tracebacks += 1
        self._dumped_thread = None
        self._is_interleaved |= self._open_tracebacks > 1
        self._since_frame = 0
        self._is_in_message = self._awaits_code = False
        is_own_heading = not (last and last.message[-1] in self._previous)
        self._is_survived = is_own_heading and _says_it_goes_on(self._previous)

    def _forget_frames(self) -> None:
        self._frames.clear()
        self._code, self._is_interleaved = {}, False

    def _untangled_frames(self) -> list[LoggedFrame]:
        """Ranks that fail alike write the same frames. Each is first written in its right order."""
        if not self._is_interleaved:
            return list(self._frames)
        code = tuple(self._code)[:_MOST_FRAMES]
        first = {frame[:3]: frame for frame in self._frames}
        return [frame._replace(stray_code=code) for frame in first.values()]

    def _add_frame(self, frame: LoggedFrame, margin: str) -> None:
        if self._dumped_thread:  # After an abort, faulthandler writes each thread's stack.
            if self._dumped_thread == "current" and self._last and not self._last.frames:
                self._add_late_frame(self._last, frame)
            return
        if not self._open_tracebacks and self._since_frame > 5 * _NEARBY:
            self._forget_frames()
        self._frames.append(frame)
        self._since_frame, self._margin = 0, margin
        self._awaits_code, self._is_in_message = not frame.code, False

    def _add_late_frame(self, error: LoggedError, frame: LoggedFrame) -> None:
        self._is_in_message = False
        if len(error.late_frames) < _MOST_FRAMES:
            error.late_frames.append(frame)

    def _is_of_a_frame(self, text: str) -> bool:
        """Source code can quote a message without being one."""
        if not self._frames or self._since_frame > 5 * _NEARBY:
            return False
        if listed := with_line(self._frames[-1], text):
            self._frames[-1], self._awaits_code = listed, False
            return True
        raised = _RAISED.match(text.strip().removeprefix("E ").lstrip())
        if raised or (not text[0].isspace() and not self._frames[-1].path.endswith(".py") and _is_known_wording(text)):
            return False
        is_code = self._awaits_code or (text.startswith("    ") and not _RAISED.search(text))
        if is_code:
            self._code[text] = None
        if self._awaits_code:
            self._frames[-1], self._awaits_code = with_code(self._frames[-1], text), False
        return is_code

    def _read_words(self, line: LogLine, text: str) -> None:
        raised, last = _RAISED.search(text), self._last
        is_warning = bool(_WARNING.search(text[: raised.start()] if raised else text))
        if (reported := _REPORTED_BY_RUN.match(text)) and (reported[1] or not _is_known_wording(text)):
            kind = _KIND_BY_SUMMARY[reported[2]]
            self._add(LoggedError(line, [text], [], is_raised=True, reported_kind=kind, reported_rule=reported[1]))
        elif not (raised and (self._frames or not raised.start())) and only_mentions_error(_shape(text)):
            # It leaves the reading of a traceback around it as it was.
            self._found.append(LoggedError(line, [text], [], is_raised=False, is_survived=True))
            if last and self._since_error == 1 and _RECOVERY.search(text):
                last.is_survived = True
            self._is_in_message = False
        elif last and self._is_in_message and not is_warning and self._goes_on(last, text, is_raised=bool(raised)):
            last.message.append(text)
        elif raised:
            self._add_raised(line, text[: raised.start()], text[raised.start() :])
        elif _KILLED.search(text):
            self._add(LoggedError(line, [text], [], is_raised=True))
        elif _is_known_wording(_shape(text)):
            is_traced = bool(self._frames) and self._since_frame <= _NEARBY and not is_warning
            if is_traced:
                self._add_raised(line, "", text)
            else:
                self._add(LoggedError(line, [text], [], is_raised=False, is_survived=_says_it_goes_on(text)))
                self._is_in_message = False
        elif last and self._since_error == 1 and not last.is_raised and _RECOVERY.search(text):
            last.is_survived = True
        else:
            self._is_in_message = False

    def _goes_on(self, error: LoggedError, text: str, *, is_raised: bool) -> bool:
        if self._frames and is_raised:
            return False
        if self._since_error == 1 and _RECOVERY.search(text) and not error.reported_kind:
            error.is_survived = True
        # NCCL's own line for an error has the form of an exception, and `devlint run` quotes one.
        is_own = not is_raised or text.startswith("nccl") or bool(error.reported_kind)
        return is_own and len(error.message) < _LONGEST_MESSAGE

    def _add_raised(self, line: LogLine, before: str, message: str) -> None:
        is_traced = bool(self._open_tracebacks) or self._since_frame <= 5 * _NEARBY
        frames = self._untangled_frames() if is_traced else []
        if place := _PYTEST_LINE.match(before):
            frames.append(LoggedFrame(place[1], int(place[2])))
        is_quoted = bool(before) and not frames
        is_survived = self._is_survived or _says_it_goes_on(before + message if is_quoted else before)
        # A program that quotes a lack of memory has caught it, and often tries again with less.
        is_caught = is_quoted and not message.startswith("what()") and is_of_memory(error_worded_in(_shape(message)))
        error = LoggedError(line, [message], frames, is_raised=not is_caught, is_survived=is_survived)
        if self._link and self._last:
            error.earlier, error.link = self._last, self._link
        self._add(error)
        # Without labels, the frames of processes that fail together cannot be told apart.
        self._open_tracebacks = max(self._open_tracebacks - 1, 0)
        if not self._open_tracebacks:
            self._forget_frames()
        self._link, self._is_survived, self._awaits_code = None, False, False

    def _add(self, error: LoggedError) -> None:
        self._found.append(error)
        self._last, self._since_error, self._is_in_message = error, 0, True


def _says_it_goes_on(text: str) -> bool:
    return bool(_WARNING.search(text) or _RECOVERY.search(text))


def _shape(text: str) -> str:
    """Most lines of a log differ only in their numbers. Those that are part of a word or an error's code stay."""
    return re.sub(r"(?<![\w(])\d+\b", "1", text)
