"""The folders that a run must leave as they are: the project, its neighbours, and what its links lead to."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

# Scripts write to `../outputs` and `../../outputs`.
_LEVELS_ABOVE = 2
_ROOT_MARKS = (".git", "pyproject.toml", "devlint.toml")
_ROOT = Path("/")
_KERNELS = ("dev", "proc", "run", "sys")
_SYSTEMS = (*_KERNELS, "bin", "boot", "etc", "home", "lib", "lib64", "root", "sbin", "snap", "tmp", "usr", "var")
_SHARED_MEMORY = Path("/dev/shm")
# These bound the search for links, which would otherwise list a whole data set.
_MOST_ENTRIES = 5_000
_ENTRY_BUDGET = 100_000


@dataclass(frozen=True)
class Territory:
    """`places` says of some folders whether they are guarded, and the nearest one above a path decides."""

    places: dict[Path, bool]
    exposed: tuple[Path, ...] = ()
    """What the project links to, but cannot be guarded."""

    def guards(self, path: Path) -> bool:
        return next((self.places[each] for each in (path, *path.parents) if each in self.places), False)

    def guards_below(self, folder: Path) -> bool:
        return any(is_guarded and folder in place.parents for place, is_guarded in self.places.items())

    def without(self, folder: Path) -> Territory:
        return Territory(self.places | {folder: False}, self.exposed)

    def complement(self) -> list[Path]:
        """Whole trees that hold nothing guarded. A folder above a guarded one is in none, only its other entries."""
        above = {folder for place, is_guarded in self.places.items() if is_guarded for folder in place.parents}
        beside = (Path(entry.path) for folder in above if not self.guards(folder) for entry in entries_of(folder))
        return sorted({path for path in (*beside, *self.places) if path not in above and not self.guards(path)})


def entries_of(folder: Path, limit: int | None = None) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as listing:
            return list(islice(listing, limit))
    except OSError:
        return []


def is_installation(folder: Path) -> bool:
    marks = (folder / "pyvenv.cfg", folder / "conda-meta")
    return folder.name in (".tox", "node_modules") or any(map(os.path.exists, marks))


def link_targets(project: Path) -> list[Path]:
    """What the project's links lead to outside it, and the links there in turn."""
    targets: dict[Path, None] = {}
    pending, left = deque([project]), _ENTRY_BUDGET
    while pending and left > 0:
        entries = entries_of(pending.popleft(), _MOST_ENTRIES)
        left -= len(entries)
        for entry in entries:
            if entry.is_symlink():
                target = Path(os.path.realpath(entry.path))
                if target in targets or target.is_relative_to(project):
                    continue
                if os.path.isdir(target) and target not in project.parents and not _is_kernels(target):
                    pending.append(target)
                targets[target] = None
            elif entry.is_dir() and entry.name != ".git" and not is_installation(Path(entry.path)):
                pending.append(Path(entry.path))
    return list(targets)


def territory_of(project: Path, targets: list[Path], *, is_refusing: bool) -> Territory:
    """A guard that refuses writes gets less than one that diverts them, since each needless refusal spoils a run."""
    home = Path(os.path.realpath(os.path.expanduser("~")))
    # Caches, which would otherwise be downloaded again for each run.
    hidden = (
        Path(each.path) for each in entries_of(home) if each.name[0] == "." and each.is_dir(follow_symlinks=False)
    )
    places = dict.fromkeys(_surroundings(project, home), True)
    places |= {folder: False for folder in hidden if not folder.is_relative_to(project)} | {project: True}
    exposed = []
    for target in targets:
        if os.path.exists(target) and not (os.path.isdir(target) or os.path.isfile(target)):
            continue  # Such as /dev/null.
        folder = next(each for each in (target, *target.parents) if os.path.isdir(each))
        # Landlock could guard a folder in shared memory only by forbidding new files beside it, which torch needs.
        if folder == _ROOT or _is_kernels(folder) or (is_refusing and _SHARED_MEMORY in folder.parents):
            exposed.append(target)
            continue
        if folder == target and not is_refusing and not Territory(places).guards(folder):
            places[folder] = True
            folder = folder.parent  # Where `link/..` leads.
        if folder != _ROOT and not _is_kernels(folder) and not Territory(places).guards(folder):
            places[folder] = True
    return Territory(places, tuple(exposed))


def _surroundings(project: Path, home: Path) -> Iterator[Path]:
    marked = (
        depth
        for depth, folder in enumerate(project.parents, 1)
        if any(os.path.lexists(folder / mark) for mark in _ROOT_MARKS)
    )
    for folder in islice(project.parents, max([_LEVELS_ABOVE, *marked])):
        if folder == _ROOT:
            entries = (each for each in entries_of(folder) if each.is_dir(follow_symlinks=False))
            yield from (Path(each.path) for each in entries if each.name not in _SYSTEMS)
        elif not _is_kernels(folder) and folder != home.parent:
            yield folder


def _is_kernels(folder: Path) -> bool:
    """Shared memory and removable media hold ordinary folders, though they lie in such trees."""
    is_ordinary = _SHARED_MEMORY in folder.parents or Path("/run/media") in folder.parents
    return not is_ordinary and any(folder.is_relative_to(_ROOT / name) for name in _KERNELS)
