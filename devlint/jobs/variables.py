"""A shell's variables, in layers that can be kept, dropped or merged."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from devlint.jobs.records import Unknown
from devlint.jobs.values import Piece, Pieces, contents

ARGUMENTS = "@"
FOLDER = "PWD"
_MOST_ORIGINS = 8


class ShellVariable(NamedTuple):
    value: Pieces
    exported: bool = False
    origins: tuple[tuple[int, int], ...] = ()
    """The assignments that may have given it its value."""
    elements: tuple[Pieces, ...] | None = None
    """An array's, if all are known."""
    stamp: int = 0


class Clock:
    """Orders the changes of variables, and makes unknowns that differ from all others."""

    def __init__(self) -> None:
        self.place = (0, 0)
        """Of the command that is running."""
        self._now = 0

    def tick(self) -> int:
        self._now += 1
        return self._now

    def unknown(self, name: str, place: tuple[int, int] | None = None) -> Pieces:
        start, end = place or self.place
        return (Piece(Unknown(name, start, serial=self.tick()), start, end),)


class Variables:
    """A layer of changes over `outer`."""

    def __init__(self, clock: Clock, outer: Variables | None = None) -> None:
        self.clock = clock
        self.changes: dict[str, ShellVariable] = {}
        self.local_names: set[str] = set()
        self._outer = outer
        self._lapse: Unknown | None = None

    def layer(self) -> Variables:
        return Variables(self.clock, self)

    def get(self, name: str) -> ShellVariable | None:
        """None for one that is still as the script's caller gave it."""
        layer: Variables | None = self
        variable = lapse = None
        while layer and not variable:
            variable, lapse, layer = layer.changes.get(name), lapse or layer._lapse, layer._outer
        if not lapse or name in (ARGUMENTS, FOLDER) or (variable and variable.stamp > lapse.serial):
            return variable
        value = (Piece(Unknown(name, lapse.start, serial=lapse.serial), lapse.start, lapse.start),)
        return (variable or ShellVariable(value))._replace(value=value, elements=None)

    def set(self, name: str, variable: ShellVariable) -> None:
        self.changes[name] = variable._replace(stamp=self.clock.tick())

    def forget(self, names: Iterable[str]) -> None:
        for name in names:
            value = self.clock.unknown(name)
            self.set(name, (self.get(name) or ShellVariable(value))._replace(value=value, elements=None))

    def forget_all(self) -> None:
        """Older values lapse. The variables stay exported."""
        self._lapse = Unknown("", self.clock.place[0], serial=self.clock.tick())

    def merge(self, outcomes: Sequence[Variables]) -> None:
        """One of these layers has run. What they do not agree on becomes unknown."""
        names = dict.fromkeys(name for each in outcomes for name in each.changes if name not in each.local_names)
        merged = {name: self._either(name, [each.get(name) for each in outcomes]) for name in names}
        if any(each._lapse for each in outcomes):
            self.forget_all()
        for name, variable in merged.items():
            self.set(name, variable)

    def _either(self, name: str, choices: list[ShellVariable | None]) -> ShellVariable:
        given = [each for each in choices if each]
        if len(choices) == 1:
            return given[0]
        is_same = len(given) == len(choices) and len({(contents(each.value), each.elements) for each in given}) == 1
        return ShellVariable(
            given[0].value if is_same else self.clock.unknown(name),
            any(each.exported for each in given),
            tuple(sorted({origin for each in given for origin in each.origins}))[-_MOST_ORIGINS:],
            given[0].elements if is_same else None,
        )
