"""When something happens in a traced program, and under which conditions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from devlint.syntax.parsing import Definition
from devlint.syntax.sites import Site
from devlint.tracer.logic.conditions import PathCondition


@dataclass(frozen=True, eq=False)
class Context:
    """One thread of events. Module code is the first; the main block, synthetic calls and workers each continue it."""

    parent: Context | None = None
    root: Definition | None = None
    """The function of the synthetic call that this context is, or lies in."""
    process: Literal["spawned", "forked", None] = None

    @property
    def is_synthetic_method(self) -> bool:
        """A method that nothing calls, run on an object that nothing built."""
        return self.root is not None and self.parent is not None and self.parent.root is not None

    def lineage(self) -> list[Context]:
        return [self, *self.parent.lineage()] if self.parent else [self]

    def continues(self, other: Context) -> bool:
        return self is other or (self.parent is not None and self.parent.continues(other))

    def overlaps(self, other: Context) -> bool:
        return self.continues(other) or other.continues(self)


@dataclass(eq=False, slots=True)  # Never changed, but a frozen class is slower to make.
class Moment:
    order: int
    path: PathCondition
    context: Context
    function: Definition | None = None
    is_unreachable: bool = False
    """Constants rule its branch out, or it comes after a cut. Only rules that need no context look at it then."""
    is_protected: bool = False
    """In a `try` of the same function that catches its failure."""
    is_caught: bool = False
    """In a `try`, here or in any caller, that may catch its failure and carry on."""
    loop: object = None
    """The outermost loop around it, in any caller."""
    is_indirect: bool = False
    """In a call that a library makes for the program, as in `pool.submit(torch.load, path)`."""
    callers: tuple[Site, ...] = ()
    """The calls in progress, outermost first."""

    @classmethod
    def outside_python(cls, offset: int) -> Moment:
        return cls(offset, PathCondition(), Context())
