"""Linting from Python. Import these names from `devlint` itself."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from devlint.engine.fixing import Fixer
from devlint.engine.linter import Linter, linter_for
from devlint.findings import Finding
from devlint.settings import SettingsError
from devlint.settings.layer import read_layer
from devlint.settings.resolver import Resolver

__all__ = ["SettingsError", "fix_source", "lint_paths", "lint_source"]

StrPath = str | os.PathLike[str]


def lint_paths(
    paths: StrPath | Iterable[StrPath],
    *,
    select: Iterable[str] | None = None,
    extend_select: Iterable[str] = (),
    ignore: Iterable[str] = (),
    isolated: bool = False,
) -> list[Finding]:
    """What `devlint check` would report for these files and folders, sorted by place. Nothing is written.

    The keywords mean what the flags do. A file that cannot be read is a GPU001 finding; bad settings raise
    `SettingsError`.
    """
    named = [paths] if isinstance(paths, str | os.PathLike) else paths
    return linter_for(map(Path, named), _resolver(select, extend_select, ignore, isolated)).lint().findings


def lint_source(
    text: str,
    filename: StrPath = "<string>",
    *,
    select: Iterable[str] | None = None,
    extend_select: Iterable[str] = (),
    ignore: Iterable[str] = (),
    isolated: bool = False,
) -> list[Finding]:
    """Lints `text` as if it were the file `filename`, which decides its kind, its settings and its project."""
    return _linter_for_text(text, filename, _resolver(select, extend_select, ignore, isolated)).lint().findings


def fix_source(
    text: str,
    filename: StrPath = "<string>",
    *,
    unsafe: bool = False,
    select: Iterable[str] | None = None,
    extend_select: Iterable[str] = (),
    ignore: Iterable[str] = (),
    isolated: bool = False,
) -> str:
    """`text` after the safe fixes of what `lint_source` finds in it, and the unsafe ones if asked."""
    fixer = Fixer(_linter_for_text(text, filename, _resolver(select, extend_select, ignore, isolated)), unsafe=unsafe)
    fixer.settle()
    return next((change.after.data.decode() for change in fixer.changes.values()), text)


def _resolver(
    select: Iterable[str] | None, extend_select: Iterable[str], ignore: Iterable[str], isolated: bool
) -> Resolver:
    given = {"select": select, "extend-select": extend_select, "ignore": ignore}
    table = {
        key: [rules] if isinstance(rules, str) else list(rules) for key, rules in given.items() if rules is not None
    }
    return Resolver([read_layer(table, Path.cwd(), lambda key: key.replace("-", "_"))], isolated=isolated)


def _linter_for_text(text: str, filename: StrPath, resolver: Resolver) -> Linter:
    path = Path(os.path.abspath(filename))
    if os.path.isdir(path):
        raise SettingsError(f"filename: {os.fspath(filename)!r} is a folder")
    return linter_for([path], resolver, unsaved={path: text})
