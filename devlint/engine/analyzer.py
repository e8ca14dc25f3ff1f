"""Traces an entry point and runs every rule over what happened."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from devlint.engine.analysis import Analysis, Candidate, FunctionKey
from devlint.findings import Finding, Related
from devlint.index.graph import Index
from devlint.rules import catalogue
from devlint.rules.rule import Report, Rule
from devlint.sources.source import Source
from devlint.syntax.stack import on_big_stack
from devlint.tracer.entry_points import trace_file
from devlint.tracer.facts import DefaultDevice
from devlint.tracer.logic import solver
from devlint.tracer.trace import Trace
from devlint.tracer.trees import Trees

_CHARACTERS_PER_COLLECTION = 1_000_000


class Analyzer:
    """`reports_e402` tells whether flake8 would mind a hoist in a file."""

    def __init__(self, index: Index, reports_e402: Callable[[Path], bool], *, use_shortcuts: bool = True) -> None:
        self._index = index
        self._trees = Trees(index)
        self._reports_e402 = reports_e402
        self._use_shortcuts = use_shortcuts
        self._since_collection = 0

    def analyze(self, source: Source) -> Analysis:
        # The collector would spend as long as the parser does, on trees that are all still in use.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return on_big_stack(lambda: self._analyze(source))
        finally:
            if was_collecting:
                gc.enable()

    def trace(self, source: Source, *, is_debugging: bool = False) -> Trace:
        """Call it on a big stack."""
        trace = trace_file(
            self._index, self._trees, source, use_shortcuts=self._use_shortcuts, is_debugging=is_debugging
        )
        trace.reports_e402 = self._reports_e402
        return trace

    def _analyze(self, source: Source) -> Analysis:
        self._free_memory(source)
        trace = self.trace(source)
        calls: dict[str, set[int]] = {}
        for function in trace.called:
            if function.tree.source.path != source.path:
                calls.setdefault(str(function.tree.source.path), set()).add(function.start)
        sets_default = any(change.when.context.root is None for change in trace.of(DefaultDevice))
        return Analysis(
            tuple(
                dict.fromkeys(
                    candidate for rule in catalogue().values() for candidate in _candidates(rule, trace, self._index)
                )
            ),
            {file: frozenset(offsets) for file, offsets in calls.items()},
            frozenset(map(str, self._index.files_reached(source.path) if sets_default else ())),
            tuple(dict.fromkeys(Related(cut.reason, cut.site.span) for cut in trace.cuts)),
        )

    def _free_memory(self, source: Source) -> None:
        solver.forget()
        self._since_collection += len(source.text)
        if self._since_collection > _CHARACTERS_PER_COLLECTION:
            self._since_collection = 0
            self._trees.trim()
            gc.collect()


def _outside_plain_helpers(report: Report, index: Index) -> Report:
    """A module with no device code, such as one that holds `retry(function, *arguments)`, is right in itself."""
    if not report.fact.when.callers or index.may_hold_findings(report.place.source.path):
        return report
    call = next(
        (site for site in reversed(report.fact.when.callers) if index.may_hold_findings(site.source.path)), None
    )
    return replace(
        report, at=call or report.at, fix=None, evidence=[*report.evidence, (report.place, "it happens here")]
    )


def _candidates(rule: Rule, trace: Trace, index: Index) -> Iterator[Candidate]:
    by_cause: dict[object, list[Report]] = {}
    for report in rule.find(trace):
        if not rule.needs_callers or solver.satisfiable_in_full(report.fact.when.path.conditions, if_unsure=True):
            by_cause.setdefault(object() if report.cause is None else report.cause, []).append(
                _outside_plain_helpers(report, index)
            )
    outranks = tuple(other.code for other in catalogue().values() if rule.code in other.gives_way_to)
    for reports in by_cause.values():
        first, *others = dict.fromkeys(place for report in reports for place in (report.place, *report.same_cause))
        for report in (report for report in reports if report.place == first):
            root = report.fact.when.context.root if rule.needs_callers else None
            function = FunctionKey(str(root.tree.source.path), root.start) if root else None
            same_cause = tuple(place.span for place in others)
            yield Candidate(_finding(rule, report), rule.opt_in, outranks, function, rule.needs_cpu_default, same_cause)


def _finding(rule: Rule, report: Report) -> Finding:
    span, fix = report.place.span, report.fix
    related: dict[object, Related] = {}
    for place, message in report.evidence:
        other = None if place is None else place.span
        is_inside = (
            other is not None
            and (other.path, other.cell) == (span.path, span.cell)
            and span.start <= other.start
            and other.end <= span.end
        )
        if other is not None and not is_inside:
            related.setdefault(other, Related(message, other))
    # A fix is written for the call of the API, which is not what stands in the code if a library makes that call.
    if fix is not None and (report.fact.when.is_indirect or any(edit.span.path != span.path for edit in fix.edits)):
        fix = None
    severity = report.severity or rule.severity
    return Finding(
        rule.code, rule.name, severity, report.message, report.help, span, report.label, tuple(related.values()), fix
    )
