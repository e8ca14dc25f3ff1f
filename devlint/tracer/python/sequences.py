"""Lists, tuples and dictionaries."""

from __future__ import annotations

from typing import TYPE_CHECKING

from devlint.syntax.sites import Site
from devlint.tracer.libraries.objects import Tensor
from devlint.tracer.logic.conditions import ALWAYS, Condition, all_of, any_of
from devlint.tracer.logic.values import (
    Const,
    Items,
    Operand,
    Symbol,
    Value,
    alternatives,
    bounded,
    constant,
    depending_on,
    for_each,
    integer_of,
    maybe,
    one_of,
)
from devlint.tracer.python.arguments import Arguments
from devlint.tracer.python.objects import Mapping

if TYPE_CHECKING:
    from devlint.tracer.tracer import Tracer

_MOST_KNOWN = 16


def is_constant(items: Items) -> bool:
    return 0 < len(items.known) <= _MOST_KNOWN and all(type(item.value) is Const for item in items.known)


def element(t: Tracer, iterable: Value) -> Value:
    """What a loop's variable holds."""
    return t.narrow(for_each(iterable, _element))


def _element(iterable: Value) -> Value:
    if type(iterable) is Items:
        return one_of([item.value for item in iterable.known])
    if type(iterable) is Tensor:
        return Tensor(iterable.device, iterable.is_certain, iterable.move, may_be_scalar=True)
    if isinstance(iterable, Symbol):
        return iterable.entry()
    return Symbol()


def item_at(items: Value, key: Value) -> Value:
    position = integer_of(key)
    if isinstance(items, Symbol):
        return items.entry(position)
    if type(items) is not Items:
        return Symbol()
    if position is not None and items.is_exact:
        return items.known[position].value if -len(items.known) <= position < len(items.known) else Symbol()
    if position is not None and len(items.known) == 1:
        return for_each(items.known[0].value, lambda sample: _sample_at(sample, position))
    return one_of([item.value for item in items.known])


def _sample_at(sample: Value, position: int) -> Value:
    if isinstance(sample, Symbol):
        return sample.entry(position, sample.form)
    return Symbol() if type(sample) is Const else sample


def length(t: Tracer, value: Value) -> Value:
    if type(value) is Items and value.is_exact and value.known:
        return Const(len(value.known))
    if type(value) is Items and value.length is not None:
        return value.length
    if isinstance(value, Symbol):
        size = value.computed("length")
        size.minimum, size.form = 0, "int"
        return size
    return depending_on([item.value for item in value.known] if type(value) is Items else [value])


def has_elements(t: Tracer, iterable: Operand) -> Condition:
    def answer(value: Value) -> Condition:
        if type(value) is Items and value.is_exact and value.known:
            return ALWAYS
        # An empty list proves nothing: it may have been filled through another name.
        size = length(t, value) if type(value) is Items else value
        return size.test("is-true") if isinstance(size, Symbol) else maybe()

    return bounded(any_of(all_of((guard, answer(value))) for guard, value in alternatives(iterable.value)))


def reordered(value: Value) -> Value:
    """Some of the same items, in some order."""
    if type(value) is Items:
        return Items([Operand(for_each(item.value, reordered), item.site) for item in value.known], is_exact=False)
    if isinstance(value, Symbol) and (value.is_entry or value.form == "list"):
        shuffled = value.reshaped("list", is_reordered=True)
        return shuffled.entry(form=value.form) if value.is_entry else shuffled
    return value


def extended(t: Tracer, items: Items, more: Operand) -> Items:
    added = more.value if type(more.value) is Items else Items([Operand(element(t, more.value), more.site)], False)
    known = [*items.known, *added.known]
    is_exact = items.is_exact and added.is_exact and len(known) <= _MOST_KNOWN
    return Items(known[:_MOST_KNOWN], is_exact, attribute=items.attribute)


def changed_list(t: Tracer, items: Items, method: str, arguments: Arguments) -> Items | None:
    """The list after a method that changes it in place."""
    if method in ("append", "add", "insert", "extend") and arguments.positional:
        last = arguments.positional[-1]
        more = last if method == "extend" else Operand(Items([last], is_exact=method == "append"), last.site)
        longer = extended(t, items, more)
        return Items(longer.known, longer.is_exact and not t.frame.loops, attribute=items.attribute)
    if method in ("pop", "remove", "sort", "reverse", "clear"):
        return Items([Operand(Symbol(), arguments.site)], is_exact=False, attribute=items.attribute)
    return None


def call_mapping_method(t: Tracer, mapping: Mapping, method: str, arguments: Arguments) -> Value:
    key, site = constant(arguments.first), arguments.site
    if method in ("get", "pop", "setdefault") and key is not None:
        return t.narrow(mapping.fields.get(key.value) or mapping.unseen.unassigned(key.value))
    if method in ("get", "values", "items"):
        value = one_of(list(mapping.fields.values()))
        sample = Items([Operand(Symbol(), site), Operand(value, site)], is_exact=True) if method == "items" else value
        return value if method == "get" else Items([Operand(sample, site)], is_exact=False)
    if method == "update":
        update(t, mapping, arguments)
    return mapping if method == "copy" else Symbol()


def update(t: Tracer, mapping: Mapping, arguments: Arguments) -> None:
    other = arguments.first
    if arguments.is_open or (arguments.positional and (type(other) is not Mapping or other.is_open)):
        mapping.is_open = True
        for key, value in list(mapping.fields.items()):
            if type(value) is Const:
                t.store.assign(mapping, key, mapping.unseen.unassigned(key))
    entries: dict[object, tuple[Value, Site]] = {}
    entries.update(arguments.keywords.items())
    if type(other) is Mapping:
        entries |= {key: (value, other.sites.get(key, arguments.site)) for key, value in other.fields.items()}
    for key, (value, site) in entries.items():
        t.store.assign(mapping, key, value)
        mapping.sites[key] = site
