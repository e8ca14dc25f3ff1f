"""The evaluated arguments of a call."""

from __future__ import annotations

from dataclasses import dataclass, field

from devlint.syntax.sites import Site
from devlint.tracer.logic.values import Operand, Symbol, Value


@dataclass
class Arguments:
    """If `is_open`, a `*` or `**` argument may pass more."""

    site: Site
    positional: list[Operand] = field(default_factory=list)
    keywords: dict[str, Operand] = field(default_factory=dict)
    is_open: bool = False
    is_discarded: bool = False
    """The call is a statement: its result is dropped."""

    def get(self, position: int | None, *keywords: str) -> Operand | None:
        if position is not None and 0 <= position < len(self.positional):
            return self.positional[position]
        return next((self.keywords[keyword] for keyword in keywords if keyword in self.keywords), None)

    def value(self, position: int | None, *keywords: str) -> Value | None:
        found = self.get(position, *keywords)
        return None if found is None else found.value

    @property
    def first(self) -> Value:
        return self.positional[0].value if self.positional else Symbol()

    @property
    def operands(self) -> list[Operand]:
        return [*self.positional, *self.keywords.values()]

    @property
    def values(self) -> list[Value]:
        return [operand.value for operand in self.operands]

    def preceded_by(self, value: Value) -> Arguments:
        return Arguments(self.site, [Operand(value, self.site), *self.positional], self.keywords, self.is_open)


@dataclass(eq=False)
class Partial(Value):
    """`functools.partial`: the first argument is the function."""

    arguments: Arguments
