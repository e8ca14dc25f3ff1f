"""`torch.nn.Module`, what it holds, and the wrappers that spread it over GPUs."""

from __future__ import annotations

from dataclasses import replace
from fnmatch import fnmatchcase
from functools import lru_cache

from devlint.knowledge import Api, Knowledge, guesses
from devlint.syntax import expressions, scopes
from devlint.syntax.memo import once_per_site
from devlint.syntax.sites import Site
from devlint.tracer.facts import StoredMovedParameter, Wrap
from devlint.tracer.libraries import devices, processes
from devlint.tracer.libraries.objects import (
    DEVICE_FIELD,
    LISTED_FIELD,
    MOVE_FIELD,
    REGISTERED_FIELD,
    WEIGHTS_FIELD,
    Device,
    Made,
    Move,
    Network,
    Tensor,
    Wrapper,
    WrapperState,
)
from devlint.tracer.libraries.placement import passes, places
from devlint.tracer.libraries.state import DeviceState
from devlint.tracer.logic.conditions import ALWAYS, NEVER, Condition
from devlint.tracer.logic.items import Items
from devlint.tracer.logic.values import NONE, Const, Symbol, Value, alternatives, string_of
from devlint.tracer.python.arguments import Arguments
from devlint.tracer.python.objects import Class, External, Function, Instance, Mapping

_RETURNS_ITSELF = {"eval", "train", "half", "float", "double", "bfloat16", "apply", "requires_grad_", "share_memory"}
_READING_METHODS = ("", "get", "items", "keys", "values")
_MOVING_METHODS = ("to", "cuda", "_apply")


def build(t: DeviceState, qualified: str, arguments: Arguments) -> Network | None:
    package, _, name = qualified.rpartition(".")
    is_layer = package == "torch.nn" and name[:1].isupper()
    if not is_layer and not _makes_network(t.known, qualified):
        return None
    are_parts_placed = any(part.may_have_moved for value in arguments.values for part in _networks_in(value))
    network, parts = Network(None, t.store.birth()), note_passed(t, arguments)
    network.layer, network.built = name if is_layer else "", Made(arguments.site, t.context)
    may_be_placed = arguments.unpacked or not t.known.words["placing-keywords"].isdisjoint(arguments.keywords)
    if may_be_placed or are_parts_placed:
        network.may_have_moved = True
    if not is_layer or name in t.known.words["weighted-layers"] or any(part.has_weights for part in parts):
        network.fields[WEIGHTS_FIELD] = NONE
    if is_layer and name.endswith("Loss"):
        network.loss_weights = arguments.get(0, "weight", "pos_weight")
    if is_layer and (device := devices.use(t, t.known.apis["torch.*"], arguments.get(None, "device"), arguments.site)):
        move(t, network, device, Move(arguments.site, t.path))
    return network


def move(t: DeviceState, network: Network, device: Value, made: Move) -> None:
    """With the layers that it has by now."""
    _register(t, network)
    for part in network.with_parts():
        part.may_have_moved = True
        t.store.assign(part, DEVICE_FIELD, device)
        t.store.assign(part, MOVE_FIELD, Const(made))


def member(t: DeviceState, container: Network) -> Network:
    """Any layer of a `ModuleList` or its like."""
    layer = Network(None, t.store.birth())
    shared = (key for key in (DEVICE_FIELD, MOVE_FIELD) if key in container.fields)
    layer.may_have_moved = True
    layer.fields = {REGISTERED_FIELD: NONE, **{key: container.fields[key] for key in shared}}
    return layer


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
        _register(t, network)
    return passed


def _register(t: DeviceState, network: Network) -> None:
    network.may_have_moved = True
    t.store.assign(network, REGISTERED_FIELD, NONE)


def note_kept(value: Value) -> None:
    """Whatever holds a network may move it, in ways that are not followed."""
    for network in _networks_in(value):
        network.may_have_moved = True


def note_listed(t: DeviceState, value: Value, container_at: Site) -> None:
    for network in _networks_in(value):
        if network.listed_at is None:
            t.store.assign(network, LISTED_FIELD, Const(container_at))


def adopt(t: DeviceState, owner: Network, name: str, value: Value, statement: Site) -> Value:
    """What a value becomes when it is made an attribute of a network."""
    earlier = owner.fields.get(name)
    if isinstance(value, Network):
        _register(t, value)
        if value.has_weights:
            t.store.assign(owner, WEIGHTS_FIELD, NONE)
    elif type(value) is Tensor and type(earlier) is Tensor and earlier.is_registered and not value.moved_parameter:
        return replace(value, is_registered=True) if value.move and not places.is_building(t) else earlier
    elif type(value) is Items and value.stored_at is None and not _is_looked_after(t, owner, name):
        held = [item._replace(value=_as_held(t, item.value, statement, is_listed=True)) for item in value.known]
        length, value = value.length, value.successor(held, value.is_exact)
        value.stored_at, value.length = statement, length
        t.store.assign(value.cell, Items.CONTENTS, value)
        note_listed(t, value, statement)
    elif type(value) is Mapping and value.stored_at is None and not _is_looked_after(t, owner, name):
        t.store.assign(value.notes, Mapping.STORED_AT, Const(statement))
        for key, entry in list(value.fields.items()):
            if (kept := _as_held(t, entry, statement)) is not entry:
                t.store.assign(value, key, kept)
        note_listed(t, value, statement)
    elif value in t.distributions and _is_looked_after(t, owner, name):
        return Symbol(name)
    elif type(value) is Tensor and value.moved_parameter is not None:
        t.record(StoredMovedParameter(statement, t.now(), value.moved_parameter))
    elif type(value) is Tensor and value.is_parameter:
        return _registered(t, value)
    elif type(value) is Tensor and _stays_behind(t, value):
        return Tensor(Device(None)) if _is_looked_after(t, owner, name) else _as_plain_attribute(value, statement)
    return value


def _as_held(t: DeviceState, value: Value, statement: Site, *, is_listed: bool = False) -> Value:
    """What an item becomes when its list or dictionary is a plain attribute."""
    if type(value) is not Tensor or not _stays_behind(t, value):
        return value
    if _has_items_replaced(statement):
        return Tensor(Device(None), may_be_scalar=True)
    if is_listed and _is_placeholder(t, value):
        return value
    return replace(_as_plain_attribute(value, statement), is_in_container=True)


def _is_placeholder(t: DeviceState, item: Tensor) -> bool:
    """A blank tensor in a list mostly keeps a place, which the network's owner fills."""
    made = item.made_without_device
    return made is not None and expressions.called_name(made) in t.known.words["blank-factories"]


def note_added(t: DeviceState, value: Value, container_at: Site) -> None:
    """To a list or a dictionary that is a plain attribute."""
    note_listed(t, value, container_at)
    for item in places.held_by(value, depth=1):
        if type(item) is Tensor and item.made_without_device and not item.attribute and _stays_behind(t, item):
            if _has_items_replaced(container_at):
                places.forget(item)
            elif not _is_placeholder(t, item):
                item.attribute, item.is_in_container = container_at, True


@once_per_site
def _has_items_replaced(statement: Site) -> bool:
    """Whether code outside the function that makes the container may put other tensors into it."""
    targets = expressions.assignment_targets(statement)
    if any(each.scope != statement.scope for target in targets for each in scopes.bindings_of(target)):
        return True
    reads = (read for target in targets for read in scopes.reads_of(target))
    return any(_may_change(read) for read in reads if read.scope != statement.scope)


def _may_change(container: Site) -> bool:
    if expressions.member_read(container) not in _READING_METHODS:
        return True
    entry = expressions.subscripted(container)
    if entry is not None and entry in expressions.assignment_targets(entry):
        return True
    looped = (read for target in expressions.loop_targets(container) for read in scopes.reads_of(target))
    return any(item and expressions.member_read(item) == "data" for item in (entry, *looped))


def _registered(t: DeviceState, data: Value | None) -> Tensor:
    """One that was made on a device is there from the start."""
    is_placed = type(data) is Tensor and data.move is not None and not places.is_on_host(data.device)
    may_be_scalar = type(data) is not Tensor or data.may_be_scalar
    move = data.move if is_placed and type(data) is Tensor else None
    return Tensor(t.network_device, move=move, may_be_scalar=may_be_scalar, is_registered=True)


def _stays_behind(t: DeviceState, tensor: Tensor) -> bool:
    """What a constructor computes from the network's weights is on the CPU too, where they still are."""
    is_derived = tensor.device is t.network_device and not (tensor.is_registered or tensor.move)
    is_on_host = tensor.made_without_device or is_derived or (tensor.likely_made_at and not tensor.move)
    return bool(is_on_host) and not tensor.is_parameter and places.is_building(t)


def _as_plain_attribute(tensor: Tensor, statement: Site) -> Tensor:
    if tensor.likely_made_at:
        return replace(tensor, attribute=statement)
    made = tensor.made_without_device or statement
    return replace(tensor, device=devices.CPU, made_without_device=made, attribute=statement)


def _is_looked_after(t: DeviceState, owner: Instance, name: str) -> bool:
    """Whether the class moves this attribute by hand, or replaces it. A helper of the constructor does neither."""
    classes = [base for base in owner.of.ancestry if isinstance(base, Class)] if owner.of else []
    methods = [method.definition for base in classes for method in base.methods()]
    moving = t.known.words["moving-names"]
    others = (each for each in methods if each not in t.stack or not moving.isdisjoint(each.outline.names))
    is_replaced = any(each.name != "__init__" and name in each.outline.own_attributes_set for each in others)
    return is_replaced or any(method.name in _MOVING_METHODS for method in methods)


def forget_replaceable(t: DeviceState, instance: Instance) -> None:
    """For an object that is no network: another method may have moved its tensors before the one that is traced."""
    for name, value in list(instance.fields.items()) if not isinstance(instance, Network) else ():
        is_tensor = any(type(option) is Tensor and not option.move for _, option in alternatives(value))
        if (is_tensor or value in t.distributions) and type(name) is str and _is_looked_after(t, instance, name):
            t.store.assign(instance, name, Symbol(name))


def call_method(t: DeviceState, network: Network, site: Site, name: str, arguments: Arguments) -> Value | None:
    if network.unassigned(name) is not None or name in network.fields:
        return None
    if name in _RETURNS_ITSELF:
        return network
    if name == "state_dict" and type(network) is Wrapper:
        return WrapperState(network, site, t.store.birth())
    if name in ("parameters", "buffers"):
        tensor = network.as_tensor if DEVICE_FIELD in network.fields else Tensor(t.network_device)
        return Items([arguments.preceded_by(tensor).positional[0]], is_exact=False)
    if name in ("register_buffer", "register_parameter") and (field := string_of(arguments.value(0, "name"))):
        t.store.assign(network, field, _registered(t, arguments.value(1, "tensor", "param")))
        return NONE
    if name in ("append", "extend", "add_module", "register_module", "insert", "__setattr__"):
        if any(part.has_weights for part in note_passed(t, arguments)):
            t.store.assign(network, WEIGHTS_FIELD, NONE)
        return NONE
    if network.of is None:
        passes.check_tokens(t, network, arguments)
    if name not in t.known.words["still-network-methods"] or "assign" in arguments.keywords:
        network.may_have_moved = True  # A method that is not known may move it.
    return passes.call(t, network, arguments) if name == "forward" else None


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
    if device := passes.device_of(wrapper.inner):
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
