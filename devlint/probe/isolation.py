"""Lets a script that runs in a scratch copy write through the copy's links, and import nothing but the copy.

An overlaid project needs none of this. It is no protection: that is the system's job, which sees every writer.
"""

from __future__ import annotations

import errno
import os
import sys
import threading
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

from .journal import is_users, record_gap
from .links import is_within, make_private
from .patching import Function, after_import, around, find_spec_after

# For each audit event: (position of a path, position of its `dir_fd`, what becomes of a link at that path).
_CHANGES: dict[str, tuple[tuple[int, int | None, str], ...]] = {
    "os.chmod": ((0, 2, "copy"),),
    "os.chown": ((0, 3, "copy"),),
    "os.link": ((0, 2, "copy"), (1, 3, "keep")),
    "os.mkdir": ((0, 2, "keep"),),
    "os.remove": ((0, 1, "keep"),),
    "os.rename": ((0, 2, "keep"), (1, 3, "keep")),
    "os.rmdir": ((0, 1, "copy"),),
    "os.symlink": ((1, 2, "keep"),),
    "os.truncate": ((0, None, "copy"),),
    "os.utime": ((0, 3, "copy"),),
    "shutil.rmtree": ((0, None, "copy"),),
    "sqlite3.connect": ((0, None, "copy"),),
}


class Isolation:
    def __init__(self, project: str, project_copy: str, scratch: str) -> None:
        self._project, self._copy, self._scratch = project, project_copy, scratch
        self._thread = threading.local()

    def start(self) -> None:
        sys.path[:] = [self._in_copy(entry) for entry in sys.path]
        sys.meta_path.insert(0, self)
        sys.addaudithook(self._audit)
        # It writes from native code, and to the large files that are likeliest to be links.
        after_import("torch", self._precede_save)

    def _is_original(self, path: str) -> bool:
        """The project may hold the temporary folder."""
        return is_within(path, self._project) and not is_within(path, self._scratch)

    def _in_copy(self, path: str) -> str:
        real = os.path.realpath(path)
        if self._is_original(real) and is_users(os.path.join(real, "module.py")):
            return self._copy + real[len(self._project) :]
        return path

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        """An editable install or an absolute `sys.path` entry would import the code without its fixes."""
        spec = find_spec_after(self, name, path)
        if spec is None or not spec.has_location or not (spec.origin or "").endswith(".py"):
            return spec
        folder = os.path.dirname(spec.origin or "")
        if spec.submodule_search_locations is not None:
            folder = os.path.dirname(folder)
        copied = self._in_copy(folder)
        return spec if copied == folder else PathFinder.find_spec(name, [copied]) or spec

    def _precede_save(self, torch: Any) -> None:
        @around(torch, "save", optional=True)
        def save(original: Function, *args: Any, **kwargs: Any) -> Any:
            self._before_change(args[1] if len(args) > 1 else kwargs.get("f"), "empty")
            return original(*args, **kwargs)

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "open":
            if args[2] & (os.O_WRONLY | os.O_RDWR):
                self._before_change(args[0], "empty" if args[2] & os.O_TRUNC else "copy")
        elif event in _CHANGES:
            for position, folder_position, last in _CHANGES[event]:
                if folder_position is None or args[folder_position] in (None, -1):
                    self._before_change(args[position], last, creates_folder=event == "os.mkdir")

    def _before_change(self, target: Any, last: str, *, creates_folder: bool = False) -> None:
        if not isinstance(target, (str, bytes, os.PathLike)) or getattr(self._thread, "copying", False):
            return
        path = os.fsdecode(target)
        if not os.path.isabs(path):
            path = os.path.join(os.getcwd(), path)  # Not normalised: `link/..` is not the folder that holds the link.
        if creates_folder and os.path.isdir(path):
            return
        is_bytecode = "__pycache__" in path
        if not is_bytecode:
            self._thread.copying = True
            try:
                make_private(path, self._scratch, last=last)
            finally:
                self._thread.copying = False
        if self._is_original(os.path.realpath(os.path.dirname(path.rstrip(os.sep)) if last == "keep" else path)):
            if not is_bytecode:
                record_gap(f"verify refused a change to {path}, which is in the project itself and not in its copy")
            raise PermissionError(errno.EACCES, "devlint verify keeps the project as it is", path)
