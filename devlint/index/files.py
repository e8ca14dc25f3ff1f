"""Reads the project's files, and keeps track of which ones each answer rests on, for the cache."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

from devlint.sources.source import Source

Answer = TypeVar("Answer")


class Reader(Protocol):
    def source(self, path: Path) -> Source | None: ...

    def exists(self, name: str) -> bool: ...


class Lookup(NamedTuple):
    name: str
    is_read: bool
    """Its content mattered, and not only whether it exists."""


class Files:
    """It serves for as long as no file changes. Empty `lookups` before a job, and read it afterwards."""

    def __init__(self, reader: Reader) -> None:
        self.lookups: set[Lookup] = set()
        self._reader = reader
        self._answers: dict[Hashable, tuple[Any, set[Lookup]]] = {}

    def exists(self, name: str) -> bool:
        self.lookups.add(Lookup(name, is_read=False))
        return self._reader.exists(name)

    def source(self, path: Path) -> Source | None:
        self.lookups.add(Lookup(str(path), is_read=True))
        return self._reader.source(path)

    @contextmanager
    def noting_lookups(self) -> Iterator[set[Lookup]]:
        """Keeps those of a block apart, for whoever keeps its result to charge later users with."""
        outer, self.lookups = self.lookups, set()
        try:
            yield self.lookups
        finally:
            self.lookups = outer

    def remembered(self, question: Hashable, work_out: Callable[[], Answer]) -> Answer:
        """Works an answer out once. Whoever gets it later is charged with the same look-ups."""
        if question not in self._answers:
            with self.noting_lookups() as lookups:
                self._answers[question] = work_out(), lookups
        answer: Answer
        answer, lookups = self._answers[question]
        self.lookups |= lookups
        return answer
