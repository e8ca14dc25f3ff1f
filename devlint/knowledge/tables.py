"""One table file, and its entries with their shorthands written out."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from devlint.errors import SettingsError
from devlint.knowledge.records import UNKNOWN_PART
from devlint.sources.toml import decode_toml, file_content

IMPORT = "import "  # The start of a milestone that needs no description.


class TableEntry(NamedTuple):
    """An `[[api]]`, an `[[object]]` or a `[[variable]]`. `where` is how an error refers to it."""

    where: str
    names: list[str]
    fields: dict[str, Any]


class TableFile(NamedTuple):
    """The methods expect content that has passed `schema.check_shape`."""

    path: Path
    content: dict[str, Any]
    is_built_in: bool

    def place(self, section: str, number: int) -> str:
        return f"{self.path}: [[{section}]] {number}"

    def apis(self) -> Iterator[TableEntry]:
        for entry in self._entries("api", self.content.get("defaults", {})):
            if entry.fields.get("role"):
                entry.fields.setdefault("grammar", "torch")
            if "unless" in entry.fields:
                entry.fields["unless"] = tuple((key, tuple(values)) for key, values in entry.fields["unless"].items())
            yield entry

    def objects(self) -> Iterator[TableEntry]:
        return self._entries("object", {})

    def attributes(self) -> Iterator[TableEntry]:
        """Those of each `[[object]]`, as entries like an `[[api]]`'s. One that holds an object has `makes`."""
        for where, classes, fields in self.objects():
            for name, held in fields.get("attributes", {}).items():
                said = {"makes" if "." in held else "returns": held, "is_attribute": True}
                yield TableEntry(f"{where}: attributes", [f"{of}.{name}" for of in classes], said)

    def variables(self) -> Iterator[TableEntry]:
        return self._entries("variable", {})

    def _entries(self, section: str, defaults: dict[str, Any]) -> Iterator[TableEntry]:
        for number, written in enumerate(self.content.get(section, ()), 1):
            fields = defaults | written
            names, prefix = fields.pop("names"), fields.pop("prefix", "")
            names = names.split() if isinstance(names, str) else names
            fields |= {key: tuple(value) for key, value in fields.items() if type(value) is list}
            yield TableEntry(self.place(section, number), [prefix + name for name in names], fields)


def read_table_file(path: Path, *, is_built_in: bool) -> TableFile:
    data = file_content(path)
    if data is None:
        raise SettingsError(f"{path}: no such file")
    return TableFile(path, decode_toml(data, str(path)), is_built_in)


def device_pattern(written: str) -> re.Pattern[str]:
    return re.compile(written.replace("INDEX", f"(0|[1-9][0-9]*|{UNKNOWN_PART})"))
