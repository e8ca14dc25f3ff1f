"""Places in a source. Offsets are worked out only when asked for."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeVar

import libcst as cst

from devlint.findings import Span
from devlint.sources.source import Source
from devlint.syntax.fragments import Fragment
from devlint.syntax.nodes import is_main_guard, variables

Node = TypeVar("Node", bound=cst.CSTNode)
SCOPES = (cst.FunctionDef, cst.Lambda, cst.ClassDef, cst.Module)


class Site:
    """A node, and the fragment that can tell where it is."""

    __slots__ = ("fragment", "node")

    def __init__(self, fragment: Fragment, node: cst.CSTNode) -> None:
        self.fragment = fragment
        self.node = node

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Site) and self.node is other.node

    def __hash__(self) -> int:
        return id(self.node)

    def at(self, node: cst.CSTNode) -> Site:
        return Site(self.fragment, node)

    @property
    def source(self) -> Source:
        return self.fragment.source

    @property
    def start(self) -> int:
        return self.fragment.source_offset(self.fragment.layout.extent(self.node)[0])

    @property
    def end(self) -> int:
        return self.fragment.source_offset(self.fragment.layout.extent(self.node)[1])

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def span(self) -> Span:
        return self.source.span(self.start, self.end)

    @property
    def parent(self) -> cst.CSTNode | None:
        return self.fragment.layout.parents.get(self.node)

    def ancestors(self) -> Iterator[cst.CSTNode]:
        parents = self.fragment.layout.parents
        node = parents.get(self.node)
        while node is not None:
            yield node
            node = parents.get(node)

    def enclosing(self, *kinds: type[Node]) -> Node | None:
        return next((node for node in self.ancestors() if isinstance(node, kinds)), None)

    def is_within(self, *kinds: type) -> bool:
        return any(isinstance(node, kinds) for node in self.ancestors())

    @property
    def scope(self) -> Site:
        """The function, class body or module that this node is in."""
        return self.at(next((node for node in self.ancestors() if isinstance(node, SCOPES)), self.node))

    @property
    def statement(self) -> Site:
        """The innermost statement that holds this node."""
        kinds = (cst.BaseSmallStatement, cst.BaseCompoundStatement)
        return self.at(next((node for node in (self.node, *self.ancestors()) if isinstance(node, kinds)), self.node))

    @property
    def block(self) -> Site:
        """The body of the innermost compound statement, or the module."""
        return self.at(
            next((node for node in self.ancestors() if isinstance(node, cst.BaseSuite | cst.Module)), self.node)
        )

    @property
    def loop_variables(self) -> set[str]:
        loops = (node for node in self.ancestors() if type(node) is cst.For)
        return {name.value for loop in loops for name in variables(loop.target)}

    @property
    def is_conditional(self) -> bool:
        """Whether an `if` other than the main guard stands around it."""
        return any(type(node) is cst.If and not is_main_guard(node) for node in self.ancestors())

    @property
    def is_shown_by_notebook(self) -> bool:
        """Whether it is a cell's only statement, and so is written for the notebook to display its value."""
        body = self.fragment.body
        return bool(self.source.cells) and len(body) == 1 and self.statement.parent is body[0]


class TextSite(Site):
    """Where a launch line or a configuration file writes a value. It stands in for a literal, with no tree."""

    __slots__ = ("range",)

    def __init__(self, place: TextRange) -> None:
        self.node = cst.Ellipsis()
        self.range = place

    def at(self, node: cst.CSTNode) -> Site:
        return self

    @property
    def source(self) -> Source:
        return self.range.source

    @property
    def start(self) -> int:
        return self.range.start

    @property
    def end(self) -> int:
        return self.range.end

    @property
    def parent(self) -> None:
        return None

    def ancestors(self) -> Iterator[cst.CSTNode]:
        return iter(())


class TextRange:
    """A place in text that has no tree: a shell script or a notebook's magic."""

    def __init__(self, source: Source, start: int, end: int) -> None:
        self.source = source
        self.start = start
        self.end = end
        self.text = source.text[start:end]
        self.span = source.span(start, end)


Place = Site | TextRange
