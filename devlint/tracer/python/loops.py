"""`for` and `while`. One pass stands for all of them, except over the entries of a known dictionary or table."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import libcst as cst

from devlint.syntax.memo import once_per_site
from devlint.syntax.nodes import children, dotted_name
from devlint.syntax.sites import Site
from devlint.tracer.logic.conditions import ALWAYS, NEVER, Condition
from devlint.tracer.logic.values import Operand, Symbol, Value, maybe
from devlint.tracer.python import members, operators, sequences
from devlint.tracer.python.objects import presence
from devlint.tracer.python.state import State


def run_for(t: State, node: cst.For) -> None:
    iterable = t.operand(node.iter)

    def body(item: Value) -> None:
        members.assign(t, node.target, Operand(item, iterable.site), t.site(node))
        t.execute(node.body.body)

    # Rows are unrolled so that each key meets its own value. Nested loops would multiply, so only the outer one is.
    rows = None if t.is_unrolling else sequences.rows_of(iterable.value)
    if rows and not any(type(statement) is cst.Break for statement in _statements_in(t.site(node.body))):
        _unroll(t, rows, body)
    else:
        _forget_counters(t, node.body)
        _loop(t, sequences.has_elements(t, iterable), lambda: body(sequences.element(t, iterable.value)), node)
    _run_else(t, node)


def run_while(t: State, node: cst.While) -> None:
    _forget_counters(t, node.body)
    condition = operators.test(t, node.test)
    _loop(t, maybe() if condition is NEVER else condition, lambda: t.execute(node.body.body), node)
    _run_else(t, node)


@contextmanager
def repeating(t: State) -> Iterator[None]:
    """What is appended in here to an older list may be there any number of times."""
    outer, t.loop_start = t.loop_start, t.store.now()
    yield
    t.loop_start = outer


def _one_pass(t: State, body: Callable[[], None]) -> None:
    region, raises, outer = t.open_region(), t.raises, t.outermost_loop
    t.frame.loops.append(region)
    t.outermost_loop = outer or region
    body()
    t.outermost_loop = outer
    t.frame.loops.pop()
    t.close_region(region, has_raised=t.raises != raises)


def _unroll(t: State, rows: Sequence[Operand], body: Callable[[Value], None]) -> None:
    t.is_unrolling = True
    for row in rows:
        is_there, item = presence(row.value)
        t.when(is_there, lambda item=item: _one_pass(t, lambda: body(item)))  # type: ignore[misc]
    t.is_unrolling = False


def _loop(t: State, is_entered: Condition, body: Callable[[], None], node: cst.For | cst.While) -> None:
    with repeating(t):
        if t.path.decide(is_entered) is False:
            t.execute_unreachable(node.body.body)
        elif is_entered is ALWAYS:
            _one_pass(t, body)
            t.is_alive = True  # A later pass may end in another way.
        else:
            t.when(is_entered, lambda: _one_pass(t, body))


def _run_else(t: State, node: cst.For | cst.While) -> None:
    if (orelse := node.orelse) is not None:
        t.when(maybe(), lambda: t.execute(orelse.body.body))


def _forget_counters(t: State, body: cst.BaseSuite) -> None:
    """A constant that a loop reassigns is that constant only on the first pass."""
    for node in _statements_in(t.site(body)):
        is_assignment = type(node) is cst.AugAssign or type(node) is cst.AssignTarget
        if is_assignment and dotted_name(node.target) and members.holds_constant(t, node.target):  # type: ignore[attr-defined]
            members.assign(t, node.target, Operand(Symbol(), t.site(node)), t.site(node))  # type: ignore[attr-defined]


@once_per_site
def _statements_in(block: Site) -> list[cst.CSTNode]:
    """With their clauses and targets, but nothing inside an expression or a definition."""
    found, pending = [], [block.node]
    while pending:
        found.append(node := pending.pop())
        if not isinstance(node, cst.BaseExpression | cst.FunctionDef | cst.ClassDef):
            pending.extend(children(node))
    return found
