"""libcst refuses some valid Python in which a keyword touches its neighbour, such as `assert"text"`."""

from __future__ import annotations

import keyword
import re
from collections.abc import Iterator

from devlint.sources.scanner import scan

_KEYWORDS = frozenset(keyword.kwlist) - {"True", "False", "None"}
# Numbers come first, for a keyword may follow one directly: `1if x else 2`.
_NUMBER_OR_WORD = re.compile(r"0[xX][\da-fA-F_]+|0[oObB][\d_]+|\d[\d_]*\.?[\d_]*(?:[eE][-+]?\d[\d_]*)?[jJ]?|\w+")


def with_spaced_keywords(start: int, text: str) -> Iterator[tuple[int, str]]:
    """The text in pieces, each with its offset counted from `start`. An added space is a piece of its own."""
    cursor = 0
    for gap in _gaps(text):
        yield start + cursor, text[cursor:gap]
        yield start + gap, " "
        cursor = gap
    yield start + cursor, text[cursor:]


def _gaps(text: str) -> Iterator[int]:
    for start, end in _code(text):
        for word in _NUMBER_OR_WORD.finditer(text, start, end):
            if word[0] in _KEYWORDS:
                if text[word.start() - 1 : word.start()].strip():
                    yield word.start()
                if text[word.end() : word.end() + 1].strip() not in ("", ":"):
                    yield word.end()


def _code(text: str) -> Iterator[tuple[int, int]]:
    """The stretches between strings and comments."""
    cursor = 0
    for mark, start, end in scan(text):
        if mark in ("string", "comment"):
            yield cursor, start
            cursor = end
    yield cursor, len(text)
