"""Where the interpreter is, what holds there, and how it branches.

The *path condition* is what must be true for the current line to run. A path is *alive* until it returns or raises.
Code is *unreachable* if known constants rule it out; it is still run once, for mistakes that need no context.
A *region* is code that can be left early. A *cut* is a place where a budget ran out.

A *visit* is a call from a synthetic call into another module. That module has synthetic calls of its own, so a visit
serves only to carry values in and out. Unless it carries a device or a rank it is kept short, or each function of a
library would run all the others.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

import libcst as cst

from devlint.knowledge import Knowledge
from devlint.syntax.fragments import Fragment
from devlint.syntax.parsing import Definition
from devlint.syntax.sites import Place, Site
from devlint.tracer.logic import solver
from devlint.tracer.logic.conditions import ALWAYS, Condition, PathCondition, all_of, any_of
from devlint.tracer.logic.store import Changes, Savepoint, Store
from devlint.tracer.logic.values import NONE, Choice, Holder, Operand, Symbol, Value, bounded, choose
from devlint.tracer.python.arguments import Arguments
from devlint.tracer.python.hooks import Arm, Hooks, Modules
from devlint.tracer.python.moments import Context, Moment
from devlint.tracer.python.objects import Function, Module, Scope

# For module code, and anew for each synthetic call. Most code needs a small part, and all of it takes over a gigabyte.
STATEMENT_BUDGET = 150_000
DEEPEST_CALL = 100
LONGEST_VISIT = 200  # In statements.
_LARGEST_SURVIVING_CONDITION = 20
_MOST_EXITS_COMPARED = 16


class Cut(NamedTuple):
    site: Place
    reason: str


@dataclass
class BranchEnd:
    """How one way through a branch, a loop or a function ended."""

    conditions: tuple[Condition, ...]
    changes: Changes
    value: Value


@dataclass
class Region:
    """Code that can be left early: a function by `return`, a loop's body by `break` and `continue`."""

    savepoint: Savepoint
    path: PathCondition
    branch_depth: int
    outer_exit: int
    exits: list[BranchEnd] = field(default_factory=list)
    only_exit: Value | None = None
    """The value with which it was left, if that was outside any branch. Nothing needs joining then."""


@dataclass
class Frame:
    module: Module
    fragment: Fragment
    scope: Scope
    function: Function | None = None
    receiver: Value | None = None
    body: Region | None = None
    loops: list[Region | None] = field(default_factory=list)
    is_protected: bool = False
    yielded: list[Operand] = field(default_factory=list)
    yields_are_exact: bool = True
    catches_errors: bool = False
    """For a context manager's generator: it recovers from a failure in the `with` block."""
    pauses: list[tuple[Condition, Site]] | None = None
    """For a context manager's generator: each `yield` at which it waits for the `with` block, and when it does."""


class State(ABC):
    """The modules of the interpreter recurse into each other through the abstract methods, and not by imports."""

    hooks: Hooks
    modules: Modules

    def __init__(self, known: Knowledge, entry: Module, *, use_shortcuts: bool) -> None:
        self.known = known
        self.use_shortcuts = use_shortcuts
        self.store = Store()
        self.entry = entry
        self.process = Holder()  # The environment, and what else a process has one of.
        self.frame = Frame(entry, entry.tree.fragments[0], entry)
        self.stack: list[Definition] = []
        self.callers: tuple[Site, ...] = ()
        self.path = PathCondition()
        self.context = self.module_context = Context()

        self.is_alive = True
        self.is_unreachable = False
        self.is_call_indirect = False
        self.raises = 0
        self.catchers = 0  # The open `try` statements and callers that may survive a device's error.
        self.branch_depth = 0
        self.outermost_loop: Region | None = None
        self.loop_start = 0  # Of the innermost one, on the store's clock.
        self.is_unrolling = False

        self.statements_left = STATEMENT_BUDGET
        self.visit_ends_at = 0  # The value of `statements_left` then, or 0 outside a visit.
        self.too_long_to_visit: set[Definition] = set()
        self.ran_long: set[Definition] = set()
        """Those of which a call has taken more statements than a visit may."""
        self.is_cut = False
        self.cuts: list[Cut] = []
        self.defined: dict[Definition, Function] = {}
        """The entry point's own functions."""
        self.entered: set[Definition] = set()
        self.completed: set[Definition] = set()
        """Those that were also traced to their end."""
        self.cached_results: dict[Hashable, tuple[Moment, Value]] = {}
        """For the calls of functions under `functools.cache`."""
        self.parameters_given: dict[Site, dict[Site, None]] = {}
        """For each argument of a call that was followed, the names of the parameters that received it."""
        self.escaped: set[Definition] = set()
        """Those that unknown code is given, and may call with anything."""
        self.calls_on_known_objects: set[Site] = set()
        self.unseen_code: list[tuple[Site, Moment, bool]] = []
        self.recursive: set[Definition] = set()
        """The functions that call the root of a synthetic call back."""
        self.unreachable_blocks: set[cst.CSTNode] = set()

    @abstractmethod
    def evaluate(self, node: cst.CSTNode) -> Value: ...

    @abstractmethod
    def execute(self, block: Sequence[cst.CSTNode]) -> None: ...

    @abstractmethod
    def call(self, callee: Value, arguments: Arguments) -> Value: ...

    def operand(self, node: cst.CSTNode) -> Operand:
        return Operand(self.evaluate(node), Site(self.frame.fragment, node))

    def site(self, node: cst.CSTNode) -> Site:
        return Site(self.frame.fragment, node)

    @property
    def in_entry(self) -> bool:
        return self.frame.module is self.entry

    @property
    def is_incomplete(self) -> bool:
        """Calls are no longer followed, so nothing may be reported that could rest on one."""
        return self.is_cut or (self.visit_ends_at > 0 and self.statements_left < self.visit_ends_at)

    def now(self, guard: Condition = ALWAYS) -> Moment:
        return Moment(
            self.store.now(),
            self.path.assuming(guard),
            self.context,
            self.frame.function.definition if self.frame.function else None,
            is_unreachable=self.is_unreachable or self.is_incomplete or not self.is_alive,
            is_protected=self.frame.is_protected,
            is_caught=self.frame.is_protected or self.catchers > 0,
            loop=self.outermost_loop,
            is_indirect=self.is_call_indirect,
            callers=self.callers,
        )

    def note_unseen_code(self, site: Site, *, is_library: bool = False) -> None:
        self.unseen_code.append((site, self.now(), is_library))

    def narrow(self, value: Value) -> Value:
        """The value without the alternatives that the path rules out."""
        if type(value) is not Choice or self.is_unreachable:
            return value
        options = [option for option in value.options if self.path.decide(option[0]) is not False]
        if len(options) == len(value.options):
            return value
        return Choice(options) if len(options) > 1 else options[0][1] if options else Symbol()

    def stop(self) -> None:
        """The path ends here, in an exception or an exit."""
        self.is_alive = False
        self.raises += 1

    def cut(self, site: Site, reason: str) -> None:
        """From here on no call is followed, and what happens counts as unreachable, since it may rest on one."""
        if not self.is_cut:
            self.hooks.cut(site)
            self.cuts.append(Cut(site, reason))
            self.is_cut = True

    @contextmanager
    def isolated(self, context: Context | None = None) -> Iterator[None]:
        """Traces something that leaves no mark on what follows: unreachable code, a worker, a synthetic call."""
        saved = self.path, self.context, self.is_alive, self.is_unreachable, self.raises
        savepoint = self.store.savepoint()
        self.context, self.is_alive = context or self.context, True
        self.branch_depth += 1
        yield
        self.branch_depth -= 1
        self.store.undo(savepoint)
        self.path, self.context, self.is_alive, self.is_unreachable, self.raises = saved

    @contextmanager
    def own_budget(self) -> Iterator[None]:
        """For a module's code. Whether it runs now, later or never must not change what else is followed."""
        saved = self.statements_left, self.visit_ends_at
        self.statements_left, self.visit_ends_at = STATEMENT_BUDGET, 0
        yield
        self.statements_left, self.visit_ends_at = saved

    @contextmanager
    def as_of(self, moment: Moment, process: Holder, frame: Frame) -> Iterator[None]:
        """Does now what the program did at an earlier moment, and keeps it whatever branches are then undone."""
        place = self.frame, self.stack, self.path, self.context, self.process, self.outermost_loop
        progress = self.is_alive, self.is_unreachable, self.raises, self.loop_start, self.is_unrolling, self.is_cut
        self.frame, self.stack, self.path, self.context = frame, [], moment.path, moment.context
        self.process, self.outermost_loop, self.loop_start = process, None, 0
        self.is_alive, self.is_unreachable, self.is_unrolling = True, False, False
        with self.store.permanently(), self.own_budget():
            yield
        is_cut = self.is_cut
        self.frame, self.stack, self.path, self.context, self.process, self.outermost_loop = place
        self.is_alive, self.is_unreachable, self.raises, self.loop_start, self.is_unrolling, self.is_cut = progress
        self.is_cut |= is_cut

    def execute_unreachable(self, block: Sequence[cst.CSTNode]) -> None:
        """Once, and only in the entry point: every other file is an entry point in its turn."""
        if self.in_entry and block and block[0] not in self.unreachable_blocks:
            self.unreachable_blocks.add(block[0])
            with self.isolated():
                self.is_unreachable = True
                self.execute(block)

    def branch(self, arms: Sequence[Arm]) -> Value:
        """Runs each arm that can be taken, from the same state, and joins those that reach their end."""
        before = self.path
        arms = [arm for arm in arms if before.decide(arm[0]) is not False]
        if not self.is_alive or not arms:
            return Symbol()
        if len(arms) == 1:
            return arms[0][1]() or NONE
        ends = []
        self.branch_depth += 1
        for condition, run_arm in arms:
            savepoint = self.store.savepoint()
            self.path, self.is_alive = before.assuming(condition), True
            taken = self.path
            value = run_arm() or NONE
            if self.is_alive:
                ends.append(BranchEnd((condition, *self.path.since(taken)), self.store.changes_since(savepoint), value))
            self.store.undo(savepoint)
        self.branch_depth -= 1
        self.path, self.is_alive = before, bool(ends)
        if len(ends) == 1:
            for condition in ends[0].conditions:
                self.path = self.path.assuming(condition)
        elif len(ends) < len(arms) or any(len(end.conditions) > 1 for end in ends):
            self._assume_one_of(ends)
        return self._join(ends, [end.conditions[0] for end in ends])

    def when(self, condition: Condition, run: Callable[[], Value | None]) -> None:
        self.branch([(condition, run), (condition.negation, lambda: None)])

    def open_region(self) -> Region:
        return Region(self.store.savepoint(), self.path, self.branch_depth, self.store.last_exit)

    def leave(self, region: Region | None, value: Value) -> None:
        if region is not None and self.is_alive and not self.is_unreachable:
            if self.branch_depth == region.branch_depth and not region.exits:
                region.only_exit = value
            else:
                region.exits.append(self._end_of(region, value))
                self.store.last_exit = self.store.now()
        self.is_alive = False

    def close_region(self, region: Region, *, has_raised: bool) -> Value:
        """Joins the ways out. Unless some path raised, one of them is always taken, so the path gains nothing."""
        self.store.last_exit = region.outer_exit
        if self.is_alive and not region.exits:
            region.only_exit = NONE
        if region.only_exit is not None:
            self.store.keep(region.savepoint)
            ends = [BranchEnd(self.path.since(region.path), {}, region.only_exit)]
        else:
            if self.is_alive:
                region.exits.append(self._end_of(region, NONE))
            self.store.undo(region.savepoint)
            ends = region.exits
        self.path, self.is_alive = region.path, bool(ends)
        if has_raised or len(ends) == 1:
            self._assume_one_of(ends)
        return self._join(ends, _exclusive_guards(ends) if len(ends) > 1 else [])

    def _end_of(self, region: Region, value: Value) -> BranchEnd:
        return BranchEnd(self.path.since(region.path), self.store.changes_since(region.savepoint), value)

    def _assume_one_of(self, ends: list[BranchEnd]) -> None:
        """After `if rank < 0: raise`, the rank is not negative. Only conditions that matter to devices are kept."""
        if len(ends) == 1:
            for condition in ends[0].conditions:
                if condition.about:
                    self.path = self.path.assuming(condition)
            return
        survives = any_of(all_of(condition for condition in end.conditions if condition.about) for end in ends)
        # After `if rank == 0: assert exists(path)` there is nothing to say about the rank.
        if 0 < survives.size <= _LARGEST_SURVIVING_CONDITION and solver.satisfiable([survives.negation]):
            self.path = self.path.assuming(survives)

    def _join(self, ends: list[BranchEnd], guards: list[Condition]) -> Value:
        if len(ends) == 1:
            for (holder, key), value in ends[0].changes.items():
                self.store.assign(holder, key, value)
            return ends[0].value
        self.store.merge([(guard, end.changes) for guard, end in zip(guards, ends, strict=True)])
        return choose(zip(guards, (end.value for end in ends), strict=True))


def _exclusive_guards(exits: list[BranchEnd]) -> list[Condition]:
    """A later exit is taken only if no earlier one was. Its path need not say so, since paths drop what seems idle."""
    guards: list[Condition] = []
    own = [bounded(all_of(end.conditions)) for end in exits]
    for position, end in enumerate(exits):
        excluded = {condition.negation for condition in end.conditions}
        earlier = range(max(position - _MOST_EXITS_COMPARED, 0), position)
        open_ones = (own[n] for n in earlier if excluded.isdisjoint(exits[n].conditions) and own[n] is not ALWAYS)
        guards.append(bounded(all_of([own[position], *(guard.negation for guard in open_ones)])))
    return guards
