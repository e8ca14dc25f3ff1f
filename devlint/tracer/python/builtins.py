"""Python's built-in functions."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from devlint.tracer.libraries.objects import Device, Namespace, Tensor, Wrapper
from devlint.tracer.logic.conditions import ALWAYS, NEVER, Condition, any_of
from devlint.tracer.logic.values import (
    NONE,
    Const,
    Holder,
    Items,
    Operand,
    Space,
    Symbol,
    Text,
    Value,
    alternatives,
    depending_on,
    for_each,
    integer_of,
    string_of,
)
from devlint.tracer.python import members, operators, sequences, strings
from devlint.tracer.python.arguments import Arguments
from devlint.tracer.python.objects import Class, External, Instance, Mapping, Super

if TYPE_CHECKING:
    from devlint.tracer.tracer import Tracer

_LONGEST_RANGE = 8
_PLAIN_TYPES = {"int", "str", "float", "bool", "list", "tuple", "dict", "set"}


def call(t: Tracer, name: str, arguments: Arguments) -> Value:
    model = _MODELS.get(name)
    if model is None or (not arguments.positional and name not in ("super", "dict", "list")):
        return depending_on(arguments.values, name if name in ("all", "any") else "")
    return model(t, arguments)


def _samples(value: Value, arguments: Arguments, length: Value | None = None) -> Items:
    return Items([Operand(value, arguments.site)], is_exact=False, length=length)


def _list(t: Tracer, arguments: Arguments) -> Value:
    if not arguments.positional:
        return Items([], is_exact=True)
    return for_each(arguments.first, lambda value: value if isinstance(value, Items | Symbol) else Symbol())


def _range(t: Tracer, arguments: Arguments) -> Value:
    bounds = [integer_of(value) for value in arguments.values]
    stop = arguments.positional[min(len(arguments.positional) - 1, 1)].value
    if len(bounds) <= 2 and None not in bounds:
        numbers = range(*(bound or 0 for bound in bounds))
        if len(numbers) <= _LONGEST_RANGE:
            is_default = type(stop) is Const and stop.is_default
            return Items(
                [Operand(Const(n, arguments.site, is_default), arguments.site) for n in numbers], is_exact=True
            )
    counter = depending_on(arguments.values)
    counter.form, counter.counts_from_zero = "int", len(bounds) == 1 or bounds[0] == 0
    if stop is t.gpu_count:
        counter.space = Space.LOGICAL
    return _samples(counter, arguments, stop if len(bounds) == 1 else None)


def _enumerate(t: Tracer, arguments: Arguments) -> Value:
    pair = [Operand(value, arguments.site) for value in (Symbol(), sequences.element(t, arguments.first))]
    return _samples(Items(pair, is_exact=True), arguments, sequences.length(t, arguments.first))


def _zip(t: Tracer, arguments: Arguments) -> Value:
    row = [Operand(sequences.element(t, operand.value), operand.site) for operand in arguments.positional]
    return _samples(Items(row, is_exact=not arguments.is_open), arguments)


def _map(t: Tracer, arguments: Arguments) -> Value:
    if len(arguments.positional) != 2:
        return Symbol()
    function, items = arguments.first, arguments.positional[1]

    def apply(value: Value) -> Operand:
        return Operand(t.call(function, Arguments(arguments.site, [Operand(value, items.site)])), items.site)

    if type(items.value) is Items and items.value.is_exact and sequences.is_constant(items.value):
        return Items([apply(item.value) for item in items.value.known], is_exact=True)
    return Items([apply(sequences.element(t, items.value))], False, sequences.length(t, items.value))


def _isinstance(t: Tracer, arguments: Arguments) -> Value:
    wanted = arguments.value(1) or Symbol()
    classes = [item.value for item in wanted.known] if type(wanted) is Items else [wanted]
    return operators.as_value(
        operators.holds_for(arguments.first, lambda value: any_of(_is_instance(value, of) for of in classes))
    )


def _is_instance(value: Value, of: Value) -> Condition:
    name = of.name if isinstance(of, External | Class) else ""
    if type(value) is Wrapper and (name.endswith(("DataParallel", "DDP")) or name == "Module"):
        return ALWAYS if name in (value.name, "Module") or not name.startswith(("Data", "Distributed")) else NEVER
    if isinstance(value, Instance) and value.of is not None and of in value.of.ancestry:
        return ALWAYS
    actual = _type_names(value)
    if actual is not None and (name in _PLAIN_TYPES or name in ("device", "Tensor")):
        return ALWAYS if name in actual else NEVER
    if isinstance(value, Symbol):
        return value.computed(("isinstance", name)).test("is-true")
    return operators.unknown_test(value)


def _type_names(value: Value) -> tuple[str, ...] | None:
    if type(value) is Const:
        return tuple(kind.__name__ for kind in type(value.value).__mro__)
    if type(value) is Tensor and not value.is_certain:
        return None
    names = {Text: ("str",), Device: ("device",), Tensor: ("Tensor",), Mapping: ("dict",), Items: ("list", "tuple")}
    return names.get(type(value))


def _type(t: Tracer, arguments: Arguments) -> Value:
    def type_of(value: Value) -> Value:
        if type(value) is Wrapper:
            return t.importer.external(f"torch.nn.{'' if value.name == 'DataParallel' else 'parallel.'}{value.name}")
        if type(value) is Const:
            return t.importer.external(f"builtins.{type(value.value).__name__}")
        return depending_on([value])

    return for_each(arguments.first, type_of)


def _hasattr(t: Tracer, arguments: Arguments) -> Value:
    name = string_of(arguments.value(1))

    def has(value: Value) -> Condition:
        if type(value) is Wrapper and name == "module":
            return ALWAYS
        unseen = value.unseen if isinstance(value, Instance) else value if isinstance(value, Symbol) else Symbol()
        return unseen.unassigned(f"has {name}").test("is-true")

    return operators.as_value(operators.holds_for(arguments.first, has))


def _getattr(t: Tracer, arguments: Arguments) -> Value:
    name = string_of(arguments.value(1))
    return Symbol() if name is None else members.attribute(t, arguments.first, name)


def _setattr(t: Tracer, arguments: Arguments) -> Value:
    name, value = string_of(arguments.value(1)), arguments.value(2) or Symbol()
    for _, owner in alternatives(arguments.first):
        members.set_attribute(t, owner, name or "", value, arguments.site)
        if name is None and isinstance(owner, Holder):
            members.forget_constants(t, owner)
    return NONE


def _dict(t: Tracer, arguments: Arguments) -> Value:
    mapping = Mapping(t.store.now())
    sequences.update(t, mapping, arguments)
    return mapping


def _super(t: Tracer, arguments: Arguments) -> Value:
    function, receiver = t.frame.function, t.frame.receiver
    return Super(function.owner, receiver) if function and function.owner and receiver else Symbol()


def _eval(t: Tracer, arguments: Arguments) -> Value:
    """`eval("0,1")` is a way to split a list of IDs."""
    text = arguments.first
    return text.reshaped("list") if isinstance(text, Symbol) and text.form == "str" else Symbol()


_MODELS: dict[str, Callable[[Tracer, Arguments], Value]] = {
    "int": lambda t, arguments: for_each(arguments.first, strings.as_integer),
    "str": lambda t, arguments: for_each(arguments.first, lambda value: strings.as_string(value, arguments.site)),
    "bool": lambda t, arguments: operators.as_value(operators.truth(t, arguments.positional[0])),
    "len": lambda t, arguments: for_each(arguments.first, lambda value: sequences.length(t, value)),
    "next": lambda t, arguments: sequences.element(t, arguments.first) if len(arguments.values) == 1 else Symbol(),
    "vars": lambda t, arguments: arguments.first if type(arguments.first) is Namespace else Symbol(),
    "filter": lambda t, arguments: for_each(arguments.value(1) or Symbol(), sequences.reordered),
    **dict.fromkeys(("sorted", "reversed", "set"), lambda t, arguments: for_each(arguments.first, sequences.reordered)),
    **dict.fromkeys(("list", "tuple", "iter"), _list),
    "range": _range,
    "enumerate": _enumerate,
    "zip": _zip,
    "map": _map,
    "isinstance": _isinstance,
    "type": _type,
    "hasattr": _hasattr,
    "getattr": _getattr,
    "setattr": _setattr,
    "dict": _dict,
    "super": _super,
    "eval": _eval,
}
