"""What a whole function or file holds. Each answer is worked out once, however many findings ask."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from typing import NamedTuple

import libcst as cst

from devlint.syntax import functions, scopes
from devlint.syntax.memo import once_per_file, once_per_site
from devlint.syntax.nodes import descendants, dotted_name, last_name, string_value, variables
from devlint.syntax.sites import Site


class Member(NamedTuple):
    name: str
    is_called: bool


@once_per_site
def called_names(scope: Site) -> frozenset[str]:
    """The last name of each function and method that it calls."""
    return frozenset(last_name(node.func) for node in descendants(scope.node) if type(node) is cst.Call)


@once_per_site
def packages_used(scope: Site) -> frozenset[str]:
    """The packages behind the names that it mentions: `numpy` for `np`."""
    return frozenset(scopes.qualified_name(scope.at(name)).partition(".")[0] for name in variables(scope.node))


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


def parameters_given(value: Site) -> list[Site]:
    """The parameter that has this value as its default, or as its argument in a call of one of the file's functions."""
    if type(value.parent) is cst.Param:
        return [value.at(value.parent.name)]
    argument = value.parent
    call = value.at(argument).parent if type(argument) is cst.Arg else None
    if type(call) is not cst.Call or type(call.func) is not cst.Name or type(argument) is not cst.Arg:
        return []
    position, keyword = list(call.args).index(argument), dotted_name(argument.keyword)
    given: list[Site] = []
    for binding in scopes.lookup(value, call.func.value).bindings:
        if binding.role == "definition" and type(function := binding.site.parent) is cst.FunctionDef:
            positional = [each.name for each in (*function.params.posonly_params, *function.params.params)]
            names = [*positional, *(each.name for each in function.params.kwonly_params)]
            chosen = [name for name in names if name.value == keyword] if keyword else positional[position:][:1]
            given += map(binding.site.at, chosen)
    return given
