"""Writes to the environment: whether they come in time, and whom they are meant for."""

from __future__ import annotations

import re
from collections.abc import Iterator

from devlint.knowledge import knowledge
from devlint.syntax.sites import Place, Site
from devlint.tracer.facts import ChildStart, EnvRead, EnvWrite, Milestone
from devlint.tracer.logic.values import Const, Symbol, Text, Value, alternatives, string_of
from devlint.tracer.trace import Trace, precedes


def mask_writes(trace: Trace) -> list[EnvWrite]:
    return [write for write in trace.of(EnvWrite) if knowledge().is_mask(write.name)]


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
    text = string_of(write.value)
    if text is None or not re.fullmatch(r"(?:\s*(?:-?\d+|(?:GPU|MIG)-[\w/-]+)\s*(?:,|$))*\s*", text):
        return None
    entries = [entry.strip() for entry in text.split(",") if entry.strip()]
    return entries[: next((position for position, entry in enumerate(entries) if entry[0] == "-"), None)]


def missed_deadline(trace: Trace, write: EnvWrite) -> Milestone | None:
    variable = knowledge().variable(write.name)
    if variable is None:
        return None
    is_early_option = any(f"{option}:" in (string_of(write.value) or "") for option in variable.options_read_on_import)
    deadline = variable.fragile_after if is_early_option else variable.deadline
    return trace.milestone_before(write, deadline) or _passed_on_previous_turn(trace, write, deadline)


def _passed_on_previous_turn(trace: Trace, write: EnvWrite, deadline: tuple[str, ...]) -> Milestone | None:
    """A loop that writes a new value on each turn is in time only on the first."""
    if write.when.loop is None or write.when.context.process or not isinstance(write.site, Site):
        return None
    loop_variables = write.site.loop_variables
    if write.value_at is None or loop_variables.isdisjoint(re.findall(r"\w+", write.value_at.text)):
        return None
    later = (passed for passed in trace.after(write, Milestone) if passed.when.context is write.when.context)
    return next((passed for passed in later if passed.name in deadline and passed.when.loop is write.when.loop), None)


def is_for_this_process(trace: Trace, write: EnvWrite) -> bool:
    """False where a child starts before this process next uses a GPU, and where the old value is put back."""
    child = next(trace.after(write, ChildStart), None)
    if child is not None:
        uses = (
            use
            for use in trace.after(write, Milestone)
            if use.name == "context" and use.when.context is write.when.context
        )
        if not any(precedes(use, child) for use in uses):
            return False
    if _restores(write) or any(later.name == write.name and _restores(later) for later in trace.after(write, EnvWrite)):
        return False
    return not any(read.is_removal and read.name == write.name for read in trace.after(write, EnvRead))


def _restores(write: EnvWrite) -> bool:
    value = write.value
    return isinstance(value, Symbol) and value.subject.name == f"${write.name}"


def repeats_earlier_write(trace: Trace, write: EnvWrite) -> bool:
    """Writing what the variable already holds loses nothing, as when a function that sets it is called again."""
    # One execution gives a fact for each value that it can write, and those are no repeats of each other.
    earlier = [
        other for other in trace.before(write, EnvWrite) if other.name == write.name and other.step is not write.step
    ]
    took_effect = any(other.site == write.site or not missed_deadline(trace, other) for other in earlier)
    return took_effect and all(_is_same_value(other, write) for other in earlier)


def _is_same_value(one: EnvWrite, other: EnvWrite) -> bool:
    texts = string_of(one.value), string_of(other.value)
    if None not in texts:
        return texts[0] == texts[1]
    return (
        one.value_at is not None
        and other.value_at is not None
        and _last_word(one.value_at) == _last_word(other.value_at)
    )


def _last_word(place: Place) -> list[str]:
    return re.findall(r"\w+", place.text)[-1:]


def first_import(trace: Trace, write: EnvWrite) -> Milestone | None:
    """The import above which the write is always in time."""
    variable = knowledge().variable(write.name)
    milestones = (*variable.fragile_after, *variable.deadline) if variable else ()
    return trace.milestone_before(write, [name for name in milestones if name.startswith("import ")])
