"""Traces a file and runs every rule over what happened."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterator
from pathlib import Path

from devlint.engine.merge import Analysis, located_key
from devlint.findings import Finding, Related
from devlint.preconditions import Triggers
from devlint.rules import catalogue
from devlint.rules.rule import Report, Rule
from devlint.sources.source import Source
from devlint.syntax.parsing import Definition
from devlint.syntax.stack import on_big_stack
from devlint.tracer.entry_points import trace_file
from devlint.tracer.facts import DefaultDevice
from devlint.tracer.logic import solver
from devlint.tracer.project import Project, Reader
from devlint.tracer.trace import Trace

_CHARACTERS_PER_COLLECTION = 6_000_000


class Analyzer:
    """`read` gives the project's modules. `reports_e402` tells whether flake8 would mind a hoist in a file."""

    def __init__(self, read: Reader, reports_e402: Callable[[Path], bool], *, use_preconditions: bool = True) -> None:
        self._project = Project(read)
        self._reports_e402 = reports_e402
        self._use_preconditions = use_preconditions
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

    def _analyze(self, source: Source) -> Analysis:
        self._free_memory(source)
        triggers = Triggers(source) if self._use_preconditions else None
        trace = trace_file(self._project, source, triggers)
        trace.reports_e402 = self._reports_e402
        findings = []
        doubts: dict[str, set[str | None]] = {}
        for rule, report in _reports(trace):
            findings.append(_finding(rule, report))
            doubts.setdefault(located_key(findings[-1]), set()).add(_doubt(rule, report))
        provisional = {f"{key}\n{doubt}" for key, found in doubts.items() if None not in found for doubt in found}
        return Analysis(tuple(dict.fromkeys(findings)), frozenset(provisional), frozenset(_settled_doubts(trace)))

    def _free_memory(self, source: Source) -> None:
        self._since_collection += len(source.text)
        if self._since_collection > _CHARACTERS_PER_COLLECTION:
            self._since_collection = 0
            self._project.trim()
            gc.collect()


def _reports(trace: Trace) -> Iterator[tuple[Rule, Report]]:
    for rule in catalogue().values():
        for report in rule.find(trace):
            if not rule.needs_callers or solver.satisfiable_in_full(report.fact.when.path.conditions, if_unsure=True):
                yield rule, report


def _doubt(rule: Rule, report: Report) -> str | None:
    """The key of what another file's trace could show, and so overrule this report."""
    root = report.fact.when.context.root
    if rule.needs_cpu_default:
        return _default_device_key(report.fact.site.source)
    return _definition_key(root) if rule.needs_callers and root is not None else None


def _settled_doubts(trace: Trace) -> Iterator[str]:
    yield from (_definition_key(called) for called in trace.entered if called.tree.source.path != trace.source.path)
    if any(change.when.context.root is None for change in trace.of(DefaultDevice)):
        yield from map(_default_device_key, trace.sources)


def _default_device_key(source: Source) -> str:
    return f"default device of {str(source.path)!r}"


def _definition_key(definition: Definition) -> str:
    return f"{definition.name} {definition.start} {str(definition.tree.source.path)!r}"


def _finding(rule: Rule, report: Report) -> Finding:
    span, fix = (report.at or report.fact.site).span, report.fix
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
    if fix is not None and any(edit.span.path != span.path for edit in fix.edits):
        fix = None
    severity = report.severity or rule.severity
    return Finding(
        rule.code, rule.name, severity, report.message, report.help, span, report.label, tuple(related.values()), fix
    )
