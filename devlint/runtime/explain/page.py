"""The table of errors in the manual. `python -m devlint.runtime.explain.page FILE` brings it up to date."""

from __future__ import annotations

import re
import sys
from pathlib import Path

from devlint.rules import names
from devlint.runtime.explain.advice import ADVICE
from devlint.runtime.known_errors.entry import KnownError
from devlint.runtime.known_errors.matching import KNOWN_ERRORS

_HEADING = "| The message holds | It means | Usual causes | Settled by |\n"


def with_current_table(page: str) -> str:
    table = "".join([_HEADING, "|---|---|---|---|\n", *map(_row, KNOWN_ERRORS)])
    before, after = re.split(rf"{re.escape(_HEADING)}(?:\|.*\n)*", page)
    return before + table + after


def _row(known: KnownError) -> str:
    quotes = ", ".join(f"`{quote}`" for quote in known.quotes)
    rules = ", ".join(f"[{code}](rules.md#{code.lower()}-{names()[code]})" for code in known.likely_rules)
    command = ADVICE[known.check][0].removeprefix("devlint ").partition(" -- ")[0] if known.check else ""
    return f"| {quotes} | {known.meaning} | {rules} | {command and f'`{command}`'} |\n"


if __name__ == "__main__":
    file = Path(sys.argv[1])
    file.write_text(with_current_table(file.read_text(encoding="utf-8")), encoding="utf-8")
