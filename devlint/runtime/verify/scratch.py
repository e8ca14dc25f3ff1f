"""A throw-away copy of the project, in which what is large is a link. The probe copies a link before writing to it."""

from __future__ import annotations

import os
import shutil
import stat
import tempfile
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

from devlint.probe.links import is_within, make_private

# A folder with more entries, or more bytes of its own, is taken for data.
_MOST_ENTRIES = 2_000
_MOST_BYTES = 32 << 20
_SMALL_FILE_BYTES = 64 << 10
# And these bound the whole copy.
_ENTRY_BUDGET = 20_000
_BYTE_BUDGET = 96 << 20
# So that `../data` and `../../data` still lead somewhere.
_LEVELS_ABOVE = 2
_NEVER_COPIED = (".git", ".hg", ".svn", ".tox", "node_modules")


class Scratch:
    def __init__(self, project: Path, root: Path) -> None:
        self.project = project
        self.root = root
        levels = min(_LEVELS_ABOVE, len(project.parents))
        self.copy = root.joinpath("copy", *project.parts[len(project.parts) - levels - 1 :][1:])
        self._entries_left, self._bytes_left = _ENTRY_BUDGET, _BYTE_BUDGET
        self._linked: dict[Path, tuple[int, int] | None] = {}
        self.copy.mkdir(parents=True)
        for original, mirror in islice(zip(project.parents, self.copy.parents, strict=False), levels):
            for entry in _entries(original)[0]:
                if not os.path.lexists(mirror / entry.name):
                    (mirror / entry.name).symlink_to(entry.path)
        pending = deque([(project, self.copy)])
        while pending:  # Breadth first, so that the budgets go to what is nearest.
            pending += self._fill(*pending.popleft())

    def _fill(self, folder: Path, mirror: Path) -> Iterator[tuple[Path, Path]]:
        entries = _entries(folder, limit=None)[0]
        self._entries_left -= len(entries)
        sizes = {entry.name: _size_of_file(entry) for entry in entries}
        is_data = folder != self.project and sum(size or 0 for size in sizes.values()) > _MOST_BYTES
        for entry in sorted(entries, key=lambda each: sizes[each.name] or 0):
            path, target, size = Path(entry.path), mirror / entry.name, sizes[entry.name]
            if entry.name == "__pycache__" or path == self.root:
                continue
            if entry.is_symlink():
                target.symlink_to(self.inside(Path(os.path.realpath(path))))
            elif entry.is_dir() and self._is_worth_entering(path):
                target.mkdir()
                yield path, target
            elif size is not None and self._is_worth_copying(path, size, is_data=is_data) and _copied(path, target):
                self._bytes_left -= size
            else:
                target.symlink_to(path)
                if size is not None:
                    self._linked[path] = _version(path)

    def _is_worth_entering(self, folder: Path) -> bool:
        is_environment = os.path.exists(folder / "pyvenv.cfg") or os.path.exists(folder / "conda-meta")
        if is_environment or folder.name in _NEVER_COPIED:
            return False
        entries, is_all = _entries(folder)
        return any(entry.name.endswith(".py") for entry in entries) or (is_all and self._entries_left > 0)

    def _is_worth_copying(self, path: Path, size: int, *, is_data: bool) -> bool:
        # Python resolves the script's link, and would then look for its modules in the project itself.
        return path.suffix == ".py" or (size <= self._bytes_left and (not is_data or size <= _SMALL_FILE_BYTES))

    def inside(self, path: Path) -> Path:
        return self.copy / path.relative_to(self.project) if path.is_relative_to(self.project) else path

    def outside(self, path: Path) -> Path:
        return self.project / path.relative_to(self.copy) if path.is_relative_to(self.copy) else path

    def write(self, original: Path, data: bytes) -> None:
        path = self.inside(original)
        make_private(str(path), str(self.root), last="empty")
        assert is_within(os.path.realpath(path), str(self.root))
        path.chmod(path.stat().st_mode | stat.S_IWUSR)
        path.write_bytes(data)

    def changed_through_links(self) -> list[Path]:
        """The user's files that changed meanwhile, as when a shell command writes to a link."""
        return [path for path, version in self._linked.items() if _version(path) != version]


def _entries(folder: Path, limit: int | None = _MOST_ENTRIES) -> tuple[list[os.DirEntry[str]], bool]:
    """Also tells whether those are all of them."""
    try:
        with os.scandir(folder) as listing:
            return list(islice(listing, limit)), next(listing, None) is None
    except OSError:
        return [], False


def _size_of_file(entry: os.DirEntry[str]) -> int | None:
    with suppress(OSError):
        if entry.is_file(follow_symlinks=False):
            return entry.stat().st_size
    return None


def _copied(path: Path, target: Path) -> bool:
    if not os.access(path, os.R_OK):
        return False
    shutil.copy2(path, target)
    return True


def _version(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_mtime_ns, status.st_size
    return None


@contextmanager
def scratch_copy(project: Path) -> Iterator[Scratch]:
    with tempfile.TemporaryDirectory(prefix="devlint-verify-", ignore_cleanup_errors=True) as root:
        yield Scratch(project, Path(os.path.realpath(root)))
