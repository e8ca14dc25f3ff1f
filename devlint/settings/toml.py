"""Reads a tool's table from a TOML file."""

from __future__ import annotations

import re
from pathlib import Path

from devlint.errors import SettingsError
from devlint.sources.toml import Table, decode_toml, file_content, parse_toml

__all__ = ["Table", "parse_toml", "read_table"]


def read_table(path: Path, tool: str | None = None) -> Table | None:
    """The whole file, or its `[tool.<tool>]`. None if there is no such file or table."""
    data = file_content(path)
    # Another tool's broken pyproject.toml, a template for one, is not ours to complain of; and the parser loads slowly.
    if data is None or (tool and not _may_hold(data, tool)):
        return None
    table = decode_toml(data, str(path))
    if tool is None:
        return table
    tools = table.get("tool")
    found = tools.get(tool) if isinstance(tools, dict) else None
    if found is None or isinstance(found, dict):
        return found
    raise SettingsError(f"{path}: tool.{tool} must be a table")


def _may_hold(data: bytes, tool: str) -> bool:
    name = tool.encode()
    return name in data and re.search(name + rb"""["']?\s*[\].=]""", data) is not None
