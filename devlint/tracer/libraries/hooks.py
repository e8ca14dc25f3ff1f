"""Answers the interpreter's questions about devices, tensors, networks and the environment. See `python.hooks`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import libcst as cst

from devlint.syntax.sites import Site
from devlint.tracer.descriptions import describe
from devlint.tracer.facts import ChildStart, Evaluated, LegacyTypeNamed, Milestone, UncalledTest, Unfollowed
from devlint.tracer.libraries import (
    asides,
    at_hand,
    checkpoints,
    classes,
    command_functions,
    devices,
    environment,
    fakes,
    fallbacks,
    idle_devices,
    kinds,
    models,
    moves,
    networks,
    nvml,
    onnx,
    options,
    parameters,
    processes,
    ranks,
    tensors,
    unknowns,
    wrappers,
)
from devlint.tracer.libraries.configuration import access, changes, loaders, paths
from devlint.tracer.libraries.configuration.objects import Configuration
from devlint.tracer.libraries.objects import Device, Made, Network, Tensor, Tokens, Uncalled, Wrapper
from devlint.tracer.libraries.placement import inputs, makers, meetings, passes, places, presumptions
from devlint.tracer.libraries.state import DeviceState
from devlint.tracer.logic.conditions import ALWAYS, NEVER, Condition
from devlint.tracer.logic.items import Items
from devlint.tracer.logic.values import (
    Flag,
    Holder,
    Operand,
    Symbol,
    Value,
    alternatives,
    constant,
    for_each,
    maybe,
    string_of,
)
from devlint.tracer.python.arguments import Arguments
from devlint.tracer.python.hooks import Arm, ImportInProgress, Key
from devlint.tracer.python.objects import Class, External, Function, Instance, Mapping


class DeviceHooks:
    """With `is_debugging`, assignments and calls that are not followed are facts too, for `devlint debug`."""

    def __init__(self, t: DeviceState, *, is_debugging: bool) -> None:
        self._t = t
        self._is_debugging = is_debugging

    def imported(self, library: str, statements: Sequence[ImportInProgress]) -> None:
        t = self._t
        for name in t.index.relevance.milestones_of_import(library):
            t.passed.add(name)
            t.record(Milestone(statements[-1].statement, t.now(), name, statements[-1].module, tuple(statements)))

    def referred_to(self, value: External, site: Site) -> Value:
        if value.qualified == "sys.argv" and self._t.command_line.argv is not None:
            return self._t.command_line.argv
        api = self._t.known.apis.get(value.qualified)
        if api is not None and "legacy-type" in api.tags:
            self._t.record(LegacyTypeNamed(site, self._t.now(), api))
        return Uncalled(value, site) if api is not None and api.returns.endswith("available") else value

    def attribute(self, owner: Value, name: str) -> Value | None:
        if described := classes.attribute(self._t, owner, name) or access.attribute(self._t, owner, name):
            return described
        if type(owner) is Tokens and name not in self._t.known.words["tensor-properties"]:
            return inputs.content(self._t, owner)
        if isinstance(owner, Symbol):
            return tensors.symbol_attribute(self._t, owner, name)
        if isinstance(owner, Network):
            places.anchor_member(self._t, owner, name)
            passes.anchor_weight(self._t, owner, name)
        if type(owner) is Tensor:
            return tensors.attribute(self._t, owner, name)
        return devices.attribute(owner, name) if type(owner) is Device else None

    def member_used(self, owner: Operand, name: str, node: cst.Attribute) -> None:
        wrappers.note_read(self._t, owner, name, node)
        processes.note_pinning(self._t, owner, name, node)

    def stored(self, owner: Value, name: str, value: Value, statement: Site) -> Value:
        t = self._t
        if type(owner) in (Symbol, Configuration) and t.frame.function is None and not t.in_entry:
            value = options.as_setting(name, value, statement)
        access.set_attribute(t, owner, name, value, statement)
        if t.known.declared_packages and isinstance(owner, Instance) and classes.is_declared(t, owner, name):
            return classes.attribute(t, owner, name) or value
        if isinstance(owner, Network):
            return for_each(value, lambda option: networks.adopt(t, owner, name, option, statement))
        networks.note_kept(value)
        inputs.forget(t, owner)
        if type(owner) is Tensor and name == "data":
            places.forget(owner)
        elif name == "data" and type(value) is Tensor and type(owner) is Symbol and places.is_building(t):
            return Tensor(Device(None))  # A parameter's contents move with it.
        return value

    def indexing(self, container: Operand, key: Key, site: Site) -> None:
        meetings.note_indexing(self._t, container, key.indices, site)

    def entry(self, container: Value, key: Key, site: Site) -> Value | None:
        t = self._t
        if type(container) is Symbol and key.keeps_dimension and key.indices:
            container.seems_tensor = True  # As in `rows[:, 0]`.
        is_named = key.operand is not None and string_of(key.operand.value) is not None
        if tensor := (places.as_tensor if is_named else places.as_likely_tensor)(t, container):
            processes.note_use_in_worker(t, tensor, site)
            return tensors.indexed(container, tensor, key)
        if key.operand is None:
            return options.arguments_of_line(t, container, key)
        if isinstance(container, Network):
            return networks.member(t, container)
        if part := inputs.part(t, container, key.operand.value):
            return part
        return (
            access.entry(t, container, key.operand.value)
            or environment.entry(t, container, key.operand.value, site)
            or devices.pick(t, container, key.operand, site)
            or nvml.pick(t, container, key.operand, site)
            or checkpoints.entry(container, key.operand.value)
        )

    def set_entry(self, container: Value, key: Operand, value: Operand | None, statement: Site) -> None:
        access.set_entry(self._t, container, key.value)
        if environment.is_environ(container) and value is not None:
            environment.write(self._t, key, value, statement)
        elif environment.is_environ(container):
            environment.remove(self._t, key.value, statement)

    def storing(self, container: Operand, key: Key, value: Operand, target: Site) -> None:
        meetings.note_store(self._t, container, key.indices, value, target)
        if type(container.value) is Items and not container.value.is_exact:
            presumptions.note_item(self._t, container.value, value, target)
        inputs.forget(self._t, container.value)
        for _, option in alternatives(container.value) if key.operand and not constant(key.operand.value) else ():
            if type(option) is Mapping:
                inputs.forget_entries(option)
        if not isinstance(container.value, Mapping | Items):
            networks.note_kept(value.value)

    def added(self, value: Value, container_at: Site) -> None:
        networks.note_added(self._t, value, container_at)

    def overwritten(self, holder: Holder) -> None:
        changes.forget(self._t, holder)

    def element(self, iterable: Value) -> Value | None:
        if isinstance(iterable, Network):
            return networks.member(self._t, iterable)
        return places.row_of(iterable) if type(iterable) is Tensor else None

    def unpacked(self, value: Value) -> Value | None:
        if type(value) is Tensor and value.dimensions:
            return places.row_of(value)
        if type(value) is Tensor:
            # A network with several outputs may have moved some of them.
            return value if value.is_certain or value.move is None else places.anchor_result(self._t, Symbol(), [value])
        return inputs.batch_part(self._t, value)

    def as_mapping(self, value: Value) -> Value:
        return environment.copy(self._t) if environment.is_environ(value) else value

    def truth(self, operand: Operand) -> Condition | None:
        t, value = self._t, operand.value
        if type(value) is not Uncalled:
            return ALWAYS if type(value) is Device else None
        api = t.known.apis[value.function.qualified]
        t.record(UncalledTest(value.site, t.now(), api, operand.site))
        # Go on as the author meant, so that one slip gives one finding.
        return t.has_gpu if api.returns == "available" else maybe()

    def equals(self, left: Value, right: Value) -> Condition | None:
        return devices.equals(left, right) if Device in (type(left), type(right)) else None

    def contains(self, container: Value, item: Value, site: Site) -> Condition | None:
        name = string_of(item)
        if name is None:
            return None
        t = self._t
        return (
            environment.contains(t, container, name, site)
            or access.contains(t, container, name)
            or onnx.contains(t, container, name)
            or kinds.contains(t, container, name)
        )

    def compared(self, operator: cst.BaseCompOp, left: Operand, right: Operand, site: Site) -> Value | None:
        idle_devices.note(self._t, [left.value, right.value], site, is_used=False)
        is_membership = type(operator) in (cst.In, cst.NotIn)
        is_elementwise = not is_membership and type(operator) not in (cst.Is, cst.IsNot)
        if is_elementwise and (mask := meetings.combine(self._t, [left, right], site)):
            return for_each(mask, lambda each: replace(each, is_mask=True) if type(each) is Tensor else each)
        if is_membership or type(operator) in (cst.Equal, cst.NotEqual):
            devices.note_comparison(self._t, left, right, site, is_membership=is_membership)
            if places.are_devices_of_arguments(left, right):
                return Flag(maybe())  # A check that two agree, which says nothing of the machine.
        return None

    def arithmetic(self, operator: str, operands: Sequence[Operand], site: Site) -> Value | None:
        if len(operands) == 1:
            return for_each(operands[0].value, lambda value: places.as_likely_tensor(self._t, value) or Symbol())
        return meetings.apply(self._t, operator, operands, site) or (
            paths.divided(operands) if operator == "Divide" else None
        )

    def is_about_devices(self, value: Value) -> bool:
        options = (option for _, option in alternatives(value))
        return any(unknowns.is_about_devices(self._t, option) or wrappers.is_wrapped(option) for option in options)

    def passes_over(self, function: Function, arguments: Arguments) -> bool:
        return asides.passes_over(self._t, function, arguments)

    def is_instance(self, value: Value, of: str) -> Condition | None:
        if type(value) is Configuration:
            return maybe() if value.is_open else NEVER if value.manner.interpolates and of == "dict" else None
        if type(value) is Wrapper:
            return networks.wrapper_is_instance(value, of)
        if type(value) is Symbol and of == "Tensor":
            value.seems_tensor = True
        if type(value) is Tensor and of == "ndarray" and not value.is_presumed:
            return NEVER
        is_tensor = type(value) is Tensor and value.is_certain and not value.is_presumed
        own = "device" if type(value) is Device else "Tensor" if is_tensor else None
        if own is None or of not in self._t.known.words["distinct-types"]:
            return None
        return ALWAYS if of == own else NEVER

    def has_attribute(self, value: Value, name: str) -> Condition | None:
        return wrappers.has_attribute(self._t, value, name)

    def branch(self, arms: Sequence[Arm], test: cst.CSTNode) -> Value:
        return fallbacks.branch(self._t, arms, test)

    def enter(self, context: Operand) -> None:
        idle_devices.note(self._t, [context.value], context.site, is_used=True)
        devices.enter(self._t, context)

    def magic(self, placeholder: Site) -> None:
        environment.run_magic(self._t, placeholder)

    def evaluated(self, value: Operand) -> None:
        if self._is_debugging:
            self._t.record(Evaluated(value.site, self._t.now(), describe(value.value)))

    def call(self, callee: Value, arguments: Arguments) -> Value | None:
        t = self._t
        if type(callee) is fakes.Fake:
            idle_devices.note(t, arguments.values, arguments.site, is_used=False)
            return callee.unassigned("return_value")
        idle_devices.note_call(t, callee, arguments)
        if type(callee) is Function and (result := command_functions.call_command(t, callee, arguments)):
            return result
        if type(callee) is Class and (result := loaders.construct(t, callee, arguments)):
            return result
        if wrapped := networks.wrap_by_name(t, callee, arguments):
            return wrappers.noted(t, callee, wrapped)
        if isinstance(callee, External | Uncalled):
            return models.call_external(t, callee.function if isinstance(callee, Uncalled) else callee, arguments)
        if makers.converts_pictures(t, callee):
            return makers.read_on_host(arguments.site)
        return passes.call(t, callee, arguments)

    def move(self, receiver: Operand, name: str, arguments: Arguments) -> Value | None:
        if type(receiver.value) is fakes.Fake:
            return None
        at_hand.note_move(self._t, name, arguments)
        return moves.move(self._t, receiver, name, arguments)

    def call_method(self, receiver: Operand, name: str, arguments: Arguments) -> Value | None:
        if type(receiver.value) is fakes.Fake:
            return None
        if places.as_tensor(self._t, receiver.value):
            idle_devices.note(self._t, arguments.values, arguments.site, is_used=True)
        return models.call_method(self._t, receiver, name, arguments)

    def unfollowed(self, callee: Value, arguments: Arguments) -> Symbol:
        if self._is_debugging and (reason := unknowns.why_not_followed(self._t, callee)):
            self._t.record(Unfollowed(arguments.site, self._t.now(), reason))
        ranks.note_unfollowed(self._t, callee, arguments.site)
        result = unknowns.result_of_call(self._t, callee, arguments)
        access.note_unfollowed(self._t, callee, arguments, result)
        return result

    def new_instance(self, of: Class) -> Instance | None:
        return networks.new_network(self._t, of)

    def constructed(self, instance: Instance, site: Site) -> None:
        if isinstance(instance, Network):
            instance.built = Made(site, self._t.context)
        processes.start_if_process(self._t, instance, site)

    def supplied(self, function: Function, arguments: Arguments) -> Arguments:
        return access.supplied(self._t, function, arguments)

    def descends(self, function: Function, arguments: Arguments) -> bool:
        return access.descends(self._t, function, arguments)

    def calling(self, function: Function, arguments: Arguments) -> None:
        at_hand.note_call(self._t, function, arguments)

    def entered(self, function: Function) -> None:
        unknowns.assume_decorators_pass(self._t, function)
        fakes.apply_decorators(self._t, function)

    def unknown_argument(self, symbol: Symbol, parameter: cst.Param, position: int, default: Value | None) -> Value:
        return parameters.unknown(self._t, symbol, parameter, position, default)

    def unknown_passed(self, symbol: Symbol, parameter: cst.Param) -> None:
        parameters.note_passed(self._t, symbol, parameter)

    def cut(self, site: Site) -> None:
        # What is not followed may start a child, for which an earlier write to the environment was meant.
        self._t.record(ChildStart(site, self._t.now()))
