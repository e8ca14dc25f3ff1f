"""The one use of libcst's private parts: its code generator gives positions at a fifth of its metadata's cost."""

from __future__ import annotations

from typing import Any

import libcst as cst
from libcst._nodes.internal import CodegenState


def record(module: cst.Module) -> Recorder:
    recorder = Recorder(module.default_indent, module.default_newline)
    module._codegen(recorder)
    return recorder


class Recorder(CodegenState):
    """Notes which tokens each node generates."""

    def __init__(self, indent: str, newline: str) -> None:
        super().__init__(indent, newline)
        self.extents: dict[cst.CSTNode, tuple[int, int]] = {}
        self.parents: dict[cst.CSTNode, cst.CSTNode] = {}
        self._open: list[tuple[cst.CSTNode, int]] = []
        self._marked: list[tuple[cst.CSTNode, int, cst.CSTNode | None, cst.CSTNode | None]] = []

    def before_codegen(self, node: cst.CSTNode) -> None:
        self._open.append((node, len(self.tokens)))

    def after_codegen(self, node: cst.CSTNode) -> None:
        _, first = self._open.pop()
        if self._open:
            self.parents[node] = self._open[-1][0]
        if node not in self.extents:
            self.extents[node] = first, len(self.tokens)

    def record_syntactic_position(
        self, node: cst.CSTNode, *, start_node: cst.CSTNode | None = None, end_node: cst.CSTNode | None = None
    ) -> Any:
        # Its own context manager: a generator-based one would double the cost of the pass.
        self._marked.append((node, len(self.tokens), start_node, end_node))
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        node, first, start_node, end_node = self._marked.pop()
        self.extents[node] = (
            first if start_node is None else self.extents[start_node][0],
            len(self.tokens) if end_node is None else self.extents[end_node][1],
        )
