"""JSON and TOML, whose parsers give no offsets.

The text is parsed twice: as it is, and with each value replaced by its number. Walking both pairs values with places.
"""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

from devlint.jobs.configuration.tree import DEEPEST, MOST_VALUES, Node, PastLimit, scalar

_STRING = r'"(?:[^"\\]|\\.)*"'
_JSON_TOKEN = re.compile(rf"{_STRING}\s*:|({_STRING}|[\w.+-]+)")
_LONG_STRING = r'"""(?:[^\\]|\\.)*?"{3,5}' + r"|'''.*?'{3,5}"
_TOML_WORD = r"[\w.:+-]+(?: \d\d:[\w.:+-]+)?"  # A date and a time may have a space between them.
_TOML_TOKEN = re.compile(rf"#[^\n]*|[][{{}}=,\n]|({_LONG_STRING}|{_STRING}|'[^']*'|{_TOML_WORD})", re.DOTALL)
_DOTTED_TOO_DEEP = re.compile(rf"(?m)^[ \t\[]*(?:[\w\"' -]+\.){{{DEEPEST}}}")


def read_json(text: str) -> Node:
    return _read(text, json.loads, (token.span() for token in _JSON_TOKEN.finditer(text) if token[1]))


def read_toml(text: str) -> Node:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    if _DOTTED_TOO_DEEP.search(text):  # The parser's time grows with the square of a key's length.
        raise PastLimit
    return _read(text, tomllib.loads, _toml_values(text))


def _toml_values(text: str) -> Iterator[tuple[int, int]]:
    """A value follows `=` or stands in an array. Any other word is a key."""
    brackets: list[str] = []
    is_assigned = False
    for token in _TOML_TOKEN.finditer(text):
        is_value = is_assigned or brackets[-1:] == ["["]
        if token[1] and is_value:
            yield token.span()
        elif token[0] in ("[", "{") and is_value:
            brackets.append(token[0])
        elif token[0] in ("]", "}") and brackets:
            brackets.pop()
        is_assigned = token[0] == "="


def _read(text: str, parse: Callable[[str], object], values: Iterable[tuple[int, int]]) -> Node:
    content = parse(text)  # First, so that only valid text is searched for values.
    places = list(islice(values, MOST_VALUES + 1))
    if len(places) > MOST_VALUES:
        raise PastLimit
    pieces, done = [], 0
    for number, (start, end) in enumerate(places):
        pieces += [text[done:start], str(number)]
        done = end

    def paired(value: object, numbered: Any, depth: int) -> Node:
        if depth > DEEPEST:
            raise PastLimit
        if isinstance(value, dict):
            return {key: paired(entry, numbered[key], depth + 1) for key, entry in value.items()}
        if isinstance(value, list):
            return [paired(*pair, depth + 1) for pair in zip(value, numbered, strict=True)]
        return scalar(value, text, *places[numbered])

    return paired(content, parse("".join(pieces) + text[done:]), 0)
