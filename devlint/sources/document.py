"""A file's bytes, together with the source that the analysis sees in them."""

from __future__ import annotations

import os
import stat
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from devlint.findings import Edit
from devlint.sources.encoding import decode_python, decode_shell, with_line_feeds
from devlint.sources.errors import UneditableSource, UnreadableSource
from devlint.sources.kinds import kind_of
from devlint.sources.limits import MAX_CONFIGURATION_BYTES, MAX_FILE_BYTES, MAX_SHELL_CHARACTERS, exceeded_length
from devlint.sources.scripts import script_source
from devlint.sources.source import ShellBlock, Source

__all__ = [
    "Document",
    "UneditableSource",
    "UnreadableSource",
    "document_from_bytes",
    "document_from_text",
    "read_bytes",
    "read_document",
]


class Document(NamedTuple):
    data: bytes
    source: Source
    encoding: str = "utf-8"

    def edited(self, edits: Sequence[Edit]) -> Document:
        """The document after `edits`, with every other byte as it was.

        Raises `UneditableSource` if they overlap, do not fit the encoding, or would break a notebook's cell.
        """
        # Most runs edit nothing, and need not import these.
        from devlint.sources.notebook_edits import splice_notebook
        from devlint.sources.script_edits import splice_bytes
        from devlint.sources.splices import splices_for

        path, splices = self.source.path, splices_for(self.source, edits)
        if self.source.kind == "notebook":
            return document_from_bytes(path, splice_notebook(self.data, self.source, splices))
        data = splice_bytes(self.data, self.encoding, self.source, splices)
        text = with_line_feeds(data.removeprefix(b"\xef\xbb\xbf").decode(self.encoding, "replace"))
        return Document(data, _plain_source(path, data, text), self.encoding)


def read_document(path: Path) -> Document:
    return document_from_bytes(path, read_bytes(path))


def read_bytes(path: Path) -> bytes:
    """The first half of `read_document`, for a caller that may know the content already."""
    try:
        status = os.stat(path)
        # Opening a named pipe would wait for ever.
        if not stat.S_ISREG(status.st_mode):
            raise UnreadableSource("it is not a regular file")
        if status.st_size > MAX_FILE_BYTES:
            raise UnreadableSource(f"it is larger than the limit of {MAX_FILE_BYTES // 1_000_000} MB")
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise UnreadableSource((error.strerror or str(error)).lower()) from None


def document_from_bytes(path: Path, data: bytes) -> Document:
    """`path` says which kind of file this is; it is not opened."""
    kind = kind_of(path, data)
    if kind == "notebook":
        from devlint.sources.notebook import notebook_source

        return Document(data, notebook_source(path, data))
    if kind == "configuration" and len(data) > MAX_CONFIGURATION_BYTES:
        raise UnreadableSource(f"it is larger than the limit of {MAX_CONFIGURATION_BYTES // 1000} kB")
    text, encoding = decode_python(data) if kind == "python" else decode_shell(data)
    return Document(data, _plain_source(path, data, text), encoding)


def document_from_text(path: Path, text: str) -> Document:
    """`text` is decoded already, so a `# coding:` comment is ignored. `data` is always UTF-8."""
    data = text.encode("utf-8", "replace")
    if kind_of(path, data) != "python":
        return document_from_bytes(path, data)
    return Document(data, script_source(path, decode_python(data, "utf-8-sig").text))


def _plain_source(path: Path, data: bytes, text: str) -> Source:
    kind = kind_of(path, data)
    if kind == "configuration":
        return Source(path, kind, text, "")
    if kind == "shell":
        # Reading stops at the binary payload of a self-extracting installer.
        if reason := exceeded_length(text.partition("\0")[0], MAX_SHELL_CHARACTERS):
            raise UnreadableSource(reason)
        return Source(path, "shell", text, "", shell_blocks=(ShellBlock(0, len(text)),))
    return script_source(path, text)
