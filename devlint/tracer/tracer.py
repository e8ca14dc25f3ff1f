"""Joins the interpreter of Python to the models of libraries."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

import libcst as cst

from devlint.index.graph import Index
from devlint.syntax.parsing import Tree
from devlint.tracer.libraries.hooks import DeviceHooks
from devlint.tracer.libraries.state import DeviceState
from devlint.tracer.logic.values import Value
from devlint.tracer.python import calls, expressions, statements
from devlint.tracer.python.arguments import Arguments
from devlint.tracer.python.imports import Importer
from devlint.tracer.python.objects import Module


class Tracer(DeviceState):
    def __init__(
        self, index: Index, tree_of: Callable[[Path], Tree], entry: Tree, *, use_shortcuts: bool, is_debugging: bool
    ) -> None:
        module = Module(entry, 0, index.summary(entry.source.path).rebound_globals)
        super().__init__(index.relevance.known, index, module, use_shortcuts=use_shortcuts)
        self.hooks = DeviceHooks(self, is_debugging=is_debugging)
        self.modules = self.importer = Importer(self, index, tree_of)

    def evaluate(self, node: cst.CSTNode) -> Value:
        return expressions.evaluate(self, node)

    def execute(self, block: Sequence[cst.CSTNode]) -> None:
        statements.execute(self, block)

    def call(self, callee: Value, arguments: Arguments) -> Value:
        return calls.call(self, callee, arguments)
