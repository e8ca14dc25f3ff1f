"""Configuration files: which names they have, and where their comments are."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Literal

from devlint.findings import Span
from devlint.sources.source import Source

Format = Literal["yaml", "json", "toml", "env"]

FORMAT_BY_SUFFIX: dict[str, Format] = {".yaml": "yaml", ".yml": "yaml", ".json": "json", ".toml": "toml", ".env": "env"}
DEVICE_WORDS = "cuda|gpu|device"
PROCESS_COUNT = "num_processes"  # As accelerate's settings file has it.

_QUOTED = r""""(?:[^"\\\n]|\\.)*"|'[^'\n]*'"""
# Outside TOML, a quote or a `#` within a word is part of it.
_WORDWISE = rf"(?<![^\s\[{{,:=])(?:{_QUOTED})|(?P<comment>(?<!\S)#.*)|(?P<newline>\n)"
_MARKS: dict[Format | None, str] = {
    "json": r"(?P<newline>\n)",
    "toml": rf"{_QUOTED}|(?P<comment>#.*)|(?P<newline>\n)",
}
# A key whose value is null or empty, or in YAML left out: the next line is no deeper, and no item of a list.
_UNSET_KEY = (
    r"""(?m)(?<![\w.-])[\w.-]+["']?[ \t]*[:=][ \t]*(?:null|~|""|'')(?=[ \t\r]*(?:[,}]|$))"""
    r"|^( *)[\w.-]+:(?:[ \t\r]*(?:\n|\Z))+(?!\1[ -]|[ \t\r]*\n)"
)


def format_of(name: str) -> Format | None:
    """`.env.local` counts as `.env` does."""
    _, dot, suffix = name.lower().rpartition(".")
    return FORMAT_BY_SUFFIX.get(dot + suffix, "env" if name.startswith(".env.") else None)


def may_lead_to_device(text: str) -> bool:
    """Whether a file speaks of devices, or names another configuration file. Most are data, and do neither."""
    return re.search(rf"(?i){DEVICE_WORDS}|\.(?:ya?ml|json|toml)\b", text) is not None


def may_hold_device(source: Source) -> bool:
    """Whether it speaks of a device outside its comments, and otherwise than to leave one unset. It is not parsed."""
    comments = (at for kind, start, end in configuration_marks(source) if kind == "comment" for at in (start, end))
    edges = [0, *comments, len(source.text)]
    content = "".join(source.text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    return re.search(f"(?i){DEVICE_WORDS}", re.sub(_UNSET_KEY, "", content)) is not None


def is_in_configuration(span: Span) -> bool:
    return format_of(span.path.name) is not None


def configuration_marks(source: Source) -> Iterator[tuple[str, int, int]]:
    """Each comment and each line's end."""
    for found in re.finditer(_MARKS.get(format_of(source.path.name), _WORDWISE), source.text):
        if found.lastgroup:
            yield found.lastgroup, found.start(), found.end()
