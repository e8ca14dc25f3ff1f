"""Runs the analyzer on one file at a time, noting what it reads and containing what it raises."""

from __future__ import annotations

import gc
import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from devlint.engine.file_result import FileResult, failure
from devlint.engine.workspace import Workspace, digest_of
from devlint.preconditions import may_have_findings
from devlint.sources.document import Document, UnreadableSource
from devlint.sources.source import ROOT_MARKS, Source

if TYPE_CHECKING:
    from devlint.engine.analyzer import Analyzer
    from devlint.settings.flake8 import Flake8Settings


class FileChecker:
    """Keep one for many files: its analyzer remembers the modules that it has parsed."""

    def __init__(self, workspace: Workspace, *, use_preconditions: bool = True) -> None:
        self.workspace = workspace
        self.use_preconditions = use_preconditions
        self._inputs: dict[str, str | None] = {}
        self._missing: set[str] = set()
        self._e402: dict[str, bool] = {}

    def screen(self, path: Path, *, for_cache: bool = True) -> FileResult | Document:
        """Settles a file that is unreadable or has no device code, without libcst; returns any other."""
        try:
            document = self.workspace.load(path)
            if not self.use_preconditions or may_have_findings(document.source):
                return document
        except Exception as error:
            return _explained(path, error)
        # Hashing means loading OpenSSL, a tenth of the time of the shortest run.
        return (
            FileResult(None, {str(path): digest_of(document.data)})
            if for_cache
            else FileResult(None, {}, lasting=False)
        )

    def trace(self, path: Path) -> FileResult:
        screened = self.screen(path)
        if isinstance(screened, FileResult):
            return screened
        try:
            return self._analyze(screened)
        except Exception as error:
            return _explained(path, error)

    def _analyze(self, document: Document) -> FileResult:
        from devlint.rules import catalogue

        source = document.source
        if source.kind == "python":  # Nothing imports the other kinds, and a notebook can be huge.
            self.workspace.keep(document)
        self._inputs, self._missing, self._e402 = {str(source.path): digest_of(document.data)}, set(), {}
        analysis = self._analyzer.analyze(source)
        opt_in = frozenset(finding.code for finding in analysis.findings if catalogue()[finding.code].opt_in)
        lookups = self.workspace.disk.summarize([*self._missing, *_root_marks_above(self._inputs)])
        return FileResult(analysis, self._inputs, lookups, self._e402, opt_in)

    def reports_e402(self, path: Path) -> bool:
        return self._flake8.reports_e402(path)

    def warm_up(self) -> None:
        """Imports libcst and the rules now, for forked workers to inherit."""
        from devlint.rules import catalogue

        was_collecting = gc.isenabled()
        gc.disable()  # Importing makes many objects and no garbage.
        try:
            catalogue()
            _ = self._analyzer
        finally:
            if was_collecting:
                gc.enable()

    @cached_property
    def _analyzer(self) -> Analyzer:
        from devlint.engine.analyzer import Analyzer

        return Analyzer(self._read, self._ask_flake8, use_preconditions=self.use_preconditions)

    @cached_property
    def _flake8(self) -> Flake8Settings:
        from devlint.settings.flake8 import Flake8Settings

        return Flake8Settings()

    def _read(self, path: Path) -> Source | None:
        name, workspace = str(path), self.workspace
        if not workspace.disk.exists(name) and path not in workspace.unsaved:
            self._missing.add(name)
            return None
        source = workspace.source(path)
        self._inputs[name] = workspace.digest(name) if source else None
        return source

    def _ask_flake8(self, path: Path) -> bool:
        answer = self._e402[str(path)] = self.reports_e402(path)
        return answer


def _root_marks_above(files: Iterable[str]) -> list[str]:
    folders: set[str] = set()
    for name in files:
        while (name := os.path.dirname(name)) not in folders:
            folders.add(name)
    return [os.path.join(folder, mark) for folder in folders for mark in ROOT_MARKS]


def _explained(path: Path, error: Exception) -> FileResult:
    if isinstance(error, UnreadableSource):
        return failure(path, str(error))
    if isinstance(error, MemoryError):
        return failure(path, "checking it needs more memory than is available")
    import traceback

    crash = "".join(traceback.format_exception(error, limit=-20))
    return failure(path, f"devlint has a bug that this file brings out ({type(error).__name__}: {error})", crash)
