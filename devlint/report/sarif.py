"""SARIF 2.1.0, with what GitHub code scanning requires beyond the standard."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from urllib.parse import quote

from devlint.findings import Finding, Span
from devlint.report.fingerprints import fingerprints
from devlint.report.places import Repository, description, in_file, within_cell
from devlint.rules import catalogue
from devlint.sources.excerpts import Excerpts
from devlint.version import VERSION

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_LONGEST_DESCRIPTION = 1024


def render(findings: Sequence[Finding], excerpts: Excerpts) -> str:
    repository = Repository()
    codes = sorted(catalogue())
    results = [
        {
            "ruleId": finding.code,
            "ruleIndex": codes.index(finding.code),
            "level": finding.severity,
            "message": {"text": _literal(description(finding))},
            "locations": [_location(finding.span, repository)],
            "relatedLocations": [
                {
                    "id": number,
                    "message": {"text": _literal(within_cell(step.span) + step.message)},
                    **_location(step.span, repository),
                }
                for number, step in enumerate(finding.related, 1)
            ],
            "partialFingerprints": {"primaryLocationLineHash": f"{fingerprint}:1"},
        }
        for finding, fingerprint in zip(findings, fingerprints(findings, excerpts, repository), strict=True)
    ]
    driver = {"name": "devlint", "version": VERSION, "rules": [_rule(code) for code in codes]}
    run = {"tool": {"driver": driver}, "columnKind": "unicodeCodePoints", "results": results}
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _rule(code: str) -> dict[str, object]:
    rule = catalogue()[code]
    summary = {"text": rule.summary[:_LONGEST_DESCRIPTION]}
    return {
        "id": code,
        "name": rule.name,
        "shortDescription": summary,
        "fullDescription": summary,
        "help": {"text": rule.explanation, "markdown": rule.explanation},
        "defaultConfiguration": {"level": rule.severity, "enabled": not rule.opt_in},
    }


def _location(span: Span, repository: Repository) -> dict[str, object]:
    start, end = in_file(span)
    region = {"startLine": start.row, "startColumn": start.column, "endLine": end.row, "endColumn": end.column}
    uri = quote(os.fsencode(repository.name(span.path)))
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}


def _literal(text: str) -> str:
    """In a SARIF message `[text](target)` is a link, and `{0}` a placeholder. Quoted code must spell neither."""
    return text.replace("](", "] (").replace("{", "{{").replace("}", "}}")
