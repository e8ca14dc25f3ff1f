"""Finds the files that may import a given one, without parsing the rest of a large project."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path

from devlint.index.modules import PACKAGE_FILE, Finder, ModuleName
from devlint.index.summaries import imports_of, trees_of
from devlint.sources.source import Source


class Importers:
    """`contents` holds the files to search. It serves for as long as none of them changes."""

    def __init__(
        self,
        contents: Mapping[Path, bytes],
        read_source: Callable[[Path], Source | None],
        finder_for: Callable[[Path], Finder],
    ) -> None:
        self.contents = contents
        self._read_source = read_source
        self._finder_for = finder_for
        self._naming: dict[str, list[Path]] = {}
        self._imports: dict[Path, set[Path] | None] = {}
        self._direct: dict[Path, list[Path]] = {}

    def of(self, modules: Iterable[Path]) -> set[Path]:
        """Those that import one of the modules, directly or through others."""
        pending, found = list(modules), set[Path]()
        for module in pending:
            new = [importer for importer in self._direct_importers(module) if importer not in found]
            found.update(new)
            pending += new
        return found

    def _direct_importers(self, module: Path) -> list[Path]:
        if module.suffix != ".py":
            return []
        if module not in self._direct:
            is_package = module.name == PACKAGE_FILE
            candidates = set(self.files_naming(module.parent.name if is_package else module.stem))
            if is_package:  # `from . import x` spells no name.
                candidates.update(path for path in self.contents if module.parent in path.parents)
            self._direct[module] = [path for path in candidates if self._may_import(path, module)]
        return self._direct[module]

    def files_naming(self, word: str) -> list[Path]:
        if word not in self._naming:
            # A name that is not ASCII has other bytes in other encodings.
            wanted = word.encode() if word.isascii() else b""
            self._naming[word] = [path for path, content in self.contents.items() if wanted in content]
        return self._naming[word]

    def _may_import(self, importer: Path, module: Path) -> bool:
        if importer not in self._imports:
            self._imports[importer] = self._imported_by(importer)
        imported = self._imports[importer]
        # `import pkg` is enough to use `pkg.module`, if anything else has imported that.
        packages = (folder / PACKAGE_FILE for folder in module.parents)
        return imported is None or module in imported or not imported.isdisjoint(packages)

    def _imported_by(self, importer: Path) -> set[Path] | None:
        """None if it cannot be told."""
        source, find = self._read_source(importer), self._finder_for(importer).find
        names = _imported_names(source) if source else frozenset()
        return None if names is None else {found for name in names if (found := find(name, importer))}


@lru_cache(maxsize=8192)
def _imported_names(source: Source) -> frozenset[ModuleName] | None:
    """Kept, since a language server asks again after every edit."""
    trees = list(trees_of(source))
    return None if None in trees else frozenset(name for tree in trees if tree for name in _module_names(tree))


def _module_names(tree: ast.Module) -> Iterator[ModuleName]:
    pending: list[ast.AST] = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Import | ast.ImportFrom):
            for module, members in imports_of(node):
                yield from module.with_parents()
                yield from map(module.child, members)
        for block in ("body", "orelse", "finalbody", "handlers", "cases"):
            pending += getattr(node, block, ())
