"""Decodes a script as its interpreter would."""

from __future__ import annotations

import re
import tokenize
from typing import NamedTuple

from devlint.sources.errors import UnreadableSource

_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n|\Z)")
_PYTHON_ADVICE = "save it as UTF-8, or name its encoding in a `# coding:` comment"


class Decoded(NamedTuple):
    text: str
    encoding: str
    """That of the bytes after any BOM."""


def with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def decode_utf8(data: bytes) -> str:
    return _decode(data, "utf-8-sig", "save it as UTF-8")


def decode_python(data: bytes, encoding: str | None = None) -> Decoded:
    try:
        # `readline` would take a file whose lines end in CR for one line.
        encoding = encoding or tokenize.detect_encoding((line[0] for line in _LINE.finditer(data)).__next__)[0]
        text = with_line_feeds(_decode(data, encoding, _PYTHON_ADVICE))
    except SyntaxError as error:
        raise UnreadableSource(f"its first two lines cannot be decoded ({error.msg}); {_PYTHON_ADVICE}") from None
    except (LookupError, UnicodeError):
        raise UnreadableSource(f"its `# coding:` comment names {encoding}, which is no text encoding") from None
    if "\0" in text:
        row = text.count("\n", 0, text.index("\0")) + 1
        raise UnreadableSource(f"line {row} holds a NUL byte, which Python does not accept")
    return Decoded(text, encoding.removesuffix("-sig"))


def decode_shell(data: bytes) -> Decoded:
    """A shell accepts any bytes, except a NUL on the first line."""
    text = with_line_feeds(data.decode("utf-8-sig", "replace"))
    if "\0" in text.partition("\n")[0]:
        raise UnreadableSource("line 1 holds a NUL byte, which a shell does not accept; save it as UTF-8")
    return Decoded(text, "utf-8")


def _decode(data: bytes, encoding: str, advice: str) -> str:
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        row = len(error.object[: error.start + 1].splitlines())
        raise UnreadableSource(f"line {row} is not valid {encoding.removesuffix('-sig')}; {advice}") from None
