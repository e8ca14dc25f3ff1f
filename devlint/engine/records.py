"""Results as plain JSON values. Not pickles: a cache can arrive in a stranger's repository."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from devlint.engine.analysis import Analysis, Candidate, Launched, PlaceKey
from devlint.engine.file_result import AnalysisSettings, FileResult, Used
from devlint.engine.lookups import Lookups
from devlint.engine.remarks import Remarks
from devlint.findings import Edit, Finding, Fix, Position, Related, Span
from devlint.jobs.machines import Machines
from devlint.sources.traits import ProjectTraits

Record = list[Any]


class StringTable:
    """Neighbouring files depend on the same hundreds of others, so each name is stored once and used by its number."""

    def __init__(self, strings: list[Any]) -> None:
        self.strings = strings
        self._numbers: dict[str | None, int] = {}

    def number(self, string: str | None) -> int:
        if string not in self._numbers:
            self._numbers[string] = len(self.strings)
            self.strings.append(string)
        return self._numbers[string]


def to_record(result: FileResult, table: StringTable) -> Record:
    analysis, reach, number = result.analysis, result.untraced_reach, table.number

    def key_record(key: PlaceKey | None) -> Record | None:
        return key and [number(key.file), key.offset]

    return [
        [_candidate_record(candidate) for candidate in analysis.candidates],
        [[number(file), *sorted(offsets)] for file, offsets in analysis.calls.items()],
        [number(file) for file in analysis.gpu_default_in],
        [_related_record(cut) for cut in analysis.cuts],
        [[key_record(place), key_record(call)] for place, call in analysis.reached],
        [[is_single_node, key_record(call)] for is_single_node, call in analysis.groups],
        number(analysis.entry),
        result.may_hold_findings,
        None if reach is None else [number(file) for file in reach],
        result.settings,
        [number(part) for pair in result.inputs.items() for part in pair],
        [number(each) for each in (result.used.globals, result.used.words, *result.used.whole_files)],
        [number(part) for pair in result.lookups.missing.items() for part in pair],
        [number(name) for name in result.lookups.present],
        result.e402,
        *result.remarks,
    ]


def from_record(record: Record, table: StringTable) -> FileResult:
    candidates, calls, gpu_default_in, cuts, reached, groups, entry, *rest = record
    may_hold, reach, settings, inputs, used, missing, present, e402, is_passed_over, mistyped = rest
    src, knowledge, machines, traits = settings
    traits = traits and ProjectTraits._make(tuple(each) if type(each) is list else each for each in traits)

    def key(written: Record) -> PlaceKey:
        return PlaceKey(table.strings[written[0]], written[1])

    def strings(numbers: list[int]) -> list[Any]:
        return list(map(table.strings.__getitem__, numbers))

    def pairs(numbers: list[int]) -> dict[str, Any]:
        return dict(zip(strings(numbers[::2]), strings(numbers[1::2]), strict=True))

    analysis = Analysis(
        tuple(map(_candidate, candidates)),
        {table.strings[file]: frozenset(offsets) for file, *offsets in calls},
        frozenset(strings(gpu_default_in)),
        tuple(map(_related, cuts)),
        frozenset((key(place), call and key(call)) for place, call in reached),
        frozenset((is_single_node, call and key(call)) for is_single_node, call in groups),
        table.strings[entry],
    )
    return FileResult(
        analysis,
        may_hold,
        None if reach is None else frozenset(strings(reach)),
        AnalysisSettings(tuple(src), tuple(map(tuple, knowledge)), Machines(*machines), traits),
        pairs(inputs),
        Used(frozenset(strings(used[2:])), *strings(used[:2])),
        Lookups(pairs(missing), tuple(strings(present))),
        e402,
        Remarks(is_passed_over, tuple(map(tuple, mistyped))),
    )


def _candidate_record(candidate: Candidate) -> dict[str, Any]:
    same_cause = [_span_record(span) for span in candidate.same_cause]
    moved_from = candidate.moved_from and _span_record(candidate.moved_from)
    finding = _finding_record(candidate.finding)
    return candidate._asdict() | {"finding": finding, "same_cause": same_cause, "moved_from": moved_from}


def _candidate(record: dict[str, Any]) -> Candidate:
    return Candidate(**record)._replace(
        finding=_finding(record["finding"]),
        outranks=tuple(record["outranks"]),
        synthetic_call=record["synthetic_call"] and PlaceKey(*record["synthetic_call"]),
        same_cause=tuple(map(_span, record["same_cause"])),
        launch=record["launch"] and Launched(*record["launch"]),
        moved_from=record["moved_from"] and _span(record["moved_from"]),
        concerns=tuple(PlaceKey(*key) for key in record["concerns"]),
    )


def _related_record(step: Related) -> Record:
    return [step.message, _span_record(step.span)]


def _related(record: Record) -> Related:
    return Related(record[0], _span(record[1]))


def _finding_record(finding: Finding) -> Record:
    fix = finding.fix
    return [
        [finding.code, finding.name, finding.severity, finding.message, finding.help, finding.label],
        _span_record(finding.span),
        [_related_record(step) for step in finding.related],
        fix and [fix.applicability, fix.message, [[_span_record(edit.span), edit.content] for edit in fix.edits]],
    ]


def _finding(record: Record) -> Finding:
    (code, name, severity, message, help_text, label), span, related, fix = record
    trail = tuple(map(_related, related))
    return Finding(code, name, severity, message, help_text, _span(span), label, trail, fix and _fix(fix))


def _fix(record: Record) -> Fix:
    applicability, message, edits = record
    return Fix(applicability, message, tuple(Edit(_span(where), content) for where, content in edits))


def _span_record(span: Span) -> Record:
    return [str(span.path), span.cell, span.start.row, span.start.column, span.end.row, span.end.column]


def _span(record: Record) -> Span:
    name, cell, row, column, end_row, end_column = record
    return Span(Path(name), cell, Position(row, column), Position(end_row, end_column))
