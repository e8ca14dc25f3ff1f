"""The functions that make a tensor: on which device, and with how many dimensions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import libcst as cst

from devlint.knowledge import Api
from devlint.syntax.nodes import dotted_name, string_value
from devlint.syntax.sites import Site
from devlint.tracer.libraries import devices
from devlint.tracer.libraries.objects import Device, Left, Move, Tensor
from devlint.tracer.libraries.placement import host
from devlint.tracer.libraries.placement.places import (
    as_tensor,
    derived,
    elsewhere,
    is_on_host,
    note_tensor,
)
from devlint.tracer.libraries.state import DeviceState
from devlint.tracer.logic import solver
from devlint.tracer.logic.items import Items
from devlint.tracer.logic.values import (
    Const,
    Symbol,
    Value,
    alternatives,
    integer_of,
)
from devlint.tracer.python.arguments import Arguments

_PLAIN_CLASSES = ("list", "tuple", "int", "float", "ndarray", "Number")


def call(t: DeviceState, api: Api, arguments: Arguments, qualified: str) -> Value | None:
    """None for a function that makes none, or makes it where its operand is."""
    words, (package, _, name) = t.known.words, qualified.rpartition(".")
    is_factory = package == "torch" and any(name in words[f"{kind}factories"] for kind in ("", "random-", "cpu-"))
    is_factory |= qualified in words["other-factories"] or (qualified == "torch.normal" and _has_size(arguments))
    dtype = arguments.value(None, "dtype")
    makes_tensor = is_factory or api.needs_gpu or name.endswith("_like")
    if makes_tensor and (device := devices.use(t, api, arguments.get(None, "device"), arguments.site)):
        made = Tensor(device, move=Move(arguments.site, t.path), may_be_scalar=_may_be_scalar(name, arguments))
        made.left = Left("sent", arguments.site) if is_on_host(device) else None
        made.likely_made_at = arguments.site if is_factory and _defaults_to_host(arguments, device) else None
        return cast(t, made, dtype, arguments.site)
    if is_factory:
        made = _made_on_default_device(t, name, arguments)
        made.is_float64 = host.is_float64(t, dtype) or name == "DoubleTensor"
        if dtype in t.dtypes:
            note_tensor(t, t.dtypes[dtype])
            model = as_tensor(t, t.dtypes[dtype])
            made.dtype_from = elsewhere(t, model) if model else None
        return made
    return None


def cast(t: DeviceState, value: Value, dtype: Value | None, site: Site) -> Value:
    if type(value) is not Tensor or value.is_float64 == host.is_float64(t, dtype):
        return value
    if not value.is_float64:
        host.note_float64(t, value.device, site)
    return replace(value, is_float64=not value.is_float64)


def is_empty_list(value: Value | None) -> bool:
    return type(value) is Items and value.is_exact and not value.known


def _has_size(arguments: Arguments) -> bool:
    """`torch.normal` takes one only with plain numbers."""
    return arguments.get(2, "size") is not None


def _defaults_to_host(arguments: Arguments, device: Value) -> bool:
    """For a `device` that is a parameter, which the function passes on as it is."""
    given = arguments.value(None, "device")
    chosen = given.unseen if type(given) is Device else given
    origin = chosen.origin if type(chosen) is Symbol and not chosen.is_tested and type(device) is Device else None
    parameter = origin.site.node if origin and type(origin.site) is Site else None
    default = parameter.default if type(parameter) is cst.Param else None
    return default is not None and (dotted_name(default) == "None" or string_value(default) == "cpu")


def _may_be_scalar(factory: str, arguments: Arguments) -> bool:
    if factory in ("tensor", "as_tensor") or factory.endswith("_like"):
        return type(arguments.first) is not Items
    return is_empty_list(_size(factory, arguments))


def _size(factory: str, arguments: Arguments) -> Value | None:
    position = len(arguments.positional) - 1 if factory == "randint" else 2 if factory == "normal" else 0
    return arguments.value(position, "size")


def _made_on_default_device(t: DeviceState, name: str, arguments: Arguments) -> Tensor:
    data = arguments.first
    takes_data = name in ("tensor", "as_tensor") or name in t.known.words["cpu-factories"]
    # `torch.tensor(other)` stays on the other's device, and `**options` may name one.
    if "out" in arguments.keywords or arguments.unpacked or t.is_exporting:
        return Tensor(Device(None), may_be_scalar=True)
    if name == "from_numpy" and type(data) is Symbol:
        data.is_array = True
    if name in ("tensor", "as_tensor") and not _is_plain_data(t, data):
        if original := as_tensor(t, data):
            return derived(original)
        # PyTorch warns against `torch.tensor(other)`, so it is seldom meant.
        return Tensor(Device(None), may_be_scalar=True, likely_made_at=arguments.site if name == "tensor" else None)
    shape = _size(name, arguments)
    is_empty = (
        not arguments.operands or (name == "empty" and integer_of(data) == 0) or (takes_data and is_empty_list(shape))
    )
    is_empty |= not takes_data and type(shape) is Items and any(integer_of(size.value) == 0 for size in shape.known)
    if is_empty:  # A placeholder, which matters only to what takes no CPU tensor at all.
        return Tensor(devices.CPU, made_without_device=arguments.site, may_be_scalar=True, is_empty=True)
    may_be_scalar = _may_be_scalar(name, arguments) and not _is_instance(t, data, ("list", "tuple"))
    may_be_scalar &= not (takes_data and data in t.sequences)
    is_random = name in t.known.words["random-factories"] or name == "normal"
    made = Tensor(devices.CPU, made_without_device=arguments.site, is_random=is_random, may_be_scalar=may_be_scalar)
    made.dimensions = 0 if may_be_scalar else _dimensions(t, name, arguments)
    return made


def _dimensions(t: DeviceState, factory: str, arguments: Arguments) -> int:
    """0 if they are not known."""
    data = arguments.first
    if factory == "eye":
        return 2
    if factory in t.known.words["sized-factories"]:
        size = _size(factory, arguments)
        if type(size) is Items:
            return len(size.known) if size.is_exact else 0
        is_listed = factory not in ("full", "randint", "normal") and not arguments.is_open
        return len(arguments.positional) if is_listed and (arguments.get(1) or integer_of(size)) else 0
    if factory in ("tensor", "as_tensor") or factory in t.known.words["cpu-factories"]:
        if type(data) is not Items or not data.known:
            return int(data in t.sequences)
        return 2 if type(data.known[0].value) is Items else 1
    return int(not factory.endswith("_indices"))


def _is_plain_data(t: DeviceState, data: Value) -> bool:
    """Numbers, lists or arrays."""

    def is_plain(value: Value) -> bool:
        if type(value) is not Symbol:
            return isinstance(value, Const | Items)
        is_tensor = value.derived.get(("isinstance", "Tensor"))
        is_ruled_out = is_tensor is not None and t.path.decide(is_tensor.test("is-true")) is False
        is_numbers = value.is_array or value.form == "int" or value in t.sequences
        return is_ruled_out or is_numbers or _is_instance(t, value, _PLAIN_CLASSES)

    return all(is_plain(value) for _, value in alternatives(data))


def _is_instance(t: DeviceState, value: Value, classes: Sequence[str]) -> bool:
    """Whether the path has found it to be of one of them."""
    asked = (value.derived.get(("isinstance", name)) for name in classes) if type(value) is Symbol else ()
    tests = [answer.test("is-true") for answer in asked if answer is not None]
    return bool(tests) and not solver.satisfiable([*t.path.conditions, *(test.negation for test in tests)])


def parameter(t: DeviceState, api: Api, arguments: Arguments) -> Value:
    data, trains = as_tensor(t, arguments.first), arguments.value(1, "requires_grad")
    is_frozen = type(trains) is Const and not trains.value
    made = data.made_without_device if data is not None and not is_frozen else None
    if data is None:
        return Tensor(Device(None), may_be_scalar=True, is_parameter=True)
    return Tensor(data.device, True, data.move, made, may_be_scalar=data.may_be_scalar, is_parameter=True)
