"""One file as the analysis sees it."""

from __future__ import annotations

import re
from bisect import bisect_right
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from devlint.findings import Position, Span


class Cell(NamedTuple):
    """A notebook's code cell, as offsets into the text. `number` counts every cell, from 1."""

    number: int
    start: int
    end: int


class ShellBlock(NamedTuple):
    """Text that one shell runs: a script, a `!` line without its `!`, or the body of a `%%bash` cell.

    Read it with `Source.shell_text`: in a Databricks script each line sits behind `margin`, which no shell sees.
    """

    start: int
    end: int
    margin: str = ""


class EnvMagic(NamedTuple):
    """A `%env NAME=value` line. `value` is None where it interpolates a Python variable."""

    start: int
    end: int
    name: str
    value: str | None


class _SourceFields(NamedTuple):
    path: Path
    kind: Literal["python", "notebook", "shell", "configuration"]
    text: str
    python: str
    cells: tuple[Cell, ...] = ()
    shell_blocks: tuple[ShellBlock, ...] = ()
    env_magics: tuple[EnvMagic, ...] = ()
    is_foreign: bool = False
    """A notebook whose code is all in other languages."""


class Source(_SourceFields):
    """`text` is decoded, with line feeds only and no BOM; for a notebook it is the code cells, one after another.

    `python` is what to parse: `text` with everything that is not Python masked, so their offsets agree.
    A masked statement begins with `0` at its own offset, which keeps its block valid. A shell script has none,
    nor has a configuration file.
    A script notebook (`# %%`, Databricks) is of kind "python" and has no cells, but can have magics and shell blocks.
    """

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(newline.end() for newline in re.finditer("\n", self.text))]

    def shell_text(self, block: ShellBlock) -> str:
        """What the shell is given; its first character is at `block.start`."""
        text = self.text[block.start : block.end]
        return text.replace("\n" + block.margin, "\n" + " " * len(block.margin)) if block.margin else text

    def offsets(self, span: Span) -> tuple[int, int]:
        """The inverse of `span`."""
        rows_above = 0
        if span.cell is not None:
            cell = self.cells[bisect_right(self.cells, span.cell, key=lambda cell: cell.number) - 1]
            rows_above = bisect_right(self.line_starts, cell.start) - 1
        start, end = (self.line_starts[rows_above + at.row - 1] + at.column - 1 for at in (span.start, span.end))
        return start, end

    def cell_at(self, offset: int) -> Cell | None:
        after = bisect_right(self.cells, offset, key=lambda cell: cell.start)
        return self.cells[after - 1] if after else None

    def span(self, start: int, end: int) -> Span:
        cell = self.cell_at(start)
        rows_above = bisect_right(self.line_starts, cell.start) - 1 if cell else 0

        def position(offset: int) -> Position:
            row = bisect_right(self.line_starts, offset)
            return Position(row - rows_above, offset - self.line_starts[row - 1] + 1)

        return Span(self.path, cell.number if cell else None, position(start), position(end))
