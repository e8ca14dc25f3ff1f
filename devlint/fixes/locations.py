"""What to pass as `map_location` where the CPU is not known to do."""

from __future__ import annotations

from pathlib import Path

import libcst as cst

from devlint.fixes import layout
from devlint.fixes.imports import spell
from devlint.fixes.safety import order
from devlint.fixes.safety.checkpoints import CheckpointUses
from devlint.knowledge import guesses
from devlint.syntax import contents, expressions, scopes
from devlint.syntax.nodes import dotted_name
from devlint.syntax.sites import Site
from devlint.tracer.facts import DeviceUse, UnmappedLoad
from devlint.tracer.logic.values import Const, Symbol
from devlint.tracer.trace import Trace


class Locations:
    """Keep one for a trace."""

    def __init__(self, trace: Trace, uses: CheckpointUses) -> None:
        self._trace = trace
        self._uses = uses
        self._moves: dict[Path, list[DeviceUse]] = {}
        for use in trace.of(DeviceUse, lambda use: use.api.role == "places" and use.api.framework == "torch"):
            self._moves.setdefault(use.site.source.path, []).append(use)

    def for_load(self, load: UnmappedLoad) -> str | None:
        """The device in scope if the tensors are going there. Else only a machine with no GPU gets the CPU."""
        site = load.site
        if order.is_mask_written_after(self._trace, load):
            return None
        if self._belongs_with_network(site) and (device := self._device_in_scope(site)):
            return device
        if self._needs_gpu_anyway(site.source.path):
            return layout.quoted("cuda", site) if self._belongs_with_network(site) else None
        available = spell(site, "torch.cuda.is_available")
        if available is None or available.imports:
            return None
        return f"None if {available.text}() else {layout.quoted('cpu', site)}"

    def _belongs_with_network(self, load: Site) -> bool:
        """Mapping moves every tensor in the file, those that were saved from the CPU too."""
        called = contents.called_names(load.scope)
        restores_weights = not called.isdisjoint(self._trace.known.words["weight-restorers"])
        reads = [load, *(read for target in expressions.assignment_targets(load) for read in scopes.reads_of(target))]
        operands = {read.statement for read in reads if type(read.parent) is cst.BinaryOperation}
        meets_move = any(move.site.statement in operands for move in self._moves.get(load.source.path, ()) if operands)
        has_generators = self._trace.mentions(*self._uses.generator_restorers)
        return (restores_weights or meets_move) and called.isdisjoint(self._uses.needing_cpu) and not has_generators

    def _device_in_scope(self, load: Site) -> str | None:
        """The one device that the function moves things to, or failing that the file."""
        moves = [move for move in self._moves.get(load.source.path, ()) if move.argument and not move.follows_tensor]
        by_name: dict[str, list[DeviceUse]] = {}
        for move in [move for move in moves if move.site.scope == load.scope] or moves:
            name = dotted_name(move.argument.node) if move.argument else ""
            if name and scopes.is_same_variable(move.site, load, name) and scopes.is_available(load, name):
                by_name.setdefault(name, []).append(move)
        names = [name for name, found in by_name.items() if not any(map(_may_be_number, found))]
        return names[0] if len(names) == len(by_name) == 1 else None

    def _needs_gpu_anyway(self, file: Path) -> bool:
        forced = (move for move in self._moves.get(file, ()) if move.api.needs_gpu and not move.when.path.conditions)
        return any(forced)


def _may_be_number(use: DeviceUse) -> bool:
    """`.to` takes an index, and `map_location` does not."""
    if use.spelling is not None or use.is_from_device_object or use.index is None:
        return False
    index = use.index.value
    is_named_so = isinstance(index, Symbol) and guesses.INDEX.ends(index.name)
    return use.kind == "gpu" or is_named_so or (type(index) is Const and index.value is not None)
