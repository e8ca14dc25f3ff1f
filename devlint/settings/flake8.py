"""Whether a project's flake8 settings would report E402, which a fix that moves code above imports can cause.

flake8 need not be installed beside devlint, so its settings are read here, by its rules.
"""

from __future__ import annotations

import configparser
import os
import re
from collections.abc import Mapping
from fnmatch import fnmatch
from functools import lru_cache
from pathlib import Path

from devlint.errors import SettingsError
from devlint.settings.toml import read_table

_CODE = "E402"
_CODE_PREFIX = re.compile(r"[A-Z]+[0-9]*")

Section = Mapping[str, str]


class Flake8Settings:
    def __init__(self) -> None:
        self._section_in = lru_cache(maxsize=None)(_section_in)

    def reports_e402(self, path: Path) -> bool:
        """False where no flake8 settings lie above the file: such a project is taken not to use flake8."""
        if path.suffix == ".ipynb":
            return False
        for folder in path.parents:
            section = self._section_in(folder)
            if section is not None:
                return not _excluded(section, folder, path) and _selected(section, folder, path)
            if (folder / ".git").exists():
                break
        return False


def _section_in(folder: Path) -> Section | None:
    for name in ("setup.cfg", "tox.ini", ".flake8"):
        parser = configparser.RawConfigParser()
        try:
            parser.read(folder / name, encoding="utf-8")
        except (configparser.Error, UnicodeDecodeError):
            continue
        if parser.has_section("flake8"):
            return {key.replace("_", "-"): value for key, value in parser.items("flake8")}
    # flake8 itself ignores pyproject.toml, but a project that has this table uses a plugin that reads it.
    try:
        table = read_table(folder / "pyproject.toml", tool="flake8")
    except SettingsError:
        return None
    if table is None:
        return None
    return {
        key.replace("_", "-"): " ".join(map(str, value)) if isinstance(value, list) else str(value)
        for key, value in table.items()
    }


def _words(section: Section, *keys: str) -> list[str]:
    return [word for key in keys for word in re.findall(r"[^\s,]+", section.get(key, ""))]


def _excluded(section: Section, folder: Path, path: Path) -> bool:
    walked = [path, *(parent for parent in path.parents if folder in parent.parents)]
    patterns = _words(section, "exclude", "extend-exclude")
    return any(_matches(step, pattern, folder) for pattern in patterns for step in walked)


def _matches(path: Path, pattern: str, folder: Path) -> bool:
    if "/" in pattern:
        return fnmatch(str(path), os.path.normpath(folder / pattern))
    return fnmatch(path.name, pattern) or fnmatch(str(path), pattern)


def _selected(section: Section, folder: Path, path: Path) -> bool:
    def longest(prefixes: list[str]) -> int:
        return max((len(prefix) for prefix in prefixes if _CODE.startswith(prefix)), default=0)

    selected = longest(_words(section, "select", "extend-select"))
    ignored = longest(_words(section, "ignore", "extend-ignore") + _ignored_for(section, folder, path))
    return selected > ignored or not (ignored or "select" in section)


def _ignored_for(section: Section, folder: Path, path: Path) -> list[str]:
    """The codes of the longest `per-file-ignores` pattern that matches: flake8 applies only that one."""
    codes_by_pattern: dict[str, list[str]] = {}
    codes: list[str] = []
    for word in re.findall(r"[^\s,:]+", section.get("per-file-ignores", "")):
        if _CODE_PREFIX.fullmatch(word):
            codes.append(word)
            continue
        if codes:
            codes = []
        codes_by_pattern.setdefault(word, codes)
    matching = [pattern for pattern in codes_by_pattern if _matches(path, pattern, folder)]
    if not matching:
        return []
    return codes_by_pattern[
        max(matching, key=lambda pattern: len(str(folder / pattern) if "/" in pattern else pattern))
    ]
