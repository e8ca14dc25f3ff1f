"""Edits to a value that a launch line or a configuration file writes. Every other byte stays."""

from __future__ import annotations

import re

from devlint.fixes import edits, spelling
from devlint.fixes.edits import Edits
from devlint.knowledge import Grammar
from devlint.syntax.sites import TextSite

# A number or one variable, as the whole value or after `cuda:`.
_INDEX = re.compile(r"""(?:^|[=:])["']?(\d+|\$\w+|\$\{\w+\})["']?$""")


def set_index(word: TextSite, number: int, *, is_unknown: bool = False) -> Edits:
    """A variable is replaced only if it is known to be the index and no more, as an unknown one is."""
    found = _INDEX.search(word.text)
    if found is None or found[1].isdecimal() == is_unknown:
        return None
    return [edits.splice(word.source, word.start + found.start(1), word.start + found.end(1), str(number))]


def respell_device(word: TextSite, wrong: str, grammar: Grammar) -> Edits:
    right, at = spelling.corrected(wrong), word.text.rfind(wrong)
    if at < 0 or not wrong or not grammar.accepts(right):
        return None
    return [edits.splice(word.source, word.start + at, word.start + at + len(wrong), right)]
