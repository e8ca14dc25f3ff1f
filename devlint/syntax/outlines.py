"""What Python's own parser can tell about a function, for a seventh of the cost of a libcst tree."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from devlint.sources.source import Source

AST_ERRORS = (SyntaxError, ValueError, RecursionError, MemoryError)
CHILD_FIELDS = {
    kind: tuple(name for name in kind._fields if name not in ("ctx", "op", "ops"))
    for kind in vars(ast).values()
    if isinstance(kind, type) and issubclass(kind, ast.AST) and kind not in (ast.Name, ast.Constant)
}
AnyFunction = ast.FunctionDef | ast.AsyncFunctionDef


class Header(NamedTuple):
    """What defining a function depends on."""

    decorators: tuple[str, ...] = ()
    """Each as a dotted name, without its arguments."""
    has_call_in_default: bool = False


class FunctionLines(NamedTuple):
    """The offsets of a function or method that has its lines to itself, from its first decorator on."""

    name: str
    start: int
    end: int
    header: Header


class Outline(NamedTuple):
    """What a function's code holds, on any branch."""

    names: frozenset[str] = frozenset()
    """Of variables and attributes."""
    attributes_read: frozenset[tuple[str, str]] = frozenset()
    """`x.device` is `("x", "device")`."""
    own_attributes_set: frozenset[str] = frozenset()
    """Those that it assigns on its first parameter, as in `self.device = ...`."""
    is_generator: bool = False
    statements: int = 0


def parse(text: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(text)


def parts_of(source: Source) -> list[tuple[int, int]]:
    """The offsets of each text that is parsed by itself: the whole file, or a notebook's cells."""
    return [(cell.start, cell.end) for cell in source.cells] or [(0, len(source.python))]


def chain_of(node: ast.AST) -> tuple[str, ...]:
    """`a.b.c` as its names, or nothing if the node is anything else."""
    attributes = []
    while type(node) is ast.Attribute:
        attributes.append(node.attr)
        node = node.value
    return (node.id, *reversed(attributes)) if type(node) is ast.Name else ()


def defaults_of(function: AnyFunction) -> list[ast.expr]:
    return [default for default in (*function.args.defaults, *function.args.kw_defaults) if default is not None]


def has_call(node: ast.AST) -> bool:
    return type(node) is not ast.Constant and any(type(part) is ast.Call for part in ast.walk(node))


def header_of(function: AnyFunction) -> Header:
    applied = (each.func if type(each) is ast.Call else each for each in function.decorator_list)
    return Header(tuple(".".join(chain_of(each)) for each in applied), any(map(has_call, defaults_of(function))))


def function_lines(module: ast.Module, text: str, offset: int) -> list[FunctionLines]:
    """`text` is what was parsed, and stands at `offset` in its file."""
    lines = [0, *(newline.end() for newline in re.finditer("\n", text)), len(text) + 1]
    found = []
    for function in _functions(module.body):
        first_row = min(node.lineno for node in (function, *function.decorator_list))
        start, end = lines[first_row - 1], lines[function.end_lineno or first_row] - 1
        # A backslash or a bracket can put a decorator's `@` on an earlier line, or join the next line to the last.
        opens_line = text[start:end].lstrip(" \t").startswith(("@", "def", "async"))
        if opens_line and not text.endswith("\\", start, end):
            found.append(FunctionLines(function.name, offset + start, offset + end, header_of(function)))
    return found


def _functions(body: list[ast.stmt]) -> Iterator[AnyFunction]:
    for statement in body:
        if isinstance(statement, AnyFunction):
            yield statement
        elif isinstance(statement, ast.ClassDef | ast.If | ast.Try):
            yield from _functions(statement.body)


def parse_function(text: str) -> AnyFunction | None:
    """A `def` by itself, indented or not. None if its syntax is newer than this Python."""
    try:
        module = parse(f"if 1:\n{text}" if text[:1] in " \t" else text)
    except AST_ERRORS:
        return None
    return next(_functions(module.body), None)


def outline_of(function: AnyFunction) -> Outline:
    first = next((parameter.arg for parameter in (*function.args.posonlyargs, *function.args.args)), None)
    names, read, assigned, statements, has_yield = set(), set(), set(), 0, False
    for node in _walk(function):
        if type(node) is ast.Name:
            names.add(node.id)
        elif type(node) is ast.Attribute:
            names.add(node.attr)
            if (
                type(node.ctx) is ast.Store
                and (chain := chain_of(node))[:1] == (first,)
                and chain[2:] in ((), ("data",))
            ):
                assigned.add(chain[1])
            elif type(node.value) is ast.Name:
                read.add((node.value.id, node.attr))
        elif isinstance(node, ast.stmt):
            statements += 1
        elif isinstance(node, ast.Yield | ast.YieldFrom):
            has_yield = True
    return Outline(frozenset(names), frozenset(read), frozenset(assigned), has_yield and _yields(function), statements)


def _walk(root: ast.AST) -> list[ast.AST]:
    """As `ast.walk`, without its generators and its visits to operators and contexts."""
    nodes = [root]
    for node in nodes:
        for field in CHILD_FIELDS.get(type(node), ()):
            child = getattr(node, field)
            if type(child) is list:
                nodes += child
            elif child is not None:
                nodes.append(child)
    return nodes


def _yields(scope: ast.AST) -> bool:
    """Itself, and not only in a function that it defines."""
    own = (node for node in ast.iter_child_nodes(scope) if not isinstance(node, AnyFunction | ast.Lambda))
    return any(isinstance(node, ast.Yield | ast.YieldFrom) or _yields(node) for node in own)
