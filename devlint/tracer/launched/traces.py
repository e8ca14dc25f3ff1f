"""Gives a trace for each job of a shell script. Jobs that differ in nothing that matters share one."""

from __future__ import annotations

import gc
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path
from typing import NamedTuple

from devlint.index import scripts
from devlint.index.files import Footprint
from devlint.index.graph import Index
from devlint.jobs.records import Job
from devlint.sources.configurations import format_of
from devlint.sources.source import Source
from devlint.syntax.sites import TextRange
from devlint.tracer.entry_points import run_script, trace_of
from devlint.tracer.launched import lines
from devlint.tracer.launched.probe import Inputs, inputs_that_matter
from devlint.tracer.libraries.command_line import CommandLine
from devlint.tracer.libraries.configuration import paths
from devlint.tracer.python.state import STATEMENT_BUDGET
from devlint.tracer.trace import Started, Trace
from devlint.tracer.trees import Trees

_KEPT_TRACES = 32
# A trace takes a few kilobytes for each statement that it ran.
_KEPT_STATEMENTS = 100_000


class _Shared(NamedTuple):
    trace: Trace
    line: lines.BoundLine
    footprint: Footprint
    sought: dict[str, Path | None]
    statements: int


class JobTraces:
    """Keep one for many shell scripts, since a sweep is often spread over hundreds."""

    def __init__(self, index: Index, trees: Trees, *, use_shortcuts: bool) -> None:
        self._index = index
        self._trees = trees
        self._use_shortcuts = use_shortcuts
        self._shared: OrderedDict[tuple[Hashable, tuple[str, ...]], _Shared] = OrderedDict()
        self._dropped_statements = 0

    def of(self, shell: Source) -> Iterator[Trace]:
        """Be done with each trace before asking for the next, which may be the same one, pointed at another line."""
        index = self._index
        for job, script in scripts.jobs_of(index, shell):
            if not index.is_worth_tracing(script) or not self._trees.of(script).fragments:
                continue
            inputs = index.files.remembered(("inputs", script), lambda script=script: self._probe(script))  # type: ignore[misc]
            slots = lines.slots_of(job, inputs, index.relevance)
            shared = self._trace(shell, job, script, slots, inputs)
            shared.line.point_at(shell, job, slots)
            allocation = TextRange(shell, job.allocation.start, job.allocation.end) if job.allocation else None
            yield replace(shared.trace, started=Started(job, TextRange(shell, job.start, job.end), allocation))

    def _probe(self, script: Path) -> Inputs:
        t = run_script(self._index, self._trees, script, CommandLine(is_probe=True), use_shortcuts=self._use_shortcuts)
        return inputs_that_matter(t)

    def _trace(self, shell: Source, job: Job, script: Path, slots: list[lines.Slot], inputs: Inputs) -> _Shared:
        files, folder = self._index.files, scripts.folder_of(self._index, job, shell.path)
        manner = job.has_more_arguments, job.launcher, job.rank_flag, frozenset(filter(format_of, job.rewritten))
        rest, given = lines.split_off_paths(slots, inputs)
        kind = files, script, folder, manner, lines.shape_of(rest)
        find = partial(paths.find, self._index, script, folder)
        alike = (key for key, each in self._shared.items() if key[0] == kind and _serves(each, key[1], given, find))
        key = next(alike, (kind, tuple(given)))
        if key not in self._shared:
            line = lines.BoundLine(shell, job, slots, inputs, folder)
            with files.noting_lookups() as footprint:
                t = run_script(self._index, self._trees, script, line.command_line, use_shortcuts=self._use_shortcuts)
            statements = STATEMENT_BUDGET - t.statements_left
            self._shared[key] = _Shared(trace_of(t, self._trees), line, footprint, t.loading.sought, statements)
            self._drop_oldest()
        self._shared.move_to_end(key)
        files.charge(self._shared[key].footprint)
        return self._shared[key]

    def _kept_statements(self) -> int:
        return sum(each.statements for each in self._shared.values())

    def _drop_oldest(self) -> None:
        kept = self._shared
        while len(kept) > 1 and (len(kept) > _KEPT_TRACES or self._kept_statements() > _KEPT_STATEMENTS):
            self._dropped_statements += kept.popitem(last=False)[1].statements
        if self._dropped_statements > _KEPT_STATEMENTS:
            self._dropped_statements = 0
            gc.collect()  # A trace is full of cycles, and the collector is off while a file is analysed.


def _serves(shared: _Shared, traced: Sequence[str], given: Sequence[str], find: Callable[[str], Path | None]) -> bool:
    """Whether the paths in which two lines differ lead to no file of the project, as those of data sets seldom do."""
    changed = [(old, new) for old, new in zip(traced, given, strict=True) if old != new]
    # A path that is not looked for as it is written may have been cut down to one that was found.
    if any(shared.sought.values()) and not all(any(old in path for path in shared.sought) for old, _ in changed):
        return False
    for path, found in shared.sought.items():
        other = reduce(lambda text, change: text.replace(*change), changed, path)
        if other != path and (found or find(other)):
            return False
    return True
