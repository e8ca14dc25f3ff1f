"""Parses a source piece by piece.

libcst is seven times slower than `ast`, and the tracer enters few of a file's functions. So `ast` finds where the
functions lie, libcst parses the module around them, and each function is parsed when it is first entered.
"""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import libcst as cst

from devlint.preconditions import without_prose
from devlint.sources.limits import exceeded_limit
from devlint.sources.source import Source
from devlint.syntax.fragments import Fragment
from devlint.syntax.sites import Site
from devlint.syntax.stack import on_big_stack

_PLACEHOLDER = "_devlint_"
_DEFINITION_START = re.compile(r"([ \t]*)(?:@|def\s|async\s)")
_INDENTED = re.compile(r"(?:[ \t]*(?:#.*)?\n)*[ \t]+[^\s#]")
_PARSE_ERRORS = (cst.ParserSyntaxError, cst.CSTValidationError, SyntaxError, ValueError)


@dataclass(frozen=True)
class ParseFailure:
    offset: int
    reason: str


class Definition:
    """A `def` or a lambda, which may not have been parsed yet."""

    def __init__(self, tree: Tree, name: str, start: int, end: int, site: Site | None = None) -> None:
        self.tree = tree
        self.name = name
        self.start = start
        self.end = end
        self.error: ParseFailure | None = None
        self._site = site

    @cached_property
    def code(self) -> str:
        """Its text without comments and docstrings."""
        return without_prose(self.tree.source.python[self.start : self.end])

    def has_in_header(self, text: str) -> bool:
        python = self.tree.source.python
        return python.find(text, self.start, max(python.find(":\n", self.start, self.end), 0)) >= 0

    @cached_property
    def site(self) -> Site | None:
        """None for the rare valid Python that libcst rejects."""
        if self._site is not None:
            return self._site
        text = self.tree.source.python[self.start : self.end]
        try:
            fragment = Fragment(self.tree, [(self.start, text + "\n")], indented=text[0] in " \t")
        except _PARSE_ERRORS:
            self.error = ParseFailure(self.start, f"libcst cannot parse `{self.name}`")
            return None
        return Site(fragment, fragment.body[0])


class Tree:
    """A source's top-level code: one fragment, or one for each cell of a notebook that parses."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.fragments: list[Fragment] = []
        self.errors: list[ParseFailure] = []
        self.deferred: list[Definition] = []
        self._inline: dict[cst.CSTNode, Definition] = {}
        for start, end in [(cell.start, cell.end) for cell in source.cells] or [(0, len(source.python))]:
            self._parse(start, end)

    def definition(self, fragment: Fragment, node: cst.FunctionDef | cst.Lambda) -> Definition:
        name = node.name.value if isinstance(node, cst.FunctionDef) else "<lambda>"
        if name.startswith(_PLACEHOLDER) and name[len(_PLACEHOLDER) :].isdigit() and self.deferred:
            return self.deferred[int(name[len(_PLACEHOLDER) :]) % len(self.deferred)]
        if node not in self._inline:
            self._inline[node] = _InlineDefinition(self, name, 0, 0, Site(fragment, node))
        return self._inline[node]

    def function_fragments(self) -> list[Fragment]:
        return [definition.site.fragment for definition in self.deferred if definition.site is not None]

    def _parse(self, start: int, end: int) -> None:
        text = self.source.python[start:end]
        if limit := exceeded_limit(text):
            self.errors.append(ParseFailure(start, limit))
            return
        indented = bool(self.source.cells and _INDENTED.match(text))  # IPython dedents a cell.
        complaint = None
        try:
            pieces = self._around_functions(text, start)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            # It may be syntax newer than this Python, which libcst knows.
            pieces, complaint = [(start, text)], error
        try:
            self.fragments.append(Fragment(self, pieces, indented=indented))
        except _PARSE_ERRORS as error:
            self.errors.append(self._failure(start, end, complaint or error))

    def _around_functions(self, text: str, offset: int) -> list[tuple[int, str]]:
        """The text in pieces, with a one-line placeholder for each function and method."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            module = ast.parse(text)
        lines = [0, *(newline.end() for newline in re.finditer("\n", text)), len(text) + 1]
        pieces, cursor = [], 0
        for function in _functions(module.body):
            first_row = min(node.lineno for node in (function, *function.decorator_list))
            start, end = lines[first_row - 1], lines[function.end_lineno or first_row] - 1
            opening = _DEFINITION_START.match(text, start)
            if opening is None or text.endswith("\\", start, end):
                continue
            pieces.append((offset + cursor, text[cursor:start]))
            pieces.append((offset + start, f"{opening[1]}def {_PLACEHOLDER}{len(self.deferred)}():0"))
            self.deferred.append(Definition(self, function.name, offset + start, offset + end))
            cursor = end
        return [*pieces, (offset + cursor, text[cursor:])]

    def _failure(self, start: int, end: int, error: Exception) -> ParseFailure:
        if isinstance(error, SyntaxError) and error.lineno:
            rows = self.source.python[start:end].split("\n")
            row = min(error.lineno, len(rows)) - 1
            column = min(max((error.offset or 1) - 1, 0), len(rows[row]))
            start = min(start + sum(len(text) + 1 for text in rows[:row]) + column, max(end - 1, start))
            return ParseFailure(start, f"syntax error: {error.msg}")
        detail = error.message if isinstance(error, cst.ParserSyntaxError) else str(error)
        return ParseFailure(start, f"cannot be parsed: {detail.splitlines()[0][:200]}")


class _InlineDefinition(Definition):
    """One that was parsed with the code around it."""

    @cached_property
    def code(self) -> str:
        assert self._site is not None
        return without_prose(self._site.fragment.module.code_for_node(self._site.node))


def _functions(body: list[ast.stmt]) -> Iterator[ast.FunctionDef | ast.AsyncFunctionDef]:
    for statement in body:
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef):
            yield statement
        elif isinstance(statement, ast.ClassDef | ast.If | ast.Try):
            yield from _functions(statement.body)


def syntax_errors(source: Source) -> list[ParseFailure]:
    """One for the file, or one for each cell of a notebook, that does not parse."""
    return [] if source.kind == "shell" else on_big_stack(lambda: Tree(source).errors)


def compiles(source: Source) -> bool:
    """The compiler rejects some code that parses, such as a name used above its `global` statement."""

    def attempt() -> bool:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                compile(source.python, "<fixed>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return False
        return True

    return source.kind == "shell" or on_big_stack(attempt)
