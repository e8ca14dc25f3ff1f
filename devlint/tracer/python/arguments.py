"""The evaluated arguments of a call."""

from __future__ import annotations

from dataclasses import dataclass, field

from devlint.syntax.sites import Site
from devlint.tracer.logic.items import Items
from devlint.tracer.logic.values import Operand, Symbol, Value
from devlint.tracer.python.objects import Mapping


@dataclass(slots=True)
class Arguments:
    """If `is_open`, a `*` or `**` argument may pass more."""

    site: Site
    positional: list[Operand] = field(default_factory=list)
    keywords: dict[str, Operand] = field(default_factory=dict)
    is_open: bool = False
    is_discarded: bool = False
    """The call is a statement: its result is dropped."""
    is_indirect: bool = False
    """A library makes the call, so the code at `site` does not have its shape."""
    unpacked: tuple[Operand, ...] = ()
    """The `**` arguments whose keys are not known."""

    def get(self, position: int | None, *keywords: str) -> Operand | None:
        if position is not None and 0 <= position < len(self.positional):
            return self.positional[position]
        for keyword in keywords:
            if keyword in self.keywords:
                return self.keywords[keyword]
        return None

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
        return [operand.value for operand in (self.operands if self.keywords else self.positional)]

    def preceded_by(self, value: Value) -> Arguments:
        return Arguments(self.site, [Operand(value, self.site), *self.positional], self.keywords, self.is_open)

    def add_keywords(self, unpacked: Operand) -> None:
        mapping = unpacked.value
        if isinstance(mapping, Mapping):
            entries = mapping.fields.items()
            self.keywords |= {key: Operand(item, unpacked.site) for key, item in entries if isinstance(key, str)}
        if not isinstance(mapping, Mapping) or mapping.is_open:
            self.is_open, self.unpacked = True, (*self.unpacked, unpacked)

    def after_first(self) -> Arguments:
        """What `submit(function, ...)` passes to the function."""
        return Arguments(self.site, self.positional[1:], self.keywords, self.is_open, is_indirect=True)


def unpacked(site: Site, given: Value | None, *leading: Value, keywords: Value | None = None) -> Arguments:
    """The arguments of `function(*leading, *given, **keywords)`, where a library makes that call."""
    arguments = Arguments(site, [Operand(value, site) for value in leading], is_indirect=True)
    if type(given) is Items and given.is_exact:
        arguments.positional += given.known
    else:
        arguments.is_open = given is not None
    if keywords is not None:
        arguments.add_keywords(Operand(keywords, site))
    return arguments


@dataclass(eq=False)
class Partial(Value):
    """`functools.partial`: the first argument is the function."""

    arguments: Arguments
