"""Tensors: what their attributes, methods and functions give."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from devlint.knowledge import Api
from devlint.syntax.sites import Site
from devlint.tracer.libraries import factories
from devlint.tracer.libraries.objects import Device, Tensor
from devlint.tracer.libraries.placement import host, meetings, passes, presumptions
from devlint.tracer.libraries.placement.places import (
    anchor_part,
    anchor_result,
    as_likely_tensor,
    as_tensor,
    derived,
    members_of,
    note_asked,
    note_tensor,
)
from devlint.tracer.libraries.state import DeviceState
from devlint.tracer.logic.conditions import ALWAYS, NEVER, Condition
from devlint.tracer.logic.items import Items
from devlint.tracer.logic.values import (
    Const,
    Operand,
    Symbol,
    Value,
    for_each,
    integer_of,
    string_of,
)
from devlint.tracer.python import builtins, operators
from devlint.tracer.python.arguments import Arguments
from devlint.tracer.python.hooks import Key
from devlint.tracer.python.objects import External


def indexed(container: Value, tensor: Tensor, key: Key) -> Tensor:
    is_masked = any(type(index.value) is Tensor and not index.value.may_be_scalar for index in key.indices)
    part = derived(tensor)
    is_row = key.operand is not None and type(key.operand.value) is not Items and tensor.dimensions > 1
    part.may_be_scalar, part.dimensions = not (key.keeps_dimension or is_masked or is_row), 0
    is_named = key.operand is not None and string_of(key.operand.value) is not None
    is_unproven = not container.has_shape if type(container) is Symbol else tensor.may_be_number
    part.may_be_number = is_named or (is_unproven and key.operand is not None)
    return part


def symbol_attribute(t: DeviceState, symbol: Symbol, name: str) -> Value | None:
    words = t.known.words
    if name in words["tensor-signs"]:
        symbol.has_shape |= name not in ("dtype", "size")  # Networks and graph batches have these too.
        symbol.is_tensor |= symbol.origin is not None and symbol.origin.kind == "input"
    symbol.seems_tensor |= name in ("shape", "ndim")
    if name == "shape":
        t.sequences.add(symbol.unassigned(name))
    if name == "device":
        device = symbol.unassigned(name)
        device.is_read_from_unknown = True
        device.is_setting &= not (symbol.is_entry or symbol.has_shape)  # No user chooses `params[0].device`.
    if symbol.anchor is not None:
        if name == "dtype":
            t.dtypes[symbol.unassigned(name)] = symbol
        elif name not in words["tensor-properties"] or name == "data":
            anchor_part(t, part := symbol.unassigned(name), symbol)
            part.seems_tensor |= name == "data" and symbol.seems_tensor
        elif name in ("T", "mT", "grad", "real", "imag"):
            anchor_part(t, part := symbol.unassigned(name), symbol)
            part.seems_tensor = True
        if name == "device" and (seeming := as_likely_tensor(t, symbol)):
            note_asked(t, seeming)
    tensor = as_tensor(t, symbol)
    return attribute(t, tensor, name) if tensor is not None and name in ("device", "data", "T") else None


def attribute(t: DeviceState, tensor: Tensor, name: str) -> Value:
    tensor.may_be_number = False
    if name in ("device", "is_cuda"):
        note_asked(t, tensor)
    if name == "device" and tensor.is_certain:
        return for_each(tensor.device, _as_read_from_tensor)
    if name == "__class__" and tensor.is_certain and tensor.move:
        return t.modules.external("torch.Tensor")
    if name == "is_cuda":
        return operators.as_value(operators.holds_for(tensor.device, _is_gpu))
    if name in ("data", "T") or (tensor.is_certain and name in ("mT", "real", "imag", "values", "indices")):
        return derived(tensor)
    if name == "dtype" and tensor.is_certain:
        t.dtypes[dtype := Symbol(name)] = tensor
        return dtype
    if isinstance(tensor.stands_for, Symbol):
        return tensor.stands_for.unassigned(name)
    if name == "shape":
        t.sequences.add(shape := Symbol(name))
        return shape
    is_part = not tensor.is_certain and name not in t.known.words["tensor-properties"]  # As `outputs.logits` is.
    return anchor_result(t, Symbol(name), [tensor] if is_part else [])


def _as_read_from_tensor(device: Value) -> Value:
    return replace(device, is_of_tensor=True) if type(device) is Device and device.kind == "gpu" else device


def _is_gpu(device: Value) -> Condition:
    if type(device) is Device and device.kind is not None:
        return ALWAYS if device.kind == "gpu" else NEVER
    return (device.unseen if type(device) is Device else Symbol()).unassigned("is_cuda").test("is-true")


def call_method(t: DeviceState, receiver: Operand, name: str, arguments: Arguments) -> Value | None:
    words, site = t.known.words, arguments.site
    if name == "backward" and "torch" in t.libraries:
        t.reach(["driver"], site)
        _note_gradients(t, receiver, arguments.get(0, "gradient"), site)
    tensor = _as_receiver(t, receiver.value, name, arguments)
    if tensor is None:
        host.note_plot(t, receiver.value, name, arguments)
        if weights := t.built_on.get(receiver.value):
            presumptions.note_call(t, arguments, weights)
        return None
    tensor.may_be_number = False
    if name == "numpy":
        host.note_numpy_method(t, tensor, arguments)
    elif name == "pin_memory":
        host.note_pinning(t, receiver, site)
    elif name in ("eval", "train") or (name == "type" and arguments.operands and not tensor.is_certain):
        return tensor
    elif name == "type" and arguments.operands:
        is_dtype = type(arguments.first) is External and arguments.first.name.islower()
        return factories.cast(t, derived(tensor), arguments.first, site) if is_dtype else Tensor(Device(None))
    elif name == "double":
        return factories.cast(t, _operation(t, name, [receiver], site), t.modules.external("torch.float64"), site)
    elif name == "new" or (name.startswith("new_") and name in words["tensor-methods"]):
        is_elsewhere = "device" in arguments.keywords or arguments.is_open
        made = Tensor(Device(None) if is_elsewhere else tensor.device, move=tensor.move)
        note_asked(t, tensor)
        made.may_be_scalar = name == "new_tensor" or factories.is_empty_list(arguments.first)
        return made
    elif name in words["comparing"]:
        meetings.combine(t, [receiver, *arguments.positional[:1]], site)
    elif name.removesuffix("_") in words["tensor-methods"]:
        own = Operand(tensor, receiver.site) if tensor.is_presumed else receiver
        operands = [own, *_tensor_operands(t, arguments)]
        result = _operation(t, name.removesuffix("_"), operands, site, _leaves_dimensions(t, name, arguments, 0))
        is_emptied = name in ("view", "reshape") and factories.is_empty_list(arguments.first)
        return for_each(result, lambda each: meetings.kept(t, each, is_reduced=True)) if is_emptied else result
    elif not tensor.is_certain and name not in words["host-methods"]:
        passes.check_tokens(t, tensor, arguments)
        return anchor_result(t, Symbol(), [tensor])
    plain = Symbol()
    plain.is_array = name in words["host-methods"]
    if name == "size" and not arguments.operands:
        t.sequences.add(plain)
    return plain


def _as_receiver(t: DeviceState, value: Value, method: str, arguments: Arguments) -> Tensor | None:
    """The tensor whose method this is. The name of the method may be what shows that."""
    words = t.known.words
    is_tensors = method in words["tensor-only-methods"] or (
        method[-1] == "_" and method[:-1] in words["tensor-methods"]
    )
    is_tensors |= method == "view" and (len(arguments.positional) > 1 or integer_of(arguments.first) is not None)
    if type(value) is not Symbol:
        if is_tensors or method == "numpy":
            note_tensor(t, value)
        return value if type(value) is Tensor else None
    symbol_attribute(t, value, method)
    is_torchs = "tensorflow" not in t.libraries or value.name == "data"
    if is_tensors or (method == "numpy" and is_torchs and (value.seems_tensor or not value.is_computed)):
        note_tensor(t, value)
    value.seems_tensor |= method in words["array-methods"]
    if method in words["host-methods"] or (value.is_array and method not in words["device-methods"]):
        value.unassigned(method).is_array = True
    return as_likely_tensor(t, value) if method in words["tensor-methods"] else as_tensor(t, value)


def _leaves_dimensions(t: DeviceState, name: str, arguments: Arguments, first: int) -> bool:
    """Whether the result has dimensions, whatever the tensor has. `first` is the position after the tensor's."""
    if name in ("view", "reshape"):
        size = arguments.value(first)
        is_listed = type(size) is Items and bool(size.known)
        return is_listed or len(arguments.positional) > first + 1 or integer_of(size) is not None
    if name not in t.known.words["reducing"]:
        return name in t.known.words["adding-dimensions"]
    keeps = arguments.value(None, "keepdim", "keepdims")
    axis = integer_of(arguments.value(first if name in t.known.words["reducing-along"] else None, "dim", "axis"))
    return axis not in (None, 0, -1) or (axis is not None and type(keeps) is Const and keeps.value is True)


def _tensor_operands(t: DeviceState, arguments: Arguments) -> list[Operand]:
    keys, options = t.known.words["tensor-keywords"], t.known.words["tensor-options"]
    named = (operand for key, operand in arguments.keywords.items() if key in keys or key in options)
    return [item for operand in (*arguments.positional, *named) for item in members_of(operand)]


def _operation(t: DeviceState, name: str, operands: Sequence[Operand], site: Site, is_shaped: bool = False) -> Value:
    """Any operation leaves its result with its operands, which must be together unless the tables excuse it."""
    words = t.known.words
    if name in words["following-first"]:
        operands = operands[:1]
    if len(operands) == 1 and type(lone := operands[0].value) is Tensor and not lone.is_certain:
        result: Value = derived(lone)
        if name in words["network-casts"] and type(result) is Tensor:
            result.stands_for = lone.stands_for
            return result
    is_reducing = name in words["reducing"] or name.endswith("loss")
    is_reducing |= name == "matmul" and meetings.are_vectors(operands)
    result = meetings.combine(t, operands, site, takes_scalars=name not in words["scalarless"]) or Symbol()

    def shaped(value: Value) -> Value:
        made = meetings.kept(t, value, is_reduced=is_reducing)
        if type(made) is Tensor:
            made.may_be_scalar &= not is_shaped
            if is_shaped or name in words["giving-several"]:
                made.dimensions = 0
            made.is_random |= name in words["random-fills"]
            made.may_be_scalar |= name in ("squeeze", "select", "unbind")
        return made

    return for_each(result, shaped)


def call_function(t: DeviceState, api: Api, arguments: Arguments, qualified: str) -> Value:
    words, (package, _, name) = t.known.words, qualified.rpartition(".")
    if made := factories.call(t, api, arguments, qualified):
        return made
    if package == "torch.nn.init":
        return arguments.first
    if name in words["comparing"]:
        meetings.combine(t, arguments.positional[:2], arguments.site)
    if qualified == "torch.autograd.grad":
        _note_gradients(t, arguments.get(0, "outputs"), arguments.get(2, "grad_outputs"), arguments.site)
    if name == "is_tensor":
        return operators.as_value(builtins.is_instance(t, arguments.first, t.modules.external("torch.Tensor")))
    is_operation = package in words["operation-modules"] and name[:1].islower() and name not in words["no-operations"]
    is_operation |= qualified in words["other-operations"]
    operands = _tensor_operands(t, arguments) if is_operation and "device" not in arguments.keywords else []
    if not operands:
        is_unlisted = not is_operation and package not in words["operation-modules"]
        return anchor_result(t, Symbol(), arguments.values if is_unlisted else [])
    first = arguments.get(0, *sorted(words["tensor-keywords"]))
    for operand in members_of(first) if first and name not in words["taking-numbers"] else ():
        note_tensor(t, operand.value)
    if not any(meetings.side_of(t, operand) for operand in operands) and name not in words["tensor-methods"]:
        result = anchor_result(t, Symbol(), arguments.values)
        result.seems_tensor = True
        return result
    return _operation(t, name, operands, arguments.site, _leaves_dimensions(t, name, arguments, 1))


def _note_gradients(t: DeviceState, outputs: Operand | None, gradients: Operand | None, site: Site) -> None:
    """Each output meets the gradient that is given for it."""
    if outputs is not None and gradients is not None:
        for pair in zip(members_of(outputs), members_of(gradients), strict=False):
            meetings.combine(t, pair, site)


def is_borrowed_operation(t: DeviceState, qualified: str, arguments: Arguments) -> bool:
    """Another library's function, which works as PyTorch's own do if it is given a tensor."""
    is_listed = qualified in t.known.words["other-operations"]
    return is_listed and bool(arguments.positional) and as_likely_tensor(t, arguments.first) is not None
