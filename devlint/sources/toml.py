"""Reads TOML, for the settings and for the knowledge tables."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from devlint.errors import SettingsError

Table = dict[str, object]


def file_content(path: Path) -> bytes | None:
    """None if there is no such file."""
    try:
        return path.read_bytes() if os.path.isfile(path) else None
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}") from None


def decode_toml(data: bytes, where: str) -> Table:
    try:
        return parse_toml(data.decode("utf-8-sig"), where)
    except UnicodeDecodeError as error:
        raise SettingsError(f"{where}: not UTF-8 text: {error.reason} at byte {error.start}") from None


def parse_toml(text: str, where: str) -> Table:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SettingsError(f"{where}: not valid TOML: {error}") from None
