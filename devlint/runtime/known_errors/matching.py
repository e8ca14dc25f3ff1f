"""Finds an error's entry. `run`, `explain` and docs/errors.md are all made from these."""

from __future__ import annotations

import re

from devlint.runtime.known_errors import breakdowns, devices, operands, surroundings
from devlint.runtime.known_errors.entry import KnownError

KNOWN_ERRORS = (*devices.ERRORS, *operands.ERRORS, *surroundings.ERRORS, *breakdowns.ERRORS)
"""The first that matches wins."""


def known_error(text: str, context: str = "", *, in_log: bool = False) -> KnownError | None:
    """`context` is the user's line and the calls that led to it."""
    for known in KNOWN_ERRORS:
        for pattern in known.patterns if in_log or not known.is_only_in_logs else ():
            wording, around = (pattern, "") if isinstance(pattern, str) else pattern
            if re.search(wording, text) and re.search(around, context):
                return known
    return None


def general_error(kind: str) -> KnownError:
    """Of the entries for one kind, that with the most wordings. The others are its special cases."""
    return max((known for known in KNOWN_ERRORS if known.kind == kind), key=lambda known: len(known.patterns))
