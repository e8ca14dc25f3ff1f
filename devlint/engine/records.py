"""Outcomes as plain JSON values. Not pickles: a cache can arrive in a stranger's repository."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from devlint.engine.file_result import FileResult
from devlint.engine.lookups import Lookups
from devlint.findings import Edit, Finding, Fix, Position, Related, Span

Record = list[Any]


def to_record(outcome: FileResult) -> Record:
    analysis = outcome.analysis
    stored = analysis and [
        [_finding_record(finding) for finding in analysis.findings],
        sorted(analysis.provisional),
        sorted(analysis.reached),
    ]
    return [stored, outcome.inputs, outcome.lookups, outcome.e402, sorted(outcome.opt_in)]


def from_record(record: Record) -> FileResult:
    stored, inputs, (missing, present), e402, opt_in = record
    if stored is None:
        return FileResult(None, inputs)
    from devlint.engine.merge import Analysis

    findings, provisional, reached = stored
    analysis = Analysis(tuple(map(_finding, findings)), frozenset(provisional), frozenset(reached))
    return FileResult(analysis, inputs, Lookups(missing, tuple(present)), e402, frozenset(opt_in))


def _finding_record(finding: Finding) -> Record:
    fix = finding.fix
    return [
        [finding.code, finding.name, finding.severity, finding.message, finding.help, finding.label],
        _span_record(finding.span),
        [[step.message, _span_record(step.span)] for step in finding.related],
        fix and [fix.applicability, fix.message, [[_span_record(edit.span), edit.content] for edit in fix.edits]],
    ]


def _finding(record: Record) -> Finding:
    (code, name, severity, message, help_text, label), span, related, fix = record
    trail = tuple(Related(note, _span(where)) for note, where in related)
    return Finding(code, name, severity, message, help_text, _span(span), label, trail, fix and _fix(fix))


def _fix(record: Record) -> Fix:
    applicability, message, edits = record
    return Fix(applicability, message, tuple(Edit(_span(where), content) for where, content in edits))


def _span_record(span: Span) -> Record:
    return [str(span.path), span.cell, span.start.row, span.start.column, span.end.row, span.end.column]


def _span(record: Record) -> Span:
    name, cell, row, column, end_row, end_column = record
    return Span(Path(name), cell, Position(row, column), Position(end_row, end_column))
