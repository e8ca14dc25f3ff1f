"""Finds *device-free* code, which leads to no device, option or configuration file, by an API or by a name.

Unlike `Index.reach`, it goes method by method: one counts only if some code on the way says its name.
"""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from devlint.index.graph import Index
from devlint.index.summaries import Unit


class DeviceFree(NamedTuple):
    """All the code that a function leads to."""

    size: int
    """In nodes of its trees."""
    runs_commands: bool
    words: frozenset[str]


def device_free(index: Index, module: Path, name: str, method: str = "") -> DeviceFree | None:
    """For a top-level function, or a method of a top-level class. None if it is not device-free."""
    return index.files.remembered(("device-free", module, name, method), lambda: _search(index, module, name, method))


def _search(index: Index, module: Path, name: str, method: str) -> DeviceFree | None:
    defined = index.definitions(module, name)
    pending = [part for unit in defined for called, part in unit.parts if called == method] if method else list(defined)
    seen, said, runs_commands = set(pending), set[str](), False
    waiting = [member for unit in defined if method for member in index.members_of(unit)]
    for unit in pending:
        if _is_device_code(index, unit):
            return None
        said |= unit.words
        runs_commands |= not index.relevance.commands.isdisjoint(index.links(unit).externals)
        # The function in `log = make_logger()` has run already. Only its result is used.
        is_result = unit.kind == "statement" and unit.has_call
        found = []
        for other in index.links(unit).units:
            if other.kind == "class":
                waiting += (members := index.members_of(other))
                found += [part for called, part in members if not called or _is_called_unnamed(index, called)]
            elif not (is_result and other.kind == "function"):
                found.append(other)
        new = [each for each in (*found, *(part for called, part in waiting if called in said)) if each not in seen]
        waiting = [(called, part) for called, part in waiting if called not in said]
        seen.update(new)
        pending += dict.fromkeys(new)
    return DeviceFree(sum(unit.size for unit in pending), runs_commands, frozenset(said)) if pending else None


def _is_called_unnamed(index: Index, method: str) -> bool:
    return method.endswith("__") or method in index.relevance.known.words["called-methods"]


def _is_device_code(index: Index, unit: Unit) -> bool:
    def work_out() -> bool:
        relevance, summary = index.relevance, index.top_level(unit.path)
        if unit.is_about_devices or unit.acts_on_devices or summary.is_opaque:
            return True
        if not unit.changed.isdisjoint(summary.rebound_globals):
            return True  # The global that it assigns may be an index.
        imported = (module for statement in unit.imports for module in index.imported(statement, unit.path))
        return (
            any(map(relevance.suggests_device, unit.words))
            or any(map(relevance.bears_on_devices, index.links(unit).externals))
            or any(isinstance(module, str) and relevance.milestones_of_import(module) for module in imported)
        )

    return index.files.remembered(("device code", unit), work_out)
