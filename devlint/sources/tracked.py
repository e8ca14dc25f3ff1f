"""The files that git tracks, to which its ignore rules do not apply."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

_REPOSITORY_VARIABLES = ("GIT_COMMON_DIR", "GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")


def tracked_in(repository: Path, is_wanted: Callable[[str], bool]) -> frozenset[str]:
    """Those whose own name `is_wanted`, and the folders above them. Empty where git is missing or refuses."""
    import subprocess

    # A hook's variables describe its own repository, and a file monitor is a program that the repository names.
    environment = {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}
    command = ["git", "-C", str(repository), "-c", "core.fsmonitor=", "ls-files", "-z"]
    try:
        listing = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True).stdout
    except OSError:
        return frozenset()
    names: set[str] = set()
    for name in os.fsdecode(listing).split("\0"):
        if is_wanted(name.rpartition("/")[2]):
            while name and name not in names:
                names.add(name)
                name = name.rpartition("/")[0]
    return frozenset(os.path.join(repository, *name.split("/")) for name in names)
