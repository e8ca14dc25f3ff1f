"""What makes CPU tensors without being a factory: distributions, and readers of pictures and sound."""

from __future__ import annotations

from dataclasses import replace

from devlint.syntax.sites import Site
from devlint.tracer.libraries import devices
from devlint.tracer.libraries.objects import Left, Tensor
from devlint.tracer.libraries.placement import meetings, places
from devlint.tracer.libraries.state import DeviceState
from devlint.tracer.logic.items import Items
from devlint.tracer.logic.values import Const, Operand, Symbol, Value, for_each
from devlint.tracer.python.arguments import Arguments
from devlint.tracer.python.objects import External

_TRANSFORMS = "torchvision.transforms"


def call_external(t: DeviceState, qualified: str, arguments: Arguments) -> Value | None:
    words, site = t.known.words, arguments.site
    if qualified in words["picture-readers"]:
        return read_on_host(site)
    if qualified == "torchaudio.load":
        return Items([Operand(read_on_host(site), site), Operand(Symbol(), site)], is_exact=True, is_tuple=True)
    if qualified in words["table-makers"]:
        is_told = arguments.get(1 if qualified.startswith("torch.") else None, "device") or arguments.is_open
        return None if is_told or t.is_exporting else Tensor(devices.CPU, made_without_device=site)
    if qualified.startswith("torch.distributions.") and qualified.rpartition(".")[2][:1].isupper():
        return _distribution(t, arguments)
    return None


def read_on_host(site: Site) -> Tensor:
    return Tensor(devices.CPU, left=Left("sent", site))


def converts_pictures(t: DeviceState, callee: Value) -> bool:
    """Code that reads a pipeline's steps may add one."""
    return type(callee) is Symbol and t.image_steps.get(callee, False) and "transforms" not in callee.derived


def note_result(t: DeviceState, function: External, arguments: Arguments, result: Symbol) -> None:
    """For a library's function that has no model."""
    words, name, first = t.known.words, function.qualified, arguments.first
    has_size = bool(arguments.positional) and not (type(first) is Items and not first.known)
    is_listed = name in ("numpy.array", "numpy.asarray") and type(first) is Items
    if name in words["array-makers"] or is_listed or (has_size and name in words["sized-array-makers"]):
        t.sequences.add(result)
    elif name == f"{_TRANSFORMS}.Compose":
        steps = [t.image_steps.get(step.value) for step in first.known] if type(first) is Items else [None]
        if None not in steps:
            t.image_steps[result] = any(steps)
    elif name.rpartition(".")[0] == _TRANSFORMS and function.name not in words["delegating-transforms"]:
        t.image_steps[result] = function.name in words["picture-converters"]


def _distribution(t: DeviceState, arguments: Arguments) -> Symbol | None:
    """It is where its parameters are. Plain numbers go to the others, or else stay on the CPU."""
    tensors = [each for each in arguments.operands if not _is_number(each.value)]
    sides = [meetings.side_of(t, each) for each in tensors]
    if arguments.is_open or t.is_exporting or not all(side and side.is_whole for side in sides):
        return None
    made = places.anchor_result(t, Symbol(), arguments.values)
    t.distributions[made] = meetings.combine(t, tensors, arguments.site) or Tensor(devices.CPU, may_be_scalar=True)
    return made


def _is_number(value: Value) -> bool:
    return type(value) is Const or (type(value) is Symbol and (value.is_array or value.form == "int"))


def call_method(t: DeviceState, receiver: Operand, name: str, arguments: Arguments) -> Value | None:
    owner, site = receiver.value, arguments.site
    if name not in ("sample", "rsample", "log_prob") or type(owner) is not Symbol or owner not in t.distributions:
        return None
    if owner.fields or any(member.fields for member in owner.derived.values()):
        return None  # Its parameters have been replaced, most likely to move them.
    parameters = t.distributions[owner]
    if name == "log_prob":
        # The distribution is no tensor, so a fix can follow only the value.
        is_host = type(parameters) is Tensor and places.is_on_host(parameters.device)
        met = meetings.combine(t, [Operand(parameters, receiver.site), *arguments.operands], site) if is_host else None
        return met and for_each(met, lambda each: meetings.kept(t, each, is_reduced=True))
    size = arguments.value(0, "sample_shape")
    is_shaped = size in t.sequences or (type(size) is Items and bool(size.known))

    def drawn(value: Value) -> Value:
        if type(value) is not Tensor:
            return Symbol()
        # One draw from a vector of probabilities is a single number.
        made = replace(places.derived(value), may_be_scalar=not is_shaped, is_random=True, dimensions=0)
        if places.is_on_host(made.device) and not (made.left or made.attribute):
            made.made_without_device = site
        return made

    return for_each(parameters, drawn)
