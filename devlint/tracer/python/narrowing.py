"""Drops the alternatives of a variable that a test has just ruled out.

The path condition usually does that. But once the guards are long or abbreviated, only the solver could
tell: after `if device != "disk"`, the variable would still seem able to hold "disk".
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import libcst as cst

from devlint.syntax.nodes import descendants, dotted_name
from devlint.syntax.sites import Site
from devlint.tracer.logic.conditions import ALWAYS, NEVER, Condition
from devlint.tracer.logic.values import Choice, Operand, Symbol, Value, constant, maybe, string_of
from devlint.tracer.python import builtins, members, operators, strings
from devlint.tracer.python.arguments import Arguments
from devlint.tracer.python.objects import ANY_KEY, Mapping
from devlint.tracer.python.state import State


def assume(t: State, test: cst.BaseExpression, outcome: bool) -> None:
    if type(test) is cst.UnaryOperation and type(test.operator) is cst.Not:
        assume(t, test.expression, not outcome)
    elif type(test) is cst.BooleanOperation and (type(test.operator) is cst.And) == outcome:
        assume(t, test.left, outcome)
        assume(t, test.right, outcome)
    elif type(test) is cst.Name:
        _keep(t, test, test, _constant_truth, outcome)
    elif type(test) is cst.Comparison and len(test.comparisons) == 1:
        kind, site = type(test.comparisons[0].operator), t.site(test)
        other = test.comparisons[0].comparator
        _keep(t, test.left, other, lambda option, known: operators.compare(t, kind, option, known, site), outcome)
        if kind is (cst.NotIn if outcome else cst.In):
            _forget_if_filtered(t, test.left, other)
    elif type(test) is cst.Call and dotted_name(test.func) == "isinstance" and len(test.args) == 2:
        variable, classes = (argument.value for argument in test.args)
        _keep(t, variable, classes, lambda option, known: builtins.is_instance(t, option, known), outcome)
    elif type(test) is cst.Call and type(test.func) is cst.Attribute and len(test.args) == 1:
        method, argument, site = test.func.attr.value, test.args[0], t.site(test)
        if not argument.star and argument.keyword is None:
            _keep(t, test.func.value, argument.value, partial(_string_answer, t, method, site), outcome)


def _forget_if_filtered(t: State, variable: cst.CSTNode, table: cst.CSTNode) -> None:
    """After `if name in aliases: return`, a constant gets no further if a table of unknown names holds it."""
    held = t.frame.scope.fields.get(variable.value) if type(variable) is cst.Name else None
    if held is None or string_of(held) is None or any(type(node) is cst.Call for node in descendants(table)):
        return
    container = t.evaluate(table)
    has_unknown_keys = isinstance(container, Mapping) and (container.is_open or ANY_KEY in container.fields)
    if has_unknown_keys or type(container) is Symbol:
        members.bind(t, dotted_name(variable), Symbol())


def _constant_truth(option: Value, whole: Value) -> Condition:
    known = constant(option)
    return maybe() if known is None else ALWAYS if known.value else NEVER


def _string_answer(t: State, method: str, site: Site, option: Value, argument: Value) -> Condition:
    """Whether `option.method(argument)` is true. Only a constant string is asked, since asking it has no effects."""
    if string_of(option) is None:
        return maybe()
    answer = strings.call_method(option, method, Arguments(site, [Operand(argument, site)]))
    return maybe() if answer is None else operators.truth(t, Operand(answer, site))


def _keep(
    t: State, variable: cst.CSTNode, other: cst.CSTNode, question: Callable[[Value, Value], Condition], outcome: bool
) -> None:
    held = t.frame.scope.fields.get(variable.value) if type(variable) is cst.Name else None
    value = held and t.narrow(held)
    if type(value) is not Choice or any(type(node) is cst.Call for node in descendants(other)):
        return  # A call must not be run a second time.
    known, ruled_out = t.evaluate(other), NEVER if outcome else ALWAYS
    kept = [(guard, option) for guard, option in value.options if question(option, known) is not ruled_out]
    if len(kept) < len(value.options):
        members.bind(t, dotted_name(variable), Choice(kept) if kept else Symbol())
