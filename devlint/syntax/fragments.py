"""A part of a file that libcst has parsed, and the way back from its nodes to offsets in the file."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from typing import Protocol

import libcst as cst

from devlint.sources.source import Source
from devlint.syntax.offsets import Layout

_INDENTED_PREFIX = "if 1:\n"


def _parse(text: str) -> cst.Module:
    """Without libcst's check of each new node, which is meant for trees built by hand.

    It takes a fifth of the time, and refuses some valid Python, such as `assert"text"`.
    """
    check = cst.CSTNode.__post_init__
    cst.CSTNode.__post_init__ = _accept  # type: ignore[method-assign]
    try:
        return cst.parse_module(text)
    finally:
        cst.CSTNode.__post_init__ = check  # type: ignore[method-assign]


def _accept(self: cst.CSTNode) -> None:
    pass


class ParsedFile(Protocol):
    source: Source
    fragments: list[Fragment]
    """Those that hold the module's own code. Each function there is a placeholder for a fragment of its own."""

    def function_fragments(self) -> list[Fragment]:
        """Parses every function that has a placeholder."""


class Fragment:
    """One parse. `pieces` are its texts, each with the source offset at which it stands."""

    def __init__(self, file: ParsedFile, pieces: Sequence[tuple[int, str]], *, indented: bool) -> None:
        self.file = file
        self.source = file.source
        self._text = (_INDENTED_PREFIX if indented else "") + "".join(text for _, text in pieces)
        self._source_starts = [start for start, _ in pieces]
        self._starts = [len(_INDENTED_PREFIX) if indented else 0]
        for _, text in pieces[:-1]:
            self._starts.append(self._starts[-1] + len(text))
        self.module = _parse(self._text)
        self.body: Sequence[cst.CSTNode] = self.module.body
        if indented:
            self.body = [*cst.ensure_type(self.module.body[0], cst.If).body.body, *self.module.body[1:]]

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.module, self._text)

    def source_offset(self, offset: int) -> int:
        piece = max(bisect_right(self._starts, offset) - 1, 0)
        return self._source_starts[piece] + offset - self._starts[piece]
