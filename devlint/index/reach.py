"""Which files and APIs a piece of code can lead to.

Code *sets the stage* if other modules may then run differently: it writes a variable, selects a device, starts
processes, or changes another module's object.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from devlint.index.graph import Index, acting_on_import
from devlint.index.summaries import Unit
from devlint.knowledge import Api


def name_reaches_api(index: Index, module: Path, dotted: str, is_wanted: Callable[[Api], bool]) -> bool:
    def work_out() -> bool:
        units = [target for target in index.targets_of(module, dotted) if isinstance(target, Unit)]
        return _name_api(index, index.reach(units), is_wanted)

    return index.files.remembered((is_wanted, module, dotted), work_out)


def _name_api(index: Index, units: Iterable[Unit], is_wanted: Callable[[Api], bool]) -> bool:
    apis = index.relevance.known.apis
    return any(name in apis and is_wanted(apis[name]) for unit in units for name in index.links(unit).externals)


def files_reached(index: Index, entry: Path) -> set[Path]:
    """Those in which a trace of the entry point can have a finding."""
    units = list(index.reach(index.summary(entry).units))
    reached = _files_of(index, units)
    if _name_api(index, units, lambda api: api.model == "default-device"):
        # It then matters to every network that is imported, even to one that is built through a registry.
        reached.update(module for module in index.import_closure(entry) if isinstance(module, Path))
    return reached


def files_affected(index: Index, entry: Path) -> set[Path]:
    """Those whose findings the entry point can add to, or clear.

    Unless something sets the stage, what a module runs on import is the same as in its own trace, and adds nothing.
    """
    units = list(index.reach(index.summary(entry).units, through_imports=False))
    source = index.source(entry)
    statements = [unit for unit in index.summary(entry).units if unit.kind == "statement"]
    imported = (each for unit in units for statement in unit.imports for each in index.imported(statement, unit.path))
    if (
        source.env_magics
        or _set_up(index, units)
        or index.change_others(statements, entry)
        or any(_import_sets_stage(index, module) for module in dict.fromkeys(imported) if isinstance(module, Path))
    ):
        return files_reached(index, entry)
    # A module that something imports is no longer taken for the start of a program.
    started = (each for each in index.run_on_import(entry) if isinstance(each, Path) and index.has_effects(each))
    return {*_files_of(index, units), *started}


def _files_of(index: Index, units: Sequence[Unit]) -> set[Path]:
    return {unit.path for unit in units if unit.kind != "statement" or index.touches_devices(unit)}


def _import_sets_stage(index: Index, start: Path) -> bool:
    def sets_stage(module: Path) -> bool:
        def work_out() -> bool:
            summary = index.top_level(module)
            statements = acting_on_import(summary)
            is_told = summary.is_opaque or index.change_others(statements, module)
            return is_told or _set_up(index, index.may_run(statements))

        return index.has_effects(module) and index.files.remembered(("sets the stage", module), work_out)

    def work_out() -> bool:
        return any(sets_stage(module) for module in index.closure(start) if isinstance(module, Path))

    return index.files.remembered(("import sets the stage", start), work_out)


def _set_up(index: Index, units: Iterable[Unit]) -> bool:
    return any(index.relevance.sets_up(name) for unit in units for name in index.links(unit).externals)
