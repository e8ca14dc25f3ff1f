"""Whether a network's plain attribute can become a buffer, a parameter or a container of layers.

A network is stricter about those than Python is about attributes, so each other use in the file has to suit.
"""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from devlint.syntax import expressions, functions, scopes
from devlint.syntax.nodes import dotted_name, last_name, string_value
from devlint.syntax.sites import Site

_METHODS = {"ModuleList": ("append", "extend", "insert", "pop"), "ModuleDict": ("keys", "values", "items", "pop")}
_NOT_LAYERS = ("partial", "list", "tuple", "dict", "OrderedDict", "getattr", "Parameter")
# A key of a ModuleDict becomes an attribute, and so cannot be one already.
_TAKEN_KEYS = {
    *("apply", "buffers", "children", "clear", "compile", "cpu", "cuda", "double", "eval", "float", "forward", "half"),
    *("items", "keys", "modules", "parameters", "pop", "state_dict", "to", "train", "training", "type", "update"),
    "values",
}


def can_register(target: Site) -> bool:
    """The network has been set up by then, and nothing else gives it this attribute."""
    function = target.scope
    if type(target.node) is not cst.Attribute or dotted_name(target.node.value) != functions.self_name(function):
        return False
    setups = [part for part in expressions.parts(function) if expressions.called_name(part) == "__init__"]
    if setups and setups[0].start > target.start:
        return False
    name, family = target.node.attr.value, _family(function)
    if any(scopes.lookup(body, name).scope == body.scope for body in map(_body, family)):
        return False
    others = (each for each in _in_family(scopes.bindings_of(target), function) if each != target)
    return all(type(each.parent) is cst.AugAssign or _are_exclusive(each, target) for each in others)


def _body(definition: Site) -> Site:
    return definition.at(cst.ensure_type(definition.node, cst.ClassDef).body)


def _family(method: Site) -> list[Site]:
    """Its class, with the bases and the subclasses that the file defines."""
    trees = (part for tree in functions.module_trees(method) for part in expressions.parts(tree))
    classes = [(each, each.node) for each in trees if type(each.node) is cst.ClassDef]
    links = [
        (child, base)
        for child, node in classes
        for base, other in classes
        if any(last_name(each.value) == other.name.value for each in node.bases)
    ]
    home = functions.in_module(method).scope
    bases, subclasses = [home], [home]
    for each in bases:
        bases += [base for child, base in links if child == each and base not in bases]
    for each in subclasses:
        subclasses += [child for child, base in links if base == each and child not in subclasses]
    return [*bases, *subclasses[1:]]


def _in_family(mentions: list[Site], method: Site) -> list[Site]:
    """Without those that are of another class's `self`."""
    family = _family(method)

    def is_foreign(mention: Site) -> bool:
        is_own = dotted_name(mention.node).rpartition(".")[0] == functions.self_name(mention.scope)
        return is_own and functions.in_module(mention.scope).scope not in family

    return [each for each in mentions if not is_foreign(each)]


def _are_exclusive(one: Site, other: Site) -> bool:
    arms = (arm.node for _, arm in expressions.choices_around(one))
    return not set(other.ancestors()).isdisjoint(arms) and functions.function_name(one.scope) == "__init__"


def container_for(target: Site, value: Site) -> str | None:
    """The class of `torch.nn` that can take the place of this list or dictionary."""
    uses = _in_family([*scopes.reads_of(target), *scopes.bindings_of(target)], target.scope)
    if type(value.node) is cst.Name:
        variable = scopes.lookup(value, value.node.value)
        written = expressions.assigned_value(variable.bindings[0].site) if variable.bindings else None
        # The container is a copy, which misses what the variable is given later.
        if written is None or variable.scope != value.scope or variable.reads[-1] != value:
            return None
        uses += [*variable.reads[:-1], *(each.site for each in variable.bindings[1:])]
        value = written
    is_table = isinstance(value.node, cst.Dict | cst.DictComp) or expressions.called_name(value).lower().endswith(
        "dict"
    )
    kind = "ModuleDict" if is_table else "ModuleList"
    return kind if _holds_layers(value) and all(_suits(use, kind) for use in uses if use != target) else None


def _holds_layers(container: Site) -> bool:
    node = container.node
    if type(node) is cst.ListComp:
        return _is_layer(container.at(node.elt))
    if type(node) is cst.DictComp:
        return _is_key(container.at(node.key)) and _is_layer(container.at(node.value))
    if type(node) is cst.List:
        return all(type(each) is cst.Element and _is_layer(container.at(each.value)) for each in node.elements)
    if type(node) is cst.Dict:
        return all(
            type(each) is cst.DictElement and _is_key(container.at(each.key)) and _is_layer(container.at(each.value))
            for each in node.elements
        )
    if type(node) is cst.BinaryOperation and isinstance(node.operator, cst.Add | cst.Multiply):
        sides = (node.left, node.right) if type(node.operator) is cst.Add else (node.left,)
        return all(_holds_layers(container.at(side)) for side in sides)
    if type(node) is not cst.Call or last_name(node.func) not in ("list", "dict", "OrderedDict"):
        return False
    return all(
        each.keyword and each.keyword.value not in _TAKEN_KEYS and _is_layer(container.at(each.value))
        for each in node.args
    )


def _is_layer(value: Site) -> bool:
    """It is built by a call. A function that is only named, a lambda or a pair is refused by the container."""
    node = value.node
    if type(node) is cst.IfExp:
        return _is_layer(value.at(node.body)) and _is_layer(value.at(node.orelse))
    if name := dotted_name(node):
        written = [expressions.assigned_value(each.site) for each in scopes.lookup(value, name).bindings]
        return name == "None" or (bool(written) and all(each and _is_built(each) for each in written))
    return _is_built(value)


def _is_built(value: Site) -> bool:
    return type(value.node) is cst.Call and expressions.called_name(value) not in _NOT_LAYERS


def _is_key(key: Site) -> bool:
    """A name that is not written out may be a number."""
    node = key.node
    if type(node) is cst.FormattedString:
        return not any(type(part) is cst.FormattedStringText and "." in part.value for part in node.parts)
    text = string_value(node)
    return expressions.called_name(key) == "str" if text is None else text not in {"", *_TAKEN_KEYS} and "." not in text


def _suits(use: Site, kind: str) -> bool:
    parent, member = use.parent, expressions.member_read(use)
    if member:
        given = expressions.argument(use.at(use.at(parent or use.node).parent or use.node), int(member == "insert"))
        if member in ("append", "insert", "extend") and kind == "ModuleList":
            return given is not None and (_holds_layers if member == "extend" else _is_layer)(given)
        return member in _METHODS[kind]
    if type(parent) is cst.AugAssign and parent.target is use.node:
        return kind == "ModuleList" and _holds_layers(use.at(parent.value))
    entry = expressions.subscripted(use)
    if entry is not None and (stored := expressions.assigned_value(entry)):
        index = cst.ensure_type(entry.node, cst.Subscript).slice[0].slice
        return type(index) is cst.Index and _is_layer(stored) and (kind == "ModuleList" or _is_key(use.at(index.value)))
    if type(parent) is cst.AssignTarget:
        return type(use.node) is cst.Attribute  # In the other arm of an `if`.
    return type(parent) is not cst.BinaryOperation


def would_refuse_writes(move: Site) -> bool:
    """For a moved parameter. Unlike the plain tensor that the move gives, a parameter cannot be changed in place."""
    made = expressions.receiver(move)
    trains = made and expressions.argument(made, 1, "requires_grad")
    if trains and dotted_name(trains.node) == "False":
        return False
    return any(not _is_without_gradients(write) for write in _writes_in_place(move))


def _writes_in_place(move: Site) -> Iterator[Site]:
    for target in expressions.assignment_targets(move):
        for use in _in_family([*scopes.reads_of(target), *scopes.bindings_of(target)], move.scope):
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
