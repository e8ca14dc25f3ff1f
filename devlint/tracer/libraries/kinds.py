"""Tests of which kind a device is, where that is not known: `"cuda" in str(place)`.

The outcome is named as a tensor's own `is_cuda` or `is_cpu` is, which tells the rules that it depends on the hardware.
"""

from __future__ import annotations

from devlint.tracer.libraries.objects import Device
from devlint.tracer.libraries.state import DeviceState
from devlint.tracer.logic.conditions import ALWAYS, NEVER, Condition
from devlint.tracer.logic.values import Const, Operand, Symbol, Text, Value, string_of
from devlint.tracer.python import operators, strings
from devlint.tracer.python.arguments import Arguments

_NAMES = {"gpu": "is_cuda", "cpu": "is_cpu"}


def _kind_spelled(t: DeviceState, text: str | None) -> str | None:
    grammar, word = t.known.grammars["torch"], (text or "").removesuffix(":")
    if ":" in word:
        return None  # One card, and not a kind.
    return "gpu" if grammar.gpu.fullmatch(word) else "cpu" if grammar.cpu.fullmatch(word) else None


def _named(outcome: Symbol, kind: str) -> Symbol:
    outcome.name = _NAMES[kind]
    return outcome


def contains(t: DeviceState, container: Value, word: str) -> Condition | None:
    kind = _kind_spelled(t, word)
    if kind is None:
        return None
    if type(container) is Symbol:
        return _named(container.computed(("has", word)), kind).test("is-true")
    shown = container.parts[0] if type(container) is Text and len(container.parts) == 1 else None
    if not isinstance(shown, Operand) or ":" in word:
        return None

    def shows(value: Value) -> Condition:
        if type(value) is Device and value.kind is not None:
            return ALWAYS if value.kind == kind else NEVER
        if type(value) is Const:
            return ALWAYS if word in str(value.value) else NEVER
        unknown = value.unseen if type(value) is Device else value if isinstance(value, Symbol) else Symbol()
        return _named(unknown.computed(("shows", word)), kind).test("is-true")

    return operators.holds_for(shown.value, shows)


def starts_with(t: DeviceState, receiver: Value, arguments: Arguments) -> Value | None:
    kind = _kind_spelled(t, string_of(arguments.first))
    if kind is None or not isinstance(receiver, Symbol | Text):
        return None
    outcome = strings.call_method(receiver, "startswith", arguments)
    return _named(outcome, kind) if type(outcome) is Symbol and outcome is not receiver else outcome


def equals_device(unknown: Symbol, device: Device) -> Condition | None:
    if device.kind not in _NAMES:
        return None
    outcome = unknown.computed(("is", device.kind, device.index and device.index.site))
    return _named(outcome, device.kind).test("is-true")
