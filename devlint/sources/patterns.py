"""Matches paths against patterns written as in `.gitignore`."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

# pathspec takes a bracket expression for a regular expression's, which has none of these.
_POSIX_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "blank": " \t",
    "cntrl": "\x01-\x1f\x7f",
    "digit": "0-9",
    "graph": '"-.0-~!',
    "lower": "a-z",
    "print": " -.0-~",
    "punct": '"-.:-@[-`{-~!',
    "space": "\t-\r ",
    "upper": "A-Z",
    "xdigit": "0-9A-Fa-f",
}


class PathPatterns:
    """Only the part of a path below `root` is matched, so a checkout in a folder named `dist` is not excluded."""

    def __init__(self, root: Path, patterns: Iterable[str]) -> None:
        self._prefix = os.path.join(root, "")
        # Most patterns are plain names, which are looked up, and need not pay for importing pathspec.
        self._names: dict[str, tuple[int, bool]] = {}
        self._globs: list[tuple[int, bool, str]] = []
        for rank, line in enumerate(patterns):
            pattern, excludes = line.removeprefix("!"), not line.startswith("!")
            if re.fullmatch(r"[\w.-]+/?", pattern):
                self._names[pattern] = self._names[pattern.rstrip("/") + "/"] = rank, excludes
            elif pattern.strip() and not line.startswith("#"):
                self._globs.insert(0, (rank, excludes, pattern))

    @classmethod
    def from_settings(cls, root: Path, patterns: Iterable[str]) -> PathPatterns:
        """People write `./old` for what git calls `/old`."""
        return cls(root, (re.sub(r"^\./", "/", pattern) for pattern in patterns))

    def verdict(self, path: Path | str, *, is_folder: bool = False) -> bool | None:
        """True if `path` or a folder above it matches, False if a `!` pattern takes it back, else None."""
        parts = self._parts(path)
        if any(self._decide(parts[:depth], "/") for depth in range(1, len(parts))):
            return True
        return self.own_verdict(path, is_folder=is_folder)

    def own_verdict(self, path: Path | str, *, is_folder: bool) -> bool | None:
        """The same, whatever the folders above it match: for a walk, which has judged those already."""
        parts = self._parts(path)
        return self._decide(parts, "/" * is_folder) if parts else None

    def _parts(self, path: Path | str) -> list[str]:
        path = os.fspath(path)
        return path[len(self._prefix) :].split(os.sep) if path.startswith(self._prefix) else []

    def _decide(self, parts: list[str], suffix: str) -> bool | None:
        """The last pattern that matches has the say."""
        name_rank, verdict = self._names.get(parts[-1] + suffix, (-1, None))
        for rank, excludes, pattern in self._globs:
            if rank < name_rank:
                break
            if _matcher(pattern)(parts, suffix):
                return excludes
        return verdict


@cache
def _matcher(pattern: str) -> Callable[[list[str], str], bool]:
    """pathspec also matches everything inside a folder that matches, so it is shown no more than the pattern spans."""
    from pathspec import GitIgnoreSpec

    pattern = re.sub(r"\[:(\w+):\](?=.*\])", lambda found: _POSIX_CLASSES.get(found[1], found[0]), pattern)
    # To git this ending means the folders inside, and to pathspec the folder itself too.
    pattern = re.sub(r"(?<=/)\*\*/ *$", "**/*/", re.sub(r"^/?(\*\*/)+ *$", "*/", pattern))
    try:
        compiled = next(iter(GitIgnoreSpec.from_lines([re.sub(r"^([#!])", r"\\\1", pattern)]).patterns))
    except (ValueError, re.error):
        # Git passes over a malformed pattern too.
        return lambda parts, suffix: False
    body = pattern.rstrip().rstrip("/")
    floats = "/" not in body or body.startswith("**/")
    segments = body.removeprefix("**/").lstrip("/").split("/")
    any_depth, depth = "**" in segments, len(segments)

    def matches(parts: list[str], suffix: str) -> bool:
        if not (any_depth or floats or len(parts) == depth):
            return False
        return compiled.match_file("/".join(parts if any_depth else parts[-depth:]) + suffix) is not None

    return matches
