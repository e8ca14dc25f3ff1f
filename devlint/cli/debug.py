"""`devlint debug`: what the analysis saw in one file. The output is for people, and may change in any release."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from devlint.cli.check_output import complain
from devlint.engine.explanation import Explanation, explain
from devlint.engine.linter import linter_for
from devlint.errors import SettingsError
from devlint.report.places import place, relative
from devlint.report.text import line, show


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser("devlint debug", description="Show what the analysis sees in a file.")
    parser.add_argument("file", type=Path)
    parser.add_argument("--values", action="store_true", help="also show the value of each assignment")
    options = parser.parse_args(argv)
    path = Path(os.path.abspath(options.file))
    try:
        if not path.is_file():
            raise SettingsError(f"{options.file}: no such file")
        explanation = explain(linter_for([path], use_baseline=False), path)
    except SettingsError as error:
        complain(str(error))
        return 2
    show([line(text) for text in _lines(path, explanation, with_values=options.values)], sys.stdout)
    return 0


def _lines(path: Path, explanation: Explanation, *, with_values: bool) -> Iterator[str]:
    yield f"Project: {explanation.root}"
    if not explanation.may_hold_findings:
        yield f"Nothing in {relative(path)} touches a device, so it can hold no finding and its callers are not traced."
    for seen in explanation.entry_points:
        yield ""
        yield f"Entry point {relative(seen.path)}"
        sections = {"Facts": seen.facts, "Values": seen.values if with_values else [], "Not followed": seen.unfollowed}
        for title, remarks in sections.items():
            yield from [f"  {title}:"] if remarks else []
            yield from (f"    {place(remark.span)}: {remark.message}" for remark in remarks)
    yield ""
    yield "Findings, selected or not:" if explanation.findings else "No findings."
    yield from (f"  {place(found.span)}: {found.code} {found.message}" for found in explanation.findings)
