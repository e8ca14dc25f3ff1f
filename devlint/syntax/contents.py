"""What a whole function or file holds. Each answer is worked out once, however many findings ask."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from typing import NamedTuple

import libcst as cst

from devlint.syntax import functions
from devlint.syntax.memo import once_per_file, once_per_site
from devlint.syntax.nodes import descendants, dotted_name, last_name, string_value
from devlint.syntax.sites import Site


class Member(NamedTuple):
    name: str
    is_called: bool


@once_per_site
def called_names(scope: Site) -> frozenset[str]:
    """The last name of each function and method that it calls."""
    return frozenset(last_name(node.func) for node in descendants(scope.node) if type(node) is cst.Call)


@once_per_site
def members_used(scope: Site) -> dict[str, set[Member]]:
    """For each dotted name in it, the attributes that are taken from that name."""
    nodes = list(descendants(scope.node))
    called = {node.func for node in nodes if type(node) is cst.Call}
    members = defaultdict(set)
    for node in nodes:
        if type(node) is cst.Attribute and (owner := dotted_name(node.value)):
            members[owner].add(Member(node.attr.value, node in called))
    return members


@once_per_file
def string_openings(file: Site) -> Counter[str]:
    """How many of the file's strings have each text, up to their first field: `gpu:` for `f"gpu:{n}"` or `"gpu:%d"`."""
    texts = []
    for tree in (*functions.module_trees(file), *functions.function_trees(file)):
        for node in descendants(tree.node):
            if type(node) is cst.FormattedString and node.parts and type(node.parts[0]) is cst.FormattedStringText:
                texts.append(node.parts[0].value)
            elif (text := string_value(node)) is not None:
                texts.append(text)
    return Counter(re.split("[{%]", text)[0] for text in texts)
