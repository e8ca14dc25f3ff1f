"""The state of one trace: where it is, what holds there, and what it has seen."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import libcst as cst

from devlint.knowledge import knowledge
from devlint.syntax.fragments import Fragment
from devlint.syntax.parsing import Definition, Tree
from devlint.syntax.sites import Site
from devlint.tracer.facts import Context, Fact, Milestone, Moment
from devlint.tracer.libraries.objects import Device
from devlint.tracer.logic.conditions import ALWAYS, NEVER, Condition, PathCondition, all_of, any_of
from devlint.tracer.logic.store import Changes, Savepoint, Store
from devlint.tracer.logic.values import NONE, Choice, Holder, Operand, Symbol, Value, bounded, choose
from devlint.tracer.project import Project
from devlint.tracer.python import calls, expressions, statements
from devlint.tracer.python.arguments import Arguments
from devlint.tracer.python.imports import Importer
from devlint.tracer.python.objects import Function, Module, Scope

Arm = tuple[Condition, Callable[[], Value | None]]
_LARGEST_LESSON = 20


@dataclass
class BranchEnd:
    """How one way through a branch, a loop or a function ended."""

    conditions: tuple[Condition, ...]
    changes: Changes
    value: Value


@dataclass
class Region:
    """Code that can be left early: a function by `return`, a loop's body by `break` and `continue`."""

    mark: Savepoint
    path: PathCondition
    branch_depth: int
    exits: list[BranchEnd] = field(default_factory=list)
    last_exit: Value | None = None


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


class Tracer:
    def __init__(self, project: Project, entry: Tree) -> None:
        self.known = knowledge()
        self.store = Store()
        self.importer: Importer = Importer(self, project, entry)
        self.entry = self.importer.entry
        self.frame = Frame(self.entry, entry.fragments[0], self.entry)
        self.path = PathCondition()
        self.context = self.module_context = Context()
        self.facts: list[Fact] = []
        self.order: tuple[int, ...] = ()

        self.gpu_count = Symbol("device_count")
        self.gpu_count.minimum = 0
        self.has_gpu = self.gpu_count.test("is-true")
        self.network_device = Device(None)  # Wherever the network being traced is put, and so its inputs.
        self.process = Holder()  # The environment, and what else a process has one of.
        self.outside = Symbol()  # The environment that the process started with.

        self.is_alive = True
        self.is_unreachable = False
        self.loop: Region | None = None
        self.raises = 0
        self.branch_depth = 0
        self.work_left = 0
        self.stack: list[Definition] = []
        self.visits: dict[Definition, int] = {}
        self.entered: set[Definition] = set()
        self.defined: dict[Definition, Function] = {}
        self.dead_blocks: set[cst.CSTNode] = set()

    def evaluate(self, node: cst.CSTNode) -> Value:
        return expressions.evaluate(self, node)

    def operand(self, node: cst.CSTNode) -> Operand:
        return Operand(expressions.evaluate(self, node), Site(self.frame.fragment, node))

    def execute(self, block: Sequence[cst.CSTNode]) -> None:
        statements.execute(self, block)

    def call(self, callee: Value, arguments: Arguments) -> Value:
        return calls.call(self, callee, arguments)

    def site(self, node: cst.CSTNode) -> Site:
        return Site(self.frame.fragment, node)

    @property
    def in_entry(self) -> bool:
        return self.frame.module is self.entry

    def now(self, guard: Condition = ALWAYS) -> Moment:
        function = self.frame.function.definition if self.frame.function else None
        order, is_unreachable = (*self.order, self.store.now()), self.is_unreachable or not self.is_alive
        return Moment(
            order, self.path.assuming(guard), self.context, function, is_unreachable, self.frame.is_protected, self.loop
        )

    def record(self, fact: Fact) -> None:
        self.facts.append(fact)

    def reach(self, milestones: Sequence[str], site: Site, guard: Condition = ALWAYS) -> None:
        for name in milestones:
            self.record(Milestone(site, self.now(guard), name))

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

    @contextmanager
    def isolated(self, context: Context | None = None) -> Iterator[None]:
        """Traces something that leaves no mark on what follows: dead code, a worker, an uncalled function."""
        saved = self.path, self.context, self.is_alive, self.is_unreachable, self.raises
        mark = self.store.mark()
        self.context, self.is_alive = context or self.context, True
        self.branch_depth += 1
        yield
        self.branch_depth -= 1
        self.store.undo(mark)
        self.path, self.context, self.is_alive, self.is_unreachable, self.raises = saved

    def branch(self, arms: Sequence[Arm]) -> Value:
        """Runs each arm that can be taken, from the same state, and joins those that reach their end."""
        before = self.path
        arms = [arm for arm in arms if before.decide(arm[0]) is not False]
        if not self.is_alive or not arms:
            return Symbol()
        if len(arms) == 1:
            return arms[0][1]() or NONE
        outcomes = []
        self.branch_depth += 1
        for condition, run_arm in arms:
            mark = self.store.mark()
            self.path, self.is_alive = before.assuming(condition), True
            taken = self.path
            value = run_arm() or NONE
            if self.is_alive:
                outcomes.append(BranchEnd((condition, *self.path.since(taken)), self.store.changes_since(mark), value))
            self.store.undo(mark)
        self.branch_depth -= 1
        self.path, self.is_alive = before, bool(outcomes)
        if len(outcomes) == 1:
            for condition in outcomes[0].conditions:
                self.path = self.path.assuming(condition)
        elif len(outcomes) < len(arms) or any(len(outcome.conditions) > 1 for outcome in outcomes):
            self._learn(outcomes)
        return self._join(outcomes, [outcome.conditions[0] for outcome in outcomes])

    def open_region(self) -> Region:
        return Region(self.store.mark(), self.path, self.branch_depth)

    def leave(self, region: Region | None, value: Value) -> None:
        if region is not None and self.is_alive and not self.is_unreachable:
            if self.branch_depth == region.branch_depth and not region.exits:
                region.last_exit = value
            else:
                region.exits.append(
                    BranchEnd(self.path.since(region.path), self.store.changes_since(region.mark), value)
                )
        self.is_alive = False

    def close_region(self, region: Region, *, has_raised: bool) -> Value:
        """Joins the ways out. Their conditions cover every case, and so teach nothing, unless some path raised."""
        if self.is_alive and not region.exits:
            region.last_exit = NONE
        if region.last_exit is not None:
            self.store.keep(region.mark)
            outcomes = [BranchEnd(self.path.since(region.path), {}, region.last_exit)]
        else:
            if self.is_alive:
                region.exits.append(
                    BranchEnd(self.path.since(region.path), self.store.changes_since(region.mark), NONE)
                )
            self.store.undo(region.mark)
            outcomes = region.exits
        self.path, self.is_alive = region.path, bool(outcomes)
        if has_raised or len(outcomes) == 1:
            self._learn(outcomes)
        return self._join(outcomes, [bounded(all_of(outcome.conditions)) for outcome in outcomes])

    def _learn(self, outcomes: list[BranchEnd]) -> None:
        if len(outcomes) == 1:
            for condition in outcomes[0].conditions:
                if condition.about:
                    self.path = self.path.assuming(condition)
        elif any(condition.about for outcome in outcomes for condition in outcome.conditions):
            learnt = any_of(all_of(outcome.conditions) for outcome in outcomes)
            if learnt is not NEVER and learnt.size <= _LARGEST_LESSON:
                self.path = self.path.assuming(learnt)

    def _join(self, outcomes: list[BranchEnd], guards: list[Condition]) -> Value:
        if len(outcomes) == 1:
            for (holder, key), value in outcomes[0].changes.items():
                self.store.assign(holder, key, value)
            return outcomes[0].value
        self.store.merge([(guard, outcome.changes) for guard, outcome in zip(guards, outcomes, strict=True)])
        return choose(zip(guards, (outcome.value for outcome in outcomes), strict=True))
