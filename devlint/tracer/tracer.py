"""Joins the interpreter of Python to the models of libraries."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from devlint.index.graph import Index
from devlint.syntax.parsing import Tree
from devlint.tracer.libraries.hooks import DeviceHooks
from devlint.tracer.libraries.state import DeviceState
from devlint.tracer.python import calls, expressions, statements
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

    # Bound as they are: a method that called them would add a frame to every step of the interpreter.
    evaluate = expressions.evaluate
    execute = statements.execute
    call = calls.call
