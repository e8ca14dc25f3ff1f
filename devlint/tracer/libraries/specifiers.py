"""Reads a device argument, whether it is a number, a string, a list or a device object."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice, product

import libcst as cst

from devlint.knowledge import UNKNOWN_PART, Grammar, guesses
from devlint.tracer.libraries.defaults import Possibility, possibilities
from devlint.tracer.libraries.objects import Device, DeviceKind
from devlint.tracer.libraries.state import DeviceState
from devlint.tracer.logic.conditions import ALWAYS, Condition, all_of
from devlint.tracer.logic.items import Items
from devlint.tracer.logic.values import (
    Choice,
    Const,
    Operand,
    Symbol,
    Text,
    Value,
    constant,
    integer_of,
    string_of,
)
from devlint.tracer.python import strings
from devlint.tracer.python.objects import Mapping

_MOST_SPELLINGS = 8
_UNNAMED_BACKEND = "privateuseone"
_FILLERS = ("", "0", ":", ":0", "cuda", "cuda:", "cuda:0", "c", "g")


@dataclass(frozen=True)
class Interpretation:
    """One thing that the argument can mean. See `DeviceUse` for the fields."""

    guard: Condition = ALWAYS
    kind: DeviceKind | None = None
    index: Operand | None = None
    spelling: Operand | None = None
    rejected_text: str | None = None
    is_rejected_number: bool = False
    device: Device | None = None
    is_whole_list: bool = False
    default_of: Symbol | None = None


def read(t: DeviceState, grammar: Grammar, argument: Operand) -> Iterator[Interpretation]:
    # Code that puts a device in place of a number or None on some paths is taken to do so on all that really happen.
    is_filled_in = type(argument.value) is Choice and _holds_device(argument.value)
    if is_filled_in and grammar.rejects_int:
        grammar = replace(grammar, rejects_int=False)
    for outcome in possibilities(t, argument.value):
        operand = Operand(outcome.value, argument.site)
        is_many = grammar.takes_list or type(outcome.value) is Mapping
        for reading in _read_many(t, grammar, operand) if is_many else _read_one(t, grammar, operand):
            guard, default_of = all_of((outcome.guard, reading.guard)), outcome.default_of or reading.default_of
            if is_filled_in and reading.rejected_text == "None":
                reading = replace(reading, rejected_text=None)
            elif _names_own_backend(t, grammar, reading.rejected_text):
                reading = replace(reading, kind="other", rejected_text=None)
            yield replace(reading, guard=guard, default_of=default_of)


def _holds_device(value: Value) -> bool:
    """Whether it can be a device object, or the text of one."""
    if type(value) is Text and len(value.parts) == 1 and isinstance(value.parts[0], Operand):
        return _holds_device(value.parts[0].value)
    return type(value) is Device or (type(value) is Choice and any(_holds_device(each) for _, each in value.options))


def _names_own_backend(t: DeviceState, grammar: Grammar, text: str | None) -> bool:
    kind, colon, index = (text or "").partition(":")
    is_added = kind in t.own_backends or (None in t.own_backends and kind.isidentifier())
    return is_added and grammar.accepts(_UNNAMED_BACKEND + colon + index)


def _read_many(t: DeviceState, grammar: Grammar, argument: Operand) -> Iterator[Interpretation]:
    value, single = argument.value, replace(grammar, takes_list=False, takes_int=True)
    if type(value) is Mapping:
        # Only a device map lists devices: a `map_location` dictionary applies to tags that may never occur.
        for key, entry in value.fields.items() if grammar.accepts("auto") else ():
            yield from read(t, single, Operand(entry, value.site_of(key) or argument.site))
    elif type(value) is Items:
        is_display = isinstance(argument.site.node, cst.List | cst.Tuple)
        for item in value.known:
            for reading in read(t, single, item if is_display else Operand(item.value, argument.site)):
                yield replace(reading, kind=reading.kind or "gpu", is_whole_list=not is_display)
    elif grammar.separator and (text := constant(value)) and grammar.separator in (string_of(text) or ""):
        entries = (entry.strip() for entry in str(text.value).split(grammar.separator))
        for number in (int(entry[:9]) for entry in entries if entry.isdecimal()):
            yield Interpretation(kind="gpu", index=Operand(text.converted(number), argument.site), is_whole_list=True)
    elif isinstance(value, Symbol) and (value.form == "list" or grammar.is_complete):
        yield Interpretation(kind="gpu", index=Operand(value.entry(), argument.site), is_whole_list=True)
    elif not isinstance(value, Symbol) and not (type(value) is Const and not isinstance(value.value, str)):
        yield from _read_one(t, grammar, argument)


def _read_one(t: DeviceState, grammar: Grammar, argument: Operand) -> Iterator[Interpretation]:
    value = argument.value
    if type(value) is Device:
        yield Interpretation(kind=value.kind, index=value.index, device=value)
    elif type(value) is Const and isinstance(value.value, str):
        yield _read_text(grammar, value.value, argument, None)
    elif type(value) is Const and value.value is None:
        yield Interpretation(index=argument)
    elif grammar.rejects_int and (integer_of(value) is not None or (isinstance(value, Symbol) and value.form == "int")):
        yield Interpretation(spelling=argument, is_rejected_number=True)
    elif type(value) is Const and type(value.value) is int and grammar.takes_int:
        yield Interpretation(kind="gpu", index=argument)
    elif type(value) is Text:
        yield from _read_built(t, grammar, value, argument)
    elif isinstance(value, Symbol):
        yield _read_unknown(grammar, value, argument)
    else:
        yield Interpretation()


def _read_unknown(grammar: Grammar, symbol: Symbol, argument: Operand) -> Interpretation:
    is_number = symbol.form == "int" or symbol.space is not None or guesses.LOCAL_RANK.ends(symbol.name)
    is_digits = symbol.form == "str" and (is_number or symbol.subject.form == "int")
    if is_digits and grammar.is_complete:
        return Interpretation(kind="gpu", index=argument, spelling=argument, rejected_text=UNKNOWN_PART)
    return Interpretation(kind="gpu" if is_number and grammar.takes_int else None, index=argument)


def _read_built(t: DeviceState, grammar: Grammar, text: Text, argument: Operand) -> Iterator[Interpretation]:
    holes = [part for part in text.parts if not isinstance(part, str)]
    if len(text.parts) == len(holes) == 1 and isinstance(holes[0].value, Symbol):
        yield from read(t, grammar, Operand(strings.converted(holes[0].value, "str"), argument.site))
        return
    for chosen in islice(product(*(list(possibilities(t, hole.value)) for hole in holes)), _MOST_SPELLINGS):
        reading = _read_parts(grammar, text, list(chosen), argument)
        default_of = next((outcome.default_of for outcome in chosen if outcome.default_of), None)
        yield replace(reading, guard=all_of(outcome.guard for outcome in chosen), default_of=default_of)


def _read_parts(grammar: Grammar, text: Text, chosen: list[Possibility], argument: Operand) -> Interpretation:
    values = iter(outcome.value for outcome in chosen)
    parts = [part if isinstance(part, str) else Operand(next(values), part.site) for part in text.parts]
    words = [part if isinstance(part, str) else strings.outline(part.value) for part in parts]
    last = parts[-1] if parts else ""
    if isinstance(last, str) or not "".join(words[:-1]).endswith(":"):
        if not isinstance(last, str) and _is_number(last.value) and "".join(words[:-1]).isalpha():
            words[-1] = "0"
        return _read_text(grammar, "".join(words), argument, None)
    index: Value = last.value
    if type(index) is Const and index.value == "None":
        index = index.converted(None)
    if type(index) is Const and (index.value is None or re.fullmatch(r"-?[0-9]{1,9}", str(index.value))):
        # A sentinel is a mistake of its own kind, so the string is judged with a stand-in.
        index = index if index.value is None else index.converted(int(str(index.value)))
        words[-1] = UNKNOWN_PART
    reading = _read_text(grammar, "".join(words), argument, Operand(index, last.site))
    # `f"{device.type}:{index}"` is written for the kinds that have an index.
    is_cpu_by_choice = not isinstance(parts[0], str) and grammar.cpu.fullmatch(words[0])
    return replace(reading, rejected_text=None) if is_cpu_by_choice else reading


def _is_number(value: Value) -> bool:
    if not isinstance(value, Symbol):
        return False
    is_converted = value.form == "str" and value.subject is not value
    return is_converted or value.form == "int" or value.space is not None or guesses.INDEX.ends(value.name)


def _read_text(grammar: Grammar, text: str, argument: Operand, index: Operand | None) -> Interpretation:
    if match := grammar.gpu.fullmatch(text):
        digits = match[1] if match.lastindex else None
        if index is None and digits and digits != UNKNOWN_PART and isinstance(argument.value, Const | Text):
            is_default = type(argument.value) is Const and argument.value.is_default
            literal = argument.value.site
            index = Operand(Const(int(digits[:9]), literal, is_default), literal or argument.site)
        return Interpretation(kind="gpu", index=index if digits else None, spelling=argument)
    if grammar.accepts(text):
        return Interpretation(kind="cpu" if grammar.cpu.fullmatch(text) else "other", spelling=argument)
    unknowns = text.count(UNKNOWN_PART)
    may_be_valid = unknowns > 1 or any(grammar.accepts(text.replace(UNKNOWN_PART, filler)) for filler in _FILLERS)
    is_rejected = grammar.is_complete and not may_be_valid and not (unknowns and text[0] == UNKNOWN_PART)
    return Interpretation(spelling=argument, rejected_text=text if is_rejected else None)
