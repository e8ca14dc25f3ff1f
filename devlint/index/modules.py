"""Finds the file that an import names. It depends on the importer alone, and not on which script was started."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from devlint.index.files import Files

# A folder with one of these is as far up as an import is looked for.
_TOP_MARKS = (".git", "pyproject.toml", "devlint.toml", "setup.py")
_LEVELS_WITHOUT_MARK = 6
_SOURCE_FOLDERS = ("src", "lib")
PACKAGE_FILE = "__init__.py"


class ModuleName(NamedTuple):
    """A name as an import spells it; `level` counts its leading dots."""

    level: int
    dotted: str

    def child(self, name: str) -> ModuleName:
        return ModuleName(self.level, f"{self.dotted}.{name}".lstrip("."))

    def with_parents(self) -> list[ModuleName]:
        """What importing it imports, in order: `a`, `a.b`, `a.b.c`."""
        parts = self.dotted.split(".")
        return [ModuleName(self.level, ".".join(parts[:count])) for count in range(1, len(parts) + 1)]


class Finder:
    """`src` holds the folders that the user's settings add to those that are searched."""

    def __init__(self, files: Files, src: Sequence[Path]) -> None:
        self._files = files
        self._src = [str(folder) for folder in src]
        self._path_of = cache(Path)  # With one object for each, dictionaries need not compare paths part by part.

    def find(self, name: ModuleName, importer: Path) -> Path | None:
        return self._files.remembered(("file", name, importer), lambda: self._find(name, importer))

    def is_folder(self, name: ModuleName, importer: Path) -> bool:
        """A folder needs no `__init__.py` to be imported from."""
        return self._files.remembered(
            ("folder", name, importer), lambda: any(map(self._files.exists, self._stems(name, importer)))
        )

    def _find(self, name: ModuleName, importer: Path) -> Path | None:
        # `import utils` within a `utils.py` means some other one.
        itself = "" if name.level or "." in name.dotted else str(importer)
        for stem in self._stems(name, importer):
            for file in (os.path.join(stem, PACKAGE_FILE), f"{stem}.py")[: 2 if name.dotted else 1]:
                if file != itself and self._files.exists(file):
                    return self._path_of(file)
        return None

    def _stems(self, name: ModuleName, importer: Path) -> list[str]:
        if name.level:
            folders = [str(folder) for folder in list(importer.parents)[name.level - 1 : name.level]]
        else:
            folders = self._files.remembered(("search path", importer.parent), lambda: self._search_path(importer))
        return [os.path.join(folder, *name.dotted.split(".")) if name.dotted else folder for folder in folders]

    def _search_path(self, importer: Path) -> list[str]:
        """Where `sys.path` is likely to lead: the importer's folder, those above it, and their source folders."""
        folders = self.folders_above(importer)
        packages = [folder for folder in folders if self._holds(folder, PACKAGE_FILE)]
        plain = [folder for folder in folders if folder not in packages]
        sources = [os.path.join(folder, name) for folder in plain for name in _SOURCE_FOLDERS]
        # Packages come last, and at all only because scripts are often run from inside one.
        return [*plain, *self._src, *filter(self._files.exists, sources), *packages]

    def folders_above(self, importer: Path) -> list[str]:
        """Its own folder and those above it, as far as the top of its project."""
        folders = [str(folder) for folder in importer.parents]
        for depth, folder in enumerate(folders, 1):
            if any(self._holds(folder, mark) and not self._is_module(folder, mark) for mark in _TOP_MARKS):
                # A repository can itself be a package, imported by the name of its folder.
                return folders[: depth + self._holds(folder, PACKAGE_FILE)]
        return folders[:_LEVELS_WITHOUT_MARK]

    def _is_module(self, folder: str, name: str) -> bool:
        """In a subpackage, `setup.py` is a module like any other."""
        return name.endswith(".py") and all(
            self._holds(each, PACKAGE_FILE) for each in (folder, os.path.dirname(folder))
        )

    def _holds(self, folder: str, name: str) -> bool:
        return self._files.exists(os.path.join(folder, name))
