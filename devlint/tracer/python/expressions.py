"""Evaluates expressions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import libcst as cst

from devlint.syntax.nodes import string_value
from devlint.tracer.logic.items import Items, latest
from devlint.tracer.logic.values import NONE, Const, Flag, Operand, Symbol, Value, for_each, one_of
from devlint.tracer.python import (
    calls,
    comprehensions,
    functions,
    mappings,
    members,
    narrowing,
    operators,
    sequences,
    strings,
)
from devlint.tracer.python.arguments import Arguments
from devlint.tracer.python.objects import External, Function, Mapping
from devlint.tracer.python.state import State

_KEYWORDS = {"None": None, "True": True, "False": False}
_LITERALS = {cst.Integer, cst.Float, cst.SimpleString}


def evaluate(t: State, node: cst.CSTNode) -> Value:
    handler = _HANDLERS.get(type(node))
    return handler(t, node) if handler else Symbol()


def _name(t: State, node: cst.Name) -> Value:
    if node.value in _KEYWORDS:
        return Const(_KEYWORDS[node.value], t.site(node))
    value = members.find(t, node.value)
    return value if type(value) is Symbol else _noting_reference(t, members.follow(t, value), node)


def _attribute(t: State, node: cst.Attribute) -> Value:
    owner = t.operand(node.value)
    t.hooks.member_used(owner, node.attr.value, node)
    return _noting_reference(t, members.attribute(t, owner.value, node.attr.value, node), node)


def _noting_reference(t: State, value: Value, node: cst.CSTNode) -> Value:
    return t.hooks.referred_to(value, t.site(node)) if type(value) is External else value


def _subscript(t: State, node: cst.Subscript) -> Value:
    container = t.operand(node.value)
    key = members.subscript_key(t, node)
    t.hooks.indexing(container, key, t.site(node))
    return t.narrow(for_each(container.value, lambda option: members.entry(t, option, key, t.site(node))))


def _integer(t: State, node: cst.Integer) -> Value:
    return Const(int(node.value, 0), t.site(node)) if len(node.value) < 20 else Symbol()


def _float(t: State, node: cst.Float) -> Value:
    return Const(float(node.value), t.site(node))


def _string(t: State, node: cst.SimpleString) -> Value:
    text = string_value(node)
    return Symbol() if text is None else Const(text, t.site(node))


def _display(t: State, node: cst.List | cst.Tuple | cst.Set) -> Value:
    known: list[Operand] = []
    is_exact = len(node.elements) <= sequences.MOST_ITEMS
    for element in node.elements:
        if not is_exact and type(element.value) in _LITERALS:
            continue
        item = t.operand(element.value)
        if type(element) is not cst.StarredElement:
            known.append(item)
        elif type(item.value) is Items:
            known += item.value.known
            is_exact &= item.value.is_exact
        else:
            known.append(Operand(sequences.element(t, item.value), item.site))
            is_exact = False
    return Items(
        known[: sequences.MOST_ITEMS],
        is_exact and len(known) <= sequences.MOST_ITEMS,
        is_tuple=type(node) is cst.Tuple,
        born=t.store.birth(),
    )


def _dictionary(t: State, node: cst.Dict) -> Value:
    mapping = Mapping(t.store.birth())
    for position, element in enumerate(node.elements):
        if isinstance(element, cst.DictElement):
            mappings.set_entry(t, mapping, evaluate(t, element.key), t.operand(element.value))
        elif position == 0:
            mapping = mappings.merged(t, t.operand(element.value))
        else:
            mappings.update(t, mapping, t.operand(element.value))
    return mapping


def _conditional(t: State, node: cst.IfExp) -> Value:
    condition = operators.test(t, node.test)
    if (decided := t.path.decide(condition)) is not None and t.in_entry:
        with t.isolated():
            t.is_unreachable = True
            evaluate(t, node.orelse if decided else node.body)

    def arm(chosen: cst.BaseExpression, outcome: bool) -> Value:
        narrowing.assume(t, node.test, outcome)
        return evaluate(t, chosen)

    arms = [(condition, lambda: arm(node.body, True)), (condition.negation, lambda: arm(node.orelse, False))]
    return t.hooks.branch(arms, node.test)


def _boolean(t: State, node: cst.BooleanOperation) -> Value:
    left = t.operand(node.left)
    is_true = operators.truth(t, left)
    goes_on = is_true if type(node.operator) is cst.And else is_true.negation
    stopped = Const(type(node.operator) is cst.Or) if type(left.value) is Flag else left.value
    return t.branch([(goes_on, lambda: evaluate(t, node.right)), (goes_on.negation, lambda: t.narrow(stopped))])


def _unary(t: State, node: cst.UnaryOperation) -> Value:
    if type(node.operator) is cst.Not:
        return operators.as_value(operators.test(t, node))
    value = evaluate(t, node.expression)
    if type(node.operator) is cst.Minus and type(value) is Const and isinstance(value.value, int | float):
        return Const(-value.value, t.site(node))
    return t.hooks.arithmetic("Minus", [Operand(value, t.site(node))], t.site(node)) or Symbol()


def _binary(t: State, node: cst.BinaryOperation) -> Value:
    operator = type(node.operator).__name__
    return operators.arithmetic(t, operator, t.operand(node.left), t.operand(node.right), t.site(node))


def _walrus(t: State, node: cst.NamedExpr) -> Value:
    value = t.operand(node.value)
    members.assign(t, node.target, value, t.site(node))
    return value.value


def _lambda(t: State, node: cst.Lambda) -> Value:
    module = t.frame.module
    function = Function(module.tree.definition(t.frame.fragment, node), module, t.frame.scope)
    if module is t.entry:
        t.defined.setdefault(function.definition, function)
    return function


def _yield(t: State, node: cst.Yield) -> Value:
    if isinstance(node.value, cst.From):
        value = sequences.element(t, evaluate(t, node.value.item))
    else:
        value = NONE if node.value is None else evaluate(t, node.value)
    functions.note_yield(t, Operand(value, t.site(node)), is_single=not isinstance(node.value, cst.From))
    return Symbol()


def evaluate_call(t: State, node: cst.Call, is_discarded: bool = False) -> Value:
    if type(node.func) is cst.Attribute:
        receiver = t.operand(node.func.value)
        t.hooks.member_used(receiver, node.func.attr.value, node.func)
        result = calls.call_method(t, receiver, node.func.attr.value, evaluate_arguments(t, node, is_discarded))
    else:
        result = calls.call(t, evaluate(t, node.func), evaluate_arguments(t, node, is_discarded))
    return latest(result)


def evaluate_arguments(t: State, node: cst.Call, is_discarded: bool = False) -> Arguments:
    arguments = Arguments(t.site(node), is_discarded=is_discarded)
    for argument in node.args:
        operand = t.operand(argument.value)
        value = sequences.as_items(operand.value) if argument.star == "*" else operand.value
        if argument.keyword is not None:
            arguments.keywords[argument.keyword.value] = operand
        elif argument.star == "**":
            arguments.add_keywords(operand)
        elif argument.star and type(value) is Items and value.is_exact and not arguments.is_open:
            arguments.positional += value.known
        elif argument.star or arguments.is_open:
            # Its position is unknown. It is kept, under a key that is no name, to show that it was passed.
            spread = one_of([item.value for item in value.known]) if argument.star and type(value) is Items else value
            arguments.keywords[f"*{len(arguments.keywords)}"] = Operand(spread, operand.site)
            arguments.is_open = True
        else:
            arguments.positional.append(operand)
    return arguments


_HANDLERS: dict[type, Callable[[State, Any], Value]] = {
    cst.Name: _name,
    cst.Attribute: _attribute,
    cst.Subscript: _subscript,
    cst.Call: evaluate_call,
    cst.Integer: _integer,
    cst.Float: _float,
    cst.SimpleString: _string,
    cst.FormattedString: strings.formatted,
    cst.ConcatenatedString: strings.concatenated,
    cst.List: _display,
    cst.Tuple: _display,
    cst.Set: _display,
    cst.Dict: _dictionary,
    cst.ListComp: comprehensions.evaluate,
    cst.SetComp: comprehensions.evaluate,
    cst.GeneratorExp: comprehensions.evaluate,
    cst.DictComp: comprehensions.evaluate,
    cst.IfExp: _conditional,
    cst.BooleanOperation: _boolean,
    cst.UnaryOperation: _unary,
    cst.BinaryOperation: _binary,
    cst.Comparison: operators.comparison_value,
    cst.NamedExpr: _walrus,
    cst.Lambda: _lambda,
    cst.Await: lambda t, node: evaluate(t, node.expression),
    cst.Yield: _yield,
}
