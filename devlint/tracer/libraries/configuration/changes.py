"""Copies, merges and forgets configuration. What may have been replaced unseen becomes unknown."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from functools import partial

from devlint.jobs.configuration.tree import DEEPEST
from devlint.syntax.sites import Site, TextSite
from devlint.tracer.libraries.configuration import contents
from devlint.tracer.libraries.configuration.objects import Configuration, Manner, Template
from devlint.tracer.libraries.state import DeviceState
from devlint.tracer.logic.items import Items, latest
from devlint.tracer.logic.values import (
    NONE,
    Const,
    Forgotten,
    Holder,
    Operand,
    Symbol,
    Text,
    Value,
    alternatives,
    for_each,
)
from devlint.tracer.python import mappings
from devlint.tracer.python.objects import ANY_KEY, Absent, Instance, Mapping, Namespace, presence


def copied(t: DeviceState, original: Value, manner: Manner, site: Site) -> Value:
    """A deep copy, with its dictionaries made configurations."""
    copies: dict[Value, Configuration] = {}

    def copy_of(value: Value) -> Value:
        if not isinstance(value, Mapping):
            return value
        if value in copies:
            return copies[value]
        made = copies[value] = contents.new(t, manner, site)
        if type(value) is Configuration and not value.is_filled:
            made.fill = value.fill
        else:
            made.notes.fields |= value.notes.fields
            made.fields |= {key: for_each(held, copy_of) for key, held in value.fields.items()}
        return made

    return for_each(original, copy_of)


def merge(t: DeviceState, base: Configuration, other: Value, depth: int = DEEPEST) -> None:
    """Tables are merged entry by entry. Anything else replaces what was there."""

    def merge_one(source: Value) -> None:
        if type(source) is Const and source.value is None:
            return
        entries = source.fields if isinstance(source, Mapping) and depth and t.loading.merges_left > 0 else None
        if entries is None or (isinstance(source, Mapping) and source.is_open):
            forget(t, base)
        for key, held in list((entries or {}).items()):
            t.loading.merges_left -= 1
            is_there, value = presence(held)
            t.when(is_there, partial(_merge_entry, t, base, key, value, depth))

    t.branch([(guard, partial(merge_one, option)) for guard, option in alternatives(other)])


def _merge_entry(t: DeviceState, base: Configuration, key: Hashable, value: Value, depth: int) -> None:
    old = base.fields.get(key)
    if type(old) is Configuration and isinstance(value, Mapping):
        merge(t, old, value, depth - 1)
    elif not (type(value) is Template and value.text == "???" and old is not None):
        mappings.put(t, base, key, Operand(copied(t, value, base.manner, base.site), base.site))


def table_at(t: DeviceState, root: Configuration, keys: Sequence[str]) -> Configuration:
    """It is made if there is none."""
    for key in keys:
        held = root.fields.get(key)
        if type(held) is not Configuration:
            is_known = held is None and not root.is_open
            held = contents.new(t, root.manner, root.site, lambda _, is_known=is_known: {} if is_known else None)  # type: ignore[misc]
            mappings.put(t, root, key, Operand(held, root.site))
        root = held
    return root


def put_at(t: DeviceState, root: Configuration, dotted: str | None, value: Value) -> None:
    if dotted is None:
        forget(t, root)
        return
    *outer, last = dotted.replace("[", ".").replace("]", "").split(".")
    _merge_entry(t, table_at(t, root, outer[:DEEPEST]), last, value, DEEPEST)


def forget(t: DeviceState, given: Value) -> None:
    """Also finds a file's values in the dictionaries and namespaces that they were copied to."""
    pending = [given]
    seen: set[Value] = set()
    while t.loading.is_in_use and pending:
        for holder in _holders_in(pending.pop(), is_given=not seen):
            if holder not in seen:
                seen.add(holder)
                pending += _forget_own(t, holder)


def _holders_in(value: Value, *, is_given: bool) -> Iterator[Holder]:
    """An object of the project's counts only if it was given itself: it may lead to the whole program."""
    for _, option in alternatives(latest(value)):
        if isinstance(option, Mapping | Namespace) or (type(option) is Instance and (is_given or option.of is None)):
            yield option
        elif type(option) is Items:
            yield from (item.value for item in option.known if isinstance(item.value, Mapping))


def _forget_own(t: DeviceState, holder: Holder) -> list[Value]:
    """Gives the values that it kept."""
    is_configuration = type(holder) is Configuration
    if type(holder) is Configuration:
        if not holder.is_filled and not t.loading.has_steered:
            holder.fill = lambda _: None  # No file is read only to be forgotten.
        t.store.assign(holder.notes, Mapping.IS_OPEN, NONE)

    def is_lost(value: Value) -> bool:
        return _is_from_file(value) or (is_configuration and isinstance(value, Const | Text | Absent))

    kept = []
    for key, held in list(holder.fields.items()):
        if type(key) is tuple and key is not ANY_KEY:
            continue  # A model's own note.
        kept.append(held)
        if any(is_lost(option) for _, option in alternatives(held)):
            t.store.assign(holder, key, Forgotten(str(key)))
        elif is_configuration and isinstance(held, Symbol) and held.default is not None:
            t.store.assign(holder, key, held.without_default())
    return kept


def _is_from_file(value: Value, depth: int = 2) -> bool:
    if type(value) is Const:
        return type(value.site) is TextSite
    parts = value.known if type(value) is Items else value.parts if type(value) is Text else ()
    inner = (option for part in parts if depth and not isinstance(part, str) for _, option in alternatives(part.value))
    return type(value) is Template or any(_is_from_file(option, depth - 1) for option in inner)
