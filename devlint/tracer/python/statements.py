"""Executes statements."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Sequence
from typing import Any

import libcst as cst

from devlint.syntax.nodes import descendants, dotted_name, last_name, string_value
from devlint.tracer.logic.items import Items
from devlint.tracer.logic.values import NONE, Operand, alternatives
from devlint.tracer.python import (
    calls,
    definitions,
    expressions,
    loops,
    managers,
    members,
    narrowing,
    operators,
    patterns,
)
from devlint.tracer.python.arguments import Arguments
from devlint.tracer.python.moments import Context
from devlint.tracer.python.objects import Class, External, Mapping, Module, Scope, TryOutcome
from devlint.tracer.python.state import State

_FAULTS = (RuntimeError, TypeError, ValueError, AssertionError, AttributeError)


def execute(t: State, block: Sequence[cst.CSTNode]) -> None:
    for position, statement in enumerate(block):
        if not t.is_alive:
            t.execute_unreachable(block[position:])
            return
        t.statements_left -= 1
        if handler := _HANDLERS.get(type(statement)):
            handler(t, statement)


def _line(t: State, node: cst.SimpleStatementLine) -> None:
    t.statements_left += 1  # The line is not a statement of its own.
    execute(t, node.body)


def _expression(t: State, node: cst.Expr) -> None:
    if type(node.value) is cst.Call:
        t.hooks.evaluated(Operand(expressions.evaluate_call(t, node.value, is_discarded=True), t.site(node.value)))
    elif type(node.value) is cst.Integer:
        t.hooks.magic(t.site(node))
    elif type(node.value) is not cst.SimpleString:
        t.hooks.evaluated(t.operand(node.value))


def _assign(t: State, node: cst.Assign) -> None:
    only_target = node.targets[0].target if len(node.targets) == 1 else None
    if definitions.define_lazily(t, only_target, node.value) or definitions.is_never_read(t, only_target):
        return
    value = t.operand(node.value)
    t.hooks.evaluated(value)
    for target in node.targets:
        members.assign(t, target.target, value, t.site(node))


def _annotated_assign(t: State, node: cst.AnnAssign) -> None:
    annotation = node.annotation.annotation
    is_field = last_name(annotation.value if type(annotation) is cst.Subscript else annotation) != "ClassVar"
    if isinstance(t.frame.scope, Class) and type(node.target) is cst.Name and is_field:
        t.frame.scope.annotated.append(node.target.value)
    if node.value is not None and not definitions.define_lazily(t, node.target, node.value):
        members.assign(t, node.target, t.operand(node.value), t.site(node))


def _augmented_assign(t: State, node: cst.AugAssign) -> None:
    site, operator = t.site(node), type(node.operator).__name__.removesuffix("Assign")
    target, more = t.operand(node.target), t.operand(node.value)
    options = [option for _, option in alternatives(target.value)]
    if operator == "Add" and all(type(option) is Items and not option.is_tuple for option in options):
        calls.call_method(t, target, "extend", Arguments(site, [more]))
    elif operator == "BitOr" and all(isinstance(option, Mapping | External) for option in options):
        calls.call_method(t, target, "update", Arguments(site, [more], is_indirect=True))
    else:
        value = operators.arithmetic(t, operator, target, more, site)
        if t.frame.loops and type(value) is Items:
            value = Items(value.known, is_exact=False, is_tuple=value.is_tuple)
        members.assign(t, node.target, Operand(value, site), site)


def _delete(t: State, node: cst.Del) -> None:
    if type(node.target) is cst.Subscript:
        members.set_entry(t, node.target, None, t.site(node))


def _if(t: State, node: cst.If) -> None:
    if _is_main_guard(node.test):
        _main_block(t, node)
        return
    if (
        node.orelse is None
        and type(node.test) is cst.Call
        and type(node.test.func) is cst.Name
        and _only_imports(node.body)
    ):
        execute(t, node.body.body)  # An optional import is taken to succeed.
        return
    condition = operators.test(t, node.test)
    orelse = [] if node.orelse is None else [node.orelse] if type(node.orelse) is cst.If else node.orelse.body.body
    decided = t.path.decide(condition)
    if decided is not None:
        t.execute_unreachable(orelse if decided else node.body.body)
        execute(t, node.body.body if decided else orelse)
        return

    def arm(block: Sequence[cst.CSTNode], outcome: bool) -> None:
        narrowing.assume(t, node.test, outcome)
        execute(t, block)

    arms = [(condition, lambda: arm(node.body.body, True)), (condition.negation, lambda: arm(orelse, False))]
    t.hooks.branch(arms, node.test)


def _is_main_guard(test: cst.BaseExpression) -> bool:
    if type(test) is not cst.Comparison or type(test.comparisons[0].operator) is not cst.Equal:
        return False
    sides = (test.left, test.comparisons[0].comparator)
    return {dotted_name(side) or string_value(side) for side in sides} == {"__name__", "__main__"}


def _main_block(t: State, node: cst.If) -> None:
    """It is a context of its own, since spawned workers and importers skip it."""
    if t.in_entry:
        path, outer, t.context = t.path, t.context, Context(t.context, t.context.root)
        execute(t, node.body.body)
        t.path, t.context, t.is_alive = path, outer, True


def _try(t: State, node: cst.Try | cst.TryStar) -> None:
    def attempt() -> None:
        frame, was_protected = t.frame, t.frame.is_protected
        frame.is_protected = was_protected or any(_recovers(t, handler) for handler in node.handlers)
        may_catch = any(map(_may_catch_fault, node.handlers))
        t.catchers += may_catch
        execute(t, node.body.body)
        t.catchers -= may_catch
        frame.is_protected = was_protected
        if node.orelse is not None:
            execute(t, node.orelse.body.body)

    def recover(handler: cst.ExceptHandler | cst.ExceptStarHandler) -> Callable[[], None]:
        return lambda: execute(t, handler.body.body)

    if t.frame.pauses is not None and any(type(inner) is cst.Yield for inner in descendants(node.body)):
        t.frame.catches_errors |= any(_recovers(t, handler) for handler in node.handlers)
        execute(t, node.body.body)  # A context manager waits in here. The rest runs when it is resumed.
        return
    if _only_imports(node.body):
        for handler in node.handlers:
            t.execute_unreachable(handler.body.body)
        attempt()  # An optional import is taken to succeed.
    else:
        ending = TryOutcome()
        handlers: Sequence[cst.ExceptHandler | cst.ExceptStarHandler] = node.handlers
        failures = [(ending.test("equals", n), recover(handler)) for n, handler in enumerate(handlers, 1)]
        t.branch([(ending.test("equals", 0), attempt), *failures])
    if (clean_up := node.finalbody) is not None:
        managers.run_finally(t, lambda: execute(t, clean_up.body.body))


def _only_imports(block: cst.BaseSuite) -> bool:
    return all(isinstance(small, cst.Import | cst.ImportFrom) for line in block.body for small in _smalls(line))


def _smalls(line: cst.CSTNode) -> Sequence[cst.CSTNode]:
    return line.body if type(line) is cst.SimpleStatementLine else (line,)


def _caught_names(handler: cst.ExceptHandler | cst.ExceptStarHandler) -> list[str]:
    """The last names of what it catches. There are none if it ends in raising."""
    if type(_smalls(handler.body.body[-1])[-1]) is cst.Raise:
        return []
    caught = [element.value for element in handler.type.elements] if type(handler.type) is cst.Tuple else [handler.type]
    return ["BaseException" if kind is None else last_name(kind) for kind in caught]


def _recovers(t: State, handler: cst.ExceptHandler | cst.ExceptStarHandler) -> bool:
    return not t.known.words["device-errors"].isdisjoint(_caught_names(handler))


def _may_catch_fault(handler: cst.ExceptHandler | cst.ExceptStarHandler) -> bool:
    """Only a built-in class that is unrelated to what frameworks raise, such as `KeyboardInterrupt`, cannot."""
    kinds = (getattr(builtins, name, BaseException) for name in _caught_names(handler))
    return any(not isinstance(kind, type) or any(issubclass(fault, kind) for fault in _FAULTS) for kind in kinds)


def _assert(t: State, node: cst.Assert) -> None:
    condition = operators.test(t, node.test)
    if dotted_name(node.test) == "False" or type(node.test) is cst.Integer:
        t.stop()
    elif t.path.decide(condition) is None:
        t.path = t.path.assuming(condition)
        narrowing.assume(t, node.test, True)
        t.raises += 1


def _raise(t: State, node: cst.Raise) -> None:
    t.stop()


def _return(t: State, node: cst.Return) -> None:
    t.leave(t.frame.body, NONE if node.value is None else t.evaluate(node.value))


def _leave_loop(t: State, node: cst.Break | cst.Continue) -> None:
    t.leave(t.frame.loops[-1] if t.frame.loops else None, NONE)


def _share(t: State, node: cst.Global | cst.Nonlocal) -> None:
    scope = t.frame.scope
    for item in node.names:
        name = item.name.value
        owner: Scope | None = t.frame.module if type(node) is cst.Global else scope.outer
        while owner is not None and name not in owner.fields and type(owner) is not Module:
            owner = owner.outer
        if owner is not None and owner is not scope:
            scope.shared[name] = owner


_HANDLERS: dict[type, Callable[[State, Any], None]] = {
    cst.SimpleStatementLine: _line,
    cst.Expr: _expression,
    cst.Assign: _assign,
    cst.AnnAssign: _annotated_assign,
    cst.AugAssign: _augmented_assign,
    cst.Del: _delete,
    cst.If: _if,
    cst.For: loops.run_for,
    cst.While: loops.run_while,
    cst.Try: _try,
    cst.TryStar: _try,
    cst.With: managers.run_with,
    cst.Match: patterns.run_match,
    cst.Assert: _assert,
    cst.Raise: _raise,
    cst.Return: _return,
    cst.Break: _leave_loop,
    cst.Continue: _leave_loop,
    cst.Global: _share,
    cst.Nonlocal: _share,
    cst.FunctionDef: definitions.define_function,
    cst.ClassDef: definitions.define_class,
    cst.Import: lambda t, node: t.modules.import_modules(node),
    cst.ImportFrom: lambda t, node: t.modules.import_names(node),
}
