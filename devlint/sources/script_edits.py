"""Splices edits into a script's original bytes."""

from __future__ import annotations

import codecs
import re
from collections.abc import Sequence

from devlint.sources.encoding import with_line_feeds
from devlint.sources.errors import UneditableSource
from devlint.sources.source import Source
from devlint.sources.splices import Splice, spliced


def splice_bytes(data: bytes, encoding: str, source: Source, splices: Sequence[Splice]) -> bytes:
    """Only new text is encoded: some encodings spell a character in two ways, and line ends can be mixed."""
    bom = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    body = data[len(bom) :]
    line_ends = list(re.finditer(rb"\r\n?|\n", body))
    if len(line_ends) + 1 != len(source.line_starts):
        raise UneditableSource(f"the fix cannot be written in the file's encoding, {encoding}")

    def byte_offset(row: int, column: int) -> int:
        offset = line_ends[row - 2].end() if row > 1 else 0
        decoder = codecs.getincrementaldecoder(encoding)("replace")
        while column > 1 and offset < len(body):
            # A character takes a byte at least, so this many bytes never overshoot.
            chunk = body[offset : offset + column - 1]
            column -= len(decoder.decode(chunk))
            offset += len(chunk)
        return offset

    pieces, done = [], 0
    try:
        for splice in splices:
            span = source.span(splice.start, splice.end)
            line_end = line_ends[min(span.start.row, len(line_ends)) - 1][0].decode() if line_ends else "\n"
            content = splice.content.replace("\n", line_end).encode(encoding)
            pieces += [body[done : byte_offset(span.start.row, span.start.column)], content]
            done = byte_offset(span.end.row, span.end.column)
        edited = b"".join(pieces) + body[done:]
        faithful = with_line_feeds(edited.decode(encoding, "replace")) == spliced(source.text, splices)
    except UnicodeError:
        faithful = False
    if not faithful:
        raise UneditableSource(f"the fix cannot be written in the file's encoding, {encoding}")
    return bom + edited
