"""What becomes of a device object with a constant index. Making one needs no GPU, and tests often do no more."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from devlint.knowledge import guesses
from devlint.syntax.sites import Site
from devlint.tracer.facts import DeviceHandled
from devlint.tracer.libraries.objects import Device
from devlint.tracer.libraries.state import DeviceState
from devlint.tracer.logic.items import Items
from devlint.tracer.logic.values import Const, Symbol, Text, Value, alternatives
from devlint.tracer.python.arguments import Arguments
from devlint.tracer.python.objects import Class, External, Function, Mapping, Method

_DEEPEST = 3


def note(t: DeviceState, values: Iterable[Value], site: Site, *, is_used: bool) -> None:
    for value in values if t.has_numbered_device else ():
        for device in _devices_in(value, _DEEPEST):
            if device.site is not None and device.index is not None and type(device.index.value) is Const:
                t.record(DeviceHandled(site, t.now(), device.site, is_used))


def note_call(t: DeviceState, callee: Value, arguments: Arguments) -> None:
    """Code that is not followed is taken to use a device, unless that code is Python's own or an assertion."""
    if not t.has_numbered_device:
        return
    # A class with a `to` of its own may stand in for a tensor. If it passes the device on, that is seen.
    is_imitation = type(callee) is Method and callee.function.definition.name in t.known.words["device-methods"]
    if is_imitation or (isinstance(callee, Symbol) and guesses.ASSERTION.starts(callee.name)):
        note(t, arguments.values, arguments.site, is_used=False)
    elif not (isinstance(callee, Function | Method | Class) or _only_carries(t, callee)):
        note(t, arguments.values, arguments.site, is_used=True)


def _only_carries(t: DeviceState, callee: Value) -> bool:
    name = callee.qualified if type(callee) is External else ""
    api = t.known.apis.get(name)
    return t.known.is_standard(name.partition(".")[0]) or (api is not None and api.model == "torch-device")


def _devices_in(value: Value, depth: int) -> Iterator[Device]:
    for _, option in alternatives(value):
        held: Iterable[Value] = ()
        if type(option) is Device:
            yield option
        elif type(option) is Items:
            held = (item.value for item in option.known)
        elif type(option) is Mapping:
            held = option.fields.values()
        elif type(option) is Text:
            held = (part.value for part in option.parts if not isinstance(part, str))
        for each in held if depth else ():
            yield from _devices_in(each, depth - 1)
