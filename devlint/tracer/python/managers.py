"""The `with` statement."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import libcst as cst

from devlint.knowledge import guesses
from devlint.syntax.nodes import last_name
from devlint.syntax.sites import Site
from devlint.tracer.logic.values import NONE, Operand, Symbol, Value
from devlint.tracer.python import functions, members
from devlint.tracer.python.arguments import Arguments
from devlint.tracer.python.functions import Waiting
from devlint.tracer.python.objects import External, Instance
from devlint.tracer.python.state import Frame, State

Exit = Callable[[], object]


def run_with(t: State, node: cst.With) -> None:
    exits, frame, was_protected = [], t.frame, t.frame.is_protected
    for item in node.items:
        manager = t.operand(item.item)
        value, leave = _enter(t, manager, is_async=node.asynchronous is not None)
        exits.append(leave)
        if item.asname is not None:
            members.assign(t, item.asname.name, Operand(value, manager.site), t.site(node))
    called = (last_name(item.item.func) for item in node.items if type(item.item) is cst.Call)
    frame.is_protected |= any(map(guesses.CATCHES_ERRORS, called))
    t.execute(node.body.body)
    frame.is_protected = was_protected
    for leave in reversed(exits):
        run_finally(t, leave)


def run_finally(t: State, clean_up: Exit) -> None:
    """It runs after a `return` or an exception too."""
    was_alive, t.is_alive = t.is_alive, True
    clean_up()
    t.is_alive = t.is_alive and was_alive


def _enter(t: State, manager: Operand, *, is_async: bool) -> tuple[Value, Exit]:
    """What `as` binds, and what to do at the end of the block."""
    value, site = manager
    t.hooks.enter(manager)
    if type(value) is Waiting:
        return _run_until_yield(t, value)
    opening, closing = ("__aenter__", "__aexit__") if is_async else ("__enter__", "__exit__")
    if isinstance(value, Instance) and value.unassigned(opening):
        no_error = Arguments(site, [Operand(NONE, site)] * 3)
        entered = t.call(members.attribute(t, value, opening), Arguments(site))
        return entered, lambda: t.call(members.attribute(t, value, closing), no_error)
    return Symbol() if type(value) is External else value, lambda: None


def _run_until_yield(t: State, waiting: Waiting) -> tuple[Value, Exit]:
    is_recursive = waiting.function.definition in t.stack
    frame = None if is_recursive else functions.new_frame(t, waiting.function, waiting.receiver)
    if frame is None:
        return Symbol(), lambda: None
    frame.pauses, frame.scope.born = [], 0  # Its variables outlive the first half, so their changes are logged.
    value = functions.run(t, frame, waiting.arguments)
    t.frame.is_protected |= frame.catches_errors
    return value, lambda: _resume(t, frame)


def _resume(t: State, frame: Frame) -> None:
    pauses, caller = frame.pauses or [], t.frame
    frame.pauses, frame.body, t.frame = None, t.open_region(), frame
    t.branch([(reached, lambda at=at: t.execute(list(_statements_after(at)))) for reached, at in pauses])
    t.close_region(frame.body, has_raised=False)
    t.frame, t.is_alive = caller, True


def _statements_after(start: Site) -> Iterator[cst.CSTNode]:
    """The rest of its function, if nothing is raised."""
    inner = start.node
    for outer in start.ancestors():
        if isinstance(outer, cst.FunctionDef):
            return
        if isinstance(outer, cst.BaseSuite | cst.SimpleStatementLine):
            block: Sequence[cst.CSTNode] = outer.body
            yield from block[block.index(inner) + 1 :]
        elif isinstance(outer, cst.Try) and inner is outer.body:
            yield from (statement for part in (outer.orelse, outer.finalbody) if part for statement in part.body.body)
        inner = outer
