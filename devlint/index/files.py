"""Reads the project's files, and keeps track of what each answer rests on, for the cache."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Set
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, Protocol, TypeVar

from devlint.sources.source import Source

Answer = TypeVar("Answer")
Aspect = Literal["existence", "text", "top level", "global", "word"]
"""The first three are of a file. The last two say what was looked at in the modules whose top level was read: the
global of that name, and whether that word occurs."""
Lookup = tuple[Aspect, str]


class Reader(Protocol):
    def source(self, path: Path) -> Source | None: ...

    def exists(self, name: str) -> bool: ...


class Footprint:
    """What some work looked at: by itself, and through the answers that it was given."""

    __slots__ = ("borrowed", "own", "weight")

    def __init__(self) -> None:
        self.own: set[Lookup] = set()
        # Referred to and not copied, since one answer may rest on every module and serve thousands of others.
        self.borrowed: set[Footprint] = set()
        self.weight = 0
        """Of two finished ones, the heavier is likely to hold more."""

    def parts(self, known: Set[Footprint] = frozenset()) -> set[Footprint]:
        """Itself and all that it borrows, however indirectly, but for the `known` ones and theirs."""
        found, newest = set(), {self}
        while newest:
            found |= newest
            newest = set().union(*[each.borrowed for each in newest]) - found - known
        return found


def _looked_up(parts: Iterable[Footprint]) -> set[Lookup]:
    return set().union(*[each.own for each in parts])


def _spelled_out(footprint: Footprint) -> tuple[set[Footprint], set[Lookup]]:
    parts = footprint.parts()
    return parts, _looked_up(parts)


class Files:
    """It serves for as long as no file changes. Do each job under `noting_lookups`."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._sources: dict[str, Source | None] = {}
        self._answers: dict[Hashable, tuple[Any, Footprint]] = {}
        self._footprint = Footprint()
        self._spelled_out = lru_cache(maxsize=8)(_spelled_out)

    def exists(self, name: str) -> bool:
        self._footprint.own.add(("existence", name))
        return self._reader.exists(name)

    def source(self, path: Path, aspect: Literal["text", "top level"] = "text") -> Source | None:
        """Whoever asks for the top level must `note` what else they look at. Other edits then leave them be."""
        name = str(path)
        self._footprint.own.add((aspect, name))
        source = self._sources.get(name) or self._reader.source(path)
        if source is not None and source.kind == "python":  # A notebook can be huge, and nothing imports it.
            self._sources[name] = source
        return source

    def note(self, aspect: Aspect, names: Iterable[str]) -> None:
        for name in names:
            self._footprint.own.add((aspect, name))

    def charge(self, footprint: Footprint) -> None:
        self._footprint.borrowed.add(footprint)

    @contextmanager
    def noting_lookups(self) -> Iterator[Footprint]:
        """Keeps those of a block apart, for whoever keeps its result to `charge` later users with."""
        outer, self._footprint = self._footprint, Footprint()
        try:
            yield self._footprint
        finally:
            done, self._footprint = self._footprint, outer
            done.weight = len(done.own) + sum(each.weight for each in done.borrowed)

    def lookups_of(self, footprint: Footprint) -> set[Lookup]:
        """Neighbouring files share most of theirs, which come of importing their package."""
        heaviest = max(footprint.borrowed, key=lambda each: each.weight, default=footprint)
        shared_parts, shared = self._spelled_out(heaviest)
        return shared | _looked_up(footprint.parts(shared_parts))

    def remembered(self, question: Hashable, work_out: Callable[[], Answer]) -> Answer:
        """Works an answer out once. Whoever gets it later is charged with the same look-ups."""
        kept = self._answers.get(question)
        if kept is None:
            with self.noting_lookups() as footprint:
                kept = self._answers.setdefault(question, (work_out(), footprint))
        self._footprint.borrowed.add(kept[1])
        answer: Answer = kept[0]
        return answer
