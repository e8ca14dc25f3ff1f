"""`.env` files, as python-dotenv reads them: a line that it cannot parse is skipped."""

from __future__ import annotations

from collections.abc import Hashable
from io import StringIO

from dotenv.parser import parse_stream

from devlint.jobs.configuration.tree import MOST_VALUES, Node, PastLimit, Scalar


def read(text: str) -> Node:
    if text.count("\n") > MOST_VALUES:
        raise PastLimit
    entries: dict[Hashable, Node] = {}
    offset = 0
    for name, value, (written, _), _ in parse_stream(StringIO(text)):
        if name is not None and value is not None:
            after_sign = written.index("=") + 1
            found = written.find(value, after_sign)
            start, end = (after_sign, len(written.rstrip())) if found < 0 else (found, found + len(value))
            entries[name] = None if "${" in value else Scalar(value, offset + start, offset + end)
        offset += len(written)
    return entries
