"""What is known of a value's placement, and the grounds for thinking that it can be on a GPU."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import libcst as cst

from devlint.knowledge import guesses
from devlint.tracer.libraries.objects import DEVICE_FIELD, Device, Elsewhere, Grounds, Network, Tensor
from devlint.tracer.libraries.state import DeviceState
from devlint.tracer.logic.items import Items, latest
from devlint.tracer.logic.values import Operand, Symbol, Value, alternatives, choose
from devlint.tracer.python.objects import Mapping


def as_tensor(t: DeviceState, value: Value) -> Tensor | None:
    if type(value) is Tensor:
        return value
    if type(value) is Symbol and value.is_tensor:
        return Tensor(anchor_of(t, value) or Device(None), may_be_scalar=value.origin is None or value.is_entry)
    return None


def as_likely_tensor(t: DeviceState, value: Value) -> Tensor | None:
    """Also what only seems to be one, and would be with an argument."""
    if type(value) is Symbol and not value.is_tensor and seems_tensor(value) and (anchor := anchor_of(t, value)):
        return Tensor(anchor, may_be_scalar=value.is_entry, is_presumed=True)
    return as_tensor(t, value)


def seems_tensor(symbol: Symbol) -> bool:
    whole = symbol.whole
    is_item = whole is not None and symbol.is_entry and (whole.holds_tensors or whole.seems_tensor or whole.is_tensor)
    return (symbol.is_tensor or symbol.seems_tensor or is_item) and not symbol.is_array


def anchor_of(t: DeviceState, value: Value) -> Device | None:
    if type(value) is not Symbol or type(value.anchor) is not Device:
        return None
    if not value.is_computed:
        return value.anchor
    if value not in t.computed_anchors:
        t.computed_anchors[value] = _near(t, value.anchor)
    return t.computed_anchors[value]


def _near(t: DeviceState, anchor: Device) -> Device:
    """Most likely the same place. What is learnt about the one does not hold for the other."""
    follows = Tensor(anchor) if anchor is t.network_device else anchor.follows
    return Device(None, site=anchor.site, is_anchor=True, follows=follows, holds_in=anchor.holds_in)


def anchor_part(t: DeviceState, part: Symbol, whole: Symbol) -> None:
    if part.anchor is None and type(anchor := whole.anchor) is Device:
        part.anchor, part.is_computed = _near(t, anchor) if anchor.is_anchor else anchor, whole.is_computed
        part.seems_tensor |= whole.holds_tensors


def anchor_member(t: DeviceState, network: Network, name: str) -> None:
    """An attribute that was not seen being set is most likely a parameter or a buffer, if it is a tensor."""
    if network is t.frame.receiver and t.has_placed_inputs and network.unassigned(name) is None:
        member = network.unseen.unassigned(name)
        member.anchor, member.is_computed = t.network_device, True


def anchor_result(t: DeviceState, result: Symbol, given: Iterable[Value]) -> Symbol:
    """Unknown code most often leaves its result with the tensors that it is given."""
    for value in (option for each in given for option in held_by(each)):
        if type(value) is Tensor and value.move and not is_on_host(value.device):
            result.anchor, result.is_computed = Device(None, is_anchor=True, follows=value), True
            break
        device = value.device if type(value) is Tensor else value.anchor if type(value) is Symbol else None
        if result.anchor is None and type(device) is Device and is_given(t, device):
            result.anchor, result.is_computed = device, True
    return result


def held_by(value: Value, depth: int = 2) -> Iterator[Value]:
    """The value's alternatives, with the contents in place of each list or dictionary."""
    for _, option in alternatives(latest(value)):
        if type(option) is Items and depth:
            yield from (each for item in option.known for each in held_by(item.value, depth - 1))
        elif type(option) is Mapping and depth:
            yield from (each for entry in option.fields.values() for each in held_by(entry, depth - 1))
        else:
            yield option


def members_of(operand: Operand) -> Sequence[Operand]:
    """The items of a list, with those that a loop or a branch has appended. Anything else stands for itself."""
    lists = [option.known for _, option in alternatives(operand.value) if type(option) is Items]
    longest = max(lists, key=len, default=())
    is_one_list = len(lists) == len(alternatives(operand.value)) and all(
        item is same for known in lists for item, same in zip(known, longest, strict=False)
    )
    return longest if is_one_list else _merged(operand.value) or [operand]


def _merged(value: Value) -> Sequence[Operand]:
    """For lists that differ in their last item alone, which one branch makes with no device."""
    lists = [(guard, option.known) for guard, option in alternatives(value) if type(option) is Items]
    if len(lists) != len(alternatives(value)):
        return ()
    common = list(max((known for _, known in lists), key=len)[:-1])
    if any(list(known[: len(common)]) != common for _, known in lists):
        return ()
    lists = [(guard, known) for guard, known in lists if len(known) > len(common)]
    for _, known in lists:
        if type(last := known[-1].value) is Tensor and last.made_without_device:
            return [*known[:-1], Operand(choose([(guard, each[-1].value) for guard, each in lists]), known[-1].site)]
    return ()


def is_given(t: DeviceState, device: Value) -> bool:
    """It is wherever a caller has put the arguments or the network."""
    return device is t.network_device or (type(device) is Device and device.is_anchor)


def are_devices_of_arguments(*operands: Operand) -> bool:
    """Each is read as `x.device`, and nothing is known of any."""
    devices = (option for each in operands for _, option in alternatives(each.value))
    are_read = all(type(each.site.node) is cst.Attribute and each.site.node.attr.value == "device" for each in operands)
    return are_read and all(type(each) is Symbol or (type(each) is Device and not each.kind) for each in devices)


def note_asked(t: DeviceState, tensor: Tensor) -> None:
    """The running function reads the tensor's device, or makes something follow it."""
    for _, device in alternatives(tensor.device):
        if type(device) is Device and device.is_anchor and t.stack and t.stack[-1] not in device.asked_in:
            device.asked_in += (t.stack[-1],)


def note_tensor(t: DeviceState, value: Value) -> None:
    """It is used as only a tensor can be."""
    for _, option in alternatives(value):
        if type(option) is Tensor:
            option.is_presumed = False
        elif type(option) is Symbol and option.anchor is not None:
            # Of several alternatives, a test that was not understood may have ruled some out.
            option.seems_tensor, option.is_tensor = True, option.is_tensor or option is value


def derived(tensor: Tensor, *, may_be_scalar: bool = False) -> Tensor:
    """The result of an operation that leaves it on its device."""
    if tensor.is_parameter:
        return Tensor(Device(None))  # `.float()` and its like may return the parameter itself.
    return replace(
        tensor,
        is_registered=False,
        moved_parameter=None,
        stands_for=None,
        is_float64=False,
        is_mask=False,
        dimensions=int(tensor.dimensions == 1),
        may_be_scalar=may_be_scalar or tensor.may_be_scalar,
    )


def row_of(tensor: Tensor) -> Tensor:
    """What a loop over it gives."""
    return derived(tensor, may_be_scalar=tensor.dimensions < 2)


def forget(tensor: Tensor) -> None:
    """It is given other contents in place, which may be anywhere."""
    tensor.likely_made_at = None
    if is_on_host(tensor.device) and tensor.attribute is None:
        tensor.device, tensor.made_without_device, tensor.left = Device(None), None, None


def is_on_host(device: Value) -> bool:
    return all(type(option) is Device and option.kind == "cpu" for _, option in alternatives(device))


def elsewhere(t: DeviceState, tensor: Tensor) -> Elsewhere | None:
    """Why it may be on a GPU, if there is any reason."""
    moved = tensor.move.path.conditions if tensor.move else ()
    put_at = tensor.move.site if tensor.move else None
    for guard, device in alternatives(t.narrow(tensor.device)):
        if type(device) is not Device:
            continue
        if device is t.network_device:
            if found := _with_network(t):
                return found
        elif device.kind == "gpu" and (tensor.move or t.has_placed_inputs):
            return Elsewhere(Grounds.MOVED, (*moved, guard), put_at or device.site)
        elif device.is_anchor:
            if found := _with_anchor(t, device):
                return found._replace(given=(*found.given, guard))
        elif device.kind is None and tensor.move and (grounds := _chosen(device)):
            return Elsewhere(grounds, (*moved, guard), put_at, device if grounds is Grounds.ARGUMENT else None)
    return None


def _with_anchor(t: DeviceState, anchor: Device) -> Elsewhere | None:
    if has_lapsed(t, anchor):
        return None
    if anchor.follows is None:
        return Elsewhere(Grounds.ARGUMENT, (), anchor.site, anchor)
    source = elsewhere(t, anchor.follows)
    return source and source._replace(anchor=anchor)


def has_lapsed(t: DeviceState, anchor: Value) -> bool:
    return type(anchor) is Device and anchor.holds_in is not None and anchor.holds_in not in t.stack


def _with_network(t: DeviceState) -> Elsewhere | None:
    """A real caller's network is wherever that caller put it. One that is being built is still on the CPU."""
    receiver = t.frame.receiver
    if t.has_placed_inputs and not (isinstance(receiver, Network) and is_new(t, receiver)):
        return None if is_building(t) else Elsewhere(Grounds.NETWORK, (), None)
    placed = receiver.as_tensor if isinstance(receiver, Network) and DEVICE_FIELD in receiver.fields else None
    return elsewhere(t, placed) if placed and not _follows_network(t, placed.device) else None


def _follows_network(t: DeviceState, device: Value) -> bool:
    return any(option is t.network_device for _, option in alternatives(device))


def is_building(t: DeviceState) -> bool:
    return any(function.name == "__init__" for function in t.stack)


def is_new(t: DeviceState, network: Network) -> bool:
    """The running call built it, so it is no part of the network that the caller may have moved."""
    return network.built is not None and network.built.context is t.context


def _chosen(device: Device) -> Grounds | None:
    """For an unknown that is named as a device."""
    choice = device.unseen
    if not (device.is_declared or guesses.DEVICE(choice.name)):
        return None
    kind = "option" if choice.is_setting else choice.origin.kind if choice.origin else None
    if kind in ("option", "parameter"):
        return Grounds.OPTION if kind == "option" else Grounds.PARAMETER
    return Grounds.ARGUMENT if device.site and not guesses.HOST_ARGUMENT(choice.name) else None
