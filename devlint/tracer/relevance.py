"""Which calls are worth following. Most of a program has nothing to do with devices."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import TYPE_CHECKING

from devlint.syntax.parsing import Definition
from devlint.tracer.libraries.objects import Device, Namespace, Network, Parser, Tensor, Wrapper, WrapperState
from devlint.tracer.logic.conditions import NEVER
from devlint.tracer.logic.values import Symbol, Value, alternatives, string_of
from devlint.tracer.python.arguments import Arguments
from devlint.tracer.python.objects import Function, Instance, Mapping

if TYPE_CHECKING:
    from devlint.tracer.tracer import Tracer

_DEEPEST = 12
_MOST_VISITS = 6
_TINY_LINES = 2
_SHORT_LINES = 12
_LONG_LINES = 40
# A function of another module is followed for these words, and one of the file itself for the weaker ones too.
_STRONG_WORDS = (
    *("cuda", "gpu", "rank", "_device", "visible_", "dataparallel", "process_group", "spawn(", "start_method"),
    *("add_argument", "_args(", "torch.save", "default_tensor"),
)
_WEAK_WORDS = ("device", "environ", "getenv", "distributed", ".to(", ".numpy(", ".module")
_CHOOSES = re.compile(r"set_device|VISIBLE_DEVICES|LOCAL_RANK|init_process_group")
_DEVICE_NAME = re.compile(r"cuda|gpu|device|rank|distributed|parallel|ddp|world|available", re.IGNORECASE)


def names_device(name: str) -> bool:
    return _DEVICE_NAME.search(name) is not None


def may_choose_device(definition: Definition) -> bool:
    return _CHOOSES.search(definition.code) is not None


def tests_hardware(definition: Definition) -> bool:
    return "is_available" in definition.code or "device_count" in definition.code


@lru_cache(maxsize=4096)
def mentions_devices(code: str, *, weakly: bool) -> bool:
    lowered = code.lower()
    return any(word in lowered for word in _STRONG_WORDS) or (weakly and any(word in lowered for word in _WEAK_WORDS))


def is_worth_following(t: Tracer, function: Function, arguments: Arguments) -> bool:
    definition = function.definition
    if t.is_unreachable or not t.is_alive or definition in t.stack or len(t.stack) >= _DEEPEST:
        return False
    is_own = function.module is t.entry
    if is_own and definition not in t.entered and t.context.root is None:
        return True
    if t.work_left <= 0 or t.visits.get(definition, 0) >= _MOST_VISITS:
        return False
    lines, is_synthetic = definition.code.count("\n"), t.context.root is not None
    if definition.name == "__init__" and is_synthetic:
        is_base = t.frame.receiver is arguments.first
        if is_base and is_own:
            return True
        if not is_base and isinstance(arguments.first, Network):
            return False  # A layer is traced by itself, if it can have a finding.
    if lines <= (_SHORT_LINES if is_own else _TINY_LINES) or any(_matters(value, is_own) for value in arguments.values):
        return True
    if is_synthetic and not is_own and lines > _LONG_LINES:
        return False  # Its own file's trace covers it, so only a helper's result is of use here.
    return mentions_devices(definition.code, weakly=is_own) or (lines <= _SHORT_LINES and definition.name == "__init__")


def _matters(value: Value, is_own: bool) -> bool:
    for _, option in alternatives(value):
        if isinstance(option, Wrapper | WrapperState | Namespace | Parser) or _is_on_gpu(option):
            return True
        if isinstance(option, Tensor | Device) and is_own:
            return True
        if isinstance(option, Symbol) and (option.space is not None or (is_own and option.is_tensor)):
            return True
        if isinstance(option, Symbol) and option.origin is not None and option.origin.on_gpu is not NEVER:
            return True
        if isinstance(option, Mapping | Instance):
            held = (held for field in option.fields.values() for _, held in alternatives(field))
            if any(isinstance(item, Wrapper | WrapperState | Namespace) for item in held):
                return True
        if (string_of(option) or "").startswith("cuda"):
            return True
    return False


def _is_on_gpu(value: Value) -> bool:
    placements = alternatives(value.device if type(value) is Tensor else value)
    return any(type(device) is Device and device.kind == "gpu" for _, device in placements)
