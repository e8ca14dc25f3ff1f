"""devlint as a flake8 plugin."""

from __future__ import annotations

import os
import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from devlint.engine.dispatch import Dispatcher
from devlint.engine.file_checker import FileChecker
from devlint.engine.linter import Linter, find_files, linter_for
from devlint.engine.projects import Projects, cache_folder_for
from devlint.engine.workspace import Workspace
from devlint.findings import Finding
from devlint.report.text import inert
from devlint.rules import names
from devlint.settings import SettingsError
from devlint.settings.layer import Layer
from devlint.settings.resolver import Resolver
from devlint.settings.selection import UNREADABLE, Selection
from devlint.sources.encoding import with_line_feeds

_LONGEST_PAUSE = 10  # In seconds.


class Plugin:
    _named_codes: ClassVar[tuple[str, ...]] = ()
    _run: ClassVar[_Flake8Run | None] = None

    def __init__(self, tree: object, lines: list[str], filename: str) -> None:
        """Asking for `tree` is what makes flake8 call a plugin once for each file."""
        self._text = "".join(lines)
        self._filename = filename

    @classmethod
    def add_options(cls, manager: object) -> None:
        """There are none, but flake8 before version 7 calls `parse_options` only where this exists."""

    @classmethod
    def parse_options(cls, options: Namespace) -> None:
        # Whole codes only: `select = E,F,GPU` is how a project lets the plugin in, not a wish for opt-in rules.
        selected = [*(options.select or ()), *(options.extend_select or ())]
        cls._named_codes = tuple(code for code in selected if code in names())
        cls._run = None

    def run(self) -> Iterator[tuple[int, int, str, type[Plugin]]]:
        try:
            reports = [
                (finding.span.start.row, finding.span.start.column - 1, f"{finding.code} {finding.message}")
                for finding in self._findings()
            ]
        except SettingsError as error:
            reports = [(1, 0, f"{UNREADABLE} Not checked: {error}")]
        except Exception as error:  # It would end flake8's whole run and lose the other files' results.
            reports = [(1, 0, f"{UNREADABLE} Not checked, because of a bug in devlint: {error!r}")]
        for row, column, message in reports:
            yield row, column, inert(message), type(self)

    def _findings(self) -> list[Finding]:
        path = Path(os.path.abspath(self._filename))
        if Plugin._run is None or not Plugin._run.can_serve(path):
            Plugin._run = _Flake8Run(self._named_codes)
        return Plugin._run.findings(path, self._text)


class _Flake8Run:
    """What one process has learnt during one run of flake8, which asks about the project's files one at a time."""

    def __init__(self, named_codes: tuple[str, ...]) -> None:
        self._resolver = Resolver([Layer(Path.cwd(), Selection(extend_select=named_codes))], force_exclude=True)
        self._cache_folder = cache_folder_for(self._resolver)
        self._workspace = Workspace()
        self._projects = Projects(self._resolver, self._workspace)
        self._dispatcher = Dispatcher(FileChecker(self._workspace), cache_folder=self._cache_folder)
        self._asked: set[Path] = set()
        self._last_answer = time.monotonic()
        self._has_met_edit = False

    def can_serve(self, path: Path) -> bool:
        """An editor keeps flake8's process alive while files change. Its signs are an edit, a repeat and a pause."""
        is_prompt = time.monotonic() - self._last_answer < _LONGEST_PAUSE
        return is_prompt and path not in self._asked and not self._has_met_edit

    def findings(self, path: Path, text: str) -> list[Finding]:
        self._asked.add(path)
        saved = self._workspace.source(path)
        if saved is not None and saved.text == with_line_feeds(text):
            linter = Linter(find_files([path], self._resolver), self._projects, self._dispatcher)
        else:
            self._has_met_edit = True
            linter = linter_for([path], self._resolver, unsaved={path: text}, cache_folder=self._cache_folder)
        findings = linter.lint().findings
        self._last_answer = time.monotonic()
        # flake8 fails on whatever it prints, so `fail-on = "error"` can be honoured only by silence.
        return [finding for finding in findings if self._resolver.for_file(path).fails_on(finding)]
