"""Calls of networks. Each `forward` is traced by itself, so a call enters one only where that can show more."""

from __future__ import annotations

import libcst as cst

from devlint.index.reach import name_reaches_api
from devlint.knowledge import Api, guesses
from devlint.syntax.nodes import dotted_name
from devlint.tracer.facts import LateLayer, UnregisteredCall
from devlint.tracer.libraries import devices
from devlint.tracer.libraries.objects import DEVICE_FIELD, Device, Left, Network, Tensor, Wrapper
from devlint.tracer.libraries.placement import inputs, meetings, places, presumptions
from devlint.tracer.libraries.placement.meetings import Side
from devlint.tracer.libraries.state import DeviceState
from devlint.tracer.logic.conditions import ALWAYS
from devlint.tracer.logic.items import Items
from devlint.tracer.logic.values import NONE, Operand, Symbol, Value, alternatives, for_each
from devlint.tracer.python.arguments import Arguments
from devlint.tracer.python.objects import Function, Method


def call(t: DeviceState, callee: Value, arguments: Arguments) -> Value | None:
    if not _acts_as_network(t, callee, arguments):
        return None
    site = arguments.site
    if isinstance(callee, Network) and callee.layer.endswith("Loss"):
        operands = arguments.positional[: 1 if callee.layer == "CTCLoss" else None]
        if callee.loss_weights is not None and not callee.may_have_moved:
            operands.append(callee.loss_weights)
        loss = meetings.combine(t, operands, site, takes_scalars=False) or Symbol()
        return for_each(loss, lambda value: meetings.kept(t, value, is_reduced=True))
    for guard, device in alternatives(device_of(callee) or NONE):
        if type(device) is Device and device.kind == "gpu":
            t.reach(["driver", "context", "matmul"], site, guard)
    if isinstance(callee, Network) and callee.layer:
        places.note_tensor(t, arguments.first)
    given = [side for operand in _inputs(t, callee, arguments) if (side := meetings.side_of(t, operand))]
    _check_inputs(t, callee, given, arguments)
    if not (isinstance(callee, Network) and (callee.layer or callee.of)):
        presumptions.note_call(t, arguments)
    return _output(t, callee, arguments)


def _inputs(t: DeviceState, callee: Value, arguments: Arguments) -> list[Operand]:
    """A layer's second argument may be a recurrent state, or a pair of them."""
    if not (isinstance(callee, Network) and callee.layer):
        is_own = isinstance(callee, Network) and type(callee.unassigned("forward")) is Function
        named = [each for key, each in arguments.keywords.items() if is_own or key in t.known.words["input-keywords"]]
        return [*(arguments.positional or named)[:1], *_tokens_among(t, arguments)]
    # A mask that is said to be causal may never be read.
    names = t.known.words["layer-keywords"] - ({"attn_mask"} if "is_causal" in arguments.keywords else set())
    given = arguments.positional[: 3 if callee.layer == "MultiheadAttention" else 2]
    given += (each for key, each in arguments.keywords.items() if key in names)
    return [item for each in given for item in (each.value.known if type(each.value) is Items else [each])]


def _tokens_among(t: DeviceState, arguments: Arguments) -> list[Operand]:
    found = ((inputs.content(t, each.value), each.site) for each in (*arguments.positional[:1], *arguments.unpacked))
    return [Operand(content, site) for content, site in found if content is not None]


def check_tokens(t: DeviceState, network: Value, arguments: Arguments) -> None:
    """For a method of a library's network, such as `generate`."""
    given = [side for each in _tokens_among(t, arguments) if (side := meetings.side_of(t, each))]
    _check_inputs(t, network, given, arguments)
    presumptions.note_call(t, arguments, _weights(t, network))


def _check_inputs(t: DeviceState, callee: Value, given: list[Side], arguments: Arguments) -> None:
    """The weights meet the inputs. A wrapper moves its inputs itself."""
    weights = None if type(callee) is Wrapper else _weights(t, callee)
    call, node = arguments.site, arguments.site.node
    if weights is None or not given or not isinstance(node, cst.Call):
        return
    own = Side(Operand(weights, call.at(node.func)), [(ALWAYS, weights)])
    on_gpu = next(((reason, side) for side in given if (reason := meetings.away(t, side))), None)
    if weights.left is not None:
        if on_gpu is not None:
            meetings.note_mix(t, own, on_gpu[1], on_gpu[0], call, takes_scalars=False)
        return
    reason, forward = meetings.away(t, own), callee.unassigned("forward") if isinstance(callee, Network) else None
    strays = [side for side in given if any(tensor.made_without_device or tensor.left for _, tensor in side.tensors)]
    if type(forward) is Function:
        if meetings.is_real(reason) and (strays or _passes_host_tensor(arguments) or _may_need_cpu(t, forward)):
            _follow(t, Method(forward, callee), arguments)
        return
    partner = given[0] if on_gpu is not None and on_gpu[1] is given[0] else own
    for side in strays:
        if reason is not None and (isinstance(callee, Network) or _is_meant_for(side)):
            meetings.note_mix(t, side, partner, reason, call, takes_scalars=False)


def _passes_host_tensor(arguments: Arguments) -> bool:
    held = (each for value in arguments.values for each in places.held_by(value))
    return any(type(each) is Tensor and (each.made_without_device or each.left) for each in held)


def _is_meant_for(side: Side) -> bool:
    """A network whose code is unknown may move a batch itself, as pipelines do."""
    return all(tensor.left is None or tensor.left.how == "tokens" for _, tensor in side.tensors)


def _weights(t: DeviceState, callee: Value) -> Tensor | None:
    if not isinstance(callee, Network):
        return callee if type(callee) is Tensor else None
    if not callee.has_weights:
        return None
    if DEVICE_FIELD in callee.fields:
        return callee.as_tensor
    if callee.built is not None and _is_left_on_host(t, callee):
        return Tensor(devices.CPU, left=Left("network", callee.built.site))
    return Tensor(t.network_device) if _is_own_layer(t, callee) else None


def anchor_weight(t: DeviceState, layer: Network, name: str) -> None:
    """In a forward pass. Other methods mostly initialise or load the weights, before the network is moved.

    `layer.weight` stays an unknown, since it may be None and may be given other contents.
    """
    if name not in ("weight", "bias") or layer.layer not in t.known.words["weighted-layers"] or name in layer.fields:
        return
    weight, root = layer.unseen.unassigned(name), t.context.root
    is_in_pass = root is not None and guesses.FORWARD_PASS(root.name) and not places.is_building(t)
    weight.is_tensor = is_in_pass and DEVICE_FIELD not in layer.fields and _is_own_layer(t, layer)
    weight.anchor = t.network_device if weight.is_tensor else None


def _is_own_layer(t: DeviceState, layer: Network) -> bool:
    return layer.of is None and layer.is_registered and t.has_placed_inputs and not places.is_new(t, layer)


def _is_left_on_host(t: DeviceState, network: Network) -> bool:
    """All that has happened to it has been seen, and none of that moves it."""
    assert network.built is not None
    is_same_run = network.built.context.root is t.context.root and not t.context.is_synthetic_method
    is_local = t.context.root is not None and places.is_new(t, network)
    if network.may_have_moved or not (is_same_run or is_local):
        return False
    return not any(_may_be_placed(t, part) for part in network.with_parts())


def _may_be_placed(t: DeviceState, network: Network) -> bool:
    """It is moved, or can move its layers, or has been given weights from elsewhere."""
    if DEVICE_FIELD in network.fields or any(member.fields for member in network.unseen.derived.values()):
        return True
    if network.of is not None:
        return inputs.moves_things(t, network.of)
    return any(isinstance(name, str) and not isinstance(value, Network) for name, value in network.fields.items())


def _may_need_cpu(t: DeviceState, forward: Function) -> bool:
    owner = forward.owner
    return owner is not None and name_reaches_api(t.index, owner.site.source.path, owner.name, _takes_lengths)


def _takes_lengths(api: Api) -> bool:
    return api.model == "takes-lengths"


def _follow(t: DeviceState, forward: Method, arguments: Arguments) -> None:
    t.forward_calls.append(arguments.site)
    with t.isolated():
        t.call(forward, arguments)
    t.forward_calls.pop()


def _output(t: DeviceState, callee: Value, arguments: Arguments) -> Value:
    options = (option for value in arguments.values for _, option in alternatives(value))
    tensors = [tensor for option in options if (tensor := places.as_tensor(t, option))]
    is_layer = isinstance(callee, Network) and callee.of is None and type(callee) is not Wrapper
    follows_network = any(tensor.device is t.network_device for tensor in tensors)
    if isinstance(callee, Network) and callee.has_weights:
        if follows_network:
            _note_if_unmoved(t, callee, arguments)
        elif is_layer and _is_own_layer(t, callee) and DEVICE_FIELD not in callee.fields:
            follows_network = not places.is_building(t)
    if follows_network:
        return Tensor(t.network_device, is_certain=isinstance(callee, Network))
    forward = callee.unassigned("forward") if isinstance(callee, Network) else None
    if type(forward) is Function and "cpu" in forward.definition.outline.names:
        return Symbol()
    if not tensors:
        return _presumed_output(t, callee, arguments.values)

    def output(value: Value) -> Value:
        tensor = places.as_tensor(t, value)
        if tensor and tensor.move and not tensor.left:
            return Tensor(tensor.device, is_layer, tensor.move)
        result = _presumed_output(t, callee, [tensor or value])
        result.is_tensor = is_layer and result.anchor is not None
        return result

    return for_each(arguments.values[0], output)


def _presumed_output(t: DeviceState, callee: Value, given: list[Value]) -> Symbol:
    weights = callee.as_tensor if isinstance(callee, Network) and DEVICE_FIELD in callee.fields else callee
    result = places.anchor_result(t, Symbol(), [*given, weights])
    result.seems_tensor = True
    return result


def _note_if_unmoved(t: DeviceState, layer: Network, arguments: Arguments) -> None:
    owner = t.frame.receiver
    if layer.listed_at is not None and not layer.is_registered:
        t.record(UnregisteredCall(arguments.site, t.now(), layer.listed_at))
    elif isinstance(owner, Network) and DEVICE_FIELD in owner.fields and DEVICE_FIELD not in layer.fields:
        reason = places.elsewhere(t, owner.as_tensor)
        if reason and reason.put_at and layer.built and layer in owner.fields.values():
            t.record(LateLayer(arguments.site, t.now(), reason.put_at, layer.built.site))


def _acts_as_network(t: DeviceState, callee: Value, arguments: Arguments) -> bool:
    if isinstance(callee, Network) or (type(callee) is Tensor and not callee.is_certain):
        return True
    if type(callee) is not Symbol:
        return False
    node = arguments.site.node
    name = dotted_name(node.func) if type(node) is cst.Call else ""
    is_own = isinstance(t.frame.receiver, Network) and name.count(".") == 1 and name.startswith("self.")
    return is_own or DEVICE_FIELD in callee.fields or guesses.NETWORK.ends(callee.name)


def device_of(value: Value) -> Value | None:
    if type(value) is Tensor:
        return value.device
    return value.fields.get(DEVICE_FIELD) if isinstance(value, Network | Symbol) else None
