"""One line for each finding, as editors and `grep` expect."""

from __future__ import annotations

from collections.abc import Sequence

from devlint.findings import Finding
from devlint.report.places import place
from devlint.report.text import Line, line
from devlint.sources.excerpts import Excerpts

SEVERITY_STYLES = {"error": "bold red", "warning": "bold yellow"}


def render(findings: Sequence[Finding], excerpts: Excerpts) -> list[Line]:
    return [
        line(
            (f"{place(finding.span)}:", "bold"),
            (f" {finding.code} ", SEVERITY_STYLES[finding.severity]),
            ("[*] " if finding.fix and finding.fix.applicability == "safe" else "", "green"),
            finding.message,
        )
        for finding in findings
    ]
