"""Finds, parses and skims the project's modules."""

from __future__ import annotations

import re
from collections import OrderedDict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from devlint.preconditions import code_of
from devlint.sources.source import ROOT_MARKS, Source
from devlint.syntax.parsing import Tree

Reader = Callable[[Path], Source | None]
_KEPT_CHARACTERS = 12_000_000
_MOST_LEVELS = 6
_SOURCE_FOLDERS = ("src", "lib")
_IMPORT = re.compile(r"^(?:import +([\w., ]+)|from +(\.*)([\w.]*) +import +(?:\(([^)]*)\)|(.*)))", re.MULTILINE)
_DEFINITION = re.compile(r"\n(?:def |\w+ = [\w.]+\().*(?:\n(?:[ \t)].*|(?=\n)))*")
_IMPORT_EFFECT = re.compile(
    r"^(?:(?:if|try|else)\b.*\n +)?(?!def |class |import |from |if __name__)\S.*"
    r"(?:environ\[.*\] *=|environ\.(?:setdefault|update)|putenv|cuda|set_start_method|set_default_)"
    r"|^ *def .*is_available\(",
    re.MULTILINE,
)


@dataclass(frozen=True)
class ModuleName:
    """A name as an import spells it; `level` counts its leading dots."""

    level: int
    dotted: str

    def child(self, name: str) -> ModuleName:
        return ModuleName(self.level, f"{self.dotted}.{name}".lstrip("."))


@dataclass(frozen=True)
class Outline:
    """What importing a module does, as far as its text shows without parsing."""

    imports: tuple[ModuleName, ...]
    has_effects: bool


class Project:
    """Lasts across traces, so that a module is parsed once. Every look-up still goes through `read`."""

    def __init__(self, read: Reader) -> None:
        self.read = read
        self._trees: OrderedDict[Path, Tree] = OrderedDict()
        self._kept = 0
        self._up_to_root = cache(_up_to_root)

    def tree(self, source: Source) -> Tree:
        tree = self._trees.get(source.path)
        if tree is None or (tree.source is not source and tree.source.text != source.text):
            self._kept += len(source.text) - (len(tree.source.text) if tree else 0)
            tree = self._trees[source.path] = Tree(source)
        self._trees.move_to_end(source.path)
        return tree

    def trim(self) -> None:
        while self._kept > _KEPT_CHARACTERS:
            self._kept -= len(self._trees.popitem(last=False)[1].source.text)

    def find(self, name: ModuleName, importer: Path, roots: tuple[Path, ...]) -> Source | None:
        for path in _candidates(name, importer.parent, roots):
            # `import utils` within a `utils.py` means some other one.
            if (source := self.read(path)) is not None and (name.level or "." in name.dotted or path != importer):
                return source
        return None

    def roots(self, importer: Path, entry: Path) -> tuple[Path, ...]:
        """Where `sys.path` is likely to lead: the script's folder, the folders above, and their source folders."""
        folders = dict.fromkeys([*self._up_to_root(entry.parent), *self._up_to_root(importer.parent)])
        packages = [folder for folder in folders if self.read(_child(folder, "__init__.py")) is not None]
        plain = [folder for folder in folders if folder not in packages]
        sources = [_child(folder, name) for folder in plain for name in _SOURCE_FOLDERS]
        return (*plain, *sources, *packages)  # Scripts are often run from inside a package.


@lru_cache(maxsize=16384)
def _child(folder: Path, name: str) -> Path:
    return folder / name


def _candidates(name: ModuleName, home: Path, roots: tuple[Path, ...]) -> Iterator[Path]:
    relative = name.dotted.replace(".", "/")
    endings = (f"{relative}/__init__.py", f"{relative}.py") if relative else ("__init__.py",)
    folders = (home, *home.parents)[name.level - 1 : name.level] if name.level else roots
    return (_child(folder, ending) for folder in folders for ending in endings)


def _up_to_root(folder: Path) -> tuple[Path, ...]:
    folders = (folder, *folder.parents)[:_MOST_LEVELS]
    for depth, candidate in enumerate(folders, 1):
        if any((candidate / mark).exists() for mark in ROOT_MARKS):
            # A repository can itself be a package, imported by the name of its folder.
            return folders[: depth + (candidate / "__init__.py").exists()]
    return folders


@lru_cache(maxsize=2048)
def outline(python: str) -> Outline:
    code = code_of(python)
    imports: list[ModuleName] = []
    for plain, dots, module, bracketed, listed in _IMPORT.findall(code):
        names = [clause.split()[0] for clause in (plain or bracketed or listed).split(",") if clause.split()]
        if plain:
            imports += [ModuleName(0, name) for name in names]
        else:
            parent = ModuleName(len(dots), module)
            # Of the names, only a few in lower case are likely to be modules.
            imports += [parent, *(parent.child(name) for name in names[:4] if name.islower() and name.isidentifier())]
    return Outline(tuple(dict.fromkeys(imports)), _IMPORT_EFFECT.search(code) is not None)


@lru_cache(maxsize=4096)
def top_level_definition(python: str, name: str) -> str | None:
    """The text of a module's only function of this name, or of its only assignment of a call's result to it."""
    code = code_of(python)
    starts = [start for opening in (f"\ndef {name}(", f"\n{name} = ") if (start := code.find(opening)) >= 0]
    found = _DEFINITION.match(code, starts[0]) if len(starts) == 1 else None
    return found[0] if found and f"\n{name} = " not in code[found.end() :] else None
