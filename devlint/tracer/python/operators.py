"""Truth, comparison and arithmetic."""

from __future__ import annotations

import operator as python
from collections.abc import Callable
from typing import Any

import libcst as cst

from devlint.syntax.sites import Site
from devlint.tracer.logic.conditions import ALWAYS, NEVER, Condition, all_of, any_of
from devlint.tracer.logic.items import Items
from devlint.tracer.logic.values import (
    Choice,
    Const,
    Flag,
    Operand,
    Symbol,
    Text,
    Value,
    alternatives,
    bounded,
    choose,
    constant,
    depending_on,
    integer_of,
    maybe,
)
from devlint.tracer.python import mappings, sequences, strings
from devlint.tracer.python.objects import Class, External, Function, Mapping
from devlint.tracer.python.state import State

_FOLDED: dict[str, Callable[[Any, Any], object]] = {
    "Add": python.add,
    "Subtract": python.sub,
    "Multiply": python.mul,
    "FloorDivide": python.floordiv,
    "Modulo": python.mod,
}
_LARGEST_FOLDED = 1 << 32
_MOST_PAIRS = 16


def test(t: State, node: cst.BaseExpression) -> Condition:
    """The condition under which an expression is true."""
    if type(node) is cst.UnaryOperation and type(node.operator) is cst.Not:
        return test(t, node.expression).negation
    if type(node) is not cst.BooleanOperation:
        return truth(t, t.operand(node))
    is_and, left = type(node.operator) is cst.And, test(t, node.left)
    goes_on = left if is_and else left.negation
    if t.path.decide(goes_on) is False:
        return NEVER if is_and else ALWAYS
    path, t.path = t.path, t.path.assuming(goes_on)
    right = test(t, node.right)
    t.path = path
    return bounded(all_of((left, right)) if is_and else any_of((left, right)))


def truth(t: State, operand: Operand) -> Condition:
    return holds_for(operand.value, lambda value: _truth(t, value, operand.site))


def _truth(t: State, value: Value, site: Site) -> Condition:
    if type(value) is Flag:
        return value.condition
    if (known := constant(value)) is not None:
        return _certainly(known.value)
    if (modelled := t.hooks.truth(Operand(value, site))) is not None:
        return modelled
    if type(value) is External and value.name == "TYPE_CHECKING":
        return NEVER
    if isinstance(value, Symbol):
        return value.test("is-true")
    if type(value) is Items:
        return sequences.has_elements(t, Operand(value, site))
    return ALWAYS if isinstance(value, Text | Function | Class) else maybe()


def holds_for(value: Value, question: Callable[[Value], Condition]) -> Condition:
    if type(value) is not Choice:
        return question(value)
    answers = [(guard, question(option)) for guard, option in value.options]
    if all(answer is answers[0][1] for _, answer in answers):
        return answers[0][1]
    return bounded(any_of(all_of(answer) for answer in answers))


def _certainly(outcome: object) -> Condition:
    return ALWAYS if outcome else NEVER


def unknown_test(*values: Value) -> Condition:
    return depending_on(values).test("is-true")


def as_value(condition: Condition) -> Value:
    return Const(condition is ALWAYS) if condition is ALWAYS or condition is NEVER else Flag(condition)


def comparison_value(t: State, node: cst.Comparison) -> Value:
    site, left, conditions = t.site(node), t.operand(node.left), []
    for target in node.comparisons:
        right, kind = t.operand(target.comparator), type(target.operator)
        if (elementwise := t.hooks.compared(target.operator, left, right, site)) is not None:
            return elementwise
        conditions.append(compare(t, kind, left.value, right.value, site))
        left = right
    return as_value(all_of(conditions))


def compare(t: State, kind: type, left: Value, right: Value, site: Site) -> Condition:
    if kind in (cst.Equal, cst.Is, cst.NotEqual, cst.IsNot):
        condition = equals(t, left, right)
    elif kind in (cst.In, cst.NotIn):
        condition = holds_for(right, lambda container: contains(t, container, left, site))
    else:
        low, high = (left, right) if kind in (cst.LessThan, cst.GreaterThanEqual) else (right, left)
        condition = holds_for(low, lambda one: holds_for(high, lambda other: _is_below(one, other)))
    is_negated = kind in (cst.NotEqual, cst.IsNot, cst.NotIn, cst.GreaterThanEqual, cst.LessThanEqual)
    return condition.negation if is_negated else condition


def equals(t: State, left: Value, right: Value) -> Condition:
    return holds_for(left, lambda one: holds_for(right, lambda other: _equals(t, one, other)))


def _equals(t: State, left: Value, right: Value) -> Condition:
    if left is right:
        return ALWAYS
    if constant(left) is not None:
        left, right = right, left
    known, also_known = constant(right), constant(left)
    if known is not None and also_known is not None:
        return _certainly(known.value == also_known.value)
    if known is not None and isinstance(known.value, bool):
        is_true = (
            left.condition if type(left) is Flag else left.test("is-true") if isinstance(left, Symbol) else maybe()
        )
        return is_true if known.value else is_true.negation
    if known is not None and isinstance(left, Symbol):
        is_spelled_out = left.form == "str" and left.subject.form != "str" and isinstance(known.value, str)
        if is_spelled_out and (number := integer_of(strings.as_integer(known))) is not None:
            return left.test("equals", number)  # `str(gpu)` is tested as `gpu` itself.
        return NEVER if known.value is None and left.form and left.default is None else left.test("equals", known.value)
    if known is not None and known.value is None:
        return NEVER
    if known is not None and type(left) is Text:
        return maybe() if strings.can_spell(left, known.value) else NEVER
    if (modelled := t.hooks.equals(left, right)) is not None:
        return modelled
    if (item := _only_item(left)) is not None and (other_item := _only_item(right)) is not None:
        return equals(t, item, other_item)  # As in `devices == [-1]`. Longer ones may be sets, which have no order.
    if isinstance(left, External) and isinstance(right, External):
        # Other names, such as `torch.long` and `torch.int64`, may be two for one thing.
        are_distinct = all(
            side.qualified in t.known.apis or side.qualified.startswith("builtins.") for side in (left, right)
        )
        apis = (t.known.apis.get(side.qualified) for side in (left, right))
        is_of_wrapper = any(api and api.model == "wrapper" for api in apis) and left.name != right.name
        return NEVER if are_distinct or is_of_wrapper else maybe()
    if isinstance(left, Symbol) and isinstance(right, Symbol):
        return left.test("equals", right)
    return unknown_test(left, right)


def _only_item(value: Value) -> Value | None:
    return value.known[0].value if type(value) is Items and value.is_exact and len(value.known) == 1 else None


def _is_below(low: Value, high: Value) -> Condition:
    low_number, high_number = integer_of(low), integer_of(high)
    if low_number is not None and high_number is not None:
        return _certainly(low_number < high_number)
    if isinstance(low, Symbol) and high_number is not None:
        return low.test("is-below", high_number)
    if isinstance(high, Symbol) and low_number is not None:
        return high.test("is-below", low_number + 1).negation
    if isinstance(low, Symbol) and isinstance(high, Symbol):
        return low.test("is-below", high)
    return unknown_test(low, high)


def contains(t: State, container: Value, item: Value, site: Site) -> Condition:
    key = constant(item)
    if (modelled := t.hooks.contains(container, item, site)) is not None:
        return modelled
    if type(container) is Items and container.is_exact and container.known and not container.is_view:
        return bounded(any_of(equals(t, item, member.value) for member in container.known))
    if isinstance(container, Mapping) and key is not None:
        return mappings.has_key(container, key.value)
    if key is not None and isinstance(key.value, str) and isinstance(container, Const | Text):
        text = strings.outline(container)
        if key.value in text or constant(container) is not None or key.value.isalpha():
            return _certainly(key.value in text)
    if isinstance(container, Symbol) and key is not None:
        return container.computed(("has", key.value)).test("is-true")
    return unknown_test(container, item)


def arithmetic(t: State, operator: str, left: Operand, right: Operand, site: Site) -> Value:
    if combined := t.hooks.arithmetic(operator, [left, right], site):
        return combined
    lefts, rights = alternatives(left.value), alternatives(right.value)
    if len(lefts) * len(rights) > _MOST_PAIRS:
        return depending_on([left.value, right.value])
    return choose(
        (
            all_of((guard, other_guard)),
            _arithmetic(t, operator, Operand(one, left.site), Operand(other, right.site), site),
        )
        for guard, one in lefts
        for other_guard, other in rights
    )


def _arithmetic(t: State, operator: str, left: Operand, right: Operand, site: Site) -> Value:
    one, other = left.value, right.value
    numbers = integer_of(one), integer_of(other)
    if numbers[0] is not None and numbers[1] and operator in _FOLDED and abs(numbers[0] * numbers[1]) < _LARGEST_FOLDED:
        is_default = any(type(side) is Const and side.is_default for side in (one, other))
        return Const(_FOLDED[operator](*numbers), site, is_default)
    if operator == "Add" and (strings.is_string(one) or strings.is_string(other)):
        return strings.built([left, right], site)
    if operator == "Modulo" and type(one) is Const and isinstance(one.value, str):
        return strings.percent_formatted(one.value, right, site)
    if operator == "Add" and type(one) is Items:
        return sequences.joined(t, one, right)
    if operator == "BitOr" and (isinstance(one, Mapping) or isinstance(other, Mapping)):
        return mappings.merged(t, left, right)
    if operator == "Multiply" and type(one) is Items:
        return Items(one.known, is_exact=False)
    if operator in ("BitAnd", "BitOr") and type(one) is Flag and type(other) is Flag:
        return as_value((all_of if operator == "BitAnd" else any_of)((one.condition, other.condition)))
    result = depending_on([one, other])
    if operator == "Modulo" and isinstance(other, Symbol) and other.counts is not None:
        result.space, result.form = other.counts, "int"
    return result
