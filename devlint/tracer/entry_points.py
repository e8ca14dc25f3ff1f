"""Traces one file: its module code, then the functions that nothing called."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from devlint.preconditions import Triggers
from devlint.sources.source import Source
from devlint.syntax.parsing import ParseFailure
from devlint.syntax.sites import TextRange
from devlint.tracer.facts import (
    Context,
    DefaultDevice,
    DeviceUse,
    EnvWrite,
    Fork,
    Moment,
    Option,
    ProcessGroup,
    Unparsed,
)
from devlint.tracer.launches import read_shell_blocks
from devlint.tracer.libraries import networks
from devlint.tracer.logic.values import integer_of
from devlint.tracer.project import Project
from devlint.tracer.python import calls, members
from devlint.tracer.python.arguments import Arguments
from devlint.tracer.python.objects import Class, Function, Instance
from devlint.tracer.trace import Trace
from devlint.tracer.tracer import Tracer

# Statements that the calls of one run may execute. The code of the file itself always runs.
_MAIN_WORK = 5_000
_ROOT_WORK = 400
_LEVELS_OF_CALLERS = 2
_WORD = re.compile(r"\w+")


def trace_file(project: Project, source: Source, triggers: Triggers | None) -> Trace:
    """With `triggers`, an uncalled function is traced only if its text could lead to a finding."""
    if source.kind == "shell":
        return Trace(source, read_shell_blocks(source))
    tree = project.tree(source)
    if not tree.fragments:
        return Trace(source, [*read_shell_blocks(source), *_unparsed(source, tree.errors)])
    t = Tracer(project, tree)
    t.work_left = _MAIN_WORK
    for fragment in tree.fragments:
        t.frame.fragment, t.is_alive = fragment, True
        t.execute(fragment.body)
    t.is_alive = True
    _trace_uncalled(t, triggers)
    imported = t.importer.run_effects(transitively=False)
    if _depends_on_imports(t):
        imported = t.importer.run_effects(transitively=True)
    failures = [*tree.errors, *(own.error for own in t.defined if own.error and own in t.entered)]
    return Trace(
        source,
        [*t.facts, *read_shell_blocks(source), *_unparsed(source, failures)],
        gpu_count=t.gpu_count,
        libraries=frozenset(t.importer.libraries),
        sources=[*(module.tree.source for module in t.importer.modules.values()), *imported],
        is_inert_import=t.importer.is_inert,
        entered=frozenset(t.entered),
    )


def _unparsed(source: Source, failures: list[ParseFailure]) -> list[Unparsed]:
    return [
        Unparsed(
            TextRange(source, failure.offset, failure.offset), Moment.outside_python(failure.offset), failure.reason
        )
        for failure in failures
    ]


def _depends_on_imports(t: Tracer) -> bool:
    """Whether some fact could be a finding, or be cleared, by what a module far down the imports does."""
    for fact in t.facts:
        if isinstance(fact, Fork | ProcessGroup | DefaultDevice) or (
            type(fact) is Option and "rank" in fact.value.name
        ):
            return True
        if type(fact) is EnvWrite and (variable := t.known.variable(fact.name)) is not None and not variable.launcher:
            return True
        if type(fact) is DeviceUse and fact.index is not None and (integer_of(fact.index.value) or 0) > 0:
            return True
    return False


def _trace_uncalled(t: Tracer, triggers: Triggers | None) -> None:
    offered = 0
    while offered < len(t.defined):  # Tracing a function defines the ones inside it.
        functions = list(t.defined.values())[offered:]
        offered += len(functions)
        groups: dict[Class | Function, list[Function]] = {}
        for function in _callers_first(functions, triggers):
            groups.setdefault(function.owner or function, []).append(function)
        for key, group in groups.items():
            if not any(_is_owed_a_trace(t, function) for function in group):
                continue
            if isinstance(key, Class):
                _trace_methods(t, key, group)
            else:
                _trace_root(t, key, None, t.module_context)


def _is_owed_a_trace(t: Tracer, function: Function) -> bool:
    """A network's `forward` should work on any device, not just on the one that this file tries."""
    return function.definition not in t.entered or (
        function.owner is not None and function.definition.name == "forward"
    )


def _callers_first(functions: list[Function], triggers: Triggers | None) -> Iterator[Function]:
    """The functions worth tracing, each before those that it mentions."""
    wanted = functions if triggers is None else _worth_tracing(functions, triggers)
    named: dict[str, list[Function]] = {}
    for function in wanted:
        named.setdefault(_called_as(function), []).append(function)
    mentions = {function: sorted(_words(function) & named.keys()) for function in wanted}
    callers = Counter(word for words in mentions.values() for word in words)
    remaining = dict.fromkeys(wanted)
    ready = [function for function in reversed(wanted) if not callers[_called_as(function)]]
    while remaining:
        function = ready.pop() if ready else next(iter(remaining))
        if function in remaining:
            del remaining[function]
            yield function
            for word in mentions[function]:
                callers[word] -= 1
                ready += named[word] if not callers[word] else []


def _worth_tracing(functions: list[Function], triggers: Triggers) -> list[Function]:
    """Those that handle devices, with their callers, whose guards count; and those that may strand a tensor."""
    pending = [function for function in functions if triggers.handles_devices(function.definition.code)]
    wanted = set(pending)
    mentioned_by: dict[str, list[Function]] = {}
    for function in functions if pending else ():
        for word in _words(function):
            mentioned_by.setdefault(word, []).append(function)
    for _ in range(_LEVELS_OF_CALLERS):
        callers = (caller for function in pending for caller in mentioned_by.pop(_called_as(function), ()))
        pending = [caller for caller in callers if caller not in wanted]
        wanted.update(pending)
    for function in functions:
        if triggers.functions and triggers.may_strand_tensor(function.definition.name, function.definition.code):
            wanted.update([function, *_users_of_state(function)])
    return [function for function in functions if function in wanted]


def _words(function: Function) -> set[str]:
    return set(_WORD.findall(function.definition.code)) - {_called_as(function)}


def _called_as(function: Function) -> str:
    is_constructor = function.owner is not None and function.definition.name == "__init__"
    return function.owner.name if is_constructor and function.owner else function.definition.name


def _users_of_state(function: Function) -> list[Function]:
    """What a constructor stores shows as a mistake only when the network runs."""
    forward = function.owner.fields.get("forward") if function.owner else None
    return [forward] if function.definition.name == "__init__" and type(forward) is Function else []


def _trace_methods(t: Tracer, of: Class, methods: list[Function]) -> None:
    """Builds one object from unknown arguments, and calls the methods on it in turn."""
    initialiser = of.lookup("__init__")
    built = Context(t.module_context, (initialiser if type(initialiser) is Function else methods[0]).definition)
    with t.isolated(built):
        instance = calls.new_instance(t, of)
        if type(initialiser) is Function:
            t.work_left, t.visits = _ROOT_WORK, {}
            calls.enter(t, initialiser, Arguments(of.site, is_open=True).preceded_by(instance), instance)
            t.is_alive = True
        for ancestor in of.ancestry:
            for method in ancestor.methods() if isinstance(ancestor, Class) else ():
                if method.definition.name != "__init__":
                    calls.forget_assigned(t, instance, method.definition.code)
        for name in of.annotated:
            instance.fields.setdefault(name, instance.unseen.unassigned(name))
        for method in methods:
            if _is_owed_a_trace(t, method):
                _trace_root(t, method, instance, built)


def _trace_root(t: Tracer, function: Function, instance: Instance | None, parent: Context) -> None:
    site = function.definition.site
    if site is None:
        t.entered.add(function.definition)
        return
    t.work_left, t.visits = _ROOT_WORK, {}
    receiver = None if instance is None else members.receiver_of(function, instance)
    arguments = Arguments(site, is_open=True)
    with t.isolated(Context(parent, function.definition)):
        mark = t.store.mark()
        calls.enter(t, function, arguments if receiver is None else arguments.preceded_by(receiver), receiver)
        changes = t.store.changes_since(mark)
        t.store.keep(mark)
    # Later methods may run after this one, and find what it wrapped.
    for (holder, key), value in changes.items():
        if holder is instance and networks.holds_wrapper(value):
            t.store.assign(holder, key, value)
