"""An *aside* is a call of long, device-free code with plain data. It counts as a library's call, and is not followed.

Most of a project's code is like that: it parses, plots, downloads or logs.
"""

from __future__ import annotations

from collections.abc import Iterable

from devlint.index.device_free import DeviceFree, device_free
from devlint.knowledge import guesses
from devlint.sources.configurations import format_of
from devlint.tracer.facts import ChildStart
from devlint.tracer.libraries.objects import Tensor
from devlint.tracer.libraries.state import DeviceState
from devlint.tracer.logic.items import Items, latest
from devlint.tracer.logic.values import Choice, Const, Flag, Symbol, Text, Value, alternatives
from devlint.tracer.python.arguments import Arguments, Partial
from devlint.tracer.python.objects import Class, External, Function, Instance, Mapping, Method, Module

# Anything shorter is cheap to follow, and may well be a helper that picks a number.
_FEWEST_STATEMENTS = 8
_FEWEST_NODES = 250
_MOST_VALUES = 400
_TELLING = (Function, Method, Partial, Tensor)
# With these, code can read an attribute without naming it.
_REFLECTION = frozenset(["getattr", "vars", "__dict__", "asdict", "attrgetter"])


def passes_over(t: DeviceState, function: Function, arguments: Arguments) -> bool:
    code = as_device_free(t, function) if t.use_shortcuts else None
    if code is None or code.size < _FEWEST_NODES:
        return False
    is_repeat = _is_long_repeat(t, function, arguments)
    if not is_repeat and _is_worth_following(t, function, arguments):
        return False
    # Whether a write was meant for a child depends on just which command is run.
    if code.runs_commands and any(t.known.variable(str(name)) for name in t.process.fields):
        return False
    if not is_repeat and not _are_plain(t, arguments.values, code):
        return False
    if code.runs_commands:
        t.record(ChildStart(arguments.site, t.now()))
    return True


def _is_long_repeat(t: DeviceState, function: Function, arguments: Arguments) -> bool:
    """A simulator's `step` is given an object that holds options. One look at what it does with them is enough."""
    if function.definition not in t.ran_long or function.definition.name.endswith("init__"):
        return False
    given = (option for value in arguments.values for _, option in alternatives(value))
    return not any(isinstance(each, _TELLING) or t.hooks.is_about_devices(each) for each in given)


def _is_worth_following(t: DeviceState, function: Function, arguments: Arguments) -> bool:
    """A short function is followed for what it returns, and a constructor for the attributes that it sets."""
    if function.definition.outline.statements < _FEWEST_STATEMENTS and not arguments.is_discarded:
        return True
    if not function.definition.name.endswith("init__"):
        return False
    # But under a synthetic call another module's object is only carried about, unless it is `self` that is being built.
    builds_self = t.frame.function is not None and t.frame.receiver is arguments.first
    return t.context.root is None or function.module is t.entry or builds_self


def as_device_free(t: DeviceState, function: Function) -> DeviceFree | None:
    path, name = function.module.tree.source.path, function.definition.name
    if type(function.closure) is not Module:
        return None
    return device_free(t.index, path, function.owner.name, name) if function.owner else device_free(t.index, path, name)


def _are_plain(t: DeviceState, values: Iterable[Value], code: DeviceFree) -> bool:
    """Nothing that the code can get from them can lead to a device, wherever it is put."""
    pending = list(values)
    seen = set(pending)
    for value in pending:
        held = _held_by(t, value, code)
        if held is None or len(pending) > _MOST_VALUES:
            return False
        new = [each for each in held if each not in seen]
        seen.update(new)
        pending += new
    return True


def _held_by(t: DeviceState, given: Value, code: DeviceFree) -> Iterable[Value] | None:
    """None for a value that is not plain itself."""
    value = latest(given)
    if t.context.root is not None and (held := _held_by_unknown(value)) is not None:
        return held
    if type(value) is Const:
        return None if isinstance(value.value, str) and _may_matter(t, value.value) else ()
    if type(value) is Flag:
        return None if value.condition.about else ()
    if type(value) is Text:
        return [Const(part) if isinstance(part, str) else part.value for part in value.parts]
    if type(value) is Choice:
        return [option for _, option in value.options]
    if type(value) is Items:
        return [item.value for item in value.known]
    if type(value) is Symbol:
        is_loaded = value.origin is not None and value.origin.kind != "parameter"
        return None if value.inputs or value.is_tensor or value.is_setting or is_loaded else value.fields.values()
    if type(value) is Mapping:
        return [*map(Const, value.fields), *value.fields.values()]
    if type(value) is Function:
        return () if as_device_free(t, value) else None
    if type(value) is External:
        return None if t.index.relevance.bears_on_devices(value.qualified) else ()
    return _members_read(value, code) if type(value) in (Instance, Class) else None


def _held_by_unknown(value: Value) -> Iterable[Value] | None:
    """Under a synthetic call, nearly everything depends on some default. The call's result will depend on it too."""
    if type(value) is Symbol:
        is_given = value.origin is not None and value.origin.kind != "parameter"
        is_about_devices = value.space or value.is_tensor or is_given or guesses.DEVICE_ARGUMENT(value.name)
        return None if is_about_devices else [held for key, held in value.fields.items() if isinstance(key, str)]
    return () if type(value) is Flag else None


def _members_read(value: Value, code: DeviceFree) -> list[Value]:
    """The attributes and methods that the code names, and those that Python calls by itself."""
    of = value.of if type(value) is Instance else value
    holders = [value, *(of.ancestry if isinstance(of, Class) else ())]
    members = [item for each in holders if isinstance(each, Instance | Class) for item in each.fields.items()]
    if not code.words.isdisjoint(_REFLECTION):
        return [part for name, member in members for part in (Const(name), member)]
    is_built = type(value) is Instance
    return [
        member
        for name, member in members
        if name in code.words or (str(name).endswith("__") and not (is_built and str(name).endswith("init__")))
    ]


def _may_matter(t: DeviceState, text: str) -> bool:
    return t.index.relevance.suggests_device(text) or bool(format_of(text))
