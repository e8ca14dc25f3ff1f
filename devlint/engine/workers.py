"""Traces files in child processes, so that cores are used and a crash in the native parser costs one file.

The standard pools do not serve: when a worker dies they break or hang, and cannot say which file it held.
"""

from __future__ import annotations

import gc
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path

from devlint.engine.file_checker import FileChecker, warm_up
from devlint.engine.file_result import FileResult, Task, failure
from devlint.engine.schedule import Schedule
from devlint.engine.workspace import Workspace

SECONDS_FOR_ONE_FILE = 300
# Forked workers start with libcst loaded. Elsewhere fork is missing or unsafe.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"


def check_in_workers(
    tasks: Sequence[Task], checker: FileChecker, jobs: int
) -> Generator[tuple[Path, FileResult], None, None]:
    """Yields each file's result, in no fixed order. Closing the generator ends the workers."""
    if START_METHOD == "fork":
        warm_up()
    pool = _Pool(tasks, checker, min(jobs, len(tasks)))
    try:
        yield from pool.results()
    finally:
        pool.stop()


class _Pool:
    def __init__(self, tasks: Sequence[Task], checker: FileChecker, size: int) -> None:
        self._size = size
        self._checker = checker
        self._tasks = {task.path: task for task in tasks}
        self._schedule = Schedule(list(self._tasks), size)
        self._workers: dict[int, _Worker] = {}
        self._retried: set[Path] = set()

    def results(self) -> Generator[tuple[Path, FileResult], None, None]:
        for seat in range(self._size):
            self._feed(seat)
        while self._workers:
            soonest = min(worker.deadline for worker in self._workers.values())
            ready = wait([worker.pipe for worker in self._workers.values()], max(soonest - time.monotonic(), 0))
            for seat, worker in list(self._workers.items()):
                if worker.pipe in ready or worker.deadline <= time.monotonic():
                    path, result = worker.path, self._collect(seat, worker)
                    self._feed(seat)
                    if result:
                        yield path, result
        # Files are left only where the system allows no more processes.
        while left := self._schedule.take(0):
            yield left, self._checker.check(self._tasks[left])

    def _feed(self, seat: int) -> None:
        path = self._schedule.take(seat)
        if path is None:
            self._dismiss(seat)
            return
        try:
            if seat not in self._workers:
                self._workers[seat] = _Worker(self._checker, [worker.pipe for worker in self._workers.values()])
        except OSError:
            self._schedule.put_back(seat, path)
        else:
            self._workers[seat].give(self._tasks[path])

    def _collect(self, seat: int, worker: _Worker) -> FileResult | None:
        """None if the file is to be tried again."""
        if not worker.pipe.poll():
            self._dismiss(seat)
            return failure(worker.path, f"checking it took more than the limit of {SECONDS_FOR_ONE_FILE} seconds")
        with suppress(EOFError, OSError):
            result: FileResult = worker.pipe.recv()
            return result
        ending = worker.ending()
        self._dismiss(seat)
        if worker.path in self._retried:
            return failure(worker.path, f"the process that checked it {ending}")
        # The file may be innocent: the worker's memory was filled by earlier ones, or it was killed from outside.
        self._retried.add(worker.path)
        self._schedule.put_back(seat, worker.path)
        return None

    def _dismiss(self, seat: int) -> None:
        if worker := self._workers.pop(seat, None):
            worker.stop()

    def stop(self) -> None:
        for seat in list(self._workers):
            self._dismiss(seat)


class _Worker:
    path: Path
    deadline: float

    def __init__(self, checker: FileChecker, other_pipes: list[Connection]) -> None:
        self.pipe, theirs = multiprocessing.Pipe()
        inherited = [self.pipe, *other_pipes] if START_METHOD == "fork" else []
        # A forked worker keeps what the parent has read. A spawned one must be given something that can be pickled.
        own = checker if START_METHOD == "fork" else None
        arguments = theirs, inherited, own, checker.workspace.unsaved, checker.use_shortcuts
        context = (
            multiprocessing.get_context("fork") if START_METHOD == "fork" else multiprocessing.get_context("spawn")
        )
        with theirs, _away_from_project() as folder:
            self._process = context.Process(target=_serve, args=(*arguments, folder), daemon=True)
            self._process.start()

    def give(self, task: Task) -> None:
        self.path, self.deadline = task.path, time.monotonic() + SECONDS_FOR_ONE_FILE
        with suppress(OSError):  # A dead worker is noticed when its answer is due.
            self.pipe.send(task)

    def ending(self) -> str:
        self._process.join(5)
        status = self._process.exitcode
        if status is not None and status < 0:
            return f"was ended by signal {-status} ({signal.strsignal(-status)})"
        return f"stopped with status {status}"

    def stop(self) -> None:
        # Killed rather than asked: it holds nothing to save, and freeing its trees one by one would take seconds.
        self._process.kill()
        self._process.join()
        self.pipe.close()


@contextmanager
def _away_from_project() -> Iterator[str | None]:
    """A spawned Python looks for its first modules in the working directory. Gives the one for it to go back to."""
    if START_METHOD == "fork":
        yield None
        return
    folder = os.getcwd()
    os.chdir(os.path.dirname(os.__file__))
    try:
        yield folder
    finally:
        os.chdir(folder)


def _serve(
    pipe: Connection,
    inherited: list[Connection],
    checker: FileChecker | None,
    unsaved: dict[Path, bytes | str],
    use_shortcuts: bool,
    folder: str | None,
) -> None:
    if folder:
        os.chdir(folder)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.disable()  # The analyzer collects when it pays.
    gc.freeze()  # Searching inherited objects would copy the pages that they share with the parent.
    # While a copy of the parent's end is open here, the parent's death would go unnoticed.
    for other in inherited:
        other.close()
    checker = checker or FileChecker(Workspace(unsaved), use_shortcuts=use_shortcuts)
    with suppress(EOFError, OSError):
        while True:
            pipe.send(checker.check(pipe.recv()))
