"""What library calls do. The tables in `knowledge` say which model evaluates which call."""

from __future__ import annotations

from collections.abc import Callable

from devlint.knowledge import Api
from devlint.tracer.facts import TaggedCall
from devlint.tracer.libraries import (
    checkpoints,
    classes,
    command_functions,
    commands,
    devices,
    environment,
    factories,
    fakes,
    jax,
    kinds,
    networks,
    nvml,
    onnx,
    options,
    processes,
    tensors,
    wrappers,
)
from devlint.tracer.libraries.configuration import access
from devlint.tracer.libraries.objects import Network, Parser
from devlint.tracer.libraries.placement import host, inputs, makers
from devlint.tracer.libraries.state import DeviceState
from devlint.tracer.logic.conditions import Condition, any_of
from devlint.tracer.logic.values import Const, Flag, Operand, Symbol, Value
from devlint.tracer.python import operators
from devlint.tracer.python.arguments import Arguments
from devlint.tracer.python.objects import External


def call_external(t: DeviceState, function: External, arguments: Arguments) -> Value | None:
    name = function.qualified
    if (api := t.known.apis.get(name)) is not None:
        if api.unless:
            is_idle = _leaves_gpu_alone(t, api, arguments)
            result: Value | None = t.branch(
                [(is_idle, Symbol), (is_idle.negation, lambda: _call_api(t, api, arguments))]
            )
        else:
            result = _call_api(t, api, arguments)
        if name not in t.known.makers:
            return result
        networks.note_passed(t, arguments)
        return classes.made_by(t, api, arguments.site)
    if function.name == "from_pretrained":
        devices.call(t, t.known.apis["transformers.from_pretrained"], arguments)
    if network := networks.build(t, name, arguments):
        return network
    if made := makers.call_external(t, name, arguments):
        return made
    if name.startswith("torch.") or tensors.is_borrowed_operation(t, name, arguments):
        return tensors.call_function(t, t.known.apis["torch.*"], arguments, name)
    return None


def _call_api(t: DeviceState, api: Api, arguments: Arguments) -> Value | None:
    if api.tags:
        t.record(TaggedCall(arguments.site, t.now(), api, arguments))
    if not ("asks-nvml-if-told" in api.tags and environment.asks_nvml(t)):
        t.reach(api.reaches, arguments.site)
    return MODELS[api.model](t, api, arguments) if api.model in MODELS else None


def _leaves_gpu_alone(t: DeviceState, api: Api, arguments: Arguments) -> Condition:
    given = ((arguments.value(int(key) if key.isdecimal() else None, key), values) for key, values in api.unless)
    return any_of(
        operators.equals(t, argument, Const(value)) for argument, values in given if argument for value in values
    )


def call_method(t: DeviceState, receiver: Operand, name: str, arguments: Arguments) -> Value | None:
    owner = receiver.value
    if configured := access.call_method(t, owner, name, arguments):
        return configured
    if (found := classes.member(t, owner, name)) and not found[0].is_attribute:
        return call_external(t, t.modules.external(found[0].name), arguments)
    if name in t.known.words["changing-entries"]:
        inputs.forget(t, owner)
    if type(owner) is Parser:
        return options.call_method(t, owner, name, arguments)
    if isinstance(owner, processes.StartContext | processes.Pool):
        return processes.call_method(t, owner, name, arguments)
    if isinstance(owner, Network):
        return networks.call_method(t, owner, receiver.site, name, arguments)
    if type(owner) is environment.EnvironmentCopy and name == "get":
        return environment.get_from(t, owner, arguments)
    if name == "startswith" and (outcome := kinds.starts_with(t, owner, arguments)):
        return outcome
    if name in t.known.words["patch-methods"]:
        fakes.patch(t, None, arguments)
    if name == "add_argument":
        return options.add_argument(t, None, arguments)
    return (
        devices.call_method(t, receiver, name)
        or classes.parse(t, owner, name, arguments.site)
        or checkpoints.call_method(owner, name)
        or makers.call_method(t, receiver, name, arguments)
        or tensors.call_method(t, receiver, name, arguments)
    )


MODELS: dict[str, Callable[[DeviceState, Api, Arguments], Value | None]] = {
    **access.MODELS,
    "": devices.call,
    "collective": processes.collective,
    "command": commands.run,
    "command-function": command_functions.run_function,
    "command-option": lambda t, api, arguments: Symbol(),
    "copy-variables": lambda t, api, arguments: environment.copy(t),
    "data-loader": inputs.data_loader,
    "dataclass-parser": classes.dataclass_parser,
    "default-device": devices.set_default,
    "distributed-built": processes.is_built,
    "exporting": lambda t, api, arguments: Flag(t.exporting.test("is-true")),
    "fake": lambda t, api, arguments: fakes.Fake(),
    "group-rank": processes.group_rank,
    "jax-devices": jax.list_devices,
    "jax-option": jax.set_option,
    "load": checkpoints.load,
    "nvml": nvml.get_handle,
    "onnx-available": onnx.available_providers,
    "onnx-device": onnx.device_kind,
    "onnx-providers": onnx.use_providers,
    "parameter": factories.parameter,
    "parser": options.new_parser,
    "patch": fakes.patch,
    "pool": processes.pool,
    "prepare": wrappers.prepare,
    "process": processes.process,
    "process-group": processes.process_group,
    "read-variable": environment.get,
    "remove-variable": environment.pop,
    "rename-backend": devices.rename_backend,
    "require-launcher": processes.require_launcher,
    "restore-rng": checkpoints.restore_rng,
    "strip-prefix": checkpoints.strip_prefix,
    "save": checkpoints.save,
    "select-if-launched": devices.select_if_launched,
    "spawn": processes.spawn,
    "start-method": processes.start_method,
    "starts-workers": lambda t, api, arguments: Symbol(),
    "takes-lengths": host.takes_lengths,
    "tensor-dataset": lambda t, api, arguments: inputs.tensor_dataset(arguments),
    "tensor-function": lambda t, api, arguments: tensors.call_function(t, api, arguments, api.name),
    "torch-device": devices.construct,
    "update-variables": environment.update,
    "wrapper": lambda t, api, given: wrappers.noted(t, t.modules.external(api.name), networks.wrap(t, api, given)),
    "write-variable": environment.put,
}
