"""Whether a network's plain attribute can become a buffer, a parameter or a container of layers.

A network is stricter about those than Python is about attributes, so each other use in the file has to suit.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

import libcst as cst

from devlint.fixes import families
from devlint.syntax import expressions, functions, scopes
from devlint.syntax.nodes import dotted_name
from devlint.syntax.sites import Site


def can_register(target: Site) -> bool:
    """The network has been set up by then, and nothing else gives it this attribute."""
    function = target.scope
    if type(target.node) is not cst.Attribute or dotted_name(target.node.value) != functions.self_name(function):
        return False
    setups = [part for part in expressions.parts(function) if expressions.called_name(part) == "__init__"]
    if setups and setups[0].start > target.start:
        return False
    if any(families.body_binds(each, target.node.attr.value) for each in families.family(function)):
        return False
    others = (each for each in families.own_mentions(scopes.bindings_of(target), function) if each != target)
    return all(type(each.parent) is cst.AugAssign or _are_exclusive(each, target) for each in others)


def is_inherited(assignment: Site, methods_named: Callable[[str], list[Site]]) -> bool:
    """A base class in another file of the project has the attribute too."""
    names = [name for target in expressions.assignment_targets(assignment) if (name := scopes.attribute_bound(target))]
    for base in families.bases_elsewhere(assignment.scope, methods_named):
        for name in names:
            owners = (families.class_of(each.scope) for each in scopes.attribute_bindings(base, name))
            if families.body_binds(base, name) or base in owners:
                return True
    return False


def _are_exclusive(one: Site, other: Site) -> bool:
    arms = (arm.node for _, arm in expressions.choices_around(one))
    return not set(other.ancestors()).isdisjoint(arms) and functions.function_name(one.scope) == "__init__"


def would_refuse_writes(move: Site) -> bool:
    """For a moved parameter. Unlike the plain tensor that the move gives, a parameter cannot be changed in place."""
    made = expressions.receiver(move)
    trains = made and expressions.argument(made, 1, "requires_grad")
    if trains and dotted_name(trains.node) == "False":
        return False
    return any(not _is_without_gradients(write) for write in _writes_in_place(move))


def _writes_in_place(move: Site) -> Iterator[Site]:
    for target in expressions.assignment_targets(move):
        for use in families.own_mentions([*scopes.reads_of(target), *scopes.bindings_of(target)], move.scope):
            whole = expressions.subscripted(use) or use
            is_stored = whole != target and whole in expressions.assignment_targets(use)
            member = expressions.member_read(whole)
            if is_stored or (member.endswith("_") and member != "requires_grad_"):
                yield use


def _is_without_gradients(site: Site) -> bool:
    heads: list[cst.CSTNode] = []
    for outer in site.ancestors():
        if type(outer) is cst.With:
            heads += [each.item for each in outer.items]
        elif type(outer) is cst.FunctionDef:
            heads += [each.decorator for each in outer.decorators]
    return any(expressions.called_name(site.at(head)) == "no_grad" for head in heads)
