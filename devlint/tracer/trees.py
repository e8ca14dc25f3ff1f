"""The libcst trees of the project's modules. They last across traces, so that each is parsed once."""

from __future__ import annotations

from collections import OrderedDict
from functools import partial
from pathlib import Path

from devlint.index.graph import Index
from devlint.syntax import functions
from devlint.syntax.parsing import Tree
from devlint.syntax.sites import Site

_KEPT_CHARACTERS = 12_000_000


class Trees:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._trees: OrderedDict[Path, Tree] = OrderedDict()
        self._kept = 0

    def of(self, path: Path) -> Tree:
        source, tree = self._index.source(path, "top level"), self._trees.get(path)
        if tree is None or tree.source != source:
            self._kept += len(source.text) - (len(tree.source.text) if tree else 0)
            tree = self._trees[path] = Tree(
                source, self._index.top_level(path).functions, partial(self._note_read, path)
            )
        self._trees.move_to_end(path)
        return tree

    def _note_read(self, path: Path, name: str | None) -> None:
        if name is None:
            self._index.files.note("text", [str(path)])
        else:
            self._index.files.note("global", [name])

    def methods_named(self, entry: Path, name: str) -> list[Site]:
        """In the entry point and in the modules that it imports."""
        index = self._index
        modules = (each for each in index.import_closure(entry) if isinstance(each, Path))
        defining = (each for each in modules if index.says(each, [name]))
        trees = list(map(self.of, defining))
        for tree in trees:
            tree.note_whole_read()
        sites = (each.site for tree in trees for each in tree.deferred if each.name == name)
        return [site for site in sites if site is not None and functions.is_method(site)]

    def trim(self) -> bool:
        """True if it let go of any."""
        is_over = self._kept > _KEPT_CHARACTERS
        while is_over and self._kept > _KEPT_CHARACTERS // 2:
            self._kept -= len(self._trees.popitem(last=False)[1].source.text)
        return is_over
