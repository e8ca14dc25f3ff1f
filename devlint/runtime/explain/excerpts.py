"""Cuts a log of any size down to the stretches that may hold its cause, in one pass and in bounded memory.

Nearly all of a long log repeats a few lines with other numbers in them. So it is searched for a few bytes that errors
and tracebacks have, and only a hit that reads unlike all earlier ones, digits aside, is looked at more closely.
"""

from __future__ import annotations

import codecs
import gzip
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO, NamedTuple, cast

from devlint.runtime.known_errors.matching import known_error

CHUNK = 1 << 20
HEAD, TAIL = 1 << 16, 1 << 18
"""These many bytes at either end are always read."""
_BEFORE, _AFTER = 1 << 16, 1 << 14
_HIT_LENGTH = 240
_SIGNS = (b"rror", b"xception", b'File "', b"Watchdog", b"Duplicate GPU")
_HITS = [(sign, re.compile(sign + rb"[^\r\n]{0,%d}" % _HIT_LENGTH)) for sign in _SIGNS]
_OF_A_TRACEBACK = re.compile(rb'(?:rror|xception)(?:\x1b\[[\d;]*m)*: \D|File "')
# A log can make up new wordings for ever. Each sort has its own allowance, so that noise cannot use up the other's.
_MOST_STRETCHES = 100
_MOST_REMEMBERED = 100_000
# The table is slow to search. After this many hits, it is searched only for those that name a device.
_MOST_LOOKS = 2000
_DEVICE_WORD = re.compile(rb"cuda|gpu|device|nccl|rank|tensor|driver|mps|hip")
_DIGITS = b"0123456789"


class Stretch(NamedTuple):
    row: int
    """The number of its first line in the log."""
    text: str


def stretches(log: BinaryIO) -> Iterator[Stretch]:
    """In order, and apart from each other."""
    novelty = _Novelty()
    held, held_from, rows_before = b"", 0, 0
    wanted = [(0, HEAD)]

    def cut(start: int, end: int) -> Stretch:
        start, end = max(start - held_from, 0), end - held_from
        return Stretch(rows_before + held.count(b"\n", 0, start) + 1, held[start:end].decode(errors="replace"))

    for chunk in _chunks(log):
        # A hit that the last chunk cut short is seen again whole.
        search_from = max(len(held) - 2 * _HIT_LENGTH, 0)
        held += chunk
        hits = (held_from + at for at in novelty.hits(held, search_from))
        wanted = _joined([*wanted, *((max(at - _BEFORE, held_from), at + _AFTER) for at in hits)])
        # What ends before the last TAIL bytes can no longer grow.
        keep_from = held_from + len(held) - TAIL
        while wanted and wanted[0][1] < keep_from:
            yield cut(*wanted.pop(0))
        dropped = max(min([keep_from, *(start for start, _ in wanted[:1])]) - held_from, 0)
        rows_before += held.count(b"\n", 0, dropped)
        held, held_from = held[dropped:], held_from + dropped
    end = held_from + len(held)
    yield from (cut(*each) for each in _joined([*wanted, (max(end - TAIL, 0), end)]))


def _chunks(log: BinaryIO) -> Iterator[bytes]:
    """As UTF-8. PowerShell's `>` writes UTF-16."""
    start = log.read(2)
    if start == b"\x1f\x8b" and log.seekable():
        log.seek(0)
        yield from _chunks(cast("BinaryIO", gzip.GzipFile(fileobj=log)))
        return
    chunks = chain([start], iter(lambda: log.read(CHUNK), b""))
    is_wide = start in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    yield from (text.encode() for text in codecs.iterdecode(chunks, "utf-16", "replace")) if is_wide else chunks


def _joined(ranges: list[tuple[int, int]]) -> list[tuple[int, int]]:
    joined: list[tuple[int, int]] = []
    for start, end in sorted(ranges):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined


class _Novelty:
    def __init__(self) -> None:
        self._seen: set[bytes] = set()
        self._taken: Counter[str] = Counter()
        self._looks = 0

    def hits(self, data: bytes, start: int) -> Iterator[int]:
        """The offsets of the hits that are new and worth a closer look."""
        for sign, pattern in _HITS:
            first = data.find(sign, start)
            if first < 0:
                continue
            hits = pattern.findall(data, first)
            shapes = b"\n".join(hits).translate(None, _DIGITS).split(b"\n")
            if self._seen.issuperset(shapes):
                continue
            if len(self._seen) > _MOST_REMEMBERED:
                self._seen.clear()
            for shape, hit in zip(shapes, hits, strict=True):
                if shape not in self._seen:
                    self._seen.add(shape)
                    if self._is_worth_it(hit):
                        yield data.find(hit, first)

    def _is_worth_it(self, hit: bytes) -> bool:
        text = hit.decode(errors="replace")
        self._looks += 1
        is_looked_up = self._looks <= _MOST_LOOKS or _DEVICE_WORD.search(hit.lower())
        known = is_looked_up and known_error("E" + text if text.startswith("rror") else text, in_log=True)
        sort = known.kind if known else "traceback" if _OF_A_TRACEBACK.match(hit) else ""
        self._taken[sort] += 1
        return bool(sort) and self._taken[sort] <= _MOST_STRETCHES
