"""What to pass as `map_location` where the CPU is not known to do."""

from __future__ import annotations

from collections import defaultdict
from functools import cache
from pathlib import Path

import libcst as cst

from devlint.fixes import layout
from devlint.fixes.imports import spell
from devlint.fixes.safety import order
from devlint.fixes.safety.checkpoints import CheckpointUses
from devlint.knowledge import guesses
from devlint.syntax import contents, expressions, scopes
from devlint.syntax.nodes import dotted_name, last_name
from devlint.syntax.sites import Site
from devlint.tracer.facts import DefaultDevice, DeviceUse, UnmappedLoad
from devlint.tracer.logic.values import Const, Symbol
from devlint.tracer.trace import Trace


class Locations:
    """Keep one for a trace: what it works out about a function or a file serves all the loads in it."""

    def __init__(self, trace: Trace, uses: CheckpointUses) -> None:
        self._trace = trace
        self._uses = uses
        self._names_gpu = bool(trace.including_unreachable(DefaultDevice)) or any(
            use.kind != "cpu" for use in trace.including_unreachable(DeviceUse)
        )
        self._has_generators = trace.mentions(*uses.generator_restorers)
        self._moves: dict[Path, list[DeviceUse]] = defaultdict(list)
        for use in trace.of(DeviceUse, lambda use: use.api.role == "places" and use.api.framework == "torch"):
            self._moves[use.site.source.path].append(use)
        self._needs_gpu_anyway = {
            file
            for file, moves in self._moves.items()
            for move in moves
            if move.api.needs_gpu and not move.when.path.conditions
        }
        self._devices_in = cache(self._find_devices_in)
        self._moves_by_statement = cache(self._find_moves)
        self._uses_of = cache(self._find_uses_of)

    def for_load(self, load: UnmappedLoad) -> str | None:
        site, cpu = load.site, layout.quoted("cpu", load.site)
        if order.is_mask_written_after(self._trace, load):
            return None
        if not self._names_gpu and load.when.context.root is None and site.source.path == self._trace.source.path:
            return cpu  # A script that puts nothing on a GPU, such as one that converts a file, has nothing to mix.
        is_for_device = self._is_going_to_device(site)
        if is_for_device and (device := self._device_in_scope(site)):
            return device
        if site.source.path in self._needs_gpu_anyway:
            return layout.quoted("cuda", site) if is_for_device else None
        available = spell(site, "torch.cuda.is_available")
        return None if available is None or available.imports else f"None if {available.text}() else {cpu}"

    def _is_going_to_device(self, load: Site) -> bool:
        """Mapping moves every tensor in the file, those that were saved from the CPU too."""
        called = contents.called_names(load.scope)
        if self._has_generators or not called.isdisjoint(self._uses.needing_cpu):
            return False
        names = (target for target in expressions.assignment_targets(load) if type(target.node) is cst.Name)
        verdicts = [self._uses_of(scopes.lookup(name, dotted_name(name.node))) for name in names]
        return self._is_for_device(load) if not verdicts else all(verdicts)

    def _find_uses_of(self, variable: scopes.Identifier) -> bool:
        reads = variable.reads
        if not any(map(self._is_for_device, reads)) or any(map(_may_need_cpu, reads)):
            return False
        return not any(self._is_computed_with_elsewhere(read) for read in reads)

    def _is_computed_with_elsewhere(self, read: Site) -> bool:
        """An entry that was saved from the CPU may meet other tensors there."""
        while (entry := expressions.subscripted(read)) is not None:
            read = entry
        is_operand = type(read.parent) is cst.BinaryOperation and not self._is_operand_beside_move(read)
        return is_operand and not self._uses.is_plain_entry(read)

    def _is_for_device(self, value: Site) -> bool:
        calls = (node for node in value.ancestors() if type(node) is cst.Call)
        restorers = self._trace.known.words["weight-restorers"]
        return any(last_name(call.func) in restorers for call in calls) or self._is_operand_beside_move(value)

    def _is_operand_beside_move(self, value: Site) -> bool:
        is_operand = type(value.parent) is cst.BinaryOperation
        moves = self._moves_by_statement(value.source.path).get(value.statement, ())
        return is_operand and bool(moves) and {move.node for move in moves}.isdisjoint(value.ancestors())

    def _find_moves(self, file: Path) -> dict[Site, list[Site]]:
        found = defaultdict(list)
        for move in self._moves[file]:
            found[move.site.statement].append(move.site)
        return found

    def _device_in_scope(self, load: Site) -> str | None:
        may_be_number = self._devices_in(load.scope)
        names = [name for name in may_be_number if scopes.is_available(load, name)]
        return names[0] if len(names) == 1 and not may_be_number[names[0]] else None

    def _find_devices_in(self, scope: Site) -> dict[str, bool]:
        """The variables to which the function moves things, or else the file, and whether each may be a number."""
        moves = [move for move in self._moves[scope.source.path] if move.argument and not move.follows_tensor]
        inside = scope.at(scope.node.body) if type(scope.node) is cst.FunctionDef else scope
        found: dict[str, bool] = {}
        for move in [move for move in moves if move.site.scope == scope] or moves:
            name = dotted_name(move.argument.node) if move.argument else ""
            if name and scopes.is_same_variable(move.site, inside, name):
                found[name] = found.get(name, False) or _may_be_number(move)
        return found


def _may_need_cpu(part: Site) -> bool:
    """It is returned, or goes to some library other than torch, such as NumPy."""
    functions = (part.at(node.func) for node in part.ancestors() if type(node) is cst.Call)
    names = (scopes.qualified_name(function) for function in functions)
    is_foreign = any("." in name and not name.startswith(("torch.", "collections.")) for name in names)
    is_returned = type(part.statement.node) is cst.Return and type(part.parent) is not cst.BinaryOperation
    return is_foreign or is_returned


def _may_be_number(use: DeviceUse) -> bool:
    """`.to` takes an index, and `map_location` does not."""
    if use.spelling is not None or use.is_from_device_object or use.index is None:
        return False
    index = use.index.value
    is_named_so = isinstance(index, Symbol) and guesses.INDEX.ends(index.name)
    return use.kind == "gpu" or is_named_so or (type(index) is Const and index.value is not None)
