"""Reads a notebook's code cells as one module."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from devlint.sources.encoding import decode_utf8, with_line_feeds
from devlint.sources.errors import UnreadableSource
from devlint.sources.languages import is_other_language
from devlint.sources.limits import exceeded_length
from devlint.sources.magics import Masker
from devlint.sources.source import Cell, Source

# JSON can escape half a surrogate pair, and NUL; no parser or terminal takes either.
_UNPRINTABLE = re.compile("[\0\ud800-\udfff]")


class CodeCell(NamedTuple):
    number: int
    code: str
    route: tuple[str | int, ...]
    """The keys and indices that lead to its source in the JSON."""
    is_python: bool = True


def notebook_source(path: Path, data: bytes) -> Source:
    cells, texts, offset = [], [], 0
    found = list(code_cells(decode_utf8(data)))
    for number, code, *_ in (cell for cell in found if cell.is_python):
        text = _UNPRINTABLE.sub("\ufffd", with_line_feeds(code)).removesuffix("\n") + "\n"
        cells.append(Cell(number, offset, offset + len(text)))
        texts.append(text)
        offset += len(text)
    joined = "".join(texts)
    if reason := exceeded_length(joined):
        raise UnreadableSource(reason)
    masker = Masker(joined)
    for cell in cells:
        masker.mask_notebook_cell(cell.start, cell.end)
    return masker.source(path, "notebook", tuple(cells))._replace(is_foreign=bool(found) and not cells)


def code_cells(json_text: str) -> Iterator[CodeCell]:
    """From format 4 or 3. A cell in another language comes without its code, and such a notebook as one cell."""
    notebook = _load(json_text)
    route: tuple[str | int, ...] = ("cells",)
    key = "source"
    if _get(notebook, "cells") is None:
        route, key = ("worksheets", 0, "cells"), "input"
    cells = _get(notebook, *route)
    if not isinstance(cells, list):
        raise UnreadableSource("it is JSON but not a notebook: it has no list of cells")
    if _is_in_other_language(_get(notebook, "metadata")):
        yield CodeCell(0, "", route, is_python=False)
        return
    for index, cell in enumerate(cells):
        if not isinstance(cell, dict):
            raise UnreadableSource(f"cell {index + 1} is not a JSON object")
        if cell.get("cell_type") != "code":
            continue
        if is_other_language(_get(cell, "metadata", "vscode", "languageId")):
            yield CodeCell(index + 1, "", (*route, index, key), is_python=False)
            continue
        lines = cell.get(key) or ""
        if isinstance(lines, list) and all(isinstance(line, str) for line in lines):
            lines = "".join(lines)
        if not isinstance(lines, str):
            raise UnreadableSource(f"the source of cell {index + 1} is not text")
        if lines:
            yield CodeCell(index + 1, lines, (*route, index, key))


def _load(json_text: str) -> Any:
    try:
        return json.loads(json_text, parse_int=float)
    except json.JSONDecodeError as error:
        if json_text.startswith("version https://git-lfs"):
            raise UnreadableSource("it is a Git LFS pointer; fetch the notebook with `git lfs pull`") from None
        place = f"line {error.lineno}, column {error.colno}"
        raise UnreadableSource(f"it is not valid JSON: {error.msg.removesuffix(' at').lower()} at {place}") from None
    except RecursionError:
        raise UnreadableSource("its JSON is nested deeper than Python's limit") from None


def _get(value: Any, *route: str | int) -> Any:
    try:
        for step in route:
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value


def _is_in_other_language(metadata: Any) -> bool:
    kernel, language = _get(metadata, "kernelspec"), _get(metadata, "language_info")
    return is_other_language(
        _get(kernel, "language"), _get(language, "name"), extension=_get(language, "file_extension")
    )
