"""A GitLab Code Quality report."""

from __future__ import annotations

import json
from collections.abc import Sequence

from devlint.findings import Finding, Span
from devlint.report.fingerprints import fingerprints
from devlint.report.places import Repository, description, in_file
from devlint.sources.excerpts import Excerpts

_SEVERITIES = {"error": "major", "warning": "minor"}


def render(findings: Sequence[Finding], excerpts: Excerpts) -> str:
    repository = Repository()
    issues = [
        {
            "check_name": finding.code,
            "description": f"{finding.code}: {description(finding)}",
            "fingerprint": fingerprint,
            "severity": _SEVERITIES[finding.severity],
            "location": _location(finding.span, repository),
        }
        for finding, fingerprint in zip(findings, fingerprints(findings, excerpts, repository), strict=True)
    ]
    return json.dumps(issues, indent=2) + "\n"


def _location(span: Span, repository: Repository) -> dict[str, object]:
    start, end = in_file(span)
    return {"path": repository.name(span.path), "lines": {"begin": start.row, "end": end.row}}
