"""What library calls do. The tables in `knowledge` say which model evaluates which call."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from devlint.knowledge import Api
from devlint.tracer.libraries import (
    checkpoints,
    commands,
    devices,
    environment,
    networks,
    nvml,
    options,
    processes,
    tensors,
)
from devlint.tracer.libraries.objects import Network, Parser
from devlint.tracer.logic.values import NONE, Operand, Value
from devlint.tracer.python import builtins
from devlint.tracer.python.arguments import Arguments, Partial
from devlint.tracer.python.objects import External

if TYPE_CHECKING:
    from devlint.tracer.tracer import Tracer


def call_external(t: Tracer, function: External, arguments: Arguments) -> Value | None:
    name = function.qualified
    if (api := t.known.apis.get(name)) is not None:
        if not (api.returns == "available" and "PYTORCH_NVML_BASED_CUDA_CHECK" in t.process.fields):
            t.reach(api.reaches, arguments.site)
        return MODELS[api.model](t, api, arguments)
    if name.startswith("builtins."):
        return builtins.call(t, function.name, arguments)
    if function.name == "from_pretrained":
        devices.call(t, t.known.apis["transformers.from_pretrained"], arguments)
    if network := networks.build(t, name, arguments):
        return network
    if name.startswith("torch."):
        return tensors.call_function(t, t.known.apis["torch.*"], arguments, name)
    return None


def call_method(t: Tracer, receiver: Operand, name: str, arguments: Arguments) -> Value | None:
    owner = receiver.value
    if type(owner) is Parser:
        return options.call_method(t, owner, name, arguments)
    if isinstance(owner, processes.StartContext | processes.Pool):
        return processes.call_method(t, owner, name, arguments)
    if isinstance(owner, Network):
        return networks.call_method(t, owner, receiver.site, name, arguments)
    if name == "add_argument":
        return options.add_argument(t, None, arguments)
    return (
        devices.call_method(t, receiver, name)
        or checkpoints.call_method(owner, name)
        or tensors.call_method(t, receiver, name, arguments)
    )


def _exit(t: Tracer, api: Api, arguments: Arguments) -> Value:
    t.stop()
    return NONE


MODELS: dict[str, Callable[[Tracer, Api, Arguments], Value]] = {
    "": devices.call,
    "command": commands.run,
    "data-loader": processes.data_loader,
    "default-device": devices.set_default,
    "exit": _exit,
    "first-argument": lambda t, api, arguments: arguments.first,
    "group-rank": processes.group_rank,
    "load": checkpoints.load,
    "nvml": nvml.get_handle,
    "parameter": tensors.parameter,
    "partial": lambda t, api, arguments: Partial(arguments),
    "parser": options.new_parser,
    "pool": processes.pool,
    "process": processes.process,
    "process-group": processes.process_group,
    "read-variable": environment.get,
    "remove-variable": environment.pop,
    "require-launcher": processes.require_launcher,
    "restore-rng": checkpoints.restore_rng,
    "strip-prefix": checkpoints.strip_prefix,
    "save": checkpoints.save,
    "spawn": processes.spawn,
    "start-method": processes.start_method,
    "tensor-function": lambda t, api, arguments: tensors.call_function(t, api, arguments, api.name),
    "torch-device": devices.construct,
    "update-variables": environment.update,
    "wrapper": networks.wrap,
    "write-variable": environment.put,
}
