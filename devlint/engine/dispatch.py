"""Gets each file's result by the cheapest route: from memory, from the cache, by screening, or from a worker."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from devlint.engine.file_checker import FileChecker
from devlint.engine.file_result import FileResult, Task

if TYPE_CHECKING:
    from devlint.engine.cache import Cache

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
        self._cache: Cache | None = None
        self._progress = progress
        self._known: dict[Path, FileResult] = {}
        self._confirmed_at: dict[Path, object] = {}

    def results(self, tasks: Sequence[Task]) -> dict[Path, FileResult]:
        """Asked again, it traces only the files that an edit since then can affect."""
        outdated = [task for task in tasks if not self._is_known(task)]
        if self._cache_folder and outdated:
            self._update_with_cache(outdated, self._cache_folder)
        else:
            self._update(outdated)
        self._confirmed_at.update((task.path, self.checker.workspace.version) for task in tasks)
        return {task.path: self._known[task.path] for task in tasks}

    def _is_known(self, task: Task) -> bool:
        result = self._known.get(task.path)
        if result is None or (result.is_lasting and not result.answers(task)):
            return False
        return self._confirmed_at[task.path] is self.checker.workspace.version or self._is_current(result)

    def _is_current(self, result: FileResult) -> bool:
        return result.is_current(self.checker.workspace, self.checker.reports_e402)

    def _update_with_cache(self, tasks: list[Task], folder: Path) -> None:
        from devlint.engine.cache import Cache

        cache = self._cache = self._cache or Cache(folder)
        missed = []
        for task in tasks:
            result = cache.get(task.path)
            if result and result.answers(task) and self._is_current(result):
                self._known[task.path] = result
            else:
                missed.append(task)
        self._update(missed)
        unsaved = set(map(str, self.checker.workspace.unsaved))
        for task in missed:
            if (result := self._known[task.path]).is_lasting and unsaved.isdisjoint(result.inputs):
                cache.put(task.path, result)
        cache.save()

    def _update(self, tasks: list[Task]) -> None:
        with closing(self._checked(tasks)) as checked:
            for done, (path, result) in enumerate(checked, 1):
                self._known[path] = result
                self._progress(done, len(tasks))

    def _checked(self, tasks: list[Task]) -> Generator[tuple[Path, FileResult], None, None]:
        for position, task in enumerate(tasks):
            if result := self.checker.check(task) if self._jobs == 0 else self.checker.screen(task):
                yield task.path, result
                continue
            # Only now is it known that libcst and the workers are needed at all.
            from devlint.engine.workers import check_in_workers

            left = tasks[position:]
            yield from check_in_workers(left, self.checker, self._jobs or default_jobs(len(left)))
            return
