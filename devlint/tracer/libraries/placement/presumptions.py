"""Where a CPU tensor most likely meets another, although no operation on the two is seen."""

from __future__ import annotations

from collections.abc import Iterator

from devlint.knowledge import guesses
from devlint.syntax.nodes import last_name
from devlint.syntax.sites import Site
from devlint.tracer.facts import HostResult
from devlint.tracer.libraries.objects import Device, Elsewhere, Move, Tensor
from devlint.tracer.libraries.placement import meetings, places
from devlint.tracer.libraries.placement.meetings import Side
from devlint.tracer.libraries.state import DeviceState
from devlint.tracer.logic.conditions import ALWAYS, Condition
from devlint.tracer.logic.items import Items, latest
from devlint.tracer.logic.values import Operand, Symbol, Value, alternatives
from devlint.tracer.python.arguments import Arguments
from devlint.tracer.python.objects import Mapping

_DEEPEST_RESULT = 2


def note_call(t: DeviceState, arguments: Arguments, weights: Tensor | None = None) -> None:
    """Unknown code computes something from its arguments, and from the weights if it is an object that has some."""
    named = [*((last_name(each.site.node), each) for each in arguments.positional), *arguments.keywords.items()]
    named += (entry for each in arguments.unpacked for entry in _entries(each))
    named = [(name, member) for name, each in named for member in places.members_of(each)]
    sides = ((name, side) for name, each in named if (side := meetings.side_of(t, each)))
    strays = [side for name, side in sides if not guesses.HOST_ARGUMENT(name) and _is_made_in(side, arguments.site)]
    if not strays or arguments.is_discarded or any(guesses.DEVICE(name) for name, _ in named):
        return
    partners = [meetings.side_of(t, each) or meetings.presumed_side(t, each) for _, each in named]
    if weights is not None:
        partners.append(Side(Operand(weights, arguments.site), [(ALWAYS, weights)]))
    for partner in filter(None, partners):
        if not partner.may_be_on_host and (reason := meetings.away(t, partner)):
            for side in strays:
                meetings.note_mix(t, side, partner, reason, arguments.site, takes_scalars=True, doubt="call")


def _entries(unpacked: Operand) -> Iterator[tuple[str, Operand]]:
    for _, option in alternatives(unpacked.value):
        for key, entry in option.fields.items() if type(option) is Mapping else ():
            yield str(key), Operand(entry, unpacked.site)


def _is_made_in(side: Side, call: Site) -> bool:
    """What a caller makes and passes down is the caller's choice of device."""
    return any(each.made_without_device and each.made_without_device.scope == call.scope for _, each in side.tensors)


def _is_made(side: Side) -> bool:
    return any(tensor.made_without_device for _, tensor in side.tensors)


def note_built(t: DeviceState, result: Symbol, arguments: Arguments) -> None:
    """What is built with a `device`, as a keyword or among its options, works there."""
    options = (value.fields.get("device") for value in arguments.values if type(value) is Mapping)
    device = arguments.value(None, "device") or next(filter(None, options), None)
    for _, option in alternatives(device) if device else ():
        if type(option) is Symbol or (type(option) is Device and option.kind != "cpu"):
            place = Device(None, unseen=option) if type(option) is Symbol else option
            t.built_on[result] = Tensor(place, move=Move(arguments.site, t.path))


def note_item(t: DeviceState, items: Items, value: Operand, site: Site) -> None:
    """A list's tensors are used alike, so a new one belongs with those that it holds."""
    for earlier in items.known:
        for one, other in _in_same_position(t, earlier, value):
            for side, partner in ((one, other), (other, one)):
                if _is_made(side) and not partner.may_be_on_host and (reason := meetings.away(t, partner)):
                    meetings.note_mix(t, side, partner, reason, site, takes_scalars=True, doubt="list")


def _in_same_position(t: DeviceState, one: Operand, other: Operand) -> Iterator[tuple[Side, Side]]:
    if type(one.value) is Items and type(other.value) is Items:
        if one.value.is_tuple and other.value.is_tuple and len(one.value.known) == len(other.value.known):
            pairs = zip(one.value.known, other.value.known, strict=True)
            yield from (found for pair in pairs for found in _in_same_position(t, *pair))
    elif type(one.value) is not Symbol or type(other.value) is not Symbol:
        first, second = (meetings.side_of(t, each) or meetings.presumed_side(t, each) for each in (one, other))
        if first and second:
            yield first, second


def note_result(t: DeviceState, result: Value) -> None:
    """For a synthetic call. Its callers expect the result to be with the arguments."""
    slots: dict[tuple[object, ...], list[tuple[Condition, Value]]] = {}
    for position, guard, value in _parts(result, (), ALWAYS):
        slots.setdefault(position, []).append((guard, value))
    for options in slots.values():
        made = [(guard, each) for guard, each in options if type(each) is Tensor and each.made_without_device]
        if not made or any(type(each) is Tensor and each.move and not _is_given(t, each) for _, each in options):
            continue
        for guard, tensor in made:
            beside = set(_returned_beside(result, tensor))
            other = next(filter(None, (_reason_for(t, each) for _, each in options if each not in beside)), None)
            reason = other or tensor.filled_from or tensor.dtype_from
            is_settled = tensor.attribute or tensor.is_parameter or tensor.is_moved_later
            if reason and tensor.made_without_device and not is_settled:
                t.record(HostResult(tensor.made_without_device, t.now(guard), tensor, reason, other is not None))


def _returned_beside(result: Value, tensor: Tensor) -> Iterator[Value]:
    """Optional results shift each other's positions, so two may share one and yet not stand for each other."""
    for _, option in alternatives(latest(result)):
        if type(option) is Items and option.is_exact:
            items = [[each for _, each in alternatives(item.value)] for item in option.known]
            if any(tensor in item for item in items):
                yield from (each for item in items if tensor not in item for each in item)


def _is_given(t: DeviceState, tensor: Tensor) -> bool:
    return places.is_given(t, tensor.device)


def _reason_for(t: DeviceState, value: Value) -> Elsewhere | None:
    tensor = places.as_likely_tensor(t, value)
    return places.elsewhere(t, tensor) if tensor else None


def _parts(
    value: Value, position: tuple[object, ...], guard: Condition
) -> Iterator[tuple[tuple[object, ...], Condition, Value]]:
    for inner, option in alternatives(latest(value)):
        if type(option) is Items and len(position) < _DEEPEST_RESULT:
            for number, item in enumerate(option.known):
                yield from _parts(item.value, (*position, number if option.is_exact else None), guard & inner)
        elif type(option) is Mapping and len(position) < _DEEPEST_RESULT:
            for key, entry in option.fields.items():
                yield from _parts(entry, (*position, key), guard & inner)
        else:
            yield position, guard & inner, option
