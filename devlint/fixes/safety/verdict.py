"""The one place where a fix is called safe. `engine.merge` can still take that back, for other entry points' sake."""

from __future__ import annotations

from devlint.findings import Fix
from devlint.fixes.proposal import Proposal
from devlint.tracer.facts import Fact
from devlint.tracer.trace import Trace


def judge(proposal: Proposal, fault: Fact, trace: Trace) -> Fix:
    # A program that catches the failure works today, by another route than it would take once it is fixed.
    is_safe = proposal.proof is not None and not fault.when.is_caught and not trace.cuts
    return Fix("safe" if is_safe else "unsafe", proposal.message, proposal.edits)
