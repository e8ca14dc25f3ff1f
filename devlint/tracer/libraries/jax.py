"""JAX's lists of devices, which hold GPUs only if the program has not asked for something else."""

from __future__ import annotations

from devlint.knowledge import Api
from devlint.tracer.libraries import devices
from devlint.tracer.libraries.state import DeviceState
from devlint.tracer.logic.values import NONE, Symbol, Value, alternatives, string_of
from devlint.tracer.python import strings
from devlint.tracer.python.arguments import Arguments

_OFF_GPU = "jax-off-gpu"
_HOST_FLAG = "xla_force_host_platform_device_count"


def list_devices(t: DeviceState, api: Api, arguments: Arguments) -> Value:
    is_off_gpu = _OFF_GPU in t.passed or any(
        _turns_from_gpus(t, name.lower(), value) for name, value in t.process.fields.items() if isinstance(name, str)
    )
    return Symbol() if is_off_gpu and not arguments.operands else devices.result_of(t, api, arguments)


def set_option(t: DeviceState, api: Api, arguments: Arguments) -> Value:
    if _turns_from_gpus(t, string_of(arguments.value(0, "name")) or "", arguments.value(1, "val") or NONE):
        t.reach([_OFF_GPU], arguments.site)
    return NONE


def _turns_from_gpus(t: DeviceState, option: str, value: Value) -> bool:
    words = t.known.words
    texts = (strings.outline(each) for _, each in alternatives(value))
    if option in words["jax-platform-options"]:  # The first of a list is the default back end.
        return any(text and text.partition(",")[0] not in words["jax-gpu-platforms"] for text in texts)
    return option in words["jax-host-options"] or (option == "xla_flags" and any(_HOST_FLAG in text for text in texts))
