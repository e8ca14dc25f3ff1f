"""Saves that reach a DataParallel or DDP wrapper."""

from __future__ import annotations

import re
from collections.abc import Iterator

from devlint.findings import Fix
from devlint.fixes import calls
from devlint.fixes.edits import fix
from devlint.tracer.facts import WrapperSave
from devlint.tracer.logic import solver
from devlint.tracer.trace import Trace

_WRAPPING_SWITCHES = re.compile(r"(?i)gpu|cuda|device|parallel|ddp|dist|multi|world|module|wrap")


def wrapper_saves(trace: Trace, *, only_state: bool) -> Iterator[WrapperSave]:
    for save in trace.of(WrapperSave):
        wrapped, saved = save.wrapper.made.path.conditions, [*save.when.path.conditions, *save.conditions]
        if save.only_state != only_state or not solver.holds_whatever_switches(
            wrapped, saved, _WRAPPING_SWITCHES.search
        ):
            continue
        # An unwrapping helper leaves long conditions behind, and if they cannot be settled it gets the benefit.
        if solver.satisfiable_in_full(save.conditions, if_unsure=False):
            yield save


def unwrapping(save: WrapperSave) -> Fix | None:
    is_local = save.wrapper.made.site.scope == save.wrapper_at.scope
    is_certain = is_local and solver.implies(save.when.path.conditions, save.conditions)
    return fix(
        "Save the network inside the wrapper", calls.unwrap(save.wrapper_at, is_certain=is_certain), is_safe=False
    )
