"""Asks the linter which mistake lies behind a fault. The run alone can only tell the likeliest one."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from devlint.engine.linter import linter_for
from devlint.findings import Finding, Span
from devlint.runtime.run.events import SourceLine
from devlint.runtime.run.results import Fault, RunResult
from devlint.runtime.signatures import LATE
from devlint.settings import SettingsError


def _covers(span: Span, place: SourceLine) -> bool:
    return span.path.resolve() == place.path.resolve() and span.start.row <= place.row <= span.end.row


def _finding_behind(fault: Fault, findings: Iterable[Finding]) -> Finding | None:
    """One that can lead to this kind of fault and lies on its stack, or failing that has its evidence there."""
    candidates = [finding for finding in findings if finding.code in fault.kind.rules]
    at_line = (each for place in fault.stack for each in candidates if _covers(each.span, place))
    by_evidence = (
        each for each in candidates for step in each.related if fault.place and _covers(step.span, fault.place)
    )
    return next(at_line, None) or next(by_evidence, None)


def with_linted_rules(result: RunResult) -> RunResult:
    files: set[Path] = {place.path for fault in result.faults for place in fault.stack if place.path.is_file()}
    try:
        findings = linter_for(sorted(files), use_baseline=False).lint().findings
    except SettingsError:
        return result
    # That a write came too late is certain, where the linter may only have suspected it.
    behind = [(fault, None if fault.kind is LATE else _finding_behind(fault, findings)) for fault in result.faults]
    return replace(result, faults=tuple(replace(fault, rule=each.code) if each else fault for fault, each in behind))
