"""Joins what several entry points found into one list."""

from __future__ import annotations

from collections.abc import Collection, Container, Sequence
from pathlib import Path
from typing import NamedTuple

from devlint.engine.analysis import Analysis, Candidate, PlaceKey
from devlint.findings import Finding, Fix, Position, Span
from devlint.sources.configurations import is_in_configuration

_CAUTION = {None: 0, "unsafe": 1, "safe": 2}


class Merged(NamedTuple):
    candidate: Candidate
    absorbed: tuple[Finding, ...]
    """What it stands for besides itself. A suppression comment that silences one of these silences it too."""

    @property
    def finding(self) -> Finding:
        return self.candidate.finding


class _Versions:
    """One rule's findings at one span."""

    def __init__(self, first: Finding) -> None:
        self.first = first
        self.standing: list[Candidate] = []
        self.analyses: set[int] = set()
        """The numbers of those that gave one, whether it stands or was overruled."""


def merge(analyses: Sequence[Analysis], files: Container[Path]) -> list[Merged]:
    """The findings in `files`. One stands if any real context shows it, however many others do not."""
    by_place: dict[tuple[Path, int | None], dict[tuple[str, Span], _Versions]] = {}
    fitting = _fitting_launches(analyses)
    for number, analysis in enumerate(analyses):
        for candidate in (each for each in analysis.candidates if not (each.launch and each.launch[1])):
            code, span = candidate.finding.code, candidate.finding.span
            if span.path in files:
                in_place = by_place.setdefault((span.path, span.cell), {})
                versions = in_place.setdefault((code, span), _Versions(candidate.finding))
                versions.analyses.add(number)
                is_cleared = (analysis.entry, code, span) in fitting or _is_overruled(candidate, analyses)
                versions.standing += [] if is_cleared else [candidate]
    return [merged for found in by_place.values() for merged in _most_specific(found.values(), analyses)]


def _fitting_launches(analyses: Sequence[Analysis]) -> set[tuple[str, str, Span]]:
    """Each script and finding for which some launch line fits. A line that does not fit gives its own candidate."""
    candidates = (candidate for analysis in analyses for candidate in analysis.candidates)
    return {
        (each.launch[0], each.finding.code, each.finding.span) for each in candidates if each.launch and each.launch[1]
    }


def _is_fault_of_code(finding: Finding, analyses: Sequence[Analysis]) -> bool:
    """Whether a configuration's value is only an example of what goes wrong at its use, which has the finding."""
    uses = [step.span for step in finding.related if not is_in_configuration(step.span)]
    others = (each for analysis in analyses for each in analysis.candidates if not (each.launch or each.needs_callers))
    return any(other.finding.span in uses and finding.code in (other.finding.code, *other.outranks) for other in others)


def _is_overruled(candidate: Candidate, analyses: Sequence[Analysis]) -> bool:
    if is_in_configuration(candidate.finding.span) and _is_fault_of_code(candidate.finding, analyses):
        return True
    if candidate.needs_cpu_default:
        return any(str(candidate.finding.span.path) in analysis.gpu_default_in for analysis in analyses)
    if candidate.needs_several_nodes:
        groups = (group for analysis in analyses for group in analysis.groups)
        if {is_single_node for is_single_node, call in groups if not _has_callers(call, analyses)} == {True}:
            return True
    return candidate.needs_callers and _has_callers(candidate.synthetic_call, analyses)


def _has_callers(function: PlaceKey | None, analyses: Sequence[Analysis]) -> bool:
    return function is not None and any(function.offset in other.calls.get(function.file, ()) for other in analyses)


def _fit_for_all(candidate: Candidate, analyses: Sequence[Analysis]) -> Candidate:
    """Takes a fix back, or its safety, if some context reaches what it changes and does not call for it."""
    fix = candidate.finding.fix
    if fix is None or not candidate.concerns:
        return candidate
    for analysis in analyses:
        contexts = {call for place, call in analysis.reached if place in candidate.concerns}
        for other in analysis.candidates if contexts else ():
            if other.finding.fix is not None and other.finding.fix.edits == fix.edits:
                contexts.discard(other.synthetic_call)
        if not all(_has_callers(call, analyses) for call in contexts):
            return _with_fix(candidate, None if candidate.replaces_value else fix._replace(applicability="unsafe"))
    return candidate


def _preference(candidate: Candidate) -> tuple[bool, int, int, str, str]:
    """A fix is only as safe as it is for the least favourable caller."""
    finding = candidate.finding
    caution = _CAUTION[finding.fix.applicability if finding.fix else None]
    return finding.severity != "error", caution, -len(finding.related), finding.message, repr(finding)


def _most_cautious(candidates: Sequence[Candidate]) -> Candidate:
    """If contexts call for different unsafe edits, each may break the other's."""
    best = min(candidates, key=_preference)
    fixes = (each.finding.fix for each in candidates)
    unsafe = {fix.edits for fix in fixes if fix is not None and fix.applicability == "unsafe"}
    return _with_fix(best, None) if len(unsafe) > 1 else best


def _with_fix(candidate: Candidate, fix: Fix | None) -> Candidate:
    return candidate._replace(finding=candidate.finding._replace(fix=fix))


def _most_specific(found: Collection[_Versions], analyses: Sequence[Analysis]) -> list[Merged]:
    """One mistake gets one finding: of two that overlap, the one whose rule outranks the other's."""
    by_code: dict[str, list[_Versions]] = {}
    for versions in found:
        by_code.setdefault(versions.first.code, []).append(versions)
    merged, losers = {}, set()
    for versions in (versions for versions in found if versions.standing):
        best = _fit_for_all(_most_cautious(versions.standing), analyses)
        rivals = (rival for code in best.outranks for rival in by_code.get(code, ()))
        beaten = [rival for rival in rivals if _overlap(rival.first.span, best.finding.span)]
        losers.update(beaten)
        # Where some entry point shows only the lesser finding, that is what the user may have seen and silenced.
        absorbed = [rival.first for rival in beaten if rival.analyses - versions.analyses]
        places = sorted({span for each in versions.standing for span in each.same_cause}, key=_span_order)
        merged[versions] = Merged(best, (*absorbed, *(best.finding._replace(span=span) for span in places)))
    return [each for versions, each in merged.items() if versions not in losers]


def _overlap(one: Span, other: Span) -> bool:
    return one.start < other.end and other.start < one.end


def _span_order(span: Span) -> tuple[Path, int, Position]:
    return span.path, span.cell or 0, span.start


def position(finding: Finding) -> tuple[Path, int, Position, str, Position]:
    return *_span_order(finding.span), finding.code, finding.span.end
