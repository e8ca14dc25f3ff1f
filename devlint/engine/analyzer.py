"""Traces an entry point and runs every rule over what happened."""

from __future__ import annotations

import gc
from collections.abc import Callable, Set
from pathlib import Path

from devlint.engine.analysis import LAUNCH, MODULE_CODE, Analysis, Candidate
from devlint.engine.candidates import Candidates, places_reached, synthetic_call_of
from devlint.engine.configured import (
    from_configuration,
    left_to_launch_lines,
    one_for_each_list,
    places_compared,
    within_reach,
)
from devlint.engine.launched import JobOutcome, not_cleared, with_fixes_for_all
from devlint.findings import Related
from devlint.index.graph import Index
from devlint.index.reach import files_reached
from devlint.jobs.machines import Machines
from devlint.rules import catalogue
from devlint.sources.source import Source
from devlint.sources.traits import ProjectTraits
from devlint.syntax.parsing import Definition
from devlint.syntax.stack import on_big_stack
from devlint.tracer.entry_points import trace_file
from devlint.tracer.facts import DefaultDevice, ProcessGroup
from devlint.tracer.launched.traces import JobTraces
from devlint.tracer.logic import solver
from devlint.tracer.trace import Trace
from devlint.tracer.trees import Trees

_CHARACTERS_PER_COLLECTION = 1_000_000


class Analyzer:
    """`reports_e402` tells whether flake8 would mind a hoist in a file."""

    def __init__(
        self, index: Index, reports_e402: Callable[[Path], bool], machines: Machines, *, use_shortcuts: bool = True
    ) -> None:
        self._index = index
        self._trees = Trees(index)
        self._jobs = JobTraces(index, self._trees, use_shortcuts=use_shortcuts)
        self._reports_e402 = reports_e402
        self._machines = machines
        self._use_shortcuts = use_shortcuts
        self._since_collection = 0
        self.traits: ProjectTraits | None = None

    def analyze(self, source: Source) -> Analysis:
        """Call it with the collector paused."""
        analysis = on_big_stack(lambda: self._analyze(source))
        gc.collect(0)  # Only what this trace has made is searched, so each tree is searched once.
        return analysis

    def trace(
        self,
        source: Source,
        *,
        is_debugging: bool = False,
        reads_configuration: bool = True,
        only_calling: Set[Definition] | None = None,
    ) -> Trace:
        """Call it on a big stack."""
        trace = trace_file(
            self._index,
            self._trees,
            source,
            use_shortcuts=self._use_shortcuts,
            is_debugging=is_debugging,
            reads_configuration=reads_configuration,
            only_calling=only_calling,
        )
        trace.reports_e402 = self._reports_e402
        trace.machines = self._machines
        trace.traits = self.traits
        return trace

    def _analyze(self, source: Source) -> Analysis:
        self._free_memory(source)
        trace = self.trace(source, reads_configuration=False)
        calls: dict[str, set[int]] = {}
        for function in trace.completed:
            if function.tree.source.path != source.path:
                calls.setdefault(str(function.tree.source.path), set()).add(function.start)
        for module in self._index.run_on_import(source.path):
            if isinstance(module, Path) and module != source.path and self._index.has_effects(module):
                calls.setdefault(str(module), set()).add(MODULE_CODE)
        sets_default = any(change.when.context.root is None for change in trace.of(DefaultDevice))
        found = Candidates(trace, self._index)
        candidates = [
            each for rule in catalogue().values() for each in left_to_launch_lines(rule, found.of(rule), source)
        ]
        reached = set(places_reached(trace))
        cuts = [Related(cut.reason, cut.site.span) for cut in (*trace.cuts, *found.failed_fixes)]
        if trace.configurable is not None:
            configured = self.trace(source, only_calling=trace.configurable if self._use_shortcuts else None)
            reached.update(places_compared(configured))
            added = from_configuration(self._of_given_values(configured, cuts), source.path)
            known = {(each.finding.code, each.finding.span) for each in candidates}
            candidates += [each for each in added if each.launch or (each.finding.code, each.finding.span) not in known]
        outcomes = []
        for launched in self._jobs.of(source):
            launched.machines = self._machines
            calls.setdefault(str(launched.source.path), set()).add(LAUNCH)
            reached.update(places_compared(launched))
            outcomes.append(JobOutcome.of(launched, self._of_given_values(launched, cuts)))
        candidates = [*not_cleared(source, candidates, outcomes), *with_fixes_for_all(source, outcomes)]
        return Analysis(
            tuple(dict.fromkeys(candidates)),
            {file: frozenset(offsets) for file, offsets in calls.items()},
            frozenset(map(str, files_reached(self._index, source.path) if sets_default else ())),
            tuple(dict.fromkeys(cuts)),
            frozenset(reached),
            frozenset((group.is_single_node, synthetic_call_of(group)) for group in trace.of(ProcessGroup)),
            str(source.path),
        )

    def _of_given_values(self, trace: Trace, cuts: list[Related]) -> list[Candidate]:
        """For a trace with the values of a launch line or of configuration files. It adds to `cuts`."""
        found = Candidates(trace, self._index)
        candidates = [each for rule in catalogue().values() if rule.sees_launches for each in found.of(rule)]
        cuts += [Related(cut.reason, cut.site.span) for cut in (*trace.cuts, *found.failed_fixes)]
        return list(within_reach(one_for_each_list(candidates), trace.source.path, self._index))

    def _free_memory(self, source: Source) -> None:
        solver.forget()
        self._since_collection += len(source.text)
        if self._since_collection > _CHARACTERS_PER_COLLECTION:
            self._since_collection = 0
            if self._trees.trim():
                gc.collect()
