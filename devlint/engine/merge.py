"""What tracing one file gave, and how the results for several files become one list."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from devlint.findings import Finding, Position
from devlint.rules import catalogue

_CAUTION = {None: 0, "unsafe": 1, "safe": 2}


@dataclass(frozen=True)
class Analysis:
    findings: tuple[Finding, ...] = ()
    provisional: frozenset[str] = frozenset()
    """Each is a finding's key and, after a line feed, the key of a doubt: that nothing calls its function, say."""
    reached: frozenset[str] = frozenset()
    """The doubts about other files that this trace overrules, for instance by calling that function."""


def finding_key(finding: Finding) -> str:
    span = finding.span
    return f"{finding.code} {span.cell} {span.start.row}:{span.start.column} {span.end.row}:{span.end.column}"


def merge(analyses: Iterable[Analysis]) -> list[Finding]:
    analyses = list(analyses)
    reached = frozenset[str]().union(*(analysis.reached for analysis in analyses))
    versions: dict[tuple[Path, str], list[Finding]] = {}
    for analysis in analyses:
        roots: dict[str, list[str]] = {}
        for entry in analysis.provisional:
            key, _, root = entry.partition("\n")
            roots.setdefault(key, []).append(root)
        for finding in analysis.findings:
            its_roots = roots.get(located_key(finding))
            if not its_roots or not reached.issuperset(its_roots):
                versions.setdefault((finding.span.path, finding_key(finding)), []).append(finding)
    by_place: dict[tuple[Path, int | None], dict[str, list[Finding]]] = {}
    for found in versions.values():
        best = min(found, key=_preference)
        by_place.setdefault((best.span.path, best.span.cell), {}).setdefault(best.code, []).append(best)
    kept = [
        finding
        for by_code in by_place.values()
        for group in by_code.values()
        for finding in group
        if not _gives_way(finding, by_code)
    ]
    return sorted(kept, key=_position)


def located_key(finding: Finding) -> str:
    return f"{finding_key(finding)} {str(finding.span.path)!r}"


def _preference(finding: Finding) -> tuple[bool, int, int, str]:
    """A fix is only as safe as it is for the least favourable caller."""
    caution = _CAUTION[finding.fix.applicability if finding.fix else None]
    return finding.severity != "error", caution, -len(finding.related), repr(finding)


def _gives_way(finding: Finding, by_code: dict[str, list[Finding]]) -> bool:
    """The catalogue is asked last: it imports every rule and libcst, which a run from the cache can do without."""
    span = finding.span
    return any(
        any(rival.span.start < span.end and span.start < rival.span.end for rival in rivals)
        and code in catalogue()[finding.code].gives_way_to
        for code, rivals in by_code.items()
        if code != finding.code
    )


def _position(finding: Finding) -> tuple[Path, int, Position, str, Position]:
    return finding.span.path, finding.span.cell or 0, finding.span.start, finding.code, finding.span.end
