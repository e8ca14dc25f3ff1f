"""Gets each file's result by the cheapest route: from memory, from the cache, by screening, or from a worker."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from devlint.engine.file_checker import FileChecker
from devlint.engine.file_result import FileResult, Task
from devlint.engine.workspace import Workspace

if TYPE_CHECKING:
    from devlint.engine.cache import Cache
    from devlint.engine.carry_over import CarryOver
    from devlint.engine.history import History

_MOST_DEFAULT_JOBS = 8  # Each holds parsed trees, and a container often sees far more cores than it has memory for.


def default_jobs() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _MOST_DEFAULT_JOBS)


class Dispatcher:
    """`jobs` is the number of worker processes. With 0 the work is done here, and None suits the machine.

    A batch of up to `most_done_here` files is done here too: a lasting process keeps its trees, and workers do not.
    """

    def __init__(
        self,
        checker: FileChecker,
        *,
        jobs: int | None = 0,
        most_done_here: int = 0,
        cache_folder: Path | None = None,
        progress: Callable[[int, int], None] = lambda done, total: None,
    ) -> None:
        self.checker = checker
        self._jobs = jobs
        self._most_done_here = most_done_here
        self._cache_folder = cache_folder
        self._progress = progress
        self._known: dict[Path, FileResult] = {}
        self._confirmed_at: dict[Path, object] = {}
        self._carry_over: tuple[object, CarryOver] | None = None

    def results(self, tasks: Sequence[Task]) -> dict[Path, FileResult]:
        """Asked again, it traces only the files that an edit since then can affect."""
        workspace = self.checker.workspace
        missed, renewed = [], []
        for task in (task for task in tasks if not self._is_confirmed(task)):
            earlier, current = self._earlier_and_current(task)
            if current is None:
                missed.append(task)
            else:
                self._known[task.path] = current
            if current is None or current is not earlier:
                renewed.append(task.path)
        self._update(missed)
        self._confirmed_at.update((task.path, workspace.version) for task in tasks)
        if renewed:
            self._store({path: self._known[path] for path in renewed})
        return {task.path: self._known[task.path] for task in tasks}

    def start_over(self, workspace: Workspace) -> None:
        """For when any file may have changed. A file that could not be checked gets another try."""
        self.checker.start_over(workspace)
        self._known = {path: result for path, result in self._known.items() if result.is_lasting}

    @cached_property
    def _cache(self) -> Cache | None:
        if self._cache_folder is None:
            return None
        from devlint.engine.cache import Cache

        return Cache(self._cache_folder)

    @cached_property
    def _history(self) -> History:
        from devlint.engine.history import History

        return History(self._cache)

    def _is_confirmed(self, task: Task) -> bool:
        is_recent = self._confirmed_at.get(task.path) is self.checker.workspace.version
        return is_recent and _answers(self._known[task.path], task)

    def _earlier_and_current(self, task: Task) -> tuple[FileResult | None, FileResult | None]:
        """A result from memory or else from the cache, and the same as it stands now."""
        earlier = self._known.get(task.path)
        if (current := self._as_of_now(earlier, task)) is None and self._cache:
            earlier = self._cache.get(task.path)
            current = self._as_of_now(earlier, task)
        return earlier, current

    def _as_of_now(self, result: FileResult | None, task: Task) -> FileResult | None:
        if result is None or not _answers(result, task):
            return None
        workspace = self.checker.workspace
        edited = result.edited_inputs(workspace)
        if not result.used.whole_files.isdisjoint(edited):
            return None
        if not result.has_same_surroundings(workspace, self.checker.reports_e402):
            return None
        if not edited:
            return result
        if self._carry_over is None or self._carry_over[0] is not workspace.version:
            from devlint.engine.carry_over import CarryOver

            self._carry_over = workspace.version, CarryOver(self.checker, self._history)
        return self._carry_over[1].across(result, edited)

    def _store(self, results: dict[Path, FileResult]) -> None:
        workspace = self.checker.workspace
        self._history.record(results.values(), workspace)
        if self._cache:
            unsaved = set(map(str, workspace.unsaved))
            for path, result in results.items():
                if result.is_lasting and unsaved.isdisjoint(result.inputs):
                    self._cache.put(path, result)
            self._cache.save()

    def _update(self, tasks: list[Task]) -> None:
        with closing(self._checked(tasks)) as checked:
            for done, (path, result) in enumerate(checked, 1):
                self._known[path] = result
                self._progress(done, len(tasks))

    def _checked(self, tasks: list[Task]) -> Generator[tuple[Path, FileResult], None, None]:
        is_done_here = self._jobs == 0 or len(tasks) <= self._most_done_here
        for position, task in enumerate(tasks):
            if result := self.checker.check(task) if is_done_here else self.checker.screen(task):
                yield task.path, result
                continue
            # Only now is it known that libcst and the workers are needed at all.
            from devlint.engine.workers import check_in_workers

            yield from check_in_workers(tasks[position:], self.checker, self._jobs or default_jobs())
            return


def _answers(result: FileResult, task: Task) -> bool:
    """A failure is not tried again within a run."""
    return not result.is_lasting or result.answers(task)
