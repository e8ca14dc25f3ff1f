"""The parts of the standard library that only carry values about. The tables say which model serves which name."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from devlint.syntax.sites import Site
from devlint.tracer.logic.values import NONE, Const, Items, Operand, Symbol, Value, for_each, string_of
from devlint.tracer.python import mappings, members, sequences
from devlint.tracer.python.arguments import Arguments, Partial, unpacked
from devlint.tracer.python.objects import Class, DeclaredField, Instance, Mapping, Namespace
from devlint.tracer.python.state import State


class ThreadPool(Value):
    """Its work is traced where it is submitted: threads share the process, so no more than the order is lost."""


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
    default = arguments.value(0, "default")
    return DeclaredField(default and default.as_default(), arguments.value(None, "default_factory", "factory"))


def _copy(t: State, arguments: Arguments) -> Value:
    """One level deep. With keywords it is `dataclasses.replace`."""

    def copy_of(value: Value) -> Value:
        if type(value) is Items:
            return sequences.copied(t, value, is_tuple=value.is_tuple)
        if isinstance(value, Mapping):
            return value.copy_as_of(t.store.birth())
        if type(value) is not Instance and type(value) is not Namespace:
            return Symbol() if arguments.keywords else value
        made = Instance(value.of, t.store.birth()) if isinstance(value, Instance) else Namespace(value.name)
        made.fields |= value.fields
        changes = Arguments(arguments.site, keywords=arguments.keywords, is_open=arguments.is_open)
        mappings.update_from(t, mappings.attributes_of(t, made, arguments.site), changes)
        return made

    return for_each(arguments.first, copy_of)


def _as_dictionary(t: State, arguments: Arguments) -> Value:
    record, site = arguments.first, arguments.site
    if type(record) is not Instance or record.of is None:
        return Symbol()
    return Mapping(
        t.store.birth(), {name: Operand(members.attribute(t, record, name), site) for name in record.of.field_names}
    )


def _thread(t: State, arguments: Arguments) -> Value:
    """It is taken to be started."""
    given = unpacked(arguments.site, arguments.value(3, "args"), keywords=arguments.value(4, "kwargs"))
    _run_in_thread(t, arguments.value(1, "target", "function") or Symbol(), given)
    return Symbol()


def start_if_thread(t: State, instance: Instance, site: Site) -> None:
    if instance.of is not None and instance.of.lookup("run") and instance.of.inherits("threading.Thread"):
        _run_in_thread(t, members.attribute(t, instance, "run"), unpacked(site, None))


def _run_in_thread(t: State, function: Value, arguments: Arguments) -> Value:
    path, was_alive = t.path, t.is_alive
    result = t.call(function, arguments)
    t.path, t.is_alive = path, was_alive  # An exception ends only that thread.
    return result


def _to_thread(t: State, arguments: Arguments) -> Value:
    return _run_in_thread(t, arguments.first, arguments.after_first())


def call_method(t: State, owner: Value, name: str, arguments: Arguments) -> Value | None:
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
        return (_copy if name == "_replace" else _as_dictionary)(t, arguments.preceded_by(owner))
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
    "copy": _copy,
    "dictionary": _dictionary,
    "exit": _exit,
    "field": _field,
    "first-argument": lambda t, arguments: arguments.first,
    "named-tuple": _named_tuple,
    "namespace": _namespace,
    "partial": lambda t, arguments: Partial(arguments),
    "second-argument": lambda t, arguments: arguments.value(1, "val") or Symbol(),
    "thread": _thread,
    "thread-pool": lambda t, arguments: ThreadPool(),
    "to-thread": _to_thread,
}
