"""Gets each file's outcome by the cheapest route: from memory, from the cache, by screening, or from a worker."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from pathlib import Path

from devlint.engine.file_checker import FileChecker
from devlint.engine.file_result import FileResult

_MOST_DEFAULT_JOBS = 8  # Each holds parsed trees, and a container often sees far more cores than it has memory for.
_FILES_WORTH_A_WORKER = 3


def default_jobs(files: int) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(min(cores, _MOST_DEFAULT_JOBS, files // _FILES_WORTH_A_WORKER), 1)


class Dispatcher:
    """`jobs` is the number of worker processes. With 0 the work is done here, and None suits the machine."""

    def __init__(
        self,
        checker: FileChecker,
        *,
        jobs: int | None = 0,
        cache_folder: Path | None = None,
        progress: Callable[[int, int], None] = lambda done, total: None,
    ) -> None:
        self.checker = checker
        self._jobs = jobs
        self._cache_folder = cache_folder
        self._progress = progress
        self._known: dict[Path, FileResult] = {}

    def outcomes(self, paths: Sequence[Path]) -> list[FileResult]:
        """In the order of `paths`. Asked again, it traces only the files that an edit since then can affect."""
        outdated = [path for path in paths if path not in self._known or not self._is_current(self._known[path])]
        # For one file, screening is quicker than opening the cache.
        if len(paths) == 1 == len(outdated):
            screened = self.checker.screen(paths[0], for_cache=False)
            if isinstance(screened, FileResult):
                return [screened]
        if self._cache_folder and outdated:
            self._update_with_cache(outdated, self._cache_folder)
        else:
            self._update(outdated)
        return [self._known[path] for path in paths]

    def _is_current(self, outcome: FileResult) -> bool:
        return outcome.is_current(self.checker.workspace, self.checker.reports_e402)

    def _update_with_cache(self, paths: list[Path], folder: Path) -> None:
        from devlint.engine.cache import Cache

        cache = Cache(folder)
        missed = []
        for path in paths:
            outcome = cache.get(path)
            if outcome and self._is_current(outcome):
                self._known[path] = outcome
            else:
                missed.append(path)
        self._update(missed)
        unsaved = set(map(str, self.checker.workspace.unsaved))
        for path in missed:
            if (outcome := self._known[path]).lasting and unsaved.isdisjoint(outcome.inputs):
                cache.put(path, outcome)
        cache.save()

    def _update(self, paths: list[Path]) -> None:
        with closing(self._traced(paths)) as traced:
            for done, (path, outcome) in enumerate(traced, 1):
                self._known[path] = outcome
                self._progress(done, len(paths))

    def _traced(self, paths: list[Path]) -> Generator[tuple[Path, FileResult], None, None]:
        for index, path in enumerate(paths):
            outcome = self.checker.trace(path) if self._jobs == 0 else self.checker.screen(path)
            if isinstance(outcome, FileResult):
                yield path, outcome
                continue
            # Only now is it known that libcst and the workers are needed at all.
            from devlint.engine.workers import trace_in_workers

            yield from trace_in_workers(paths[index:], self.checker, self._jobs or default_jobs(len(paths) - index))
            return
