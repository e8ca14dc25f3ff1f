"""Picks the parser for a format. Each is imported only when it is needed."""

from __future__ import annotations

from devlint.jobs.configuration.tree import Node


def read_configuration(text: str, language: str) -> Node:
    """`language` is "yaml", "json", "toml" or "env". None for a text that is malformed or past a limit."""
    if language == "yaml":
        from devlint.jobs.configuration.yaml_files import read
    elif language == "env":
        from devlint.jobs.configuration.env_files import read
    elif language == "json":
        from devlint.jobs.configuration.numbered import read_json as read
    else:
        from devlint.jobs.configuration.numbered import read_toml as read
    try:
        return read(text)
    except (ValueError, RecursionError):
        return None
