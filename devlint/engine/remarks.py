"""What a user should know about a file, though it is no finding."""

from __future__ import annotations

from typing import NamedTuple

from devlint.sources.source import Source


class Remarks(NamedTuple):
    """Plain values, which the cache stores as they are."""

    is_passed_over: bool = False
    """It is a notebook in another language."""
    mistyped: tuple[tuple[int | None, int, int, str], ...] = ()
    """The cell, row and column of each faulty suppression comment, and what is wrong with it."""


def remarks_on(source: Source) -> Remarks:
    from devlint.rules import names
    from devlint.sources.suppression import mistyped_comments

    found = mistyped_comments(source, names())
    return Remarks(source.is_foreign, tuple((each.span.cell, *each.span.start, each.message) for each in found))
