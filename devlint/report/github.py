"""Workflow commands, which GitHub Actions turns into annotations on a pull request."""

from __future__ import annotations

from collections.abc import Sequence

from devlint.findings import Finding
from devlint.report.places import Repository, description, in_file, place
from devlint.report.text import inert
from devlint.sources.excerpts import Excerpts


def render(findings: Sequence[Finding], excerpts: Excerpts) -> str:
    repository = Repository()
    return "".join(_command(finding, repository) for finding in findings)


def _command(finding: Finding, repository: Repository) -> str:
    span = finding.span
    start, end = in_file(span)
    properties: dict[str, object] = {
        "title": f"devlint {finding.code} ({finding.name})",
        "file": repository.name(span.path),
        "line": start.row,
        "endLine": end.row,
    }
    # GitHub refuses columns on an annotation of several lines.
    if start.row == end.row:
        properties |= {"col": start.column, "endColumn": end.column}
    listed = ",".join(f"{name}={_property(str(value))}" for name, value in properties.items())
    # The job's log shows the message alone, so it repeats the place.
    message = [f"{place(span)}: {finding.code} {description(finding)}"]
    message += [f"{place(step.span)}: {step.message}" for step in finding.related]
    return f"::{finding.severity} {listed}::{'%0A'.join(map(_data, message))}\n"


def _data(text: str) -> str:
    escaped = text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
    return inert(escaped)


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")
