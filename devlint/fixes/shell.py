"""Edits to shell text."""

from __future__ import annotations

import re

from devlint.fixes import edits
from devlint.fixes.edits import Edits
from devlint.syntax.sites import Place


def export(assignment: Place) -> Edits:
    return edits.surround(assignment, "export ", "")


def assign_by_default(assignment: Place) -> Edits:
    """`NAME=value` becomes `NAME="${NAME:-value}"`."""
    source = assignment.source
    found = re.fullmatch(r"""(\w+)=(["']?)([\w,$-]+|\$\{\w+\})\2""", source.text[assignment.start : assignment.end])
    if not found or source.kind != "shell":  # IPython would fill in the braces.
        return None
    return [edits.splice(source, assignment.start + found.end(1) + 1, assignment.end, f'"${{{found[1]}:-{found[3]}}}"')]


def remove_option(option: Place) -> Edits:
    """With its value and the blanks after it. One that has a line to itself takes the line along."""
    text = option.source.text
    written = text[option.start : option.end]
    after = re.compile(r"[ \t]+(?!\\\n)(?=\S)|[ \t]*(\\\n[ \t]*)").match(text, option.end)
    if not after or not written.startswith("-") or written.count('"') % 2 or written.count("'") % 2:
        return None
    has_own_line = not text[text.rfind("\n", 0, option.start) + 1 : option.start].strip()
    end = after.start(1) if after[1] and not has_own_line else after.end()
    return [edits.splice(option.source, option.start, end, "")]
