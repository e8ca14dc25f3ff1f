"""Decides the tests of a script where their operands are known. None means that either answer is possible."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from devlint.jobs.arithmetic import whole_number
from devlint.jobs.values import UNKNOWN

_COMPARISONS: dict[str, Callable[[int, int], bool]] = {
    f"-{name}": getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")
}
_LONGEST_SUBJECT = 1000


class Outcome(NamedTuple):
    """Whether a command succeeds, whether it does with every default, and what that rests on."""

    success: bool | None = None
    usually: bool | None = None
    names: tuple[str, ...] = ()


def holds(words: Sequence[str]) -> bool | None:
    """The arguments of `test`, or what stands in `[ ]` or `[[ ]]`."""
    if any(UNKNOWN in word for word in words):
        return None
    match words:
        case ["!", *rest] if 0 < len(rest) <= 3:
            return negated(holds(rest))
        case [text] | ["-n", text]:
            return bool(text)
        case ["-z", text]:
            return not text
        case [left, "=" | "==" | "!=" as sign, right] if not re.search(r"[*?[(]", right):
            return (left == right) == (sign != "!=")
        case [left, sign, right] if sign in _COMPARISONS:
            one, other = whole_number(left), whole_number(right)
            return None if one is None or other is None else _COMPARISONS[sign](one, other)
    return None


def matches(subject: str, patterns: Sequence[str]) -> bool | None:
    """`patterns` are as the script writes them, quotes and all."""
    if "*" in patterns:
        return True
    if UNKNOWN in subject or len(subject) > _LONGEST_SUBJECT:
        return None
    plain = [re.fullmatch(r"""([\w.,:=/*?+-]*)|"([\w.,:=/ +-]*)"|'([\w.,:=/ +-]*)'""", each) for each in patterns]
    if any(found and fnmatchcase(subject, found[found.lastindex or 0]) for found in plain):
        return True
    return False if all(plain) else None


def negated(answer: bool | None) -> bool | None:
    return None if answer is None else not answer
