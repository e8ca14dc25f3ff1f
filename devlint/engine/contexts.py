"""Finds the entry points that were not named, and that bear on the findings of the files that were."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from devlint.engine.file_result import AnalysisSettings, FileResult, Task
from devlint.engine.projects import Projects
from devlint.sources.kinds import KIND_BY_SUFFIX

if TYPE_CHECKING:
    from devlint.index.graph import Index


class Contexts:
    def __init__(
        self, projects: Projects, index_for: Callable[[Path], Index], settings_for: Callable[[Path], AnalysisSettings]
    ) -> None:
        self._projects = projects
        self._index_for = index_for
        self._settings_for = settings_for

    def callers(self, root: Path, files: Collection[Path], named: Collection[Path]) -> list[Task]:
        """The files that import one of `files`, and the shell scripts that may start one of either."""
        others = sorted(self._projects.entry_points(root).difference(named)) if any(map(is_module, files)) else []
        if not others:
            return []
        importers = self._projects.importers(root, self._index_for).of(files)
        targets = frozenset(map(str, files))
        scripts = targets.union(map(str, importers))
        return [
            Task(path, self._settings_for(path), targets if path in importers else scripts)
            for path in others
            if path in importers or KIND_BY_SUFFIX.get(path.suffix.lower(), "shell") == "shell"
        ]

    def importers_of(self, file: Path) -> set[Path]:
        return self._projects.importers(self._projects.root_of(file), self._index_for).of([file])

    def is_opaque(self, file: Path) -> bool:
        return self._index_for(file).summary(file).is_opaque

    def everything(self, root: Path) -> list[Task]:
        """For a configuration file: any script may load it, by a path that is put together as it runs."""
        return [Task(path, self._settings_for(path)) for path in sorted(self._projects.entry_points(root))]

    def process_group_starters(self, root: Path, files: set[Path], results: Mapping[Path, FileResult]) -> list[Task]:
        """Whether a project ever runs on several nodes can be told by files that do not import the one in question."""
        candidates = (each for result in results.values() for each in result.analysis.candidates)
        waiting = files.intersection(each.finding.span.path for each in candidates if each.needs_several_nodes)
        if not waiting:
            return []
        importers = self._projects.importers(root, self._index_for)
        apis = self._index_for(min(waiting)).relevance.known.apis
        words = [name.rpartition(".")[2] for name, api in apis.items() if api.model == "process-group"]
        naming = [file for word in words for file in importers.files_naming(word)]
        return [Task(path, self._settings_for(path)) for path in sorted({*naming, *importers.of(naming)})]


def is_module(path: Path) -> bool:
    return path.suffix == ".py"
