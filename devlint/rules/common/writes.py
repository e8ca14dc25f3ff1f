"""Writes to the environment: whether they come in time, and whom they are meant for."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice

from devlint.rules.common import uses
from devlint.syntax import expressions
from devlint.syntax.nodes import is_same_code
from devlint.syntax.sites import Site, TextSite
from devlint.tracer.facts import (
    ChildStart,
    DeviceUse,
    EnvRead,
    EnvWrite,
    Fact,
    Milestone,
    ShellAssignment,
    UnnamedEnvWrite,
)
from devlint.tracer.logic.values import Const, Symbol, Text, Value, alternatives, string_of
from devlint.tracer.trace import Trace, coincide, precedes


def mask_writes(trace: Trace) -> list[EnvWrite]:
    """Without the defaults for a mask that the launch line gives, which write nothing."""
    masks = [write for write in trace.of(EnvWrite) if trace.known.is_mask(write.name)]
    given = {write.name for write in masks if isinstance(write.site, TextSite)}
    return [write for write in masks if not (write.only_if_unset and write.name in given)]


def outside_origins(write: EnvWrite) -> list[TextSite]:
    """Where a launch line or a configuration file holds what is written."""
    sites = (part.site for part in ingredients(write.value) if type(part) is Const)
    return [site for site in sites if isinstance(site, TextSite)]


def may_be_replaced(trace: Trace, write: EnvWrite, fact: Fact) -> bool:
    """A program that fills its environment in under computed names may replace the mask that it is started with."""
    return isinstance(write.site, TextSite) and any(trace.before(fact, UnnamedEnvWrite))


def ingredients(value: Value) -> Iterator[Const | Symbol]:
    """The constants and symbols that a written value is made of."""
    for _, option in alternatives(value):
        if isinstance(option, Const | Symbol):
            yield option
        elif type(option) is Text:
            yield from (
                found for part in option.parts if not isinstance(part, str) for found in ingredients(part.value)
            )


def visible_ids(write: EnvWrite) -> list[str] | None:
    """The entries of a constant mask that is well formed."""
    return _entries(string_of(write.value))


def would_hide_used_gpu(trace: Trace, write: EnvWrite | ShellAssignment, name: str) -> bool:
    """The write has no effect today. As the variable `name`, it would take away a GPU that the program asks for."""
    text = string_of(write.value) if isinstance(write.value, Value) else write.value
    ids = _entries(text) if trace.known.is_mask(name) else None
    if ids is None:
        return False
    past = [use for use, _, number in uses.constant_indices(trace) if number >= len(ids)]
    needs = past if ids else trace.of(DeviceUse, uses.needs_gpu)
    return any(coincide(write, use) and trace.can_run_with(use, gpus=len(ids)) for use in needs)


def _entries(text: str | None) -> list[str] | None:
    if text is None or not re.fullmatch(r"(?:\s*(?:-?\d+|(?:GPU|MIG)-[\w/-]+)\s*(?:,|$))*\s*", text):
        return None
    entries = [entry.strip() for entry in text.split(",") if entry.strip()]
    return entries[: next((position for position, entry in enumerate(entries) if entry[0] == "-"), None)]


def missed_deadline(trace: Trace, write: EnvWrite) -> Milestone | None:
    variable = trace.known.variable(write.name)
    if variable is None:
        return None
    is_early_option = any(f"{option}:" in (string_of(write.value) or "") for option in variable.options_read_on_import)
    deadline = variable.fragile_after if is_early_option else variable.deadline
    return trace.milestone_before(write, deadline) or _passed_on_previous_turn(trace, write, deadline)


def _passed_on_previous_turn(trace: Trace, write: EnvWrite, deadline: tuple[str, ...]) -> Milestone | None:
    """A loop that writes a new value on each turn is in time only on the first."""
    if write.when.loop is None or write.when.context.process or not isinstance(write.site, Site):
        return None
    value = write.value_at
    if not isinstance(value, Site) or write.site.loop_variables.isdisjoint(expressions.variable_names(value)):
        return None

    def is_on_same_turn(passed: Milestone) -> bool:
        return passed.name in deadline and (passed.when.context, passed.when.loop) == (
            write.when.context,
            write.when.loop,
        )

    return next(trace.after(write, Milestone, is_on_same_turn), None)


def is_for_this_process(trace: Trace, write: EnvWrite) -> bool:
    """False if it is meant for a child: one starts before this process uses a GPU, or the write is undone."""
    if any(_is_meant_for(trace, write, child) for child in _first_children(trace, write)):
        return False
    if _may_be_for_later_children(trace, write):
        return False
    if (
        _restores(write)
        or _restores_default(trace, write)
        or any(trace.after(write, EnvWrite, lambda later: later.name == write.name and _restores(later)))
    ):
        return False
    return not any(trace.after(write, EnvRead, lambda read: read.is_removal and read.name == write.name))


def _first_children(trace: Trace, write: EnvWrite) -> list[ChildStart]:
    """The first that the script or the writer's file starts, and the first that another module starts for them."""
    own = trace.after(write, ChildStart, lambda child: _is_own(trace, write, child))
    others = trace.after(write, ChildStart, lambda child: child.when.context.root is write.when.context.root)
    return [*islice(own, 1), *islice(others, 1)]


def _may_be_for_later_children(trace: Trace, write: EnvWrite) -> bool:
    """A function that nothing calls makes no use of the write, and another of its file starts children."""
    if write.when.context.root is None or any(trace.after(write, Milestone, lambda use: use.name == "driver")):
        return False
    others = trace.of(ChildStart, lambda child: not child.when.context.overlaps(write.when.context))
    return any(child.site.source.path == write.site.source.path for child in others)


def _is_own(trace: Trace, write: EnvWrite, child: ChildStart) -> bool:
    return child.site.source.path in (trace.source.path, write.site.source.path)


def _is_meant_for(trace: Trace, write: EnvWrite, child: ChildStart) -> bool:
    """Other modules start children for their own chores too, so for those any later use of a GPU speaks against it."""
    context = write.when.context
    if not _is_own(trace, write, child):
        later = trace.after(
            write, Milestone, lambda use: use.name == "driver" and use.when.context.process == context.process
        )
        return not any(later)
    uses = trace.after(write, Milestone, lambda use: use.is_work_on_gpu and use.when.context is context)
    return not any(precedes(use, child) for use in uses)


def _restores(write: EnvWrite) -> bool:
    value = write.value
    return isinstance(value, Symbol) and value.subject.name == f"${write.name}"


def _restores_default(trace: Trace, write: EnvWrite) -> bool:
    """After a change, it puts back what `get` gave for a variable that was not set."""
    same_step = trace.of(EnvWrite, lambda other: other.step is write.step and _restores(other))
    return bool(same_step) and any(
        trace.before(write, EnvWrite, lambda other: other.name == write.name and other.step is not write.step)
    )


def repeats_earlier_write(trace: Trace, write: EnvWrite) -> bool:
    """Writing what the variable already holds loses nothing, as when a function that sets it is called again."""
    # One execution gives a fact for each value that it can write, and those are no repeats of each other.
    earlier = list(
        trace.before(write, EnvWrite, lambda other: other.name == write.name and other.step is not write.step)
    )
    took_effect = any(other.site == write.site or not missed_deadline(trace, other) for other in earlier)
    if took_effect and all(_is_same_value(other, write) for other in earlier):
        return True
    return any(_may_repeat_call(other, write) and not missed_deadline(trace, other) for other in earlier)


def _may_repeat_call(earlier: EnvWrite, write: EnvWrite) -> bool:
    """A function that sets the variable is called again, and is not known to be given another choice."""
    is_second_call = earlier.when.function is write.when.function and earlier.when.callers != write.when.callers
    return is_second_call and None in (string_of(earlier.value), string_of(write.value))


def _is_same_value(one: EnvWrite, other: EnvWrite) -> bool:
    texts = string_of(one.value), string_of(other.value)
    if None not in texts:
        return texts[0] == texts[1]
    sources = [
        [part.subject for part in ingredients(write.value) if isinstance(part, Symbol)] for write in (one, other)
    ]
    if sources[0] and sources[0] == sources[1]:
        return True
    first, second = one.value_at, other.value_at
    if not isinstance(first, Site) or not isinstance(second, Site):
        return False
    # `args.gpu` and `self.options.gpu` are usually one setting, which came by ways that the tracer did not follow.
    last_label = expressions.labels(first)[-1:]
    return is_same_code(first.node, second.node) or (bool(last_label) and last_label == expressions.labels(second)[-1:])


def first_import(trace: Trace, write: EnvWrite) -> Milestone | None:
    """The earliest import of a framework that reads the variable. Above it, the write is always in time."""
    variable = trace.known.variable(write.name)
    milestones = (*variable.fragile_after, *variable.deadline) if variable else ()
    return trace.milestone_before(write, [name for name in milestones if name.startswith("import ")])
