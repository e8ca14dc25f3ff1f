"""ONNX Runtime, where a device is an option of an execution provider."""

from __future__ import annotations

from functools import partial

from devlint.knowledge import Api
from devlint.syntax.sites import Site
from devlint.tracer.libraries import devices
from devlint.tracer.libraries.state import DeviceState
from devlint.tracer.logic.conditions import Condition, all_of
from devlint.tracer.logic.items import Items, latest
from devlint.tracer.logic.values import NONE, Const, Operand, Symbol, Value, alternatives, choose, for_each, string_of
from devlint.tracer.python import sequences, strings
from devlint.tracer.python.arguments import Arguments
from devlint.tracer.python.objects import Mapping, presence

_INDEX_OPTION = "device_id"


class _AvailableProviders(Symbol):
    """The names of the providers that can be used."""


def use_providers(t: DeviceState, api: Api, arguments: Arguments) -> Value:
    """Each is a name, or a pair of a name and its options. The options may also come in a list of their own."""
    assert api.position is not None
    apart = arguments.value(api.position + 1, "provider_options") or NONE
    for outer, listed in alternatives(latest(arguments.value(api.position, *api.keywords) or NONE)):
        for position, provider in enumerate(listed.known if type(listed) is Items else ()):
            for inner, entry in alternatives(provider.value):
                if type(entry) is Items and len(entry.known) == 2:
                    name, options = (part.value for part in entry.known)
                else:
                    name, options = entry, sequences.item_at(apart, Const(position))
                if string_of(name) in t.known.words["gpu-providers"]:
                    t.when(all_of((outer, inner)), partial(_start_on_gpu, t, api, options, arguments.site))
    return Symbol()


def _start_on_gpu(t: DeviceState, api: Api, options: Value, site: Site) -> None:
    t.reach(api.reaches_on_gpu, site)
    for guard, given in alternatives(options):
        if type(given) is Mapping and _INDEX_OPTION in given.fields:
            is_there, index = presence(given.fields[_INDEX_OPTION])
            number = Operand(for_each(index, _as_number), given.site_of(_INDEX_OPTION) or site)
            t.when(guard & is_there, partial(devices.use, t, api, number, site))


def _as_number(value: Value) -> Value:
    """Every option is turned into a string, so either will do."""
    return strings.as_integer(value) if strings.is_string(value) else value


def available_providers(t: DeviceState, api: Api, arguments: Arguments) -> Value:
    return _AvailableProviders()


def contains(t: DeviceState, container: Value, name: str) -> Condition | None:
    return t.has_gpu if type(container) is _AvailableProviders and name in t.known.words["gpu-providers"] else None


def device_kind(t: DeviceState, api: Api, arguments: Arguments) -> Value:
    return choose([(t.has_gpu, Const("GPU")), (t.has_gpu.negation, Const("CPU"))])
