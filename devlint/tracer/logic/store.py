"""The traced program's mutable state, with an undo log, so that each branch starts from the same state.

Every change to a variable, an attribute, a list or a dictionary is an assignment to a *field* of a *holder*.
A change is logged only if someone could need the earlier value: a holder born inside a branch dies with it.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from devlint.tracer.logic.conditions import Condition
from devlint.tracer.logic.values import Forgotten, Holder, Value, choose

Changes = dict[tuple[Holder, Hashable], Value]


class Savepoint(NamedTuple):
    position: int
    outer_start: int


class Store:
    def __init__(self) -> None:
        self.last_exit = 0
        """When a path last left the running function or loop. It may hold any object that was born before then."""
        self._log: list[tuple[Holder, Hashable, Value | None]] = []
        self._clock = 0
        self._branch_start = 0
        self._is_permanent = False

    def now(self) -> int:
        self._clock += 1
        return self._clock

    def birth(self) -> int:
        """The time to give a new holder."""
        return 0 if self._is_permanent else self.now()

    def assign(self, holder: Holder, key: Hashable, value: Value) -> None:
        if self._needs_log(holder):
            self._log.append((holder, key, holder.fields.get(key)))
        holder.fields[key] = value

    def _needs_log(self, holder: Holder) -> bool:
        return holder.born < self._branch_start or (holder.born < self.last_exit and holder.can_escape)

    def savepoint(self) -> Savepoint:
        savepoint = Savepoint(len(self._log), self._branch_start)
        self._branch_start = self.now()
        return savepoint

    def changes_since(self, savepoint: Savepoint) -> Changes:
        return {(holder, key): holder.fields[key] for holder, key, _ in self._log[savepoint.position :]}

    def keep(self, savepoint: Savepoint) -> None:
        """Ends a branch and keeps what it did."""
        self._branch_start = savepoint.outer_start
        self._log[savepoint.position :] = [
            entry for entry in self._log[savepoint.position :] if self._needs_log(entry[0])
        ]

    def undo(self, savepoint: Savepoint) -> None:
        while len(self._log) > savepoint.position:
            holder, key, earlier = self._log.pop()
            if earlier is None:
                holder.fields.pop(key, None)
            else:
                holder.fields[key] = earlier
        self._branch_start = savepoint.outer_start

    @contextmanager
    def permanently(self) -> Iterator[None]:
        """What is done in here outlives the branches around it, and what is born counts as older than they are."""
        was_permanent, self._is_permanent, savepoint = self._is_permanent, True, self.savepoint()
        yield
        del self._log[savepoint.position :]
        self._is_permanent, self._branch_start = was_permanent, savepoint.outer_start

    def merge(self, outcomes: Sequence[tuple[Condition, Changes]]) -> None:
        """Gives each field that some branch changed the choice of what the branches left in it."""
        for place in dict.fromkeys(place for _, changes in outcomes for place in changes):
            holder, key = place
            options = []
            for condition, changes in outcomes:
                value = changes.get(place) or holder.fields.get(key) or holder.unassigned(key)
                if value is not None:
                    options.append((condition, value))
            forgotten = next((value for _, value in options if type(value) is Forgotten), None)
            self.assign(holder, key, forgotten or (options[0][1] if len(options) == 1 else choose(options)))
