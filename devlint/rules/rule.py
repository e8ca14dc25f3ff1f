"""What a rule is, and what it yields."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from devlint.findings import Fix, Severity

if TYPE_CHECKING:
    from devlint.syntax.sites import Place
    from devlint.tracer.facts import Fact
    from devlint.tracer.trace import Trace

    Evidence = tuple[Place | None, str]


@dataclass(frozen=True)
class Report:
    """A finding, at its fact unless `at` says otherwise. Evidence with no place is left out."""

    fact: Fact
    message: str
    help: str
    label: str = ""
    evidence: Sequence[Evidence] = ()
    fix: Fix | None = None
    at: Place | None = None
    severity: Severity | None = None


@dataclass(frozen=True)
class Rule:
    code: str
    name: str
    severity: Severity
    opt_in: bool
    needs_callers: bool
    """A caller's guards or arguments can clear it, so real callers overrule a trace with made-up arguments."""
    needs_cpu_default: bool
    """It is void in a module that is imported by a script which makes tensors on a GPU by default."""
    summary: str
    explanation: str
    find: Callable[[Trace], Iterator[Report]]


def rule(
    severity: Severity, *, opt_in: bool = False, needs_callers: bool = False, needs_cpu_default: bool = False
) -> Callable[[Callable[[Trace], Iterator[Report]]], Rule]:
    def describe(find: Callable[[Trace], Iterator[Report]]) -> Rule:
        code, _, name = find.__module__.rpartition(".")[2].partition("_")
        explanation = (sys.modules[find.__module__].__doc__ or "").strip()
        summary = explanation.partition("\n")[0]
        return Rule(
            code.upper(),
            name.replace("_", "-"),
            severity,
            opt_in,
            needs_callers,
            needs_cpu_default,
            summary,
            explanation,
            find,
        )

    return describe
