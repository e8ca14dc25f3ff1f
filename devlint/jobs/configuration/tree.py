"""The values in a configuration file. None stands for one that is unknown."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

DEEPEST = 40
MOST_VALUES = 20_000


class Scalar(NamedTuple):
    """The offsets leave out any quotes."""

    value: str | int | float | None
    start: int
    end: int


Node = Scalar | list["Node"] | dict[Hashable, "Node"] | None


class PastLimit(ValueError):
    """It is data rather than configuration."""


def scalar(value: object, text: str, start: int, end: int) -> Scalar | None:
    """`start` may lie before the value, at a tag or an anchor."""
    if not (value is None or isinstance(value, str | int | float)):
        return None
    written = text[start:end]
    spelled = str(value)
    inner = written.rstrip("'\"")
    if spelled and inner.endswith(spelled):
        end = start + len(inner)
        start = end - len(spelled)
    return Scalar(value, start, end)


def value_of(node: Node) -> object:
    return node.value if isinstance(node, Scalar) else node
