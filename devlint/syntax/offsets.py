"""Where each node of a tree lies in its text."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import accumulate
from typing import NamedTuple

import libcst as cst
from libcst.metadata import MetadataWrapper, ParentNodeProvider, PositionProvider

# What a change in libcst's private parts would raise.
_DRIFT = (ImportError, AttributeError, TypeError, LookupError)
_SAMPLE = "if a:\n    b((c), d=1)  # e\n"


class _Generated(NamedTuple):
    """A module's code in tokens, and for each node its first token and the one after its last."""

    tokens: Sequence[str]
    extents: Mapping[cst.CSTNode, tuple[int, int]]
    parents: Mapping[cst.CSTNode, cst.CSTNode]

    def code_of(self, node: cst.CSTNode) -> str:
        return "".join(self.tokens[slice(*self.extents[node])])


class Layout:
    """The extent and the parent of every node. An expression's extent leaves out its parentheses."""

    def __init__(self, module: cst.Module, text: str) -> None:
        tokens, self._extents, self.parents = _generate(module)
        self._starts, self._ends = _align(tokens, text)

    def extent(self, node: cst.CSTNode) -> tuple[int, int]:
        first, stop = self._extents[node]
        last = min(stop, len(self._ends)) - 1
        if last < first:
            return self._ends[last], self._ends[last]
        return self._starts[first], self._ends[last]


def _generate(module: cst.Module) -> _Generated:
    with suppress(*_DRIFT):
        if _recorder_agrees():
            return _by_recorder(module)
    return _by_metadata(module)


@cache
def _recorder_agrees() -> bool:
    """A hook that libcst has renamed raises nothing: it is just never called."""
    module = cst.parse_module(_SAMPLE)
    ours, theirs = _by_recorder(module), _by_metadata(module)
    return ours.parents == theirs.parents and all(ours.code_of(node) == theirs.code_of(node) for node in ours.parents)


def _by_recorder(module: cst.Module) -> _Generated:
    from devlint.syntax.recorder import record

    recorder = record(module)
    return _Generated(recorder.tokens, recorder.extents, recorder.parents)


def _by_metadata(module: cst.Module) -> _Generated:
    """Each character is a token."""
    wrapper, code = MetadataWrapper(module, unsafe_skip_copy=True), module.code
    rows = [0, *accumulate(len(line) + 1 for line in code.split("\n"))]
    extents = {
        node: (rows[at.start.line - 1] + at.start.column, rows[at.end.line - 1] + at.end.column)
        for node, at in wrapper.resolve(PositionProvider).items()
    }
    return _Generated(code, extents, wrapper.resolve(ParentNodeProvider))


def _align(tokens: Sequence[str], text: str) -> tuple[list[int], list[int]]:
    """The start and end of each token in the text, from which libcst drops or adds some white space."""
    if "".join(tokens) == text:
        ends = list(accumulate(map(len, tokens)))
        return [0, *ends[:-1]], ends
    starts, ends, cursor = [], [], 0
    for token in tokens:
        start = cursor if text.startswith(token, cursor) else text.find(token, cursor) if token.strip() else -1
        starts.append(cursor if start < 0 else start)
        cursor = cursor if start < 0 else start + len(token)
        ends.append(cursor)
    return starts, ends
