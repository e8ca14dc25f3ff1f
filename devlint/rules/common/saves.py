"""Saves that reach a DataParallel or DDP wrapper."""

from __future__ import annotations

from collections.abc import Iterator

from devlint.fixes import calls
from devlint.fixes.proposal import Proposal, propose
from devlint.knowledge import guesses
from devlint.syntax import expressions, scopes
from devlint.tracer.facts import WrapperSave
from devlint.tracer.logic import solver
from devlint.tracer.trace import Trace


def wrapper_saves(trace: Trace, *, only_state: bool) -> Iterator[WrapperSave]:
    for save in trace.of(WrapperSave):
        wrapped, saved = save.wrapper.made.path.conditions, [*save.when.path.conditions, *save.conditions]
        if save.only_state != only_state or not solver.holds_whatever_switches(wrapped, saved, guesses.WRAPPING_SWITCH):
            continue
        # A helper that unwraps the network leaves long conditions. If the solver gives up on them, assume it unwrapped.
        if solver.satisfiable_in_full(save.conditions):
            yield save


def unwrapping(trace: Trace, save: WrapperSave) -> Proposal | None:
    members = map(expressions.member_read, scopes.reads_of(save.wrapper_at))
    if save.only_state and not trace.known.words["weight-restorers"].isdisjoint(members):
        return None  # The wrapper loads a state too, and needs the prefix.
    is_local = save.wrapper.made.site.scope == save.wrapper_at.scope
    is_certain = is_local and solver.implies(save.when.path.conditions, save.conditions)
    return propose("Save the network inside the wrapper", calls.unwrap(save.wrapper_at, is_certain=is_certain))
