"""Follows references from unit to unit.

A unit *touches devices* if a finding could lie in it, or a fact that some rule reads could be made there.
It *reaches* whatever its references and imports lead to, however indirectly.
A module *has effects* if another module can tell when it was imported. Any other is *passive*.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from devlint.index.import_graph import HIDDEN_IMPORTS, ImportGraph
from devlint.index.modules import PACKAGE_FILE, ModuleName
from devlint.index.relevance import CUSTOMARY_NAMES
from devlint.index.summaries import Chain, Import, Summary, Unit

Target = Unit | str
"""What a name refers to: a unit of the project, or the canonical name of something outside it."""
# With these a module can load or read what its imports do not show.
_HIDDEN_ACCESS = {"environ", "getenv", "backward", *HIDDEN_IMPORTS}
_CONSTRUCTORS = {"__new__", "__init__", "__post_init__"}


class Links(NamedTuple):
    units: tuple[Unit, ...]
    externals: frozenset[str]


class Index(ImportGraph):
    # Effects

    def has_effects(self, module: Path) -> bool:
        def work_out() -> bool:
            summary = self.top_level(module)
            return summary.is_opaque or self._have_effects(acting_on_import(summary), module)

        return self.files.remembered(("effects", module), work_out)

    def can_wait(self, module: Path, variable: str) -> bool:
        """Whether a global's value may be worked out when it is first used, although its module has effects."""

        def work_out() -> bool:
            units = self.definitions(module, variable)
            return len(units) == 1 and not self.top_level(module).is_opaque and not self._have_effects(units, module)

        return self.files.remembered(("waits", module, variable), work_out)

    def _have_effects(self, statements: Sequence[Unit], module: Path) -> bool:
        return self.change_others(statements, module) or any(map(self._acts_on_devices, self.may_run(statements)))

    def change_others(self, statements: Sequence[Unit], module: Path) -> bool:
        # A call whose result is dropped is made for its effect, however deep that lies. Others, such as
        # `log = get_logger()`, often end in some cache, so only the function that they name is looked at.
        named = [function for unit in statements for function in self._functions_named(unit)]
        changing = [*named, *self.may_run(unit for unit in statements if unit.changed)]
        return any(self._changes_others(unit, module) for unit in changing)

    def _functions_named(self, statement: Unit) -> Iterator[Unit]:
        """Of a class and its bases, those are the constructors and the methods that the statement names."""
        pending = list(self.links(statement).units)
        for unit in pending:
            if unit.kind == "function":
                yield unit
            yield from (part for name, part in unit.parts if name in _CONSTRUCTORS or name in statement.words - {""})
            bases = (base for chain in unit.bases for base in self._look_up(unit.path, chain, set()))
            pending += [base for base in bases if isinstance(base, Unit) and base not in pending]

    def members_of(self, start: Unit) -> list[tuple[str, Unit]]:
        """The parts of a class and of its bases in the project."""

        def work_out() -> list[tuple[str, Unit]]:
            classes = [start]
            for unit in classes:
                bases = (base for chain in unit.bases for base in self._look_up(unit.path, chain, set()))
                classes += [base for base in bases if isinstance(base, Unit) and base not in classes]
            return [part for unit in classes for part in unit.parts]

        return self.files.remembered(("members", start), work_out)

    def _changes_others(self, unit: Unit, module: Path) -> bool:
        """Whether it may change a variable or a class that is not this module's."""
        chains = {chain for chain in unit.references if chain[0] in unit.changed} | {(name,) for name in unit.changed}
        targets = (target for chain in chains for target in self._look_up(unit.path, chain, set()))
        return any(
            isinstance(target, Unit) and target.kind != "function" and target.path != module for target in targets
        )

    def is_inert(self, statement: Import, importer: Path) -> bool:
        """Whether an import is known to leave the GPU and its variables alone. Here "no" is the careful answer."""
        for module in self._with_imports(self.imported(statement, importer)):
            if isinstance(module, str):
                if not self.relevance.known.is_inert(module):
                    return False
                continue
            may_hide = self.says(module, _HIDDEN_ACCESS, _HIDDEN_ACCESS) or self.top_level(module).speaks_of_devices
            if may_hide or self.has_effects(module):
                return False
        return True

    # References

    def targets_of(self, module: Path, dotted: str) -> Iterator[Target]:
        return self._look_up(module, tuple(dotted.split(".")), set())

    def is_plain_decorator(self, module: Path, dotted: str) -> bool:
        """A name that leads nowhere is a built-in, or a property's `setter`."""

        def work_out() -> bool:
            targets = self.targets_of(module, dotted)
            return all(isinstance(target, str) and self.relevance.known.is_inert(target) for target in targets)

        return self.files.remembered(("decorator", module, dotted), work_out)

    def is_foreign(self, module: Path, dotted: str) -> bool:
        """Whether a name leads to a package of which nothing is known."""
        relevance = self.relevance

        def work_out() -> bool:
            names = (each for each in self.targets_of(module, dotted) if isinstance(each, str))
            return any(not relevance.is_library(name) and name not in relevance.known.apis for name in names)

        return self.files.remembered(("foreign", module, dotted), work_out)

    def names_api(self, module: Path, dotted: str, model: str) -> bool:
        def work_out() -> bool:
            apis, targets = self.relevance.known.apis, self.targets_of(module, dotted)
            return any(isinstance(each, str) and each in apis and apis[each].model == model for each in targets)

        return self.files.remembered(("api", module, dotted, model), work_out)

    def refers_to(self, user: Path, module: Path, variable: str) -> bool:
        """Whether the code of one file names a global of another."""
        units, summary = set(self.definitions(module, variable)), self.summary(user)
        return variable in summary.names and any(not units.isdisjoint(self.links(each).units) for each in summary.units)

    def links(self, unit: Unit) -> Links:
        def work_out() -> Links:
            targets = {target for chain in unit.references for target in self._look_up(unit.path, chain, set())}
            # The order must not vary between processes, since a search stops at its first hit.
            units = sorted((target for target in targets if isinstance(target, Unit)), key=self._position)
            return Links(tuple(units), frozenset(target for target in targets if isinstance(target, str)))

        return self.files.remembered(("links", unit), work_out)

    def _position(self, unit: Unit) -> tuple[str, int]:
        return str(unit.path), unit.number

    def _look_up(self, module: Path, chain: Chain, seen: set[tuple[Path, Chain]]) -> Iterator[Target]:
        if (module, chain) in seen:
            return
        seen.add((module, chain))
        summary, name = self.top_level(module), chain[0]
        self.files.note("global", chain[:1])
        yield from summary.definitions.get(name, ())
        for home, attributes in summary.bindings.get(name, ()):
            yield from self._look_in(home, module, (*attributes, *chain[1:]), seen)
        if name not in summary.bindings:
            for home in summary.star_imports:
                yield from self._look_in(home, module, chain, seen)
            if name in CUSTOMARY_NAMES:
                yield self.relevance.known.canonical(".".join((CUSTOMARY_NAMES[name], *chain[1:])))

    def _look_in(
        self, name: ModuleName, importer: Path, chain: Chain, seen: set[tuple[Path, Chain]]
    ) -> Iterator[Target]:
        is_library = not name.level and self.relevance.is_library(name.dotted)
        module = None if is_library else self.finder.find(name, importer)
        if module is None:
            yield self.relevance.known.canonical(".".join((name.dotted, *chain)))
        elif chain:
            yield from self._look_up(module, chain, seen)
        else:  # The module itself is passed around, so any of its names may be used.
            summary = self.summary(module)
            for each in (*summary.definitions, *summary.bindings):
                yield from self._look_up(module, (each,), seen)
        if (
            chain
            and not is_library
            and (module.name == PACKAGE_FILE if module else self.finder.is_folder(name, importer))
        ):
            yield from self._look_in(name.child(chain[0]), importer, chain[1:], seen)

    def _acts_on_devices(self, unit: Unit) -> bool:
        relevance = self.relevance
        # Top-level imports are followed apart, but a function imports a framework whenever it is called.
        imports = (each.module.dotted for each in unit.imports if unit.kind != "statement" and not each.module.level)
        return (
            unit.acts_on_devices
            or any(map(relevance.acts_on_devices, self.links(unit).externals))
            or any(map(relevance.milestones_of_import, imports))
        )

    def touches_devices(self, unit: Unit) -> bool:
        return self.files.remembered(("touches", unit), lambda: self._touches_devices(unit))

    def _touches_devices(self, start: Unit) -> bool:
        """A variable may be another name for an API, and a class inherits being a network, so those count too."""
        pending, seen = [start], {start}
        for unit in pending:
            is_named = any(map(self.relevance.is_device_api, self.links(unit).externals))
            if unit.is_about_devices or is_named or self._acts_on_devices(unit):
                return True
            bases = (base for chain in unit.bases for base in self._look_up(unit.path, chain, set()))
            variables = (other for other in self.links(unit).units if other.kind == "statement")
            new = [other for other in (*variables, *bases) if isinstance(other, Unit) and other not in seen]
            seen.update(new)
            pending += new
        return False

    def reach(self, starts: Iterable[Unit], *, through_imports: bool = True) -> Iterator[Unit]:
        """The units, and then those that they reach, nearest first."""
        pending = list(starts)
        seen = set(pending)
        for unit in pending:
            yield unit
            following = self._successors(unit) if through_imports else self.links(unit).units
            new = [other for other in following if other not in seen]
            seen.update(new)
            pending += new

    def may_run(self, starts: Iterable[Unit]) -> Iterator[Unit]:
        """As `reach`, for code that is given no object: a method runs only if some of this code says its name."""
        pending = list(starts)
        seen, said = set(pending), {"", *self.relevance.known.words["called-methods"]}
        waiting: dict[str, list[Unit]] = {}
        for unit in pending:
            for name, part in unit.parts:
                (pending if name in said or name.endswith("__") else waiting.setdefault(name, [])).append(part)
            if not unit.parts:
                yield unit
                said |= unit.words
                pending += [part for name in sorted(waiting.keys() & unit.words) for part in waiting.pop(name)]
                new = [other for other in self._successors(unit) if other not in seen]
                seen.update(new)
                pending += new

    def _successors(self, unit: Unit) -> tuple[Unit, ...]:
        def work_out() -> tuple[Unit, ...]:
            modules = (each for statement in unit.imports for each in self.imported(statement, unit.path))
            summaries = [self.top_level(module) for module in modules if isinstance(module, Path)]
            started = [each for summary in summaries for each in summary.on_import if each.imports]
            acting = [each for summary in summaries for each in acting_on_import(summary)]
            return tuple(dict.fromkeys((*self.links(unit).units, *acting, *started)))

        return self.files.remembered(("successors", unit), work_out)

    def reaches_devices(self, starts: Iterable[Unit]) -> bool:
        runners = self.relevance.runners_by_name
        return any(
            self.touches_devices(unit) or not runners.isdisjoint(self.links(unit).externals)
            for unit in self.reach(starts)
        )

    # Files

    def has_device_code(self, path: Path) -> bool:
        return self.files.remembered(("holds", path), lambda: self._has_device_code(path))

    def _has_device_code(self, path: Path) -> bool:
        source = self.source(path, "top level")
        if source.shell_blocks or source.env_magics:
            return True
        if (unit := next(filter(self.touches_devices, self.top_level(path).units), None)) is not None:
            self.files.note("global", [unit.name])
            return True
        return self.summary(path).is_opaque and self.relevance.may_be_about_devices(source.text)

    def is_worth_tracing(self, entry: Path) -> bool:
        """`from helpers import pick; pick(3)` has no device code, but may be a faulty call."""
        return self.has_device_code(entry) or self.reaches_devices(self.summary(entry).units)


def acting_on_import(summary: Summary) -> list[Unit]:
    """Binding a name to a constant or to another name does nothing by itself."""
    return [unit for unit in summary.on_import if unit.has_call or unit.changed]
