"""What tracing one entry point found. Nothing here imports a rule or libcst, so a run from the cache needs neither."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from devlint.findings import Finding, Related, Span


class FunctionKey(NamedTuple):
    file: str
    offset: int


class Candidate(NamedTuple):
    """A finding, which what other entry points found can still clear or replace."""

    finding: Finding
    is_opt_in: bool = False
    outranks: tuple[str, ...] = ()
    """The rules that give way to this one."""
    synthetic_call: FunctionKey | None = None
    """It was found only under a synthetic call of this function, so the function's real callers decide instead."""
    needs_cpu_default: bool = False
    same_cause: tuple[Span, ...] = ()
    """Other places that fail for the same reason, and are not reported by themselves."""


class Analysis(NamedTuple):
    candidates: tuple[Candidate, ...] = ()
    """They can lie in any file that the entry point reaches."""
    calls: Mapping[str, frozenset[int]] = {}
    """For each other file, the offsets of the functions that were called there."""
    gpu_default_in: frozenset[str] = frozenset()
    """The files whose code runs after this entry point has made a GPU the default device."""
    cuts: tuple[Related, ...] = ()
    """Where a budget ran out, and why."""
