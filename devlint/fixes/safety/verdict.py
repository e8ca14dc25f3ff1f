"""The one place where a fix is called safe. `engine.merge` can still take that back, for other entry points' sake."""

from __future__ import annotations

from devlint.findings import Fix
from devlint.fixes.proposal import Proof, Proposal
from devlint.syntax import scopes
from devlint.syntax.sites import Site
from devlint.tracer.facts import Fact
from devlint.tracer.trace import Trace

_BUILT_INS_USED = (
    "str",
    "int",
    "len",
    "list",
    "map",
    "max",
    "range",
    "enumerate",
    "isinstance",
    "getattr",
    "RuntimeError",
)


def judge(proposal: Proposal, fault: Fact, trace: Trace) -> Fix | None:
    if isinstance(fault.site, Site) and _calls_shadowed_name(proposal, fault.site):
        return None
    # A program that catches the failure works today, by another route than it would take once it is fixed.
    is_safe = proposal.proof is not None and not fault.when.is_caught and not trace.cuts
    is_safe &= proposal.proof is Proof.FOR_ANY_CONTEXT or not _has_unseen_callers(fault, trace)
    return Fix("safe" if is_safe else "unsafe", proposal.message, proposal.edits)


def _has_unseen_callers(fault: Fact, trace: Trace) -> bool:
    running = {site.scope for site in (*fault.when.callers, fault.site) if isinstance(site, Site)}
    return any(function.site in running for function in trace.escaped)


def _calls_shadowed_name(proposal: Proposal, site: Site) -> bool:
    called = (name for name in _BUILT_INS_USED if any(f"{name}(" in edit.content for edit in proposal.edits))
    return any(scopes.lookup(site, name).bindings for name in called)
