"""What a run comes to."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from devlint.runtime.machines import Card, Setup
from devlint.runtime.run.events import Place
from devlint.runtime.signatures import Kind

Verdict = Literal["pass", "fail", "inconclusive"]
Obstacle = Literal["script", "timeout", "gap", "fence"]


@dataclass(frozen=True)
class Fault:
    """`stack` holds the user's frames, innermost first. `origin` is an earlier line that set the fault up."""

    kind: Kind
    rule: str | None
    message: str
    stack: tuple[Place, ...]
    rank: int | None = None
    origin: tuple[str, Place] | None = None

    @property
    def place(self) -> Place | None:
        return self.stack[0] if self.stack else None


@dataclass(frozen=True)
class Placement:
    """A process used a logical index. `card` is None where that index names no GPU."""

    pid: int
    node: int
    rank: int | None
    index: int
    card: Card | None
    place: Place | None


@dataclass(frozen=True)
class Result:
    """`reason` puts the verdict in words. For an inconclusive one, `obstacle` says what got in the way, at `stack`."""

    verdict: Verdict
    reason: str
    setup: Setup
    seconds: float = 0
    faults: tuple[Fault, ...] = ()
    obstacle: Obstacle | None = None
    stack: tuple[Place, ...] = ()
    placements: tuple[Placement, ...] = ()
    notes: tuple[str, ...] = ()
    lines_run: frozenset[Place] = frozenset()
    files_run: frozenset[Path] = frozenset()
    # It ended well or did its steps, whatever silent faults it has.
    completed: bool = False
