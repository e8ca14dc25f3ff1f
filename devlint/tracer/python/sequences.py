"""Lists, tuples and sets."""

from __future__ import annotations

from collections.abc import Sequence

from devlint.syntax.sites import Site
from devlint.tracer.logic.conditions import ALWAYS, Condition, all_of, any_of
from devlint.tracer.logic.items import Items
from devlint.tracer.logic.values import (
    NONE,
    Const,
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
from devlint.tracer.python.objects import Instance, Mapping, presence
from devlint.tracer.python.state import State

MOST_ITEMS = 64
"""Of a longer list only samples are kept."""


def is_constant(items: Items) -> bool:
    return bool(items.known) and all(type(item.value) is Const for item in items.known)


def as_items(value: Value) -> Value:
    """A named tuple as a plain one, and a dictionary as its keys."""
    if isinstance(value, Instance) and value.of is not None and value.of.inherits("typing.NamedTuple"):
        fields = (value.fields.get(name) or value.unassigned(name) or Symbol(name) for name in value.of.field_names)
        return Items([Operand(field, value.of.site) for field in fields], is_exact=True, is_tuple=True)
    return value.view("keys") if isinstance(value, Mapping) else value


def rows_of(iterable: Value) -> Sequence[Operand] | None:
    """The items of a dictionary's view, or of a list of tuples, if all of them are known."""
    items = as_items(iterable)
    if type(items) is not Items or not items.is_exact:
        return None
    is_table = all(type(row := presence(item.value)[1]) is Items and row.is_tuple for item in items.known)
    return items.known if is_table or items.is_view else None


def element(t: State, iterable: Value) -> Value:
    """What a loop's variable holds."""

    def element_of(option: Value) -> Value:
        items = as_items(option)
        if type(items) is Items:
            return one_of([item.value for item in items.known])
        return items.entry() if isinstance(items, Symbol) else t.hooks.element(items) or Symbol()

    return t.narrow(for_each(iterable, element_of))


def item_at(sequence: Value, key: Value) -> Value:
    position, items = integer_of(key), as_items(sequence)
    if isinstance(items, Symbol):
        return items.entry(position)
    if type(items) is not Items:
        return Symbol()
    if position is not None and items.is_exact:
        return items.known[position].value if -len(items.known) <= position < len(items.known) else Symbol()
    if position is not None and len(items.known) == 1:
        return for_each(items.known[0].value, lambda sample: _sample_at(sample, position))
    anywhere = one_of([item.value for item in items.known])
    # Which sample stands at a given position is not known, and no one constant may be blamed for it.
    return (
        anywhere
        if position is None
        else for_each(anywhere, lambda sample: Symbol() if type(sample) is Const else sample)
    )


def _sample_at(sample: Value, position: int) -> Value:
    if isinstance(sample, Symbol):
        return sample.entry(position, sample.form)
    return Symbol() if type(sample) is Const else sample


def sliced(value: Value, bounds: slice | None) -> Value:
    if type(value) is Items and value.is_exact and bounds is not None:
        return Items(value.known[bounds], is_exact=True, is_tuple=value.is_tuple)
    return reordered(value) if isinstance(value, Items | Symbol) else Symbol()


def length(t: State, value: Value) -> Value:
    if type(value) is Items and value.is_exact and value.known and not value.is_view:
        return Const(len(value.known))
    if type(value) is Items and value.length is not None:
        return value.length
    if isinstance(value, Symbol):
        size = value.computed("length")
        size.minimum, size.form = 0, "int"
        return size
    return depending_on([item.value for item in value.known] if type(value) is Items else [value])


def has_elements(t: State, iterable: Operand) -> Condition:
    def answer(value: Value) -> Condition:
        if type(value) is Items and value.is_exact and value.known and not value.is_view:
            return ALWAYS
        # An empty list proves nothing: code that was not run, such as another method, may have filled it.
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


def copied(t: State, items: Items, *, is_tuple: bool = False) -> Items:
    is_exact = items.is_exact and not (
        items.is_view and any(presence(item.value)[0] is not ALWAYS for item in items.known)
    )
    return Items(items.known, is_exact, items.length, is_tuple=is_tuple, born=t.store.birth())


def joined(t: State, items: Items, more: Operand) -> Items:
    added = more.value if type(more.value) is Items else Items([Operand(element(t, more.value), more.site)], False)
    known = [*items.known, *added.known]
    is_exact = items.is_exact and added.is_exact and len(known) <= MOST_ITEMS
    return Items(known[:MOST_ITEMS], is_exact, is_tuple=items.is_tuple, born=t.store.birth())


# Changes in place. They go to the list's cell, so that every name for the list sees them and a branch can undo them.


def change(t: State, items: Items, known: Sequence[Operand], *, is_exact: bool) -> Items:
    is_repeated = items.born < t.loop_start
    changed = items.successor(known, is_exact and not is_repeated)
    t.store.assign(changed.cell, Items.CONTENTS, changed)
    return changed


def forget(t: State, items: Items, site: Site) -> None:
    change(t, items, [Operand(Symbol(), site)], is_exact=False)


def extend(t: State, items: Items, more: Operand) -> Items:
    longer = joined(t, items, more)
    if items.stored_at is not None:
        t.hooks.added(more.value, items.stored_at)
    return change(t, items, longer.known, is_exact=longer.is_exact)


def set_item(t: State, items: Items, key: Operand | None, value: Operand | None, site: Site) -> None:
    """With no value, the item is deleted."""
    position, known = None if key is None else integer_of(key.value), list(items.known)
    if position is None or not _is_certain(t, items) or not -len(known) <= position < len(known):
        forget(t, items, site)
        return
    position %= len(known)
    known[position : position + 1] = [] if value is None else [value]
    change(t, items, known, is_exact=True)


def _is_certain(t: State, items: Items) -> bool:
    """In a loop, a position may hold something else on each pass."""
    return items.is_exact and items.born >= t.loop_start


def call_method(t: State, items: Items, name: str, arguments: Arguments) -> Value:
    site, last = arguments.site, arguments.positional[-1] if arguments.positional else None
    if name == "copy":
        return copied(t, items)
    if name in ("append", "add", "insert", "appendleft", "extend", "update") and last is not None:
        extend(t, items, last if name in ("extend", "update") else Operand(Items([last], name == "append"), last.site))
    elif name in ("pop", "popleft"):
        key = last or Operand(Const(-1 if name == "pop" else 0), site)
        is_known = _is_certain(t, items) and integer_of(key.value) is not None
        item = item_at(items, key.value) if is_known else element(t, reordered(items))
        set_item(t, items, key, None, site)
        return item
    elif name in ("remove", "discard") and last is not None:
        set_item(t, items, _position_of(items, last), None, site)
    elif name in ("sort", "reverse", "rotate", "clear"):
        forget(t, items, site)
    else:
        return Symbol()
    return NONE


def _position_of(items: Items, wanted: Operand) -> Operand | None:
    known = constant(wanted.value)
    values = [item.value.value for item in items.known if type(item.value) is Const]
    is_found = known is not None and is_constant(items) and known.value in values
    return Operand(Const(values.index(known.value)), wanted.site) if is_found and known else None
