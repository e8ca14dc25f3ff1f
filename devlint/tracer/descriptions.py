"""Values and facts in words, for `devlint debug` and for the tests of the tracer."""

from __future__ import annotations

from dataclasses import fields

from devlint.knowledge import Api
from devlint.syntax.sites import Site, TextRange
from devlint.tracer.facts import Fact
from devlint.tracer.libraries.objects import Device, Network, Tensor, Wrapper
from devlint.tracer.logic.conditions import Condition, Junction, Test
from devlint.tracer.logic.items import Items, latest
from devlint.tracer.logic.values import Choice, Const, Flag, Operand, Symbol, Text, Value
from devlint.tracer.python.objects import Absent, Class, External, Function, Instance, Mapping, Module

_DEEPEST = 4
_MOST_CONDITIONS = 4
_RELATIONS = {("equals", True): "==", ("equals", False): "!=", ("is-below", True): "<", ("is-below", False): ">="}


def describe(value: Value, depth: int = _DEEPEST) -> str:
    """`?` is unknown, `<NAME>` comes from that option, variable or call, and `|` divides alternatives."""
    if depth == 0:
        return "..."

    def inner(held: Value) -> str:
        return describe(latest(held), depth - 1)

    if isinstance(value, Choice):
        return " | ".join(sorted({describe(option, depth) for _, option in value.options}))
    if isinstance(value, Const):
        return repr(value.value)
    if isinstance(value, Symbol):
        return _describe_symbol(value)
    if isinstance(value, Text):
        return (
            'f"' + "".join(part if isinstance(part, str) else f"{{{inner(part.value)}}}" for part in value.parts) + '"'
        )
    if isinstance(value, Items):
        listed = ", ".join([*(inner(item.value) for item in value.known), *([] if value.is_exact else ["..."])])
        return f"({listed})" if value.is_tuple else f"[{listed}]"
    if isinstance(value, Mapping):
        entries = [f"{key!r}: {inner(held)}" for key, held in value.fields.items()]
        return "{" + ", ".join([*entries, *(["..."] if value.is_open else [])]) + "}"
    if isinstance(value, Device):
        return (value.kind or "device") + (f":{inner(value.index.value)}" if value.index else "")
    if isinstance(value, Tensor):
        return f"tensor on {inner(value.device)}"
    return _describe_object(value)


def _describe_symbol(symbol: Symbol) -> str:
    if isinstance(symbol, External):
        return symbol.qualified
    if isinstance(symbol, Absent):
        return "absent"
    return "?" if symbol.origin is None else f"<{symbol.origin.name}>"


def _describe_object(value: Value) -> str:
    if isinstance(value, Wrapper):
        return value.name
    if isinstance(value, Instance):
        return f"{value.of.name if value.of else 'network' if isinstance(value, Network) else 'object'}()"
    if isinstance(value, Flag):
        return f"({describe_condition(value.condition)})"
    if isinstance(value, Function):
        return f"def {value.definition.name}"
    if isinstance(value, Module):
        return f"module {value.tree.source.path.name}"
    return f"class {value.name}" if isinstance(value, Class) else type(value).__name__.lower()


def describe_condition(condition: Condition) -> str:
    if isinstance(condition, Junction):
        parts = map(_as_part, condition.parts)
        return (" and " if condition.needs_all else " or ").join(parts) or str(condition.needs_all)
    assert isinstance(condition, Test)
    name, operand = condition.subject.name or "?", condition.operand
    if condition.relation == "is-true":
        return name if condition.holds else f"not {name}"
    shown = operand.name or "?" if isinstance(operand, Symbol) else repr(operand)
    return f"{name} {_RELATIONS[condition.relation, condition.holds]} {shown}"


def _as_part(condition: Condition) -> str:
    return f"({describe_condition(condition)})" if condition.size > 1 else describe_condition(condition)


def describe_fact(fact: Fact) -> str:
    details = ((field.name, _detail(getattr(fact, field.name))) for field in fields(fact)[2:])
    when, notes = fact.when, [f"{name}={text}" for name, text in details if text]
    # The latest conditions are those around the line itself.
    conditions = [_as_part(condition) for condition in when.path.conditions if condition.about]
    shown = ["..."] * (len(conditions) > _MOST_CONDITIONS) + conditions[-_MOST_CONDITIONS:]
    notes += [f"if {' and '.join(shown)}"] if shown else []
    notes += [f"[synthetic call of {when.context.root.name}]"] if when.context.root else []
    return " ".join([type(fact).__name__, *notes, *(["[unreachable]"] if when.is_unreachable else [])])


def _detail(detail: object) -> str:
    if isinstance(detail, Operand | Value):
        return describe(detail.value if isinstance(detail, Operand) else detail)
    if isinstance(detail, Api):
        return detail.name
    return str(detail) if detail and isinstance(detail, str | int) and not isinstance(detail, Site | TextRange) else ""
