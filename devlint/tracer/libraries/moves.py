"""`.to()`, `.cuda()` and their kin."""

from __future__ import annotations

import re

import libcst as cst

from devlint.knowledge import guesses
from devlint.syntax.nodes import last_name
from devlint.syntax.sites import Site
from devlint.tracer.facts import DiscardedMove
from devlint.tracer.libraries import devices, factories, networks
from devlint.tracer.libraries.objects import DEVICE_FIELD, Device, Left, Move, Network, Tensor, Tokens
from devlint.tracer.libraries.placement import host, places
from devlint.tracer.libraries.state import DeviceState
from devlint.tracer.logic.values import Const, Operand, Symbol, Value, alternatives, for_each, string_of
from devlint.tracer.python.arguments import Arguments
from devlint.tracer.python.objects import Class, External, Instance, Module

_MOVES = {"to", "cuda", "cpu", "type_as"}
_DEVICE_LIKE = re.compile(r"(?i)cuda|gpu|^[\d,]+$")


def move(t: DeviceState, receiver: Operand, name: str, arguments: Arguments) -> Value | None:
    """On a tensor, on a network, or on something that may be either."""
    if name == "type" and _is_cpu_type(t, arguments.first):
        name = "cpu"
    if name not in _MOVES or not all(_can_move(t, value, name) for _, value in alternatives(receiver.value)):
        return None
    device = _destination(t, receiver, name, arguments)
    if device is None:
        dtype = arguments.value(0, "dtype")
        return for_each(receiver.value, lambda value: factories.cast(t, value, dtype, arguments.site))
    moved = Move(arguments.site, t.path)
    dtype = arguments.value(1, "dtype") if name == "to" else None

    def moved_one(value: Value) -> Value:
        was_on = value.device if type(value) is Tensor else places.anchor_of(t, value)
        left = Left("sent", arguments.site, was_on) if places.is_on_host(device) else None
        if isinstance(value, Instance):
            if isinstance(value, Network):
                networks.move(t, value, device, moved)
            t.store.assign(value, DEVICE_FIELD, device)
            return value
        if type(value) is Const:
            return value
        if type(value) is Tokens:
            t.store.assign(value, Tokens.CONTENT, Tensor(device, move=moved, left=left))
            return value
        tensor = places.as_tensor(t, value) or (
            Tensor(Device(None)) if _looks_like_tensor(value, receiver.site) else None
        )
        if tensor is None or not tensor.is_certain:
            original = tensor.stands_for if tensor else value
            if type(original) is Symbol:
                t.store.assign(original, DEVICE_FIELD, device)
            may_be_scalar = bool(left) or (tensor is not None and tensor.may_be_scalar)
            return Tensor(device, name == "type_as", moved, may_be_scalar=may_be_scalar, stands_for=original, left=left)
        tensor.is_moved_later = True
        is_kept_somewhere = isinstance(receiver.site.node, cst.Name | cst.Attribute | cst.Subscript)
        if arguments.is_discarded and name != "type_as" and is_kept_somewhere:
            t.record(DiscardedMove(arguments.site, t.now(), tensor))
        is_lost = tensor.is_parameter and tensor.made_without_device is not None and name in ("to", "cuda")
        lost_at = arguments.site if is_lost and _may_be_gpu(device) else None
        result = Tensor(device, move=moved, may_be_scalar=tensor.may_be_scalar, moved_parameter=lost_at, left=left)
        result.is_reduced = tensor.is_reduced
        result.is_float64 = host.is_float64(t, dtype) or (tensor.is_float64 and dtype is None and name != "type_as")
        if result.is_float64:
            host.note_float64(t, device, arguments.site)
        return result

    return for_each(receiver.value, moved_one)


def _is_cpu_type(t: DeviceState, value: Value) -> bool:
    """As `torch.LongTensor` is. What `torch.Tensor` means can be changed."""
    package, _, name = value.qualified.rpartition(".") if type(value) is External else ("", "", "")
    return package == "torch" and name != "Tensor" and name in t.known.words["cpu-factories"]


def _looks_like_tensor(value: Value, site: Site) -> bool:
    """Of the things that have a shape, or that a state dict holds, only tensors can be moved."""
    is_entry = type(site.node) is cst.Subscript and guesses.STATE_DICT.ends(last_name(site.node.value))
    return isinstance(value, Symbol) and (value.has_shape or is_entry)


def _can_move(t: DeviceState, value: Value, name: str) -> bool:
    if type(value) is External:
        return "." in value.qualified and not t.modules.is_library(value)  # A name with no dot is a module's.
    if isinstance(value, Module | Class):
        return False
    return not isinstance(value, Instance) or isinstance(value, Network) or value.unassigned(name) is None


def _may_be_gpu(device: Value) -> bool:
    return any(type(option) is Device and option.kind in ("gpu", None) for _, option in alternatives(device))


def _destination(t: DeviceState, receiver: Operand, name: str, arguments: Arguments) -> Value | None:
    """None where the call changes only the type."""
    argument = arguments.get(0, "device", "other")
    if name == "cpu":
        return devices.CPU
    if name != "cuda":
        if argument is None or devices.is_dtype(argument):
            return Device(None) if arguments.is_open else None
        if name == "type_as":
            places.note_tensor(t, argument.value)
        if like := places.as_tensor(t, argument.value):
            places.note_asked(t, like)
        if like is not None or name == "type_as":
            return like.device if like else Device(None)
        # Other libraries have a `to` of their own, for units or for devices spelt in other ways.
        text, is_known = string_of(argument.value), isinstance(receiver.value, Network | Tensor)
        is_torch = "torch" in t.libraries and "paddle" not in t.libraries
        if (
            text is not None
            and not is_known
            and not (text.startswith("cuda") or (is_torch and _DEVICE_LIKE.search(text)))
        ):
            return devices.CPU if text == "cpu" else Device(None)
        if type(argument.value) is Const and text is None and not is_known and not is_torch:
            return Device(None)
    return devices.use(t, t.known.apis[f"torch.Tensor.{name}"], argument, arguments.site, receiver.value)
