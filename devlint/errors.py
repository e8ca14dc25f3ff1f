"""The error for input that tells devlint what to do, as opposed to the code that it checks."""

from __future__ import annotations

from collections.abc import Iterable


class SettingsError(ValueError):
    """A setting, option, table or baseline that devlint cannot use. The message says where it is and what is wrong."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that names the nearest choice, with a space before it, or nothing if none is near."""
    from difflib import SequenceMatcher

    def likeness(choice: str) -> tuple[float, int]:
        ours, theirs = word.lower(), choice.lower()
        in_place = sum(one == other for one, other in zip(ours, theirs, strict=False))
        return SequenceMatcher(None, ours, theirs).ratio(), in_place

    nearest = max(choices, key=likeness)
    return f" Did you mean {nearest!r}?" if likeness(nearest)[0] >= 0.5 else ""
