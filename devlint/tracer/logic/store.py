"""The traced program's mutable state, with an undo log, so that each branch starts from the same state."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from devlint.tracer.logic.conditions import Condition
from devlint.tracer.logic.values import Holder, Value, choose

Changes = dict[tuple[Holder, Hashable], Value]


class Savepoint(NamedTuple):
    position: int
    outer_start: int


class Store:
    def __init__(self) -> None:
        self._log: list[tuple[Holder, Hashable, Value | None]] = []
        self._clock = 0
        self._branch_start = 0

    def now(self) -> int:
        self._clock += 1
        return self._clock

    def assign(self, holder: Holder, key: Hashable, value: Value) -> None:
        if holder.born < self._branch_start:
            self._log.append((holder, key, holder.fields.get(key)))
        holder.fields[key] = value

    def mark(self) -> Savepoint:
        mark = Savepoint(len(self._log), self._branch_start)
        self._branch_start = self.now()
        return mark

    def changes_since(self, mark: Savepoint) -> Changes:
        return {(holder, key): holder.fields[key] for holder, key, _ in self._log[mark.position :]}

    def keep(self, mark: Savepoint) -> None:
        """Ends a branch and keeps what it did."""
        self._branch_start = mark.outer_start
        self._log[mark.position :] = [entry for entry in self._log[mark.position :] if entry[0].born < mark.outer_start]

    def undo(self, mark: Savepoint) -> None:
        while len(self._log) > mark.position:
            holder, key, earlier = self._log.pop()
            if earlier is None:
                holder.fields.pop(key, None)
            else:
                holder.fields[key] = earlier
        self._branch_start = mark.outer_start

    def keep_for_good(self, mark: Savepoint) -> None:
        """Ends a branch whose work outlives those around it: a module is imported once."""
        del self._log[mark.position :]
        self._branch_start = mark.outer_start

    def merge(self, outcomes: Sequence[tuple[Condition, Changes]]) -> None:
        """Gives each field that some branch changed the choice of what the branches left in it."""
        for place in dict.fromkeys(place for _, changes in outcomes for place in changes):
            holder, key = place
            options = []
            for condition, changes in outcomes:
                value = changes.get(place) or holder.fields.get(key) or holder.unassigned(key)
                if value is not None:
                    options.append((condition, value))
            self.assign(holder, key, options[0][1] if len(options) == 1 else choose(options))
