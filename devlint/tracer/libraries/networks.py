"""`torch.nn.Module`, what it holds, and the wrappers that spread it over GPUs."""

from __future__ import annotations

from dataclasses import replace
from fnmatch import fnmatchcase
from functools import lru_cache

import libcst as cst

from devlint.knowledge import Api, Knowledge, guesses
from devlint.syntax.nodes import dotted_name
from devlint.syntax.sites import Site
from devlint.tracer.facts import DeviceMix, StoredMovedParameter, UnregisteredCall, Wrap
from devlint.tracer.libraries import devices, processes, tensors
from devlint.tracer.libraries.objects import (
    DEVICE_FIELD,
    LISTED_FIELD,
    REGISTERED_FIELD,
    WEIGHTS_FIELD,
    Device,
    Move,
    Network,
    Tensor,
    Wrapper,
    WrapperState,
)
from devlint.tracer.libraries.state import DeviceState
from devlint.tracer.logic.conditions import ALWAYS, NEVER, Condition
from devlint.tracer.logic.items import Items
from devlint.tracer.logic.values import NONE, Const, Symbol, Value, alternatives, for_each, string_of
from devlint.tracer.python.arguments import Arguments
from devlint.tracer.python.objects import Class, External, Function, Mapping

_RETURNS_ITSELF = {"eval", "train", "half", "float", "double", "bfloat16", "apply", "requires_grad_", "share_memory"}
_MOVING_METHODS = ("to", "cuda", "_apply")


def build(t: DeviceState, qualified: str, arguments: Arguments) -> Network | None:
    package, _, name = qualified.rpartition(".")
    is_layer = package == "torch.nn" and name[:1].isupper()
    if not is_layer and not _makes_network(t.known, qualified):
        return None
    network, parts = Network(None, t.store.birth()), note_passed(t, arguments)
    if not is_layer or name in t.known.words["weighted-layers"] or any(part.has_weights for part in parts):
        network.fields[WEIGHTS_FIELD] = NONE
    if is_layer and (device := devices.use(t, t.known.apis["torch.*"], arguments.get(None, "device"), arguments.site)):
        network.fields |= {DEVICE_FIELD: device, REGISTERED_FIELD: NONE}
    return network


@lru_cache(maxsize=4096)
def _makes_network(known: Knowledge, qualified: str) -> bool:
    patterns = (each for each in known.words["network-makers"] if each.count(".") == qualified.count("."))
    return any(fnmatchcase(qualified, pattern) for pattern in patterns)


def new_network(t: DeviceState, of: Class) -> Network | None:
    bases = [base for base in of.ancestry if not isinstance(base, Class)]
    is_known = any(type(base) is External and base.qualified in t.known.words["network-bases"] for base in bases)
    has_unseen_base = any(not t.modules.is_library(base) for base in bases)
    if not is_known and not (has_unseen_base and "torch" in t.libraries and of.lookup("forward")):
        return None
    network, initialiser = Network(of, t.store.birth()), of.lookup("__init__")
    if type(initialiser) is Function and initialiser.definition.outline.names & t.known.words["weighted-layers"]:
        network.fields[WEIGHTS_FIELD] = NONE
    return network


def _networks_in(value: Value) -> list[Network]:
    found: list[Network] = []
    for _, option in alternatives(value):
        if isinstance(option, Network):
            found.append(option)
        elif type(option) is Items:
            found += [network for item in option.known for network in _networks_in(item.value)]
        elif type(option) is Mapping:
            found += [held for held in option.fields.values() if isinstance(held, Network)]
    return found


def note_passed(t: DeviceState, arguments: Arguments) -> list[Network]:
    """Whatever is given a layer may register it."""
    passed = [network for value in arguments.values for network in _networks_in(value)]
    for network in passed:
        t.store.assign(network, REGISTERED_FIELD, NONE)
    return passed


def note_listed(t: DeviceState, value: Value, container_at: Site) -> None:
    for network in _networks_in(value):
        if network.listed_at is None:
            t.store.assign(network, LISTED_FIELD, Const(container_at))


def adopt(t: DeviceState, owner: Network, name: str, value: Value, statement: Site) -> Value:
    """What a value becomes when it is made an attribute of a network."""
    earlier = owner.fields.get(name)
    if isinstance(value, Network):
        t.store.assign(value, REGISTERED_FIELD, NONE)
    elif type(value) is Tensor and type(earlier) is Tensor and earlier.is_registered and not value.moved_parameter:
        return earlier
    elif type(value) is Items and value.stored_at is None and not _is_looked_after(owner, name):
        length, value = value.length, value.successor(value.known, value.is_exact)
        value.stored_at, value.length = statement, length
        t.store.assign(value.cell, Items.CONTENTS, value)
        note_listed(t, value, statement)
    elif type(value) is Mapping and value.stored_at is None and not _is_looked_after(owner, name):
        t.store.assign(value.notes, Mapping.STORED_AT, Const(statement))
        note_listed(t, value, statement)
    elif type(value) is Tensor and value.moved_parameter is not None:
        t.record(StoredMovedParameter(statement, t.now(), value.moved_parameter))
    elif type(value) is Tensor and value.is_parameter:
        return Tensor(t.network_device, is_registered=True)
    elif type(value) is Tensor and value.made_without_device and any(entry.name == "__init__" for entry in t.stack):
        return Tensor(Device(None)) if _is_looked_after(owner, name) else replace(value, attribute=statement)
    return value


def _is_looked_after(owner: Network, name: str) -> bool:
    """Whether the class moves this attribute by hand, or replaces it."""
    classes = [base for base in owner.of.ancestry if isinstance(base, Class)] if owner.of else []
    methods = [method.definition for base in classes for method in base.methods()]
    return any(
        method.name in _MOVING_METHODS or (method.name != "__init__" and name in method.outline.own_attributes_set)
        for method in methods
    )


def call_method(t: DeviceState, network: Network, site: Site, name: str, arguments: Arguments) -> Value | None:
    if network.unassigned(name) is not None or name in network.fields:
        return None
    if name in _RETURNS_ITSELF:
        return network
    if name == "state_dict" and type(network) is Wrapper:
        return WrapperState(network, site, t.store.birth())
    if name in ("parameters", "buffers"):
        tensor = Tensor(network.fields.get(DEVICE_FIELD) or t.network_device)
        return Items([arguments.preceded_by(tensor).positional[0]], is_exact=False)
    if name in ("register_buffer", "register_parameter") and (field := string_of(arguments.value(0, "name"))):
        t.store.assign(network, field, Tensor(t.network_device, is_registered=True))
        return NONE
    if name in ("append", "extend", "add_module", "register_module", "insert", "__setattr__"):
        if any(part.has_weights for part in note_passed(t, arguments)):
            t.store.assign(network, WEIGHTS_FIELD, NONE)
        return NONE
    return call(t, network, arguments) if name == "forward" else None


def call(t: DeviceState, callee: Value, arguments: Arguments) -> Value | None:
    """A forward pass. Its code is not followed, since each `forward` is traced by itself."""
    if not _acts_as_network(t, callee, arguments):
        return None
    inputs = [
        tensor for value in arguments.values for _, one in alternatives(value) if (tensor := tensors.as_tensor(t, one))
    ]
    follows_network = any(tensor.device is t.network_device for tensor in inputs)
    if isinstance(callee, Network) and callee.has_weights:
        if callee.listed_at is not None and not callee.is_registered and follows_network:
            t.record(UnregisteredCall(arguments.site, t.now(), callee.listed_at))
        is_own_layer = callee.of is None and callee.is_registered and DEVICE_FIELD not in callee.fields
        if (
            is_own_layer
            and t.context.root is not None
            and t.stack
            and t.stack[0].name == "forward"
            and not t.is_exporting
        ):
            follows_network |= _note_cpu_inputs(t, arguments)
    for guard, device in alternatives(device_of(callee) or NONE):
        if type(device) is Device and device.kind == "gpu":
            t.reach(["driver", "context", "matmul"], arguments.site, guard)
    if follows_network:
        return Tensor(t.network_device, is_certain=isinstance(callee, Network))

    forward = callee.unassigned("forward") if isinstance(callee, Network) else None
    if type(forward) is Function and "cpu" in forward.definition.outline.names:
        return Symbol()

    def output(value: Value) -> Value:
        return Tensor(value.device, False, value.move) if type(value) is Tensor and value.move else Symbol()

    return for_each(arguments.values[0], output) if inputs else Symbol()


def _note_cpu_inputs(t: DeviceState, arguments: Arguments) -> bool:
    """Tensors made on the CPU and handed to a layer, alone or as a recurrent layer's state."""
    site = arguments.site
    assert isinstance(site.node, cst.Call)
    given = [item.value for operand in arguments.positional[:2] for item in tensors.members_of(operand)]
    on_cpu = [value for value in given if type(value) is Tensor and value.made_without_device]
    is_input_first = bool(given) and given[0] not in on_cpu and type(arguments.first) is not Items
    for tensor in on_cpu:
        t.record(
            DeviceMix(
                site, t.now(), tensor, arguments.positional[0].site if is_input_first else site.at(site.node.func)
            )
        )
    return bool(on_cpu)


def _acts_as_network(t: DeviceState, callee: Value, arguments: Arguments) -> bool:
    if isinstance(callee, Network) or (type(callee) is Tensor and not callee.is_certain):
        return True
    if type(callee) is not Symbol:
        return False
    node = arguments.site.node
    is_layer = (
        isinstance(t.frame.receiver, Network) and type(node) is cst.Call and dotted_name(node.func).count(".") == 1
    )
    is_own = is_layer and type(node) is cst.Call and dotted_name(node.func).startswith("self.")
    return is_own or DEVICE_FIELD in callee.fields or guesses.NETWORK.ends(callee.name)


def device_of(value: Value) -> Value | None:
    if type(value) is Tensor:
        return value.device
    return value.fields.get(DEVICE_FIELD) if isinstance(value, Network | Symbol) else None


def wrap_by_name(t: DeviceState, callee: Value, arguments: Arguments) -> Value | None:
    """Projects and libraries have their own variants of DataParallel, which take the same `device_ids`."""
    name = (
        callee.name
        if isinstance(callee, Class | External)
        else callee.definition.name
        if type(callee) is Function
        else ""
    )
    if (
        not guesses.WRAPPER.ends(name)
        or guesses.SHARDED(name)
        or (type(callee) is External and callee.qualified in t.known.apis)
    ):
        return None
    if "torch" not in t.libraries or not arguments.positional:
        return None
    api = t.known.apis[
        "torch.nn.parallel.DistributedDataParallel" if guesses.DISTRIBUTED(name) else "torch.nn.DataParallel"
    ]
    return wrap(t, replace(api, position=None), arguments)


def wrap(t: DeviceState, api: Api, arguments: Arguments) -> Value:
    note_passed(t, arguments)
    name, ids = api.name.rpartition(".")[2], arguments.get(api.position, *api.keywords)
    wrapper = Wrapper(name, arguments.value(0, "module") or Symbol(), Move(arguments.site, t.path), t.store.birth())
    wrapper.fields[WEIGHTS_FIELD], wrapper.library_class = NONE, t.modules.external(api.name)
    if device := device_of(wrapper.inner):
        wrapper.fields[DEVICE_FIELD] = device
    if name == "DataParallel":
        t.reach(["driver", "context"], arguments.site)
        api = replace(api, role="names")  # With no GPU it just calls the network.
    elif "process_group" not in arguments.keywords:
        processes.communicate(t, arguments.site)
    if ids is not None:
        devices.use(t, api, ids, arguments.site, wrapper)
    if ids is not None or not arguments.is_open:
        t.record(Wrap(arguments.site, t.now(), wrapper, ids))
    if output := arguments.get(None, "output_device"):
        devices.use(t, replace(api, grammar="torch", role="names"), output, arguments.site, wrapper)
    return wrapper


def wrapper_is_instance(wrapper: Wrapper, of: str) -> Condition | None:
    """A project's own variant of a wrapper is taken to be the one that was used."""
    if of in ("DataParallel", "DistributedDataParallel"):
        return ALWAYS if of == wrapper.name else NEVER
    return ALWAYS if of == "Module" or guesses.WRAPPER.ends(of) else None


def holds_wrapper(value: Value) -> bool:
    return any(type(option) is Wrapper for _, option in alternatives(value))
