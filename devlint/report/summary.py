"""The closing lines of a run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from devlint.findings import Finding
from devlint.report.text import Line, counted, line


def summary(findings: Sequence[Finding], *, files: int, accepted: int, fixed: int) -> list[Line]:
    aside = f" The baseline accepts {counted(accepted, 'older finding')}." if accepted else ""
    lines = [line((f"Fixed {counted(fixed, 'finding')}.", "bold green"))] if fixed else []
    if not findings and not files:
        return [line(("No file was checked.", "bold"))]
    if not findings:
        verdict = "Nothing else found" if fixed else "No new findings" if accepted else "No findings"
        return [*lines, line((f"{verdict} in {counted(files, 'file')}.", "bold green"), aside, hang=0)]

    severities = Counter(finding.severity for finding in findings)
    found = " and ".join(counted(severities[level], level) for level in ("error", "warning") if severities[level])
    where = f"{len({finding.span.path for finding in findings}):,} of {counted(files, 'file')}"
    if files <= 1:
        where = "1 file"
    lines.append(line((f"{'Still found' if fixed else 'Found'} {found} in {where}.", "bold"), aside, hang=0))
    return lines + offered_fixes(findings)


def offered_fixes(findings: Sequence[Finding]) -> list[Line]:
    fixes = Counter(finding.fix.applicability for finding in findings if finding.fix)
    lines = []
    if safe := fixes["safe"]:
        lines.append(line((counted(safe, "safe fix", "safe fixes"), "green"), ": apply with `--fix`."))
    if unsafe := fixes["unsafe"]:
        advice = ": read with `--diff --unsafe-fixes`, or prove with `devlint verify`."
        lines.append(line((counted(unsafe, "unsafe fix", "unsafe fixes"), "magenta"), advice, hang=0))
    return lines
