"""devlint as a flake8 plugin."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import ClassVar

from devlint.engine.dispatch import Dispatcher
from devlint.engine.file_checker import FileChecker
from devlint.engine.linter import Linter, find_files
from devlint.engine.workspace import Workspace
from devlint.findings import Finding
from devlint.report.text import inert
from devlint.rules import names
from devlint.settings import SettingsError
from devlint.settings.layer import Layer
from devlint.settings.resolver import Resolver
from devlint.settings.selection import UNREADABLE, Selection


class Plugin:
    _named_codes: ClassVar[tuple[str, ...]] = ()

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
        overrides = Layer(Path.cwd(), Selection(extend_select=self._named_codes))
        resolver = Resolver([overrides], force_exclude=True)
        checker = _checker()
        # A new one for each file, in case an editor keeps this process alive while files change.
        checker.workspace = Workspace({path: self._text})
        findings = Linter(find_files([path], resolver), resolver, Dispatcher(checker)).lint().findings
        # flake8 fails on whatever it prints, so `fail-on = "error"` can be honoured only by silence.
        return [finding for finding in findings if resolver.for_file(path).fails_on(finding)]


@cache
def _checker() -> FileChecker:
    """One for the process, so that a module is parsed once however many files import it."""
    return FileChecker(Workspace())
