"""The paths that a result found to exist or not, in a form that is quick to check again.

Resolving one file's imports tries hundreds of paths in vain, and a cached run must confirm them all. So each is cut
down to its first missing part, and those are grouped by folder: `{"/repo": "os/os.py/torch/torch.py"}`.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple


class Lookups(NamedTuple):
    missing: Mapping[str, str] = {}
    present: tuple[str, ...] = ()


class Disk:
    """As it would be with the `unsaved` files written. It remembers its answers, so it serves for one run."""

    def __init__(self, unsaved: Iterable[Path]) -> None:
        self._unsaved = {str(each) for path in unsaved for each in (path, *path.parents)}
        self._gaps: dict[str, tuple[str, str] | None] = {}
        self._missing: dict[str, set[str]] = {}

    def exists(self, name: str) -> bool:
        return self._gap(name) is None

    def summarize(self, names: Iterable[str]) -> Lookups:
        missing: dict[str, set[str]] = {}
        present = []
        for name in names:
            if gap := self._gap(name):
                missing.setdefault(gap[0], set()).add(gap[1])
            else:
                present.append(name)
        return Lookups({folder: "/".join(sorted(parts)) for folder, parts in missing.items()}, tuple(sorted(present)))

    def confirms(self, lookups: Lookups) -> bool:
        for folder, joined in lookups.missing.items():
            known = self._missing.setdefault(folder, set())
            if not known.issuperset(parts := joined.split("/")):
                unknown, prefix = set(parts) - known, os.path.join(folder, "")
                if any(self._is_there(prefix + part) for part in unknown):
                    return False
                known |= unknown
        return all(map(self.exists, lookups.present))

    def _gap(self, name: str) -> tuple[str, str] | None:
        """The last folder on the way to `name` that exists, and the part that it lacks."""
        if name not in self._gaps:
            folder, part = os.path.split(name)
            gap = self._gap(folder) if part else None
            self._gaps[name] = gap or (None if not part or self._is_there(name) else (folder, part))
        return self._gaps[name]

    def _is_there(self, name: str) -> bool:
        return name in self._unsaved or os.access(name, os.F_OK)
