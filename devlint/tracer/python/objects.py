"""The objects of a traced program: modules, functions, classes and instances, then devices, tensors and networks."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from devlint.tracer.logic.values import Holder, Symbol, Value

if TYPE_CHECKING:
    from devlint.syntax.parsing import Definition, Tree
    from devlint.syntax.sites import Site
    from devlint.tracer.facts import Moment


class Scope(Holder):
    """The variables of a function call, a class body or a comprehension."""

    def __init__(self, outer: Scope | None, born: int) -> None:
        self.fields = {}
        self.outer = outer
        self.born = born
        self.shared: dict[str, Scope] = {}  # Names declared `global` or `nonlocal`.


class Module(Scope):
    """A module of the project."""

    def __init__(self, tree: Tree, born: int, imported_at: Moment | None = None) -> None:
        super().__init__(None, born)
        self.imported_at = imported_at
        self.tree = tree
        self.is_passive = False  # Its top-level code does nothing that another module could notice.
        self.star_imports: list[Value] = []
        self.unbound = Symbol()


class External(Symbol):
    """Something from outside the project, known by its full name."""

    def __init__(self, qualified: str) -> None:
        super().__init__(qualified.rpartition(".")[2])
        self.qualified = qualified


@dataclass(eq=False)
class Deferred(Value):
    """An imported name. Its module is found and run only if the name is used."""

    resolve: Callable[[], Value]
    _is_resolving: bool = False

    def resolved(self) -> Value:
        if self._is_resolving:
            return Symbol()  # Modules that import the name from each other.
        self._is_resolving = True
        value = self.resolve()
        self._is_resolving = False
        return value


@dataclass(eq=False)
class Function(Value):
    definition: Definition
    module: Module
    closure: Scope
    owner: Class | None = None


@dataclass(eq=False)
class Method(Value):
    function: Function
    receiver: Value


@dataclass(eq=False)
class Super(Value):
    after: Class
    receiver: Value


class Class(Scope):
    def __init__(self, name: str, site: Site, outer: Scope, find_bases: Callable[[], list[Value]]) -> None:
        super().__init__(outer, outer.born)
        self.name = name
        self.site = site
        self.annotated: list[str] = []
        self._find_bases = find_bases
        self._ancestry: list[Value] | None = None

    @property
    def ancestry(self) -> list[Value]:
        """Itself and its bases, in the order in which attributes are looked up."""
        if self._ancestry is None:
            self._ancestry = [self]  # Ends a class that inherits from itself.
            lines = [base.ancestry if isinstance(base, Class) else [base] for base in self._find_bases()]
            inherited = [ancestor for line in lines for ancestor in line if ancestor is not self]
            self._ancestry = [self, *reversed(dict.fromkeys(reversed(inherited)))]
        return self._ancestry

    def lookup(self, name: Hashable, after: Class | None = None) -> Value | None:
        if after is None and name in self.fields:
            return self.fields[name]
        ancestry = self.ancestry
        for ancestor in ancestry[ancestry.index(after) + 1 if after in ancestry else 1 :]:
            if isinstance(ancestor, Class) and name in ancestor.fields:
                return ancestor.fields[name]
        return None

    def methods(self) -> Iterator[Function]:
        return (value for value in self.fields.values() if isinstance(value, Function))


class Instance(Holder):
    """An object of a project class, or of a library class that the tracer models."""

    def __init__(self, of: Class | None, born: int) -> None:
        self.fields = {}
        self.of = of
        self.born = born
        self.unseen = Symbol()

    def unassigned(self, key: Hashable) -> Value | None:
        return self.of.lookup(key) if self.of else None


class Mapping(Holder):
    """A dictionary. If `is_open`, it has entries that the tracer did not see."""

    def __init__(self, born: int, is_open: bool = False) -> None:
        self.fields = {}
        self.born = born
        self.is_open = is_open
        self.sites: dict[Hashable, Site] = {}
        self.unseen = Symbol()
        self.attribute: Site | None = None

    def unassigned(self, key: Hashable) -> Value | None:
        return self.unseen.unassigned(key) if self.is_open else None
