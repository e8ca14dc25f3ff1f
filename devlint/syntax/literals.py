"""Strings and displays that are written out in a file."""

from __future__ import annotations

import libcst as cst

from devlint.syntax import functions
from devlint.syntax.memo import once_per_file
from devlint.syntax.nodes import descendants, string_value
from devlint.syntax.sites import Site


@once_per_file
def strings(file: Site) -> list[str]:
    """The text of the file's strings and of the literal parts of its f-strings. Docstrings are left out."""
    trees = (*functions.module_trees(file), *functions.function_trees(file))
    nodes = [node for tree in trees for node in descendants(tree.node)]
    statements = {node.value for node in nodes if type(node) is cst.Expr}
    texts = (
        node.value.replace("{{", "{") if type(node) is cst.FormattedStringText else string_value(node)
        for node in nodes
        if node not in statements
    )
    return [text for text in texts if text]


def is_in_display(value: Site) -> bool:
    """Whether it is written as an item of a list, a tuple, a set or a dictionary."""
    return isinstance(value.parent, cst.Element | cst.DictElement | cst.BaseSimpleComp | cst.DictComp)


def is_in_default(value: Site) -> bool:
    """Whether it is a parameter's default, or a part of one."""
    return any(type(node) is cst.Param for node in value.ancestors())
