"""Turns the paths on a command line into the files to check."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from devlint.sources.configurations import format_of
from devlint.sources.kinds import BATCH_SUFFIXES, HEADER_BYTES, KIND_BY_SUFFIX, is_batch_script, kind_of
from devlint.sources.patterns import PathPatterns
from devlint.sources.tracked import tracked_in

DEFAULT_EXCLUDES = (
    ".bzr",
    ".devlint_cache",
    ".direnv",
    ".eggs",
    ".git",
    ".hg",
    ".ipynb_checkpoints",
    ".mypy_cache",
    ".nox",
    ".pyenv",
    ".pytest_cache",
    ".ruff_cache",
    ".svn",
    ".tox",
    ".venv",
    "__pycache__",
    "__pypackages__",
    "_build",
    "dist",
    "node_modules",
    "site-packages",
    "venv",
)
_ENVIRONMENT_MARKERS = frozenset({"pyvenv.cfg", "conda-meta"})
_SUFFIXES = tuple(KIND_BY_SUFFIX)


class Exclusions(NamedTuple):
    """`patterns` are written as in `.gitignore`, and apply below `root`. With `force` they cover named paths too."""

    root: Path
    patterns: tuple[str, ...] = DEFAULT_EXCLUDES
    force: bool = False
    respect_gitignore: bool = True


class Discovery(NamedTuple):
    """Absolute paths, sorted. `unlisted` has the folders that could not be read, each with the reason."""

    files: tuple[Path, ...]
    unlisted: tuple[tuple[Path, str], ...]
    configurations: tuple[Path, ...] = ()
    """They are not among `files`: one is checked only through the code that loads it."""


def discover(paths: Iterable[Path], exclusions_in: Callable[[Path], Iterable[Exclusions]]) -> Discovery:
    """`exclusions_in(folder)` gives what applies to that folder's entries: one `Exclusions` for each root.

    A named path that is no folder is taken whatever its suffix, and even if it is missing: reading it says why.
    Links to folders are followed only when named, as in git, so they cannot loop. A linked file counts once.
    """
    walker = _Walker(exclusions_in)
    found: set[str] = set()
    for path in (Path(os.path.abspath(path)) for path in paths):
        is_folder = os.path.isdir(path)
        if is_force_excluded(path, exclusions_in(path.parent), is_folder=is_folder):
            continue
        if is_folder:
            found.update(walker.walk(path))
        else:
            (walker.configurations if _is_configuration(path) else found).add(str(path))

    real_folder = cache(os.path.realpath)
    by_target: dict[str, str] = {}
    for is_link, name in sorted((os.path.islink(name), name) for name in found):
        folder, base = os.path.split(name)
        by_target.setdefault(os.path.realpath(name) if is_link else os.path.join(real_folder(folder), base), name)
    return Discovery(
        tuple(map(Path, sorted(by_target.values()))),
        tuple(sorted(walker.unlisted.items())),
        tuple(map(Path, sorted(walker.configurations - found))),
    )


def _is_configuration(named: Path) -> bool:
    """False for one that cannot be opened, so that the user hears why."""
    if not (format_of(named.name) and os.path.isfile(named)):
        return False
    try:
        with open(named, "rb") as file:
            return kind_of(named, file.read(HEADER_BYTES)) == "configuration"
    except OSError:
        return False


def is_force_excluded(path: Path, exclusions: Iterable[Exclusions], *, is_folder: bool = False) -> bool:
    return any(
        each.force and PathPatterns.from_settings(each.root, each.patterns).verdict(path, is_folder=is_folder)
        for each in exclusions
    )


class _Walker:
    def __init__(self, exclusions_in: Callable[[Path], Iterable[Exclusions]]) -> None:
        self._exclusions_in = exclusions_in
        self.unlisted: dict[Path, str] = {}
        self.configurations: set[str] = set()

    def walk(self, top: Path) -> Iterator[str]:
        """Naming a folder overrides whatever excludes or ignores it, but not the patterns for things inside it."""
        compiled = cache(lambda each: PathPatterns.from_settings(each.root, each.patterns))
        tracked = cache(lambda repository: tracked_in(repository, _is_taken) if repository else frozenset())
        repository = next((folder for folder in top.parents if os.path.lexists(folder / ".git")), None)
        pending = [(top, repository, _ignores_above(top, repository), False)]
        while pending:
            folder, repository, ignores, is_in_ignored = pending.pop()
            entries = self._entries(folder)
            if folder != top and not _ENVIRONMENT_MARKERS.isdisjoint(entries):
                continue
            if ".git" in entries:
                repository, ignores, is_in_ignored = folder, _read_patterns(folder, ".git/info/exclude"), False
            if ".gitignore" in entries:
                ignores = _read_patterns(folder, ".gitignore") + ignores
            exclusions = list(self._exclusions_in(folder))
            excludes = [compiled(each) for each in exclusions]
            in_force = ignores if all(each.respect_gitignore for each in exclusions) else []
            for entry in entries.values():
                is_folder = entry.is_dir(follow_symlinks=False)
                if not (is_folder or _is_source(entry)):
                    continue
                if any(patterns.own_verdict(entry.path, is_folder=is_folder) for patterns in excludes):
                    continue
                verdicts = (patterns.own_verdict(entry.path, is_folder=is_folder) for patterns in in_force)
                is_ignored = is_in_ignored or next((verdict for verdict in verdicts if verdict is not None), False)
                if is_ignored and entry.path not in tracked(repository):
                    continue
                if is_folder:
                    pending.append((Path(entry.path), repository, ignores, is_ignored))
                elif format_of(entry.name) and not entry.name.lower().endswith(_SUFFIXES):
                    self.configurations.add(entry.path)
                else:
                    yield entry.path

    def _entries(self, folder: Path) -> dict[str, os.DirEntry[str]]:
        try:
            with os.scandir(folder) as entries:
                return {entry.name: entry for entry in entries}
        except OSError as error:
            self.unlisted[folder] = (error.strerror or str(error)).lower()
            return {}


def _is_taken(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES) or format_of(name) is not None


def _is_source(entry: os.DirEntry[str]) -> bool:
    # macOS leaves `._name` metadata beside files that it copies, and Emacs locks one with a dangling `.#name`.
    if entry.name.startswith(("._", ".#")):
        return False
    if not _is_taken(entry.name):
        return os.path.splitext(entry.name)[1].lower() in BATCH_SUFFIXES and _is_batch_file(entry.path)
    return not (entry.is_symlink() and os.path.isdir(entry.path))


def _is_batch_file(path: str) -> bool:
    if not os.path.isfile(path):  # Opening a pipe would wait for ever.
        return False
    try:
        with open(path, "rb") as file:
            return is_batch_script(file.read(HEADER_BYTES))
    except OSError:
        return False


def _ignores_above(top: Path, repository: Path | None) -> list[PathPatterns]:
    """The ignore files between `top` and the root of its repository, nearest first."""
    if repository is None:
        return []
    files = [(parent, ".gitignore") for parent in top.parents if parent.is_relative_to(repository)]
    return [
        each for parent, name in [*files, (repository, ".git/info/exclude")] for each in _read_patterns(parent, name)
    ]


def _read_patterns(folder: Path, name: str) -> list[PathPatterns]:
    try:
        text = (folder / name).read_text("utf-8-sig", "surrogateescape") if (folder / name).is_file() else ""
    except OSError:
        return []
    return [PathPatterns(folder, text.split("\n"))] if text else []
