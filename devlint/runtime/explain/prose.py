"""Tells a line that speaks of an error from the error's own words."""

from __future__ import annotations

import re
from functools import lru_cache

from devlint.runtime.known_errors.entry import KnownError
from devlint.runtime.known_errors.matching import known_error
from devlint.runtime.signatures import MEMORY

_ADVICE = re.compile(r"\b(?:(?i:if|in case|avoid|prevent|tip|hint)|may|might)\b")
# People write "CUDA out of memory" too. A library says how much it wanted, or nothing more.
_OWN_WORDS_ON_MEMORY = re.compile(
    r"\. Tried to allocate|\(MPS allocated|: out of memory|CUDA_ERROR_OUT_OF_MEMORY|(?:^|[:\]] +)\w+ out of memory\W*$"
)


@lru_cache(maxsize=4096)
def error_worded_in(text: str) -> KnownError | None:
    return known_error(text, in_log=True)


def is_of_memory(known: KnownError | None) -> bool:
    return known is not None and known.kind == MEMORY.name


def only_mentions_error(text: str) -> bool:
    """As "If you see ..., lower the batch size" does. Advice that follows an error's words is the error's own."""
    known = error_worded_in(text)
    if known and (advice := _ADVICE.search(text)) and not error_worded_in(text[: advice.start()]):
        return error_worded_in(text[advice.end() :]) is not None
    return is_of_memory(known) and not _OWN_WORDS_ON_MEMORY.search(text)
