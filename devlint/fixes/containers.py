"""Whether a ModuleList or a ModuleDict, which takes only layers, can stand for a plain list or dictionary."""

from __future__ import annotations

import libcst as cst

from devlint.fixes import families
from devlint.knowledge import Knowledge
from devlint.syntax import expressions, scopes
from devlint.syntax.nodes import dotted_name, last_name, string_value
from devlint.syntax.sites import Site

_DICTIONARIES = ("dict", "OrderedDict")


def container_for(target: Site, value: Site, known: Knowledge) -> str | None:
    """The class of `torch.nn` that can take the place of this list or dictionary."""
    uses = families.own_mentions([*scopes.reads_of(target), *scopes.bindings_of(target)], target.scope)
    if type(value.node) is cst.Name:
        variable = scopes.lookup(value, value.node.value)
        written = expressions.assigned_value(variable.bindings[0].site) if variable.bindings else None
        # The container is a copy, which misses what the variable is given later.
        if written is None or variable.scope != value.scope or variable.reads[-1] != value:
            return None
        uses += [*variable.reads[:-1], *(each.site for each in variable.bindings[1:])]
        value = written
    is_table = isinstance(value.node, cst.Dict | cst.DictComp) or expressions.called_name(value) in _DICTIONARIES
    kind = "ModuleDict" if is_table else "ModuleList"
    return (
        kind if _holds_layers(value, known) and all(_suits(use, kind, known) for use in uses if use != target) else None
    )


def _holds_layers(container: Site, known: Knowledge) -> bool:
    node = container.node
    if type(node) is cst.ListComp:
        return _is_layer(container.at(node.elt), known)
    if type(node) is cst.DictComp:
        return _is_key(container.at(node.key), known) and _is_layer(container.at(node.value), known)
    if type(node) is cst.List:
        return all(type(each) is cst.Element and _is_layer(container.at(each.value), known) for each in node.elements)
    if type(node) is cst.Dict:
        return all(
            type(each) is cst.DictElement
            and _is_key(container.at(each.key), known)
            and _is_layer(container.at(each.value), known)
            for each in node.elements
        )
    if type(node) is cst.BinaryOperation and isinstance(node.operator, cst.Add | cst.Multiply):
        sides = (node.left, node.right) if type(node.operator) is cst.Add else (node.left,)
        return all(_holds_layers(container.at(side), known) for side in sides)
    if type(node) is not cst.Call or last_name(node.func) not in ("list", *_DICTIONARIES):
        return False
    return all(
        each.keyword
        and each.keyword.value not in known.words["module-dict-members"]
        and _is_layer(container.at(each.value), known)
        for each in node.args
    )


def _is_layer(value: Site, known: Knowledge) -> bool:
    """It is built by a call. A function that is only named, a lambda or a pair is refused by the container."""
    node = value.node
    if type(node) is cst.IfExp:
        return _is_layer(value.at(node.body), known) and _is_layer(value.at(node.orelse), known)
    if name := dotted_name(node):
        written = [expressions.assigned_value(each.site) for each in scopes.lookup(value, name).bindings]
        return name == "None" or (bool(written) and all(each and _is_built(each, known) for each in written))
    return _is_built(value, known)


def _is_built(value: Site, known: Knowledge) -> bool:
    return type(value.node) is cst.Call and expressions.called_name(value) not in known.words["giving-no-layers"]


def _is_key(key: Site, known: Knowledge) -> bool:
    """A name that is not written out may be a number."""
    node = key.node
    if type(node) is cst.FormattedString:
        return not any(type(part) is cst.FormattedStringText and "." in part.value for part in node.parts)
    text = string_value(node)
    if text is None:
        return expressions.called_name(key) == "str"
    return bool(text) and "." not in text and text not in known.words["module-dict-members"]


def _suits(use: Site, kind: str, known: Knowledge) -> bool:
    parent, member = use.parent, expressions.member_read(use)
    if member:
        given = expressions.argument(use.at(use.at(parent or use.node).parent or use.node), int(member == "insert"))
        if member in ("append", "insert", "extend") and kind == "ModuleList":
            return given is not None and (_holds_layers if member == "extend" else _is_layer)(given, known)
        return member in known.words["module-list-methods" if kind == "ModuleList" else "module-dict-methods"]
    if type(parent) is cst.AugAssign and parent.target is use.node:
        return kind == "ModuleList" and _holds_layers(use.at(parent.value), known)
    entry = expressions.subscripted(use)
    if entry is not None and (stored := expressions.assigned_value(entry)):
        index = cst.ensure_type(entry.node, cst.Subscript).slice[0].slice
        return (
            type(index) is cst.Index
            and _is_layer(stored, known)
            and (kind == "ModuleList" or _is_key(use.at(index.value), known))
        )
    if type(parent) is cst.AssignTarget:
        return type(use.node) is cst.Attribute  # In the other arm of an `if`.
    return type(parent) is not cst.BinaryOperation
