"""An option or a parameter is either whatever the user passes or its default."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from devlint.tracer.libraries.objects import Device
from devlint.tracer.libraries.state import DeviceState
from devlint.tracer.logic import solver
from devlint.tracer.logic.conditions import Condition, Test, all_of
from devlint.tracer.logic.items import Items
from devlint.tracer.logic.values import Const, Symbol, Value, alternatives
from devlint.tracer.python import strings


class Possibility(NamedTuple):
    guard: Condition
    value: Value
    default_of: Symbol | None = None


def possibilities(t: DeviceState, value: Value) -> Iterator[Possibility]:
    """Each alternative of a value, and each default that can get this far."""
    for guard, option in alternatives(t.narrow(value)):
        yield Possibility(guard, option)
        if isinstance(option, Symbol) and option.default is not None:
            for default_guard, default in alternatives(option.default):
                yield from _default(t, option, all_of((guard, default_guard)), default)


def _default(t: DeviceState, symbol: Symbol, guard: Condition, default: Value) -> Iterator[Possibility]:
    subject = symbol.subject
    if type(default) is Const:
        if solver.possible_with([*t.path.conditions, guard], subject, default.value):
            marked = Const(default.value, default.site, is_default=True)
            yield Possibility(guard & Test(subject, "equals", default.value), _converted_like(symbol, marked), subject)
    elif isinstance(default, Symbol) and default.space is not None:
        yield Possibility(guard, _converted_like(symbol, default), subject)
    elif isinstance(default, Items | Device) and symbol is subject and not subject.is_tested:
        yield Possibility(guard, default, subject)


def _converted_like(symbol: Symbol, default: Const | Symbol) -> Value:
    if symbol is symbol.subject:
        return default
    if symbol.form == "int":
        return strings.as_integer(default)
    return default.converted(str(default.value)) if isinstance(default, Const) else default.converted("str")
