"""Checks one entry point at a time, noting what that reads and containing what it raises."""

from __future__ import annotations

from collections import defaultdict
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from devlint.engine.analysis import Analysis
from devlint.engine.collector import collector_paused
from devlint.engine.file_result import AnalysisSettings, FileResult, Task, Used, failure
from devlint.engine.remarks import remarks_on
from devlint.engine.workspace import Workspace
from devlint.sources.document import UnreadableSource

if TYPE_CHECKING:
    from devlint.engine.analyzer import Analyzer
    from devlint.index.files import Lookup
    from devlint.index.graph import Index
    from devlint.settings.flake8 import Flake8Settings


class FileChecker:
    """Keep one for many files: it remembers the modules that it has parsed.

    Without `use_shortcuts` every file and function is traced and every import is run. That must change no finding.
    """

    def __init__(self, workspace: Workspace, *, use_shortcuts: bool = True) -> None:
        self.workspace = workspace
        self.use_shortcuts = use_shortcuts
        self._indexes: dict[AnalysisSettings, tuple[Index, object]] = {}
        self._analyzers: dict[Index, Analyzer] = {}
        self._e402: dict[str, bool] = {}

    def start_over(self, workspace: Workspace) -> None:
        """For when any file may have changed. The trees and summaries of those that have not are kept."""
        self.workspace = workspace
        vars(self).pop("_flake8", None)

    def index(self, settings: AnalysisSettings) -> Index:
        """Raises `SettingsError` for a bad table."""
        from devlint.index.graph import Index
        from devlint.knowledge import load_knowledge

        workspace, key = self.workspace, settings._replace(traits=None)
        if key not in self._indexes:
            known = load_knowledge([Path(table) for table, _ in settings.knowledge])
            self._indexes[key] = Index(workspace, known, [Path(folder) for folder in settings.src]), workspace.version
        index, version = self._indexes[key]
        if version is not workspace.version:
            index.start_over(workspace)
            self._indexes[key] = index, workspace.version
        return index

    def analyzer(self, settings: AnalysisSettings) -> Analyzer:
        from devlint.engine.analyzer import Analyzer

        index = self.index(settings)
        if index not in self._analyzers:
            self._analyzers[index] = Analyzer(
                index, self._ask_flake8, settings.machines, use_shortcuts=self.use_shortcuts
            )
        self._analyzers[index].traits = settings.traits
        return self._analyzers[index]

    def screen(self, task: Task) -> FileResult | None:
        """Settles, without libcst, a file that is unreadable or need not be traced. None for any other."""
        return self._check(task, may_trace=False)

    def check(self, task: Task) -> FileResult:
        result = self._check(task, may_trace=True)
        assert result is not None
        return result

    def _check(self, task: Task, *, may_trace: bool) -> FileResult | None:
        try:
            self.workspace.keep(self.workspace.load(task.path))
            index = self.index(task.settings)
            self._e402 = {}
            with collector_paused(), index.files.noting_lookups() as footprint:
                result = self._examine(task, index, may_trace=may_trace)
            return result and self._with_inputs(result, task, index.files.lookups_of(footprint))
        except Exception as error:
            return _explained(task.path, error)._replace(settings=task.settings)
        finally:
            self.workspace.release_unless_python(task.path)

    def _examine(self, task: Task, index: Index, *, may_trace: bool) -> FileResult | None:
        path, wanted = task.path, task.only_if_reaching
        is_worth_tracing = index.is_worth_tracing(path)
        result = FileResult(may_hold_findings=not self.use_shortcuts or is_worth_tracing)
        # Where nothing suggests devices, a syntax error is no business of devlint's, with or without shortcuts.
        if (self.use_shortcuts or index.summary(path).is_opaque) and not is_worth_tracing:
            return result
        if self.use_shortcuts and wanted is not None and not index.summary(path).is_opaque:
            from devlint.index.reach import files_affected
            from devlint.index.scripts import jobs_of

            source = index.source(path)
            started = (script for _, script in jobs_of(index, source))
            reach = frozenset(map(str, started if source.kind == "shell" else files_affected(index, path)))
            if reach.isdisjoint(wanted):
                return result._replace(untraced_reach=reach)
        if not may_trace:
            return None
        analysis: Analysis = self.analyzer(task.settings).analyze(index.source(path))
        return result._replace(analysis=analysis)

    def _with_inputs(self, result: FileResult, task: Task, lookups: set[Lookup]) -> FileResult:
        workspace, seen = self.workspace, defaultdict[str, list[str]](list)
        for aspect, name in lookups:
            seen[aspect].append(name)
        whole = frozenset([str(task.path), *seen["text"]])
        return result._replace(
            settings=task.settings,
            inputs={name: workspace.digest(name) for name in (*whole, *seen["top level"])},
            used=Used(whole, "\n".join(sorted(seen["global"])), "\n".join(sorted(seen["word"]))),
            lookups=workspace.disk.summarize(seen["existence"]),
            e402=self._e402,
            remarks=remarks_on(workspace.load(task.path).source),
        )

    def reports_e402(self, path: Path) -> bool:
        return self._flake8.reports_e402(path)

    def _ask_flake8(self, path: Path) -> bool:
        answer = self._e402[str(path)] = self.reports_e402(path)
        return answer

    @cached_property
    def _flake8(self) -> Flake8Settings:
        from devlint.settings.flake8 import Flake8Settings

        return Flake8Settings()


def warm_up() -> None:
    """Imports libcst and the rules now, for forked workers to inherit."""
    with collector_paused():  # Importing makes many objects and no garbage.
        import_module("devlint.engine.analyzer")
        import_module("devlint.rules").catalogue()


def _explained(path: Path, error: Exception) -> FileResult:
    if isinstance(error, UnreadableSource):
        return failure(path, str(error))
    if isinstance(error, MemoryError):
        return failure(path, "checking it needs more memory than is available")
    import traceback

    crash = "".join(traceback.format_exception(error, limit=-20))
    return failure(path, f"devlint has a bug that this file brings out ({type(error).__name__}: {error})", crash)
