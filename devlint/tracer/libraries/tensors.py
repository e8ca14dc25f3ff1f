"""Tensors: where they are made, and what they meet."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from devlint.knowledge import Api, guesses
from devlint.syntax.sites import Site
from devlint.tracer.facts import DeviceMix, NumpyConversion
from devlint.tracer.libraries import devices
from devlint.tracer.libraries.objects import Device, Move, Tensor
from devlint.tracer.libraries.state import DeviceState
from devlint.tracer.logic.conditions import ALWAYS, NEVER, Condition
from devlint.tracer.logic.items import Items
from devlint.tracer.logic.values import (
    Choice,
    Const,
    Operand,
    Symbol,
    Value,
    alternatives,
    for_each,
    integer_of,
    string_of,
)
from devlint.tracer.python import operators
from devlint.tracer.python.arguments import Arguments
from devlint.tracer.python.hooks import Key
from devlint.tracer.python.objects import External


def as_tensor(t: DeviceState, value: Value) -> Tensor | None:
    if type(value) is Tensor:
        return value
    if type(value) is Symbol and value.is_tensor:
        is_input = value.origin is not None and value.origin.kind == "input"
        return Tensor(t.network_device if is_input else Device(None))
    return None


def batch_part(value: Value) -> Tensor | None:
    """A part of what the default collate function yields."""
    is_batch = isinstance(value, Symbol) and value.is_entry and value.origin and value.origin.kind == "loader"
    return Tensor(devices.CPU) if is_batch else None


def derived(tensor: Tensor, *, may_be_scalar: bool = False) -> Tensor:
    """The result of an operation that leaves it on its device."""
    if tensor.is_parameter:
        return Tensor(Device(None))  # `.float()` and its like may return the parameter itself.
    may_be_scalar |= tensor.may_be_scalar
    return replace(
        tensor,
        is_parameter=False,
        is_registered=False,
        moved_parameter=None,
        stands_for=None,
        may_be_scalar=may_be_scalar,
    )


def indexed(container: Value, tensor: Tensor, key: Key) -> Tensor:
    part = derived(tensor, may_be_scalar=not key.keeps_dimension)
    is_named = key.operand is not None and string_of(key.operand.value) is not None
    is_unproven = not container.has_shape if type(container) is Symbol else tensor.may_be_number
    part.may_be_number = is_named or (is_unproven and key.operand is not None)
    return part


def symbol_attribute(t: DeviceState, symbol: Symbol, name: str) -> Value | None:
    if name in t.known.words["tensor-signs"]:
        symbol.has_shape |= name not in ("dtype", "size")  # Networks and graph batches have these too.
        symbol.is_tensor |= symbol.origin is not None and symbol.origin.kind == "input"
    tensor = as_tensor(t, symbol)
    return attribute(t, tensor, name) if tensor is not None and name in ("device", "data", "T") else None


def attribute(t: DeviceState, tensor: Tensor, name: str) -> Value:
    tensor.may_be_number = False
    if name == "device" and tensor.is_certain:
        return for_each(tensor.device, _as_read_from_tensor)
    if name == "is_cuda":
        return operators.as_value(operators.holds_for(tensor.device, _is_gpu))
    if name in ("data", "T"):
        return derived(tensor)
    return tensor.stands_for.unassigned(name) if isinstance(tensor.stands_for, Symbol) else Symbol(name)


def _as_read_from_tensor(device: Value) -> Value:
    return replace(device, is_of_tensor=True) if type(device) is Device and device.kind == "gpu" else device


def _is_gpu(device: Value) -> Condition:
    if type(device) is Device and device.kind is not None:
        return ALWAYS if device.kind == "gpu" else NEVER
    return (device.unseen if type(device) is Device else Symbol()).unassigned("is_cuda").test("is-true")


def call_method(t: DeviceState, receiver: Operand, name: str, arguments: Arguments) -> Value | None:
    words = t.known.words
    if name == "backward" and "torch" in t.libraries:
        t.reach(["driver"], arguments.site)
    if type(receiver.value) is Symbol:
        symbol_attribute(t, receiver.value, name)
    tensor = as_tensor(t, receiver.value)
    if tensor is None:
        return None
    tensor.may_be_number = False
    if name == "numpy":
        _note_numpy(t, tensor, arguments)
    elif name in ("eval", "train") or (name == "type" and arguments.operands and not tensor.is_certain):
        return tensor
    elif name == "type" and arguments.operands:
        is_dtype = type(arguments.first) is External and arguments.first.name.islower()
        return derived(tensor) if is_dtype else Tensor(Device(None))
    elif name.startswith("new") and name in words["keeping"]:
        return Tensor(Device(None) if arguments.keywords else tensor.device, move=tensor.move)
    elif name in words["combining"] and (combined := combine(t, [receiver, *arguments.operands], arguments.site)):
        return for_each(combined, _reduced) if name in words["reducing"] else combined
    elif name in words["reducing"]:
        return _reduced(tensor)
    elif name in words["keeping"]:
        shows_tensor = name in words["tensor-signs"]
        result = derived(tensor, may_be_scalar=name == "squeeze")
        result.is_certain |= shows_tensor
        result.is_random |= name in words["random-fills"]
        result.may_be_scalar &= name not in ("unsqueeze", "repeat", "expand", "expand_as")
        result.stands_for = None if result.is_certain else tensor.stands_for
        return result
    return Symbol()


def _reduced(value: Value) -> Value:
    return derived(value, may_be_scalar=True) if type(value) is Tensor else value


def _note_numpy(t: DeviceState, tensor: Tensor, arguments: Arguments) -> None:
    # Other frameworks copy from the GPU by themselves.
    if arguments.operands or tensor.move is None or "torch" not in t.libraries or t.is_exporting:
        return
    for guard, device in alternatives(t.narrow(tensor.device)):
        if type(device) is Device and (device.kind == "gpu" or (device.kind is None and _is_chosen_by_user(t, device))):
            t.record(NumpyConversion(arguments.site, t.now(guard), tensor))


def _is_chosen_by_user(t: DeviceState, device: Device) -> bool:
    """An option or a parameter named for a device, as opposed to one that was read from another tensor."""
    # A class that takes a device may well have methods that are meant only for the CPU.
    choice, sources = device.unseen, ("option",) if t.context.is_synthetic_method else ("option", "parameter")
    is_given = choice.is_setting or (choice.origin is not None and choice.origin.kind in sources)
    return is_given and guesses.DEVICE(choice.name)


def call_function(t: DeviceState, api: Api, arguments: Arguments, qualified: str) -> Value:
    words, (package, _, name) = t.known.words, qualified.rpartition(".")
    is_factory = package == "torch" and any(name in words[f"{kind}factories"] for kind in ("", "random-", "cpu-"))
    makes_tensor = is_factory or api.needs_gpu or name in words["keeping"] or name == "as_tensor"
    if makes_tensor and (device := devices.use(t, api, arguments.get(None, "device"), arguments.site)):
        return Tensor(device, move=Move(arguments.site, t.path))
    if is_factory:
        return _made_on_default_device(t, name, arguments)
    if package == "torch.nn.init":
        return arguments.first
    if package not in ("torch", "torch.nn.functional"):
        return Symbol()
    spread = [item for operand in arguments.operands for item in members_of(operand)]
    if name in words["combining"] and (combined := combine(t, spread, arguments.site)):
        return for_each(combined, _reduced) if name in words["reducing"] or name.endswith("loss") else combined
    if spread and (name in words["keeping"] or name in words["reducing"]):
        return for_each(spread[0].value, lambda value: _kept(t, value, name))
    return Symbol()


def _kept(t: DeviceState, value: Value, function: str) -> Value:
    tensor = as_tensor(t, value)
    if tensor is None:
        return Tensor(Device(None), may_be_scalar=True)
    return replace(derived(tensor, may_be_scalar=function in t.known.words["reducing"]), is_certain=True)


def members_of(operand: Operand) -> Sequence[Operand]:
    return operand.value.known if type(operand.value) is Items else [operand]


def _made_on_default_device(t: DeviceState, name: str, arguments: Arguments) -> Tensor:
    data = arguments.first
    takes_data = name == "tensor" or name in t.known.words["cpu-factories"]
    # `torch.tensor(other)` stays on the other's device, and `**options` may name one.
    is_array = type(data) is Symbol and data.is_array
    is_copy = name == "tensor" and not isinstance(data, Const | Items) and not is_array
    if "out" in arguments.keywords or arguments.is_open or is_copy or t.is_exporting:
        return Tensor(Device(None), may_be_scalar=True)
    shape = arguments.value(len(arguments.positional) - 1 if name == "randint" else 0, "size")
    has_no_shape = type(shape) is Items and shape.is_exact and not shape.known
    is_empty = not arguments.operands or (name == "empty" and integer_of(data) == 0) or (takes_data and has_no_shape)
    is_empty |= not takes_data and type(shape) is Items and any(integer_of(size.value) == 0 for size in shape.known)
    if is_empty:
        return Tensor(Device(None))  # A placeholder, which `cat` skips whatever its device.
    may_be_scalar = (name == "tensor" and type(data) is not Items) or has_no_shape
    is_random = name in t.known.words["random-factories"]
    return Tensor(devices.CPU, made_without_device=arguments.site, is_random=is_random, may_be_scalar=may_be_scalar)


def parameter(t: DeviceState, api: Api, arguments: Arguments) -> Value:
    data, trains = as_tensor(t, arguments.first), arguments.value(1, "requires_grad")
    is_frozen = type(trains) is Const and not trains.value
    made = data.made_without_device if data is not None and not is_frozen else None
    return Tensor(data.device if data else Device(None), made_without_device=made, is_parameter=True)


def combine(t: DeviceState, operands: Sequence[Operand], site: Site) -> Value | None:
    """The result of an operation on these, if any is a tensor."""
    sides = []
    for operand in operands:
        if type(operand.value) in (Tensor, Choice, Symbol):
            found = [tensor for _, value in alternatives(operand.value) if (tensor := as_tensor(t, value))]
            if found:
                sides.append((operand, found))
    if not sides:
        return None
    partner = next((side for side in sides if all(_leaves_cpu(t, tensor) for tensor in side[1])), None)
    if partner is None:
        return _combined_on_cpu(t, sides, len(operands) - len(sides) > sum(type(op.value) is Const for op in operands))
    # A real caller's network is wherever that caller put it, which may be the CPU.
    is_elsewhere = t.has_placed_inputs or any(tensor.move for tensor in partner[1])
    may_be_number = any(tensor.may_be_number for tensor in partner[1])
    for _, found in sides if is_elsewhere and not t.is_exporting else ():
        # If some path moves it, the others are presumably those on which everything is on the CPU.
        if not any(tensor.move for tensor in found):
            for tensor in found:
                if tensor.made_without_device is not None and not tensor.may_be_scalar and not tensor.is_parameter:
                    t.record(DeviceMix(site, t.now(), tensor, partner[0].site, may_be_number))
    return for_each(partner[0].value, lambda value: _kept(t, value, ""))


def _leaves_cpu(t: DeviceState, tensor: Tensor) -> bool:
    placed = (device for _, device in alternatives(tensor.device))
    return any(device is t.network_device or (type(device) is Device and device.kind == "gpu") for device in placed)


def _combined_on_cpu(t: DeviceState, sides: list[tuple[Operand, list[Tensor]]], has_unknown: bool) -> Value:
    shaped = [operand for operand, found in sides if not any(tensor.may_be_scalar for tensor in found)]
    elsewhere = [operand for operand, found in sides if any(tensor.device is not devices.CPU for tensor in found)]
    if elsewhere or shaped:
        return for_each((elsewhere or shaped)[0].value, lambda value: _kept(t, value, ""))
    return Tensor(Device(None) if has_unknown else devices.CPU, may_be_scalar=True)
