"""Lists, tuples and sets as values. `python.sequences` has the operations on them."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from devlint.syntax.sites import Site
from devlint.tracer.logic.values import Choice, Holder, Operand, Value, for_each


class Items(Value):
    """A list, tuple or set as it is at one moment.

    Unless `is_exact`, `known` holds samples: there may be any number of each.
    A list that has been changed has a *cell*, which all its moments share, and which holds the latest one.
    """

    CONTENTS = "contents"
    __slots__ = ("_cell", "born", "is_exact", "is_tuple", "is_view", "known", "length", "stored_at")

    def __init__(
        self,
        known: Sequence[Operand],
        is_exact: bool,
        length: Value | None = None,
        *,
        is_tuple: bool = False,
        born: int = 0,
    ) -> None:
        self.known = known
        self.is_exact = is_exact
        self.length = length
        self.is_tuple = is_tuple
        self.born = born
        self.is_view = False  # Of a dictionary.
        self.stored_at: Site | None = None  # The assignment that made it an attribute, if a model asked to be told.
        self._cell: _Cell | None = None

    @property
    def cell(self) -> _Cell:
        if self._cell is None:
            self._cell = _Cell(self)
        return self._cell

    def successor(self, known: Sequence[Operand], is_exact: bool) -> Items:
        later = Items(known, is_exact, is_tuple=self.is_tuple, born=self.born)
        later.stored_at, later._cell = self.stored_at, self.cell
        return later

    def as_default(self) -> Value:
        known = [item._replace(value=item.value.as_default()) for item in self.known]
        return Items(known, self.is_exact, is_tuple=self.is_tuple, born=self.born)


class _Cell(Holder):
    def __init__(self, original: Items) -> None:
        super().__init__(original.born)
        self._original = original

    def unassigned(self, key: Hashable) -> Value:
        return self._original


def latest(value: Value) -> Value:
    """A list as it is now, whichever name it has been changed through."""
    if type(value) is Items and (cell := value._cell) is not None:
        return cell.fields.get(Items.CONTENTS) or cell.unassigned(Items.CONTENTS)
    if type(value) is Choice and any(type(option) is Items and option._cell for _, option in value.options):
        return for_each(value, latest)
    return value
