"""Evaluates expressions."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import libcst as cst

from devlint.syntax.nodes import string_value
from devlint.tracer.libraries import fallbacks
from devlint.tracer.libraries.objects import Tensor, Uncalled
from devlint.tracer.logic.values import Const, Flag, Items, Operand, Symbol, Value, constant, for_each, one_of
from devlint.tracer.python import calls, members, operators, sequences, strings
from devlint.tracer.python.arguments import Arguments
from devlint.tracer.python.objects import External, Function, Mapping, Scope

if TYPE_CHECKING:
    from devlint.tracer.tracer import Tracer

_KEYWORDS = {"None": None, "True": True, "False": False}
_LONGEST_DISPLAY = 64
_LITERALS = {cst.Integer, cst.Float, cst.SimpleString}


def evaluate(t: Tracer, node: cst.CSTNode) -> Value:
    handler = _HANDLERS.get(type(node))
    return handler(t, node) if handler else Symbol()


def _name(t: Tracer, node: cst.Name) -> Value:
    if node.value in _KEYWORDS:
        return Const(_KEYWORDS[node.value], t.site(node))
    return _noting_reference(t, members.follow(t, members.find(t, node.value)), node)


def _attribute(t: Tracer, node: cst.Attribute) -> Value:
    return _noting_reference(t, members.attribute(t, evaluate(t, node.value), node.attr.value, node), node)


def _noting_reference(t: Tracer, value: Value, node: cst.CSTNode) -> Value:
    if type(value) is External:
        api = t.known.apis.get(value.qualified)
        if api is not None and api.returns.endswith("available"):
            return Uncalled(value, t.site(node))
    return value


def _subscript(t: Tracer, node: cst.Subscript) -> Value:
    container = t.operand(node.value)
    key = members.subscript_key(t, node)
    return t.narrow(for_each(container.value, lambda option: members.entry(t, option, key, t.site(node))))


def _integer(t: Tracer, node: cst.Integer) -> Value:
    return Const(int(node.value, 0), t.site(node)) if len(node.value) < 20 else Symbol()


def _float(t: Tracer, node: cst.Float) -> Value:
    return Const(float(node.value), t.site(node))


def _string(t: Tracer, node: cst.SimpleString) -> Value:
    text = string_value(node)
    return Symbol() if text is None else Const(text, t.site(node))


def _display(t: Tracer, node: cst.List | cst.Tuple | cst.Set) -> Value:
    known: list[Operand] = []
    is_exact = len(node.elements) <= _LONGEST_DISPLAY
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
    return Items(known[:_LONGEST_DISPLAY], is_exact and len(known) <= _LONGEST_DISPLAY)


def _dictionary(t: Tracer, node: cst.Dict) -> Value:
    mapping = Mapping(t.store.now())
    for element in node.elements:
        item = t.operand(element.value)
        key = constant(evaluate(t, element.key)) if type(element) is cst.DictElement else None
        if key is not None:
            mapping.fields[key.value], mapping.sites[key.value] = item
        elif type(element) is not cst.DictElement and type(item.value) is Mapping:
            mapping.fields |= item.value.fields
            mapping.sites |= item.value.sites
            mapping.is_open |= item.value.is_open
        else:
            mapping.is_open = True
    return mapping


def _comprehension(t: Tracer, node: cst.ListComp | cst.SetComp | cst.GeneratorExp | cst.DictComp) -> Value:
    frame, outer = t.frame, t.frame.scope
    frame.scope = Scope(outer, t.store.now())
    frame.loops.append(None)
    first = t.operand(node.for_in.iter)
    is_plain = type(node) is not cst.DictComp and not node.for_in.ifs and node.for_in.inner_for_in is None
    if is_plain and type(first.value) is Items and first.value.is_exact and sequences.is_constant(first.value):
        made = [_produce(t, node, item) for item in first.value.known]
        result: Value = Items([item for item in made if item is not None], is_exact=True)
    else:
        with t.isolated():
            t.path = t.path.assuming(sequences.has_elements(t, first))
            sample = _produce(t, node, Operand(sequences.element(t, first.value), first.site))
        result = _collected(t, node, sample, sequences.length(t, first.value) if is_plain else None)
    frame.loops.pop()
    frame.scope = outer
    return result


def _produce(t: Tracer, node: cst.BaseSimpleComp | cst.DictComp, item: Operand) -> Operand | None:
    clause: cst.CompFor | None = node.for_in
    while clause is not None:
        if clause is not node.for_in:
            item = Operand(sequences.element(t, evaluate(t, clause.iter)), t.site(clause.iter))
        members.assign(t, clause.target, item, t.site(clause))
        for check in clause.ifs:
            condition = operators.test(t, check.test)
            if t.path.decide(condition) is False:
                return None
            t.path = t.path.assuming(condition)
        clause = clause.inner_for_in
    return t.operand(node.value if isinstance(node, cst.DictComp) else node.elt)


def _collected(
    t: Tracer, node: cst.BaseSimpleComp | cst.DictComp, sample: Operand | None, length: Value | None
) -> Value:
    if type(node) is cst.DictComp:
        mapping = Mapping(t.store.now(), is_open=True)
        if sample is not None:
            mapping.fields[members.ANY_KEY] = sample.value
        return mapping
    if sample is None:
        return Items([], is_exact=False)
    drops_only_blanks = all(type(check.test) is not cst.Comparison for check in node.for_in.ifs)
    if type(node) is cst.SetComp or not drops_only_blanks:
        sample = Operand(for_each(sample.value, sequences.reordered), sample.site)
    return Items([sample], is_exact=False, length=length)


def _conditional(t: Tracer, node: cst.IfExp) -> Value:
    condition = operators.test(t, node.test)
    if (decided := t.path.decide(condition)) is not None:
        with t.isolated():
            t.is_unreachable = True
            evaluate(t, node.orelse if decided else node.body)
    arms = [(condition, lambda: evaluate(t, node.body)), (condition.negation, lambda: evaluate(t, node.orelse))]
    return fallbacks.branch(t, arms, node.test)


def _boolean(t: Tracer, node: cst.BooleanOperation) -> Value:
    left = t.operand(node.left)
    is_true = operators.truth(t, left)
    goes_on = is_true if type(node.operator) is cst.And else is_true.negation
    stopped = Const(type(node.operator) is cst.Or) if type(left.value) is Flag else left.value
    return t.branch([(goes_on, lambda: evaluate(t, node.right)), (goes_on.negation, lambda: t.narrow(stopped))])


def _unary(t: Tracer, node: cst.UnaryOperation) -> Value:
    if type(node.operator) is cst.Not:
        return operators.as_value(operators.test(t, node))
    value = evaluate(t, node.expression)
    if type(node.operator) is cst.Minus and type(value) is Const and isinstance(value.value, int | float):
        return Const(-value.value, t.site(node))
    return value if type(value) is Tensor else Symbol()


def _binary(t: Tracer, node: cst.BinaryOperation) -> Value:
    operator = type(node.operator).__name__
    return operators.arithmetic(t, operator, t.operand(node.left), t.operand(node.right), t.site(node))


def _walrus(t: Tracer, node: cst.NamedExpr) -> Value:
    value = t.operand(node.value)
    members.assign(t, node.target, value, t.site(node))
    return value.value


def _lambda(t: Tracer, node: cst.Lambda) -> Value:
    module = t.frame.module
    function = Function(module.tree.definition(t.frame.fragment, node), module, t.frame.scope)
    if module is t.entry:
        t.defined.setdefault(function.definition, function)
    return function


def _yield(t: Tracer, node: cst.Yield) -> Value:
    if node.value is not None:
        evaluate(t, node.value.item if type(node.value) is cst.From else node.value)
    return Symbol()


def evaluate_call(t: Tracer, node: cst.Call, is_discarded: bool = False) -> Value:
    if type(node.func) is cst.Attribute:
        receiver = t.operand(node.func.value)
        return calls.call_method(t, receiver, node.func.attr.value, _arguments(t, node, is_discarded))
    return calls.call(t, evaluate(t, node.func), _arguments(t, node, is_discarded))


def _arguments(t: Tracer, node: cst.Call, is_discarded: bool) -> Arguments:
    arguments = Arguments(t.site(node), is_discarded=is_discarded)
    for argument in node.args:
        operand = t.operand(argument.value)
        value = operand.value
        if argument.keyword is not None:
            arguments.keywords[argument.keyword.value] = operand
        elif argument.star == "**":
            if type(value) is Mapping:
                entries = value.fields.items()
                arguments.keywords |= {
                    key: Operand(item, operand.site) for key, item in entries if isinstance(key, str)
                }
            arguments.is_open |= type(value) is not Mapping or value.is_open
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


_HANDLERS: dict[type, Callable[[Tracer, Any], Value]] = {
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
    cst.ListComp: _comprehension,
    cst.SetComp: _comprehension,
    cst.GeneratorExp: _comprehension,
    cst.DictComp: _comprehension,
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
