"""Identities by which a code host follows a finding from one commit to the next."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from hashlib import sha256

from devlint.findings import Finding
from devlint.report.places import Repository
from devlint.sources.excerpts import Excerpts


def fingerprints(findings: Sequence[Finding], excerpts: Excerpts, repository: Repository) -> Iterator[str]:
    """One for each finding, all different. No line number goes in: moved code would look new."""
    seen: Counter[str] = Counter()
    for finding in findings:
        identity = "\0".join((repository.name(finding.span.path), finding.code, excerpts.text(finding.span)))
        seen[identity] += 1
        yield sha256(f"{identity}\0{seen[identity]}".encode("utf-8", "backslashreplace")).hexdigest()[:32]
