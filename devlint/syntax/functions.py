"""A file's functions. Most are parsed apart from the module, whose tree holds a placeholder for each."""

from __future__ import annotations

from bisect import bisect_right

import libcst as cst

from devlint.syntax.memo import once_per_file
from devlint.syntax.nodes import descendants, dotted_name
from devlint.syntax.sites import Site


def module_trees(site: Site) -> list[Site]:
    """The file's code outside functions: one tree, or one for each cell of a notebook."""
    return [Site(fragment, fragment.module) for fragment in site.fragment.file.fragments]


def function_trees(site: Site) -> list[Site]:
    """The functions that were parsed apart. Asking parses them all."""
    return list(_by_placeholder(site).values())


def parsed(statement: Site) -> Site:
    """The function that a placeholder stands for. Any other statement is returned as it is."""
    return (
        _by_placeholder(statement).get(statement, statement) if type(statement.node) is cst.FunctionDef else statement
    )


def in_module(function: Site) -> Site:
    """The placeholder of a function that was parsed apart, which has the code around it. Else the function itself."""
    if function.fragment in function.fragment.file.fragments or function.node is not function.fragment.body[0]:
        return function
    definitions = _definitions(function)
    return definitions[bisect_right(definitions, function.start, key=lambda each: each.start) - 1]


def function_name(scope: Site) -> str:
    """Empty for a lambda, a class or a module."""
    return scope.node.name.value if type(scope.node) is cst.FunctionDef else ""


def parameter_name(site: Site) -> str:
    """Empty for anything but a parameter."""
    return site.node.name.value if type(site.node) is cst.Param else ""


def is_method(scope: Site) -> bool:
    return type(scope.node) is cst.FunctionDef and type(in_module(scope).scope.node) is cst.ClassDef


def methods_beside(method: Site) -> list[Site]:
    """Those of its class, itself included."""
    home = in_module(method).scope
    return [each for each in function_trees(method) if in_module(each).scope == home]


def required_parameters(scope: Site) -> list[str]:
    """The positional parameters that have no default, without a method's `self`."""
    return [each.name.value for each in _positional(scope)[bool(self_name(scope)) :] if each.default is None]


def parameter(function: Site, position: int) -> Site | None:
    """The name of a positional parameter. `self` counts."""
    return next((function.at(each.name) for each in _positional(function)[position:]), None)


def self_name(scope: Site) -> str:
    """What a method calls its instance. Empty for anything else."""
    node, parameters = scope.node, _positional(scope)
    if type(node) is not cst.FunctionDef or not parameters or not is_method(scope):
        return ""
    is_static = any(dotted_name(each.decorator) == "staticmethod" for each in node.decorators)
    return "" if is_static else parameters[0].name.value


def _positional(scope: Site) -> list[cst.Param]:
    node = scope.node
    return [*node.params.posonly_params, *node.params.params] if type(node) is cst.FunctionDef else []


@once_per_file
def _definitions(file: Site) -> list[Site]:
    trees = module_trees(file)
    return [tree.at(node) for tree in trees for node in descendants(tree.node) if type(node) is cst.FunctionDef]


@once_per_file
def _by_placeholder(file: Site) -> dict[Site, Site]:
    functions = (Site(fragment, fragment.body[0]) for fragment in file.fragment.file.function_fragments())
    return {in_module(function): function for function in functions}
