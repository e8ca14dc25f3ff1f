"""Executes statements."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import libcst as cst

from devlint.syntax.nodes import children, dotted_name, string_value
from devlint.tracer.facts import Context
from devlint.tracer.libraries import devices, environment, fallbacks
from devlint.tracer.logic.conditions import ALWAYS, NEVER, Condition
from devlint.tracer.logic.values import NONE, Items, Operand, Symbol, maybe
from devlint.tracer.python import definitions, expressions, members, operators, sequences
from devlint.tracer.python.objects import Class, Module, Scope

if TYPE_CHECKING:
    from devlint.tracer.tracer import Tracer

_CATCHES_DEVICE_ERRORS = re.compile(r"^$|Exception$|RuntimeError|AssertionError|AcceleratorError|Cu\w*Error|MXNetError")


def execute(t: Tracer, block: Sequence[cst.CSTNode]) -> None:
    for position, statement in enumerate(block):
        if not t.is_alive:
            execute_unreachable(t, block[position:])
            return
        t.work_left -= 1
        if handler := _HANDLERS.get(type(statement)):
            handler(t, statement)


def execute_unreachable(t: Tracer, block: Sequence[cst.CSTNode]) -> None:
    """Runs code that today's constants rule out, once, for the mistakes that need no context."""
    if t.in_entry and block and block[0] not in t.dead_blocks:
        t.dead_blocks.add(block[0])
        with t.isolated():
            t.is_unreachable = True
            execute(t, block)


def _line(t: Tracer, node: cst.SimpleStatementLine) -> None:
    execute(t, node.body)


def _expression(t: Tracer, node: cst.Expr) -> None:
    if type(node.value) is cst.Call:
        expressions.evaluate_call(t, node.value, is_discarded=True)
    elif type(node.value) is cst.Integer:
        environment.run_magic(t, t.site(node))
    elif type(node.value) is not cst.SimpleString:
        t.evaluate(node.value)


def _assign(t: Tracer, node: cst.Assign) -> None:
    if definitions.define_lazily(t, node.targets[0].target if len(node.targets) == 1 else None, node.value):
        return
    value = t.operand(node.value)
    for target in node.targets:
        members.assign(t, target.target, value, t.site(node))


def _annotated_assign(t: Tracer, node: cst.AnnAssign) -> None:
    if isinstance(t.frame.scope, Class) and type(node.target) is cst.Name:
        t.frame.scope.annotated.append(node.target.value)
    if node.value is not None and not definitions.define_lazily(t, node.target, node.value):
        members.assign(t, node.target, t.operand(node.value), t.site(node))


def _augmented_assign(t: Tracer, node: cst.AugAssign) -> None:
    site, operator = t.site(node), type(node.operator).__name__.removesuffix("Assign")
    value = operators.arithmetic(t, operator, t.operand(node.target), t.operand(node.value), site)
    if t.frame.loops and type(value) is Items:
        value = Items(value.known, is_exact=False, attribute=value.attribute)
    members.assign(t, node.target, Operand(value, site), site)


def _delete(t: Tracer, node: cst.Del) -> None:
    if type(node.target) is cst.Subscript:
        members.delete_entry(t, node.target)


def _if(t: Tracer, node: cst.If) -> None:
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
        execute_unreachable(t, orelse if decided else node.body.body)
        execute(t, node.body.body if decided else orelse)
        return

    def arm(block: Sequence[cst.CSTNode], outcome: bool) -> None:
        if any(test.subject.abbreviates for test in condition.tests()):
            members.refine(t, node.test, outcome)
        execute(t, block)

    arms = [(condition, lambda: arm(node.body.body, True)), (condition.negation, lambda: arm(orelse, False))]
    fallbacks.branch(t, arms, node.test)


def _is_main_guard(test: cst.BaseExpression) -> bool:
    if type(test) is not cst.Comparison or type(test.comparisons[0].operator) is not cst.Equal:
        return False
    sides = (test.left, test.comparisons[0].comparator)
    return {dotted_name(side) or string_value(side) for side in sides} == {"__name__", "__main__"}


def _main_block(t: Tracer, node: cst.If) -> None:
    """It is a run of its own, since spawned workers and importers skip it."""
    if t.in_entry:
        path, run, t.context = t.path, t.context, Context(t.context, t.context.root)
        execute(t, node.body.body)
        t.path, t.context, t.is_alive = path, run, True


def _for(t: Tracer, node: cst.For) -> None:
    iterable = t.operand(node.iter)

    def body() -> None:
        members.assign(t, node.target, Operand(sequences.element(t, iterable.value), iterable.site), t.site(node))
        execute(t, node.body.body)

    _forget_counters(t, node.body)
    _loop(t, sequences.has_elements(t, iterable), body, node)


def _while(t: Tracer, node: cst.While) -> None:
    _forget_counters(t, node.body)
    condition = operators.test(t, node.test)
    _loop(t, maybe() if condition is NEVER else condition, lambda: execute(t, node.body.body), node)


def _loop(t: Tracer, is_entered: Condition, body: Callable[[], None], node: cst.For | cst.While) -> None:
    """One pass stands for all of them."""

    def one_pass() -> None:
        region, raises = t.open_region(), t.raises
        t.frame.loops.append(region)
        outer, t.loop = t.loop, t.loop or region
        body()
        t.loop = outer
        t.frame.loops.pop()
        t.close_region(region, has_raised=t.raises != raises)

    if t.path.decide(is_entered) is False:
        execute_unreachable(t, node.body.body)
    elif is_entered is ALWAYS:
        one_pass()
        t.is_alive = True  # A later pass may end in another way.
    else:
        t.branch([(is_entered, one_pass), (is_entered.negation, lambda: None)])
    if node.orelse is not None:
        finished = maybe()
        orelse = node.orelse.body.body
        t.branch([(finished, lambda: execute(t, orelse)), (finished.negation, lambda: None)])


def _forget_counters(t: Tracer, body: cst.CSTNode) -> None:
    """A constant that a loop reassigns is that constant only on the first pass."""
    pending = [body]
    while pending:
        node = pending.pop()
        if type(node) is cst.AugAssign or type(node) is cst.AssignTarget:
            if dotted_name(node.target) and members.holds_constant(t, node.target):
                members.assign(t, node.target, Operand(Symbol(), t.site(node)), t.site(node))
        elif not isinstance(node, cst.BaseExpression | cst.FunctionDef | cst.ClassDef):
            pending.extend(children(node))


def _try(t: Tracer, node: cst.Try | cst.TryStar) -> None:
    def attempt() -> None:
        frame, was_protected = t.frame, t.frame.is_protected
        frame.is_protected = was_protected or any(map(_recovers_from_device_errors, node.handlers))
        execute(t, node.body.body)
        frame.is_protected = was_protected
        if node.orelse is not None:
            execute(t, node.orelse.body.body)

    def recover(handler: cst.ExceptHandler | cst.ExceptStarHandler) -> Callable[[], None]:
        return lambda: execute(t, handler.body.body)

    if _only_imports(node.body):
        for handler in node.handlers:
            execute_unreachable(t, handler.body.body)
        attempt()  # An optional import is taken to succeed.
    else:
        ending = Symbol()
        handlers: Sequence[cst.ExceptHandler | cst.ExceptStarHandler] = node.handlers
        failures = [(ending.test("equals", n), recover(handler)) for n, handler in enumerate(handlers, 1)]
        t.branch([(ending.test("equals", 0), attempt), *failures])
    if node.finalbody is not None:
        was_alive, t.is_alive = t.is_alive, True
        execute(t, node.finalbody.body.body)
        t.is_alive = t.is_alive and was_alive


def _only_imports(block: cst.BaseSuite) -> bool:
    return all(isinstance(small, cst.Import | cst.ImportFrom) for line in block.body for small in _smalls(line))


def _smalls(line: cst.CSTNode) -> Sequence[cst.CSTNode]:
    return line.body if type(line) is cst.SimpleStatementLine else (line,)


def _recovers_from_device_errors(handler: cst.ExceptHandler | cst.ExceptStarHandler) -> bool:
    caught = [element.value for element in handler.type.elements] if type(handler.type) is cst.Tuple else [handler.type]
    gives_up = type(_smalls(handler.body.body[-1])[-1]) is cst.Raise
    return not gives_up and any(_CATCHES_DEVICE_ERRORS.search(dotted_name(kind)) for kind in caught)


def _with(t: Tracer, node: cst.With) -> None:
    for item in node.items:
        context = t.operand(item.item)
        entered = devices.enter(t, context)
        if item.asname is not None:
            members.assign(t, item.asname.name, Operand(entered, context.site), t.site(node))
    was_protected = t.frame.is_protected
    managers = (dotted_name(item.item.func) for item in node.items if type(item.item) is cst.Call)
    t.frame.is_protected |= any(re.search("[rR]aises|suppress", manager) for manager in managers)
    execute(t, node.body.body)
    t.frame.is_protected = was_protected


def _match(t: Tracer, node: cst.Match) -> None:
    subject = t.operand(node.subject)

    def from_case(position: int) -> None:
        if position == len(node.cases):
            return
        case = node.cases[position]
        if case.guard is None and isinstance(case.pattern, cst.MatchValue | cst.MatchSingleton):
            matches = operators.equals(subject.value, t.evaluate(case.pattern.value))
        elif case.guard is None and type(case.pattern) is cst.MatchAs and case.pattern.pattern is None:
            matches = ALWAYS
        else:
            matches = operators.unknown_test(subject.value)
        t.branch([(matches, lambda: execute(t, case.body.body)), (matches.negation, lambda: from_case(position + 1))])

    from_case(0)


def _assert(t: Tracer, node: cst.Assert) -> None:
    condition = operators.test(t, node.test)
    if dotted_name(node.test) == "False" or type(node.test) is cst.Integer:
        t.stop()
    elif t.path.decide(condition) is None:
        t.path = t.path.assuming(condition)
        t.raises += 1


def _raise(t: Tracer, node: cst.Raise) -> None:
    t.stop()


def _return(t: Tracer, node: cst.Return) -> None:
    t.leave(t.frame.body, NONE if node.value is None else t.evaluate(node.value))


def _leave_loop(t: Tracer, node: cst.Break | cst.Continue) -> None:
    t.leave(t.frame.loops[-1] if t.frame.loops else None, NONE)


def _share(t: Tracer, node: cst.Global | cst.Nonlocal) -> None:
    scope = t.frame.scope
    for item in node.names:
        name = item.name.value
        owner: Scope | None = t.frame.module if type(node) is cst.Global else scope.outer
        while owner is not None and name not in owner.fields and type(owner) is not Module:
            owner = owner.outer
        if owner is not None and owner is not scope:
            scope.shared[name] = owner


_HANDLERS: dict[type, Callable[[Tracer, Any], None]] = {
    cst.SimpleStatementLine: _line,
    cst.Expr: _expression,
    cst.Assign: _assign,
    cst.AnnAssign: _annotated_assign,
    cst.AugAssign: _augmented_assign,
    cst.Del: _delete,
    cst.If: _if,
    cst.For: _for,
    cst.While: _while,
    cst.Try: _try,
    cst.TryStar: _try,
    cst.With: _with,
    cst.Match: _match,
    cst.Assert: _assert,
    cst.Raise: _raise,
    cst.Return: _return,
    cst.Break: _leave_loop,
    cst.Continue: _leave_loop,
    cst.Global: _share,
    cst.Nonlocal: _share,
    cst.FunctionDef: definitions.define_function,
    cst.ClassDef: definitions.define_class,
    cst.Import: lambda t, node: t.importer.import_modules(node),
    cst.ImportFrom: lambda t, node: t.importer.import_names(node),
}
