"""The parts of the standard library that only carry values about. The tables say which model serves which name."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from devlint.tracer.logic.items import Items, latest
from devlint.tracer.logic.values import NONE, Const, Holder, Operand, Symbol, Value, for_each, string_of
from devlint.tracer.python import mappings, members, sequences
from devlint.tracer.python.arguments import Arguments, Partial, unpacked
from devlint.tracer.python.objects import Class, DeclaredField, Instance, Mapping, Namespace
from devlint.tracer.python.state import State

_DEEPEST_COPY = 4


class ThreadPool(Value):
    """Its work is traced when it is submitted: threads share the process, so no more than the order is lost."""


@dataclass(eq=False)
class Thread(Value):
    target: Value
    arguments: Arguments


@dataclass(eq=False)
class Future(Value):
    result: Value


def _exit(t: State, arguments: Arguments) -> Value:
    t.stop()
    return NONE


def _namespace(t: State, arguments: Arguments) -> Value:
    made = Instance(None, t.store.birth())
    mappings.update_from(t, mappings.attributes_of(t, made, arguments.site), arguments)
    return made


def _dictionary(t: State, arguments: Arguments) -> Value:
    return t.call(t.modules.external("builtins.dict"), arguments)


def _named_tuple(t: State, arguments: Arguments) -> Value:
    fields, defaults = arguments.value(1, "field_names", "fields"), arguments.value(None, "defaults")
    if type(fields) is Items and fields.is_exact:
        # `typing.NamedTuple` takes pairs of a name and a type.
        names = [
            string_of(item.value) or string_of(sequences.item_at(item.value, Const(0))) or "" for item in fields.known
        ]
    else:
        names = (string_of(fields) or "").replace(",", " ").split()
    if not names or not all(names):
        return Symbol()
    base = t.modules.external("typing.NamedTuple")
    made = Class(string_of(arguments.first) or "", arguments.site, t.frame.module, lambda: [base])
    made.annotated = names
    given = defaults.known if type(defaults) is Items and defaults.is_exact else ()
    for name, default in zip(reversed(names), reversed(given), strict=False):
        made.fields[name] = default.value.as_default()
    return made


def _field(t: State, arguments: Arguments) -> Value:
    default, keyword_only = arguments.value(0, "default"), arguments.value(None, "kw_only")
    is_positional = _is_true(arguments.value(None, "init") or Const(True)) and not _is_true(keyword_only or NONE)
    return DeclaredField(
        default and default.as_default(), arguments.value(None, "default_factory", "factory"), is_positional
    )


def _is_true(flag: Value) -> bool:
    return type(flag) is not Const or bool(flag.value)


def _copied(t: State, original: Value, depth: int) -> Value:
    def copy_of(value: Value) -> Value:
        if type(value) is Items:
            twin = sequences.copied(t, value, is_tuple=value.is_tuple)
            twin.known = [item._replace(value=_copied(t, item.value, depth - 1)) for item in twin.known]
            return twin
        made: Holder
        if isinstance(value, Mapping):
            made = value.copy_as_of(t.store.birth())
        elif type(value) is Instance or type(value) is Namespace:
            made = Instance(value.of, t.store.birth()) if isinstance(value, Instance) else Namespace(value.name)
        else:
            return value
        made.fields = {name: _copied(t, held, depth - 1) for name, held in value.fields.items()}
        return made

    return for_each(latest(original), copy_of) if depth else original


def _replace(t: State, arguments: Arguments) -> Value:
    """`dataclasses.replace` and its like."""
    made, site = _copied(t, arguments.first, 1), arguments.site
    if type(made) is not Instance:
        return Symbol()
    changes = Arguments(site, keywords=arguments.keywords, is_open=arguments.is_open)
    mappings.update_from(t, mappings.attributes_of(t, made, site), changes)
    if made.unassigned("__post_init__"):
        t.call(members.attribute(t, made, "__post_init__"), Arguments(site))
    return made


def _chain(t: State, arguments: Arguments) -> Value:
    chained = Items([], is_exact=not arguments.is_open)
    for more in arguments.positional:
        chained = sequences.joined(t, chained, more)
    return chained


def _as_dictionary(t: State, arguments: Arguments) -> Value:
    record, site = arguments.first, arguments.site
    if type(record) is not Instance or record.of is None:
        return Symbol()
    return Mapping(
        t.store.birth(), {name: Operand(members.attribute(t, record, name), site) for name in record.of.field_names}
    )


def _thread(t: State, arguments: Arguments) -> Value:
    given = unpacked(arguments.site, arguments.value(3, "args"), keywords=arguments.value(4, "kwargs"))
    return Thread(arguments.value(1, "target") or Symbol(), given)


def _is_thread(instance: Instance) -> bool:
    return instance.of is not None and instance.of.inherits("threading.Thread") and not instance.unassigned("start")


def _run_in_thread(t: State, function: Value, arguments: Arguments) -> Value:
    path, was_alive = t.path, t.is_alive
    result = t.call(function, arguments)
    t.path, t.is_alive = path, was_alive  # An exception ends only that thread.
    return result


def _to_thread(t: State, arguments: Arguments) -> Value:
    return _run_in_thread(t, arguments.first, arguments.after_first())


def call_method(t: State, owner: Value, name: str, arguments: Arguments) -> Value | None:
    if type(owner) is Thread and name in ("start", "run"):
        _run_in_thread(t, owner.target, owner.arguments)
        return NONE
    if name == "start" and isinstance(owner, Instance) and _is_thread(owner):
        _run_in_thread(t, members.attribute(t, owner, "run"), unpacked(arguments.site, None))
        return NONE
    if name == "run_in_executor" and isinstance(owner, Symbol) and len(arguments.positional) > 1:
        return _to_thread(t, arguments.after_first())
    if type(owner) is Future:
        return owner.result if name in ("result", "get") else Symbol()
    if type(owner) is ThreadPool:
        if (work := submitted(t, name, arguments)) is None:
            return Symbol()
        result = _run_in_thread(t, arguments.first, work)
        is_many = "map" in name
        value = Items([Operand(result, arguments.site)], is_exact=False) if is_many else result
        return Future(value) if name == "submit" or name.endswith("async") else value
    if type(owner) is Instance and name in ("_replace", "_asdict") and not owner.unassigned(name):
        return (_replace if name == "_replace" else _as_dictionary)(t, arguments.preceded_by(owner))
    return None


def submitted(t: State, method: str, arguments: Arguments) -> Arguments | None:
    """What a method of a pool or an executor passes to the function that is its first argument."""
    site = arguments.site
    if method == "submit":
        return arguments.after_first()
    if method in ("apply", "apply_async"):
        return unpacked(site, arguments.value(1, "args"), keywords=arguments.value(2, "kwds"))
    if "map" not in method:
        return None
    items = [sequences.element(t, operand.value) for operand in arguments.positional[1:]] or [Symbol()]
    return unpacked(site, items[0]) if method.startswith("star") else unpacked(site, None, *items)


MODELS: dict[str, Callable[[State, Arguments], Value]] = {
    "as-dictionary": _as_dictionary,
    "chain": _chain,
    "copy": lambda t, arguments: _copied(t, arguments.first, 1),
    "deep-copy": lambda t, arguments: _copied(t, arguments.first, _DEEPEST_COPY),
    "dictionary": _dictionary,
    "exit": _exit,
    "field": _field,
    "first-argument": lambda t, arguments: arguments.first,
    "named-tuple": _named_tuple,
    "namespace": _namespace,
    "partial": lambda t, arguments: Partial(arguments),
    "reorder": lambda t, arguments: for_each(arguments.first, sequences.reordered),
    "replace": _replace,
    "second-argument": lambda t, arguments: arguments.value(1, "val") or Symbol(),
    "thread": _thread,
    "thread-pool": lambda t, arguments: ThreadPool(),
    "to-thread": _to_thread,
}
