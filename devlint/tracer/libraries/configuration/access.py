"""Answers the interpreter's questions about configurations and paths. See `python.hooks`."""

from __future__ import annotations

from collections.abc import Callable

from devlint.knowledge import Api
from devlint.syntax.sites import Site
from devlint.tracer.libraries.configuration import changes, hydra, loaders, omega, paths, yacs
from devlint.tracer.libraries.configuration.interpolation import EntryReader
from devlint.tracer.libraries.configuration.objects import Configuration
from devlint.tracer.libraries.state import DeviceState
from devlint.tracer.logic.values import NONE, Operand, Symbol, Value, constant
from devlint.tracer.python import mappings
from devlint.tracer.python.arguments import Arguments
from devlint.tracer.python.objects import External

MODELS: dict[str, Callable[[DeviceState, Api, Arguments], Value | None]] = {
    **paths.MODELS,
    **loaders.MODELS,
    **hydra.MODELS,
    "omegaconf": omega.call,
    "yacs-node": yacs.new_node,
}
_DICTIONARY_METHODS = ("get", "pop", "setdefault", "update")


def attribute(t: DeviceState, owner: Value, name: str) -> Value | None:
    if type(owner) is not Configuration:
        return paths.attribute(owner, name)
    if name == "__dict__":
        return owner
    return EntryReader(t).entry(owner, name) if owner.manner.has_attributes else None


def set_attribute(t: DeviceState, owner: Value, name: str, value: Value, statement: Site) -> None:
    if type(owner) is Configuration and name:
        mappings.put(t, owner, name, Operand(value, statement))


def entry(t: DeviceState, container: Value, key: Value) -> Value | None:
    if type(container) is not Configuration:
        return paths.entry(container, key)
    known = constant(key)
    return Symbol() if known is None else EntryReader(t).entry(container, known.value)


def call_method(t: DeviceState, owner: Value, name: str, arguments: Arguments) -> Value | None:
    if type(owner) is not Configuration:
        if owner in t.loading.from_libraries and isinstance(owner, Symbol):
            t.loading.from_libraries.add(owner.unassigned(name))
        return paths.call_method(t, owner, name, arguments) or loaders.call_method(t, owner, name, arguments)
    if name in t.known.words["copying-methods"] and (name != "copy" or owner.manner.interpolates):
        return changes.copied(t, owner, owner.manner, arguments.site)
    if name in _DICTIONARY_METHODS or name == "copy" or name in t.known.words["reading-methods"]:
        return EntryReader(t).resolved(owner, mappings.call_method(t, owner, name, arguments))
    if name == "merge_with":
        omega.merge_all(t, owner, arguments)
    elif yacs.call_method(t, owner, name, arguments) is None:
        changes.forget(t, owner)
        return Symbol()
    return NONE


def note_unfollowed(t: DeviceState, callee: Value, arguments: Arguments, result: Symbol) -> None:
    """Code that is not seen may change a configuration that it is given. The libraries that devlint knows do not."""
    is_described = type(callee) is External and callee.qualified in t.known.apis
    if is_described or t.modules.is_library(callee) or callee in t.loading.from_libraries:
        t.loading.from_libraries.add(result)
        return
    for value in arguments.values if t.loading.is_in_use else ():
        changes.forget(t, value)
