"""What a rule suggests, before `safety.verdict` has judged it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from devlint.findings import Edit
from devlint.syntax.sites import Site


class Proof(Enum):
    """How far an edit is shown to be harmless. Only `fixes.safety` gives one."""

    FOR_THIS_CONTEXT = auto()
    """It rests on traced values, so every other context that reaches the line must call for the same edit."""
    FOR_ANY_CONTEXT = auto()
    """It holds for callers that do not have the fault."""


@dataclass(frozen=True)
class Proposal:
    message: str
    edits: tuple[Edit, ...]
    proof: Proof | None = None
    replaces_value: bool = False
    """It puts a value that suits this context in place of a computed one, so it would break a context that differs."""
    concerns: tuple[Site, ...] = ()
    """The uses of a device, and the strings that name one, whose other contexts have a say."""


def propose(
    message: str,
    edits: Sequence[Edit] | None,
    proof: Proof | None = None,
    *,
    replaces_value: bool = False,
    concerns: Sequence[Site] = (),
) -> Proposal | None:
    return Proposal(message, tuple(edits), proof, replaces_value, tuple(concerns)) if edits else None
