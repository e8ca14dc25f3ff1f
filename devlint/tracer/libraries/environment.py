"""`os.environ`."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from devlint.knowledge import Api
from devlint.syntax.sites import Site, TextRange
from devlint.tracer.facts import ChildStart, EnvRead, EnvWrite
from devlint.tracer.libraries.defaults import possibilities
from devlint.tracer.logic.conditions import ALWAYS, Condition, all_of, any_of
from devlint.tracer.logic.values import (
    NONE,
    SPACES,
    Const,
    Operand,
    Origin,
    Symbol,
    Value,
    alternatives,
    choose,
    for_each,
    string_of,
)
from devlint.tracer.python.arguments import Arguments
from devlint.tracer.python.objects import External, Mapping

if TYPE_CHECKING:
    from devlint.tracer.tracer import Tracer

_RUNS_PYTHON = re.compile(r"\b(?:python\d?|torchrun|accelerate|deepspeed|bash|sh) (?!-m pip|--version)")
_INHERITED = Const("inherited")  # What the store holds for a variable on the paths that did not write it.


def is_environ(value: Value) -> bool:
    return type(value) is External and value.qualified == "os.environ"


def launched_by(t: Tracer, launcher: str) -> Condition:
    launched = t.outside.unassigned(f"distributed by {launcher}")
    return launched.test("is-true")


def world_size(t: Tracer) -> Symbol:
    size = t.outside.unassigned("world_size")
    size.minimum, size.form = 1, "int"
    return size


def _was_set(t: Tracer, name: str) -> Condition:
    variable = t.known.variable(name)
    if variable is not None and variable.launcher:
        return launched_by(t, variable.launcher)
    return t.outside.unassigned(f"{name} is set").test("is-true")


def _inherited(t: Tracer, name: str, site: Site) -> Symbol:
    """Each read has its own origin, but a test of one is a test of them all."""
    shared, variable = t.outside.unassigned(f"${name}"), t.known.variable(name)
    holds = variable.holds if variable else ""
    shared.origin = shared.origin or Origin("mask" if t.known.is_mask(name) else "variable", name, site)
    shared.form, shared.space = "str", SPACES.get(holds)
    shared.minimum = 1 if holds == "world-size" else 0 if holds.endswith("rank") else None
    return shared.read_at(site)


def _current(t: Tracer, name: str) -> Value:
    return t.narrow(t.process.fields.get(name, _INHERITED))


def _store(t: Tracer, name: str, value: Value) -> None:
    t.process.fields.setdefault(name, _INHERITED)
    t.store.assign(t.process, name, value)


def is_set(t: Tracer, name: str, site: Site) -> Condition:
    t.record(EnvRead(site, t.now(), name))
    options = alternatives(_current(t, name))
    return any_of(all_of((guard, _was_set(t, name) if value is _INHERITED else ALWAYS)) for guard, value in options)


def read(t: Tracer, name: str, site: Site, default: Value | None = None) -> Value:
    t.record(EnvRead(site, t.now(), name))

    def value_of(current: Value) -> Value:
        if current is not _INHERITED:
            return current
        inherited, was_set = _inherited(t, name, site), _was_set(t, name)
        if default is None:
            return inherited
        assert inherited.origin is not None
        inherited.origin = Origin(inherited.origin.kind, name, site, fallback=default)
        return choose([(was_set, inherited), (was_set.negation, default)])

    return t.narrow(for_each(_current(t, name), value_of))


def get(t: Tracer, api: Api, arguments: Arguments) -> Value:
    name = string_of(arguments.value(0, "key"))
    if name is None:
        return Symbol()
    return read(t, name, arguments.site, arguments.value(1, "default") or Const(None, arguments.site))


def write(t: Tracer, key: Operand, value: Operand, site: Site, *, only_if_unset: bool = False) -> None:
    step = object()
    for key_guard, option in alternatives(key.value):
        name = string_of(option)
        if name is None:
            continue
        for outcome in possibilities(t, value.value):
            when = t.now(all_of((key_guard, outcome.guard)))
            t.record(
                EnvWrite(site, when, name, outcome.value, key.site, value.site, only_if_unset, outcome.default_of, step)
            )
        is_kept = _is_set_already(t, name) if only_if_unset else key_guard.negation
        _store(t, name, choose([(is_kept, _current(t, name)), (is_kept.negation, value.value)]))


def _is_set_already(t: Tracer, name: str) -> Condition:
    return _was_set(t, name) if _current(t, name) is _INHERITED else ALWAYS


def put(t: Tracer, api: Api, arguments: Arguments) -> Value:
    key, value = arguments.get(0), arguments.get(1)
    if key is not None and value is not None:
        write(t, key, value, arguments.site, only_if_unset=api.name.endswith("setdefault"))
    return Symbol()


def update(t: Tracer, api: Api, arguments: Arguments) -> Value:
    site, given = arguments.site, arguments.first
    entries = dict(arguments.keywords)
    if type(given) is Mapping:
        for key, value in given.fields.items():
            if isinstance(key, str):
                entries[key] = Operand(value, given.sites.get(key, site))
    for name, operand in entries.items():
        write(t, Operand(Const(name), site), operand, site)
    return NONE


def remove(t: Tracer, key: Value, site: Site) -> None:
    if (name := string_of(key)) is not None:
        t.record(EnvRead(site, t.now(), name, is_removal=True))
        _store(t, name, Symbol())


def pop(t: Tracer, api: Api, arguments: Arguments) -> Value:
    value = get(t, api, arguments)
    remove(t, arguments.first, arguments.site)
    return value


def run_magic(t: Tracer, placeholder: Site) -> None:
    """A notebook's `%env` or shell command, which the parser sees as a statement `0`."""
    source = placeholder.source
    for block in source.shell_blocks:
        is_next = block.start > placeholder.start and source.text.count("\n", placeholder.start, block.start) <= 1
        if is_next and _RUNS_PYTHON.search(source.text, block.start, block.end):
            t.record(ChildStart(placeholder, t.now()))
    for magic in source.env_magics:
        if magic.start == placeholder.start:
            place = TextRange(source, magic.start, magic.end)
            value = Symbol() if magic.value is None else Const(magic.value)
            t.record(EnvWrite(place, t.now(), magic.name, value, place, None, step=magic))
            _store(t, magic.name, value)
