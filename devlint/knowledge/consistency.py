"""Checks tables against each other: nothing is defined twice, and whatever is named is defined."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence

from devlint.errors import SettingsError
from devlint.knowledge.records import Knowledge
from devlint.knowledge.schema import advice
from devlint.knowledge.tables import TableEntry, TableFile


def check_consistency(tables: Sequence[TableFile], known: Knowledge, *, earlier: Sequence[TableFile] = ()) -> None:
    """`known` is `earlier` and `tables` joined. The earlier ones are taken to be sound."""
    _check_definitions([*earlier, *tables], known)
    for table in tables:
        for module, milestones in table.content.get("imports", {}).items():
            _check_defined(milestones, known.milestones, "milestone", f"{table.path}: imports: {module}")
        for entry in table.apis():
            _check_api(entry, known)
        classes = [name for name, made in known.makers.items() if name == made]
        for where, _, fields in table.attributes():
            if "makes" in fields:
                _check_defined([known.canonical(fields["makes"])], classes, "class of an [[object]]", where)
        for entry in table.variables():
            _check_variable(entry, known)


def _check_definitions(tables: Sequence[TableFile], known: Knowledge) -> None:
    """The tracer relies on the built-in entries, so none can be replaced."""
    first: dict[str, tuple[TableFile, object]] = {}
    for table in tables:
        for where, subject, value in _definitions(table, known):
            owner, said = first.setdefault(subject, (table, value))
            if said != value:
                other = "devlint's built-in tables" if owner.is_built_in else owner.path
                raise SettingsError(f"{where}: {subject} is already defined, in {other}")


def _definitions(table: TableFile, known: Knowledge) -> Iterator[tuple[str, str, object]]:
    """The place of each, what it defines, and as what."""
    for name, target in table.content.get("aliases", {}).items():
        yield f"{table.path}: aliases", repr(name), target
    for name, grammar in table.content.get("grammar", {}).items():
        yield f"{table.path}: grammar", f"the grammar {name!r}", grammar
    for entry in (*table.apis(), *table.attributes()):
        for name in entry.names:
            yield f"{entry.where}: names", repr(name if table.is_built_in else known.canonical(name)), entry.fields
    for entry in table.variables():
        for key, value in entry.fields.items():
            if type(value) is not tuple:  # Lists are joined.
                yield from ((f"{entry.where}: {key}", f"`{key}` of {name}", value) for name in entry.names)


def _check_api(entry: TableEntry, known: Knowledge) -> None:
    where, _, fields = entry
    if "grammar" in fields:
        _check_defined([fields["grammar"]], known.grammars, "grammar", f"{where}: grammar")
    for key in ("reaches", "reaches_on_gpu", "renumbered_after"):
        _check_defined(fields.get(key, ()), known.milestones, "milestone", f"{where}: {key}")
    if "count" in fields:
        counters = [name for name, api in known.apis.items() if api.returns in ("count", "devices")]
        _check_defined([known.canonical(fields["count"])], counters, "function that counts GPUs", f"{where}: count")


def _check_variable(entry: TableEntry, known: Knowledge) -> None:
    for key in ("deadline", "fragile_after"):
        _check_defined(entry.fields.get(key, ()), known.milestones, "milestone", f"{entry.where}: {key}")
    # The fix for a global rank reads the local rank of the same launcher.
    launchers = {each.launcher for each in known.variables.values() if each.launcher and each.holds == "local-rank"}
    for variable in (known.variables[name] for name in entry.names):
        if (variable.launcher or variable.holds == "global-rank") and variable.launcher not in launchers:
            problem = f"unknown launcher {variable.launcher!r}" if variable.launcher else "a global rank needs one"
            raise SettingsError(
                f"{entry.where}: launcher: {problem}.{advice(variable.launcher, sorted(launchers))} "
                'To define another, give it a variable with holds = "local-rank".'
            )


def _check_defined(names: Iterable[str], defined: Collection[str], kind: str, where: str) -> None:
    for name in names:
        if name not in defined:
            raise SettingsError(f"{where}: no table defines {name!r} as a {kind}.{advice(name, defined)}")
