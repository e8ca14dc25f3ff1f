"""One source of settings, checked: a file's table, a `--config` pair, or the command line's flags."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from devlint.errors import SettingsError, suggestion
from devlint.findings import Severity
from devlint.jobs.machines import SCHEDULERS
from devlint.settings.selection import Selection, prefixes_of

KEYS = (
    "select",
    "extend-select",
    "ignore",
    "per-file-ignores",
    "exclude",
    "extend-exclude",
    "fail-on",
    "baseline",
    "src",
    "knowledge",
    "gpus-per-node",
    "scheduler",
)


class Layer(NamedTuple):
    """None means not set here. Patterns are relative to `root`."""

    root: Path
    selection: Selection = Selection()
    per_file_ignores: tuple[tuple[str, tuple[str, ...]], ...] | None = None
    exclude: tuple[str, ...] | None = None
    extend_exclude: tuple[str, ...] = ()
    fail_on: Severity | None = None
    baseline: Path | None = None
    src: tuple[Path, ...] | None = None
    knowledge: tuple[Path, ...] | None = None
    gpus_per_node: int | None = None
    scheduler: str | None = None


def read_layer(table: Mapping[str, object], root: Path, name_of: Callable[[str], str]) -> Layer:
    """`name_of(key)` is how an error refers to that key."""
    for key, value in table.items():
        if key not in KEYS:
            raise SettingsError(f"{name_of(key)}: unknown setting.{_advice(key, value)}")

    def rules(key: str) -> tuple[str, ...]:
        return prefixes_of(_strings(table.get(key, []), name_of(key)), name_of(key))

    def patterns(key: str) -> tuple[str, ...]:
        return tuple(each for pattern in _strings(table.get(key, []), name_of(key)) for each in expanded(pattern))

    return Layer(
        root,
        Selection(rules("select") if "select" in table else None, rules("extend-select"), rules("ignore")),
        _per_file_ignores(table.get("per-file-ignores"), name_of("per-file-ignores")),
        patterns("exclude") if "exclude" in table else None,
        patterns("extend-exclude"),
        _severity(table.get("fail-on"), name_of("fail-on")),
        _file(table.get("baseline"), root, name_of("baseline")),
        _folders(table.get("src"), root, name_of("src")),
        _existing_files(table.get("knowledge"), root, name_of("knowledge")),
        _count(table.get("gpus-per-node"), name_of("gpus-per-node")),
        _scheduler(table.get("scheduler"), name_of("scheduler")),
    )


def _advice(key: str, value: object) -> str:
    if isinstance(value, dict) and key in ("lint", "tool", "devlint"):
        return " Write its keys one level up: at the top of devlint.toml, or directly under [tool.devlint]."
    if key == "extend-ignore":
        return " Did you mean 'ignore'?"
    return suggestion(key, KEYS) or f" The settings are {', '.join(KEYS)}."


def _strings(value: object, where: str) -> list[str]:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return value
    raise SettingsError(f"{where}: expected a list of strings, not {value!r}")


def _per_file_ignores(value: object, where: str) -> tuple[tuple[str, tuple[str, ...]], ...] | None:
    if value is None:
        return None
    if not isinstance(value, dict):
        raise SettingsError(f"{where}: expected a table of path patterns, each with a list of rules, not {value!r}")
    return tuple(
        (pattern, prefixes_of(_strings(rules, f"{where}: {pattern!r}"), f"{where}: {pattern!r}"))
        for pattern, rules in value.items()
    )


def _severity(value: object, where: str) -> Severity | None:
    if value is None:
        return None
    if value not in ("warning", "error"):
        raise SettingsError(f"{where}: expected 'warning' or 'error', not {value!r}")
    return "error" if value == "error" else "warning"


def _count(value: object, where: str) -> int | None:
    if value is None or (type(value) is int and value > 0):
        return value
    raise SettingsError(f"{where}: expected a whole number of 1 or more, not {value!r}")


def _scheduler(value: object, where: str) -> str | None:
    if value is None or (isinstance(value, str) and value in SCHEDULERS):
        return value
    raise SettingsError(f"{where}: expected {' or '.join(map(repr, SCHEDULERS))}, not {value!r}")


def _file(value: object, root: Path, where: str) -> Path | None:
    if value is None:
        return None
    if not isinstance(value, str) or not value or "\0" in value:
        raise SettingsError(f"{where}: expected the name of a file, not {value!r}")
    return Path(os.path.abspath(root / value))


def _existing_files(value: object, root: Path, where: str) -> tuple[Path, ...] | None:
    if value is None:
        return None
    files = []
    for name in _strings(value, where):
        if not os.path.isfile(root / name):
            raise SettingsError(f"{where}: {name!r} is not a file (looked in {root})")
        files.append(Path(os.path.abspath(root / name)))
    return tuple(dict.fromkeys(files))


def _folders(value: object, root: Path, where: str) -> tuple[Path, ...] | None:
    if value is None:
        return None
    folders = []
    for pattern in _strings(value, where):
        # A folder's own name may hold brackets.
        names = [pattern] if os.path.isdir(root / pattern) else _matching_folders(pattern, root)
        if not names:
            raise SettingsError(f"{where}: no folder matches {pattern!r} (looked in {root})")
        folders += [Path(os.path.abspath(root / name)) for name in names]
    return tuple(dict.fromkeys(folders))


def _matching_folders(pattern: str, root: Path) -> list[str]:
    from glob import glob

    if "\0" in pattern:
        return []
    names = (name for each in expanded(pattern) for name in sorted(glob(each, root_dir=root, recursive=True)))
    return [name for name in names if os.path.isdir(root / name)]


def expanded(pattern: str) -> list[str]:
    """`{tests,docs}/*` as two patterns: ruff's settings have braces, and `.gitignore` does not."""
    braces = re.search(r"\{([^{}]*,[^{}]*)\}", pattern) if "{" in pattern else None
    if not braces:
        return [pattern]
    head, tail = pattern[: braces.start()], pattern[braces.end() :]
    return [each for choice in braces[1].split(",") for each in expanded(head + choice + tail)]
