"""Small questions about libcst nodes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import fields
from functools import cache, lru_cache

import libcst as cst

_LAYOUT_FIELDS = ("whitespace", "leading_lines", "lines_after", "header", "footer", "lpar", "rpar", "comma")
_MORE_LAYOUT_FIELDS = {"lbracket", "rbracket", "lbrace", "rbrace", "equal", "semicolon", "dot", "trailing_whitespace"}


@cache
def _child_fields(kind: type[cst.CSTNode]) -> tuple[str, ...]:
    names = (field.name for field in fields(kind))
    return tuple(name for name in names if not name.startswith(_LAYOUT_FIELDS) and name not in _MORE_LAYOUT_FIELDS)


def children(node: cst.CSTNode) -> Iterator[cst.CSTNode]:
    """Its child nodes, without white space and punctuation."""
    for name in _child_fields(type(node)):
        child = getattr(node, name)
        if isinstance(child, tuple | list):
            yield from child
        elif isinstance(child, cst.CSTNode):
            yield child


def descendants(node: cst.CSTNode) -> Iterator[cst.CSTNode]:
    pending = [node]
    while pending:
        current = pending.pop()
        yield current
        pending.extend(reversed(list(children(current))))


def variables(node: cst.CSTNode) -> Iterator[cst.Name]:
    """The names that stand for variables: not those of attributes or keywords."""
    labels: set[cst.CSTNode | None] = set()
    for current in descendants(node):
        if isinstance(current, cst.Attribute):
            labels.add(current.attr)
        elif isinstance(current, cst.Arg):
            labels.add(current.keyword)
        elif isinstance(current, cst.Name) and current not in labels:
            yield current


def dotted_name(node: cst.CSTNode | None) -> str:
    """`a.b.c`, or nothing if the node is not a chain of names."""
    if type(node) is cst.Name:
        return node.value
    if type(node) is cst.Attribute and (owner := dotted_name(node.value)):
        return f"{owner}.{node.attr.value}"
    return ""


def last_name(node: cst.CSTNode) -> str:
    """The name by which an expression refers to its value: `c` for `a.b().c`."""
    if type(node) is cst.Attribute:
        return node.attr.value
    return node.value if type(node) is cst.Name else ""


def is_scaling(node: cst.CSTNode) -> bool:
    scalings = (cst.Multiply, cst.Divide, cst.FloorDivide, cst.Modulo, cst.Power)
    return type(node) is cst.BinaryOperation and isinstance(node.operator, scalings)


def string_value(node: cst.CSTNode) -> str | None:
    return _text_of(node.value) if type(node) is cst.SimpleString else None


@lru_cache(maxsize=4096)
def _text_of(literal: str) -> str | None:
    node = cst.SimpleString(literal)
    return None if "b" in node.prefix else unescaped(node.raw_value, node.prefix)


def unescaped(text: str, prefix: str) -> str:
    if "\\" not in text or "r" in prefix:
        return text
    # Other escapes spell nothing that a device name or a mask holds.
    return text.replace("\\\n", "").replace("\\n", "\n").replace("\\'", "'").replace('\\"', '"')


def is_main_guard(node: cst.CSTNode) -> bool:
    """`if __name__ == "__main__":`, with its sides in either order."""
    test = node.test if type(node) is cst.If else None
    if type(test) is not cst.Comparison or not isinstance(test.comparisons[0].operator, cst.Equal | cst.In):
        return False
    return "__name__" in (dotted_name(test.left), dotted_name(test.comparisons[0].comparator))


def imported_names(statement: cst.CSTNode) -> Iterator[tuple[str, str]]:
    """Each name that an import binds, with what it stands for. `from a import *` gives `("*", "a")`."""
    if type(statement) is cst.Import:
        for alias in statement.names:
            dotted = dotted_name(alias.name)
            package = dotted.partition(".")[0]
            yield (dotted_name(alias.asname.name), dotted) if alias.asname else (package, package)
    elif type(statement) is cst.ImportFrom:
        module = "." * len(statement.relative) + dotted_name(statement.module)
        if isinstance(statement.names, cst.ImportStar):
            yield "*", module
            return
        for alias in statement.names:
            yield dotted_name(alias.asname.name if alias.asname else alias.name), f"{module}.{dotted_name(alias.name)}"


def is_same_code(one: cst.CSTNode, other: cst.CSTNode) -> bool:
    """Whether two trees differ at most in layout, parentheses and quotes."""

    def outline(node: cst.CSTNode) -> tuple[type, object, int]:
        token = getattr(node, "value", None)
        content = string_value(node) if type(node) is cst.SimpleString else token if type(token) is str else None
        return type(node), content, len(list(children(node)))

    return list(map(outline, descendants(one))) == list(map(outline, descendants(other)))
