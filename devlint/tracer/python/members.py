"""Reads and writes of variables, attributes and entries."""

from __future__ import annotations

import builtins
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import libcst as cst

from devlint.syntax.sites import Site
from devlint.tracer.libraries import devices, environment, networks, nvml, options, processes, tensors
from devlint.tracer.libraries.objects import Device, Network, Tensor
from devlint.tracer.logic.values import (
    Choice,
    Const,
    Holder,
    Items,
    Operand,
    Symbol,
    Value,
    alternatives,
    constant,
    for_each,
    is_always_constant,
    one_of,
    string_of,
)
from devlint.tracer.python import sequences
from devlint.tracer.python.arguments import Arguments
from devlint.tracer.python.objects import (
    Class,
    Deferred,
    External,
    Function,
    Instance,
    Mapping,
    Method,
    Module,
    Scope,
    Super,
)

if TYPE_CHECKING:
    from devlint.tracer.tracer import Tracer

ANY_KEY = ("any",)
_BUILTINS = {*dir(builtins), "exit", "quit"} - {"__name__", "__doc__", "_"}
_CUSTOMARY = {"os": "os", "torch": "torch", "nn": "torch.nn"}
_DECORATOR = re.compile(r"\s*(?:@.*\n\s*)*?@[\w.]*?(staticmethod|classmethod|property)\b")


class Key(NamedTuple):
    """What stands between square brackets. `operand` is None unless it is a single index."""

    operand: Operand | None
    keeps_dimension: bool


def find(t: Tracer, name: str) -> Value:
    scope: Scope | None = t.frame.scope
    while scope is not None:
        if (value := scope.fields.get(name)) is not None:
            return value
        scope = scope.outer
    if name in _BUILTINS:
        return t.importer.external(f"builtins.{name}")
    module = t.frame.module
    if (found := t.importer.star_imported(module, name)) is not None:
        return found
    # A star import that cannot be followed, or a cell that did not parse, is the likely source of these.
    return t.importer.external(_CUSTOMARY[name]) if name in _CUSTOMARY else module.unbound.unassigned(name)


def follow(t: Tracer, value: Value, attributes: Sequence[str] = ()) -> Value:
    """The value itself, with imports resolved and impossible alternatives dropped, then these attributes of it."""
    if type(value) is Choice:
        value = t.narrow(value)
        if any(type(option) is Deferred for _, option in alternatives(value)):
            value = for_each(value, lambda option: follow(t, option))
    elif type(value) is Deferred:
        value = value.resolved()
    for name in attributes:
        value = attribute(t, value, name)
    return value


def bind(t: Tracer, name: str, value: Value) -> None:
    scope = t.frame.scope
    t.store.assign(scope.shared.get(name, scope), name, value)


def attribute(t: Tracer, owner: Value, name: str, node: cst.CSTNode | None = None) -> Value:
    if type(owner) is Choice:
        return t.narrow(for_each(owner, lambda option: attribute(t, option, name, node)))
    if type(owner) is Module:
        return t.importer.module_member(owner, name)
    if isinstance(owner, Holder) and type(owner) is not Mapping and name in owner.fields:
        value = follow(t, owner.fields[name])
        return _bound(t, value, owner, node) if type(owner) is Class else value
    if type(owner) is External:
        return t.importer.member(owner, name)
    if isinstance(owner, Symbol):
        return tensors.symbol_attribute(t, owner, name) or owner.unassigned(name)
    if isinstance(owner, Instance):
        inherited = owner.unassigned(name)
        return owner.unseen.unassigned(name) if inherited is None else _bound(t, follow(t, inherited), owner, node)
    if type(owner) is Class:
        return _bound(t, follow(t, owner.lookup(name) or Symbol(name)), owner, node)
    if type(owner) is Super:
        of = owner.receiver.of if isinstance(owner.receiver, Instance) else owner.receiver
        inherited = (of if type(of) is Class else owner.after).lookup(name, after=owner.after)
        return _bound(t, inherited or Symbol(), owner.receiver, node)
    if type(owner) is Tensor:
        return tensors.attribute(t, owner, name)
    if type(owner) is Device:
        return devices.attribute(owner, name)
    return Symbol(name)


def _bound(t: Tracer, value: Value, receiver: Value, node: cst.CSTNode | None) -> Value:
    if type(value) is not Function or value.owner is None:
        return value
    bound_to = receiver_of(value, receiver)
    if bound_to is None:
        return value
    if _method_kind(value) != "property":
        return Method(value, bound_to)
    return Symbol(value.definition.name) if node is None else t.call(Method(value, bound_to), Arguments(t.site(node)))


def receiver_of(method: Function, owner: Value) -> Value | None:
    """The first argument that a method gets when it is looked up on this instance or class."""
    if _method_kind(method) == "classmethod":
        return (owner.of or owner) if isinstance(owner, Instance) else owner
    return None if _method_kind(method) == "staticmethod" or type(owner) is Class else owner


def _method_kind(method: Function) -> str | None:
    decorator = _DECORATOR.match(method.definition.code)
    return decorator[1] if decorator else None


def subscript_key(t: Tracer, node: cst.Subscript) -> Key:
    operands, keeps_dimension = [], False
    for element in node.slice:
        if type(element.slice) is cst.Index:
            operands.append(t.operand(element.slice.value))
            keeps_dimension |= type(operands[-1].value) is Const and operands[-1].value.value is None
        else:
            keeps_dimension = True
    return Key(operands[0] if len(operands) == len(node.slice) == 1 else None, keeps_dimension)


def entry(t: Tracer, container: Value, key: Key, site: Site) -> Value:
    if tensor := tensors.as_tensor(t, container):
        processes.note_use_in_worker(t, tensor, site)
        part = tensors.derived(tensor, may_be_scalar=not key.keeps_dimension)
        is_named = key.operand is not None and string_of(key.operand.value) is not None
        is_unproven = not container.has_shape if type(container) is Symbol else tensor.may_be_number
        part.may_be_number = is_named or (is_unproven and key.operand is not None)
        return part
    if key.operand is None:
        return sequences.reordered(container) if isinstance(container, Items | Symbol) else Symbol()
    known, name = constant(key.operand.value), string_of(key.operand.value)
    if environment.is_environ(container):
        return Symbol() if name is None else environment.read(t, name, site)
    if listed := devices.pick(t, container, key.operand, site) or nvml.pick(t, container, key.operand, site):
        return listed
    if type(container) is Mapping:
        if known is not None and known.value in container.fields:
            return follow(t, container.fields[known.value])
        if known is not None:
            return container.fields.get(ANY_KEY) or container.unseen.unassigned(known.value)
        return one_of(list(container.fields.values()))
    if name is not None and isinstance(container, Symbol):
        return container.fields.get(name) or container.unassigned(name)
    if isinstance(container, Symbol) and container.origin is not None and container.origin.kind == "checkpoint":
        return container.unassigned(ANY_KEY)
    if isinstance(container, Network):
        return container.unseen.unassigned("layer")
    return sequences.item_at(container, key.operand.value)


def assign(t: Tracer, target: cst.BaseExpression, operand: Operand, statement: Site) -> None:
    value = operand.value
    if type(target) is cst.Name:
        if type(value) is Symbol and not value.name:
            value.name = target.value
        bind(t, target.value, value)
    elif type(target) is cst.Attribute:
        for _, owner in alternatives(t.evaluate(target.value)):
            set_attribute(t, owner, target.attr.value, value, statement)
    elif type(target) is cst.Subscript:
        container, key = t.evaluate(target.value), subscript_key(t, target)
        for _, option in alternatives(container):
            _set_entry(t, option, key.operand, operand, statement)
    elif isinstance(target, cst.Tuple | cst.List):
        _unpack(t, target.elements, operand, statement)


def set_attribute(t: Tracer, owner: Value, name: str, value: Value, statement: Site) -> None:
    if type(value) is Symbol and not value.name:
        value.name = name
    if type(owner) is Symbol and t.frame.function is None and not t.in_entry:
        value = options.as_setting(name, value, statement)
    if isinstance(owner, Network):
        value = for_each(value, lambda option: networks.adopt(t, owner, name, option, statement))
    if isinstance(owner, Holder):
        t.store.assign(owner, name, value)


def _set_entry(t: Tracer, container: Value, key: Operand | None, operand: Operand, statement: Site) -> None:
    known = None if key is None else constant(key.value)
    if environment.is_environ(container) and key is not None:
        environment.write(t, key, operand, statement)
    elif type(container) is Mapping:
        name = ANY_KEY if known is None else known.value
        t.store.assign(container, name, operand.value)
        container.sites[name] = operand.site
        container.is_open |= known is None
        networks.note_listed(operand.value, container.attribute)
    elif isinstance(container, Symbol) and known is not None and isinstance(known.value, str):
        t.store.assign(container, known.value, operand.value)
    elif type(container) is Items:
        # Lists are values here, so this one forgets its contents for every name that holds it.
        container.known, container.is_exact = [Operand(Symbol(), operand.site)], False


def _unpack(t: Tracer, targets: Sequence[cst.BaseElement], operand: Operand, statement: Site) -> None:
    star = next((n for n, target in enumerate(targets) if type(target) is cst.StarredElement), None)

    def part(value: Value, position: int) -> Value:
        if star is not None:
            return sequences.item_at(value, Const(position)) if position < star else Symbol()
        if type(value) is Items and value.is_exact:
            return value.known[position].value if len(value.known) == len(targets) else Symbol()
        if type(value) is Tensor:
            # A network with several outputs may have moved some of them.
            return value if value.is_certain or value.move is None else Symbol()
        return tensors.batch_part(value) or sequences.item_at(value, Const(position))

    values = [for_each(operand.value, lambda value, n=n: part(value, n)) for n in range(len(targets))]  # type: ignore[misc]
    for target, value in zip(targets, values, strict=True):
        assign(t, target.value, Operand(value, operand.site), statement)


def delete_entry(t: Tracer, node: cst.Subscript) -> None:
    container, key = t.evaluate(node.value), subscript_key(t, node).operand
    if environment.is_environ(container) and key is not None:
        environment.remove(t, key.value, t.site(node))


def refine(t: Tracer, test: cst.BaseExpression, outcome: bool) -> None:
    """Drops the constants that `name == literal` rules out, where the conditions are too long to show it."""
    if type(test) is not cst.Comparison or type(test.left) is not cst.Name:
        return
    operator, literal = test.comparisons[0].operator, test.comparisons[0].comparator
    value, is_equal = t.frame.scope.fields.get(test.left.value), isinstance(operator, cst.Equal | cst.Is)
    is_literal = isinstance(literal, cst.SimpleString | cst.Integer | cst.UnaryOperation | cst.Name)
    if type(value) is not Choice or not is_literal or not (is_equal or isinstance(operator, cst.NotEqual | cst.IsNot)):
        return
    if (known := constant(t.evaluate(literal))) is not None:
        kept = [
            (guard, option)
            for guard, option in value.options
            if type(option) is not Const or (option.value == known.value) == (is_equal == outcome)
        ]
        bind(t, test.left.value, Choice(kept) if kept else Symbol())


def forget_constants(t: Tracer, holder: Holder) -> None:
    """Any of its fields may have been set under a computed name."""
    options.forget_defaults(t, holder)
    for name, value in list(holder.fields.items()):
        if type(value) is Const:
            t.store.assign(holder, name, Symbol(str(name)))


def holds_constant(t: Tracer, target: cst.BaseExpression) -> bool:
    """Whether a name or an attribute holds a constant. Asking runs nothing."""

    def peek(node: cst.BaseExpression) -> Value | None:
        if type(node) is cst.Name:
            return t.frame.scope.shared.get(node.value, t.frame.scope).fields.get(node.value)
        owner = peek(node.value) if type(node) is cst.Attribute else None
        return owner.fields.get(node.attr.value) if isinstance(owner, Holder) and type(node) is cst.Attribute else None

    return is_always_constant(peek(target))
