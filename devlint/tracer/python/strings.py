"""Strings, however they are built and taken apart."""

from __future__ import annotations

import re
import string
from collections.abc import Sequence

import libcst as cst

from devlint.knowledge import UNKNOWN_PART
from devlint.syntax.nodes import unescaped
from devlint.syntax.sites import Site
from devlint.tracer.logic.items import Items
from devlint.tracer.logic.values import (
    Const,
    Operand,
    Symbol,
    Text,
    Value,
    alternatives,
    choose,
    constant,
    depending_on,
    for_each,
    string_of,
)
from devlint.tracer.python.arguments import Arguments
from devlint.tracer.python.objects import Mapping
from devlint.tracer.python.state import State

_MOST_PARTS = 24
_LONGEST = 2000
_AFTER_CUDA = slice(len("cuda:"), None, None)
_PERCENT_FIELD = re.compile(r"%(?:\(\w+\))?[-#0 +]*\d*(?:\.\d+)?[a-zA-Z%]")
_TIDYING = {"strip", "lstrip", "rstrip", "lower", "upper", "replace", "decode", "removeprefix", "removesuffix"}
_QUESTIONS = {"startswith", "endswith", "isdigit", "isnumeric", "isdecimal", "isalpha", "count", "find"}
_SPLITTING = {"split", "rsplit", "partition", "rpartition"}


def is_string(value: Value) -> bool:
    return type(value) is Text or (type(value) is Const and isinstance(value.value, str))


def built(parts: Sequence[str | Operand], site: Site) -> Value:
    flat: list[str | Operand] = []
    for part in parts:
        if isinstance(part, str):
            flat += [part] if part else []
        elif type(part.value) is Text:
            flat += part.value.parts
        else:
            flat.append(part)
    return Text(flat, site) if len(flat) <= _MOST_PARTS else Symbol().converted("str")


def outline(value: Value) -> str:
    """Its text, with a mark for each unknown part."""
    if type(value) is Text:
        return "".join(part if isinstance(part, str) else outline(part.value) for part in value.parts)
    return str(value.value) if type(value) is Const else UNKNOWN_PART


def can_spell(text: Text, other: object) -> bool:
    pattern = ".*".join(map(re.escape, re.split(f"{UNKNOWN_PART}+", outline(text))[:3]))
    return isinstance(other, str) and re.match(pattern, other[:_LONGEST]) is not None


def as_string(value: Value, site: Site) -> Value:
    """`str(value)`."""
    if type(value) is Const:
        return value if isinstance(value.value, str) else value.converted(str(value.value))
    if isinstance(value, Symbol) and value.form != "list":
        return converted(value, "str")
    return value if type(value) is Text else Text([Operand(value, site)], site)


def as_integer(value: Value) -> Value:
    """`int(value)`."""
    known = constant(value)
    if known is not None and re.fullmatch(r"\s*-?[0-9]{1,18}\s*", str(known.value)):
        return known.converted(int(str(known.value)))
    return converted(value if isinstance(value, Symbol) else depending_on([value]), "int")


def converted(symbol: Symbol, form: str) -> Symbol:
    twin = symbol.converted("int" if form == "int" else "str")
    if twin is symbol.subject and form == "str" and _has_other_default(symbol):
        twin = symbol.without_default()  # argparse converts what is passed, but not a default such as 0 or None.
    if symbol.default is not None and twin.default is None:
        twin.default = symbol.default  # Read through `outcomes`, which converts it.
    return twin


def _has_other_default(symbol: Symbol) -> bool:
    defaults = alternatives(symbol.default) if symbol.default is not None else ()
    return any(type(default) is Const and not isinstance(default.value, str) for _, default in defaults)


def formatted(t: State, node: cst.FormattedString) -> Value:
    parts: list[str | Operand] = []
    for part in node.parts:
        if type(part) is cst.FormattedStringText:
            parts.append(unescaped(part.value, node.prefix).replace("{{", "{").replace("}}", "}"))
        elif type(part) is cst.FormattedStringExpression:
            operand = t.operand(part.expression)
            specification = [getattr(piece, "value", None) for piece in part.format_spec or ()]
            is_plain = specification in ([], ["d"], ["s"]) and part.conversion in (None, "s") and part.equal is None
            parts.append(operand if is_plain else Operand(Symbol(), operand.site))
    return built(parts, t.site(node))


def concatenated(t: State, node: cst.ConcatenatedString) -> Value:
    pieces: list[Operand] = []
    rest: cst.BaseExpression = node
    while type(rest) is cst.ConcatenatedString:
        pieces.append(t.operand(rest.left))
        rest = rest.right
    text = built([*pieces, t.operand(rest)], t.site(node))
    return constant(text) or text if all(type(piece.value) is Const for piece in pieces) else text


def percent_formatted(template: str, supplied: Operand, site: Site) -> Value:
    value = supplied.value
    operands = list(value.known) if type(value) is Items and value.is_exact else [supplied]
    parts: list[str | Operand] = []
    cursor = 0
    for field in _PERCENT_FIELD.finditer(template):
        parts.append(template[cursor : field.start()])
        cursor = field.end()
        if field[0] == "%%":
            parts.append("%")
        elif isinstance(value, Mapping) and (key := field[0][2:].partition(")")[0]) in value.fields:
            parts.append(Operand(value.fields[key], value.site_of(key) or site))
        else:
            operand = operands.pop(0) if operands else None
            parts.append(operand if operand and field[0] in ("%s", "%d", "%i") else Operand(Symbol(), site))
    return built([*parts, template[cursor:]], site)


def _brace_formatted(template: str, arguments: Arguments) -> Value:
    parts: list[str | Operand] = []
    automatic = 0
    try:
        fields = list(string.Formatter().parse(template))
    except ValueError:
        return Symbol()
    for literal, name, specification, conversion in fields:
        parts.append(literal)
        if name is not None:
            operand = arguments.get(int(name[:9]) if name.isdecimal() else None if name else automatic, name)
            automatic += not name
            is_plain = specification in ("", "d", "s") and conversion in (None, "s")
            parts.append(operand if operand and is_plain else Operand(Symbol(), arguments.site))
    return built(parts, arguments.site)


def _joined(separator: str, items: Value, site: Site) -> Value:
    if type(items) is Items and items.is_exact:
        return built([part for item in items.known for part in (separator, item)][1:], site)
    sample = items.known[0].value if type(items) is Items and len(items.known) == 1 else items
    if (
        type(items) is Items
        and type(sample) is Text
        and len(sample.parts) == 1
        and isinstance(sample.parts[0], Operand)
    ):
        sample = sample.parts[0].value
    symbols = [option for _, option in alternatives(sample) if isinstance(option, Symbol)]
    if not symbols or separator.strip() != ",":
        return Symbol().converted("str")
    joined = symbols[0].reshaped("str")
    joined.is_joined = True
    return joined


def call_method(receiver: Value, name: str, arguments: Arguments) -> Value | None:
    """A method of a string, or of an unknown value that it shows to be one."""
    known = constant(receiver)
    if known is not None and isinstance(known.value, str):
        return _constant_method(known, known.value, name, arguments)
    if type(receiver) is Text:
        if name == "startswith" and (prefix := string_of(arguments.first)) is not None:
            head = outline(receiver).partition(UNKNOWN_PART)[0]
            if len(head) >= len(prefix) or not prefix.startswith(head):
                return Const(head.startswith(prefix))
        return receiver if name in ("strip", "lower") and not arguments.operands else Symbol()
    if not isinstance(receiver, Symbol):
        return None
    if receiver.origin is not None and receiver.origin.kind == "gpu-table":
        return receiver
    if name == "split" and (string_of(arguments.first) or "").strip() == ",":
        entries = receiver.reshaped("list")
        entries.entry_form = "str"
        return entries
    if (cut := _cut_at_colon(receiver, name, arguments)) is not None:
        return cut
    if name == "pop" and receiver.form == "list":
        return receiver.reshaped("list", is_reordered=True).entry()
    if name in _TIDYING:
        return _tidied(receiver)
    if name in _QUESTIONS:
        return receiver.computed((name, string_of(arguments.first)))
    return None


def _cut_at_colon(text: Symbol, method: str, arguments: Arguments) -> Value | None:
    """The ways to take the number out of a device string."""
    first, number = string_of(arguments.first), Operand(text.number_in_device(), arguments.site)
    if first == ":" and method in _SPLITTING:
        kind, colon = (Operand(value, arguments.site) for value in (text.computed("kind"), Const(":")))
        if "partition" in method:
            return Items([kind, colon, number], is_exact=True, is_tuple=True)
        has_colon = text.computed(("has", ":")).test("is-true")
        return choose([(has_colon, Items([kind, number], is_exact=True)), (has_colon.negation, Symbol())])
    is_prefix = first is not None and first.endswith(":") and first[:-1].isalpha()
    return number.value if is_prefix and method in ("replace", "removeprefix", "lstrip", "strip") else None


def sliced(value: Value, bounds: slice | None) -> Value | None:
    known = constant(value)
    if bounds is not None and known is not None and isinstance(known.value, str):
        return known.converted(known.value[bounds])
    is_text = isinstance(value, Symbol) and value.form == "str"
    return value.number_in_device() if is_text and isinstance(value, Symbol) and bounds == _AFTER_CUDA else None


def _tidied(text: Symbol) -> Symbol:
    """The same IDs. The default is left behind, for it may not survive the change."""
    return text.entry(form="str") if text.is_entry else text.reshaped("str")


def _as_argument(value: Value) -> object:
    """A short constant, or a tuple of strings as `startswith` takes. None for anything else."""
    if type(value) is Items and value.is_exact:
        words = tuple(string_of(item.value) for item in value.known)
        return None if None in words else words
    known = constant(value)
    return known.value if known is not None and len(str(known.value)) < _MOST_PARTS else None


def _constant_method(known: Const, text: str, name: str, arguments: Arguments) -> Value:
    if name == "format":
        return _brace_formatted(text, arguments)
    if name == "join":
        return for_each(arguments.first, lambda items: _joined(text, items, arguments.site))
    words = [_as_argument(operand.value) for operand in arguments.positional]
    if None in words or arguments.keywords or len(text) > _LONGEST or name not in _TIDYING | _QUESTIONS | _SPLITTING:
        return Symbol()
    try:
        result = getattr(text, name)(*words)
    except (AttributeError, TypeError, ValueError):
        return Symbol()
    if isinstance(result, list | tuple):
        items = [Operand(known.converted(piece), arguments.site) for piece in result[:_MOST_PARTS]]
        return Items(items, is_exact=len(items) == len(result))
    return known.converted(result)
