"""Reports which of a few watched files and lines run."""

from __future__ import annotations

import dis
import os
import sys
import threading
from types import CodeType, FrameType
from typing import Any

from .journal import absolute, record


class LineWatcher:
    """Traces only the functions that hold a watched line, and only until that line has run."""

    def __init__(self, rows_by_file: dict[str, list[int]]) -> None:
        self._waiting = {filename: set(rows) for filename, rows in rows_by_file.items()}
        self._names: dict[str, str] = {}
        self._unopened = set(rows_by_file)
        self._by_spelling: dict[str, set[int] | None] = {}
        self._rows: dict[CodeType, set[int | None]] = {}

    def start(self) -> None:
        threading.settrace(self._on_call)
        sys.settrace(self._on_call)

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        code = frame.f_code
        try:
            waiting = self._by_spelling[code.co_filename]
        except KeyError:
            filename = absolute(code.co_filename)
            if filename not in self._waiting:
                filename = os.path.realpath(filename)
            self._names[code.co_filename] = filename
            waiting = self._by_spelling[code.co_filename] = self._waiting.get(filename)
            if filename in self._unopened:
                self._unopened.discard(filename)
                record("file", [(filename, 1)])
        if not waiting:
            return None
        if code not in self._rows:
            self._rows[code] = {row for _, row in dis.findlinestarts(code)}
        return None if waiting.isdisjoint(self._rows[code]) else self._on_line

    def _on_line(self, frame: FrameType, event: str, argument: Any) -> Any:
        waiting = self._by_spelling[frame.f_code.co_filename]
        if event == "line" and waiting and frame.f_lineno in waiting:
            waiting.discard(frame.f_lineno)
            record("line", [(self._names[frame.f_code.co_filename], frame.f_lineno)])
            if not self._unopened and not any(self._waiting.values()):
                sys.settrace(None)
        return self._on_line
