"""Divides a module into units, and notes what each one refers to.

A *unit* is a top-level function, a whole class, or one top-level statement. Code can run only what it can name, so
whatever a unit leads to is found by following its references to other units. No call needs to be resolved for that.
"""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterable, Iterator
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from devlint.index.modules import ModuleName
from devlint.index.relevance import CUSTOMARY_NAMES, UNPACKED_KEYWORDS, Relevance
from devlint.knowledge import guesses
from devlint.sources.limits import MAX_TOKENS, exceeded_limit
from devlint.sources.source import Source
from devlint.syntax import outlines
from devlint.syntax.outlines import AnyFunction, FunctionLines, chain_of

Chain = tuple[str, ...]
_LONGEST_STRING = 60
# Measuring a text costs as much as parsing it, so only one that could exhaust the memory is measured first.
# Before 3.11 a long chain of operators can overflow the stack as well.
_SAFE_LENGTH = MAX_TOKENS if sys.version_info >= (3, 11) else 40_000
_NOT_RUN = {"annotation", "returns", "type_params"}
_FIELDS = {kind: [name for name in names if name not in _NOT_RUN] for kind, names in outlines.CHILD_FIELDS.items()}


class Import(NamedTuple):
    """`import a.b` has no members, and `from a import b, c` has two."""

    module: ModuleName
    members: tuple[str, ...] = ()


class Unit:
    __slots__ = (
        "acts_on_devices",
        "bases",
        "changed",
        "has_call",
        "imports",
        "is_about_devices",
        "kind",
        "name",
        "number",
        "parts",
        "path",
        "references",
        "size",
        "words",
    )

    def __init__(self, path: Path, number: int, kind: Literal["function", "class", "statement"]) -> None:
        self.path = path
        self.number = number
        self.kind = kind
        self.name = ""
        """Of a function or a whole class."""
        self.references: set[Chain] = set()
        self.bases: list[Chain] = []
        self.imports: list[Import] = []
        self.changed: set[str] = set()
        """The variables whose objects it may change: by assigning into them, or by a call whose result it drops."""
        self.has_call = False
        self.words: set[str] = set()
        """Its attributes, variables and short strings."""
        self.size = 0  # In nodes of its tree.
        self.parts: list[tuple[str, Unit]] = []
        """For a class: each method by its name, and under no name all the rest."""
        # These two hold whatever its references turn out to mean.
        self.acts_on_devices = False
        """It calls `.cuda()`, say, or names the mask."""
        self.is_about_devices = False
        """It holds a string such as "cpu", or defines a forward pass."""

    def add_part(self, name: str, part: Unit) -> None:
        self.parts.append((name, part))
        self.references |= part.references
        self.imports += part.imports
        self.changed |= part.changed
        self.has_call |= part.has_call
        self.size += part.size
        self.acts_on_devices |= part.acts_on_devices
        self.is_about_devices |= part.is_about_devices


class Summary:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.units: list[Unit] = []
        self.on_import: list[Unit] = []
        """The units that run when the module is imported, in order."""
        self.definitions: dict[str, list[Unit]] = {}
        """For each global variable, the units that may give it a value or change that value."""
        self.bindings: dict[str, list[tuple[ModuleName, Chain]]] = {}
        """For each name that an import binds in any scope, the module and the attributes that lead to its value."""
        self.rebound_globals: list[str] = []
        """The names that some function declares `global`, and those that start as None, for any module to fill in."""
        self.star_imports: list[ModuleName] = []
        self.names: set[str] = set()
        self.strings: set[str] = set()
        """The short ones."""
        self.functions: list[FunctionLines] | None = None
        self.is_opaque = False
        """Some of it has no `ast` tree, so nothing can be ruled out."""

    @property
    def imports(self) -> list[Import]:
        return [imported for unit in self.units for imported in unit.imports]

    @cached_property
    def speaks_of_devices(self) -> bool:
        return any(map(guesses.DEVICE_RELATED, self.names | self.strings))


def trees_of(source: Source) -> Iterator[ast.Module | None]:
    """One for the file, or one for each cell. None for each that is past a limit, or that this Python rejects."""
    for start, end in outlines.parts_of(source):
        text = source.python[start:end]
        try:
            yield None if len(text) > _SAFE_LENGTH and exceeded_limit(text) else outlines.parse(text)
        except outlines.AST_ERRORS:
            yield None


def imports_of(statement: ast.Import | ast.ImportFrom) -> list[Import]:
    if isinstance(statement, ast.Import):
        return [Import(ModuleName(0, alias.name)) for alias in statement.names]
    return [Import(ModuleName(statement.level, statement.module or ""), tuple(alias.name for alias in statement.names))]


def summarize(source: Source, relevance: Relevance) -> Summary:
    builder = _Builder(source.path, relevance)
    summary = builder.summary
    for tree in trees_of(source):
        summary.is_opaque |= tree is None
        if tree is not None:
            builder.add_block(tree.body, is_run_on_import=True)
            summary.functions = None if source.cells else outlines.function_lines(tree, source.python, 0)
    if not summary.star_imports:
        known = {*summary.definitions, *summary.bindings, *CUSTOMARY_NAMES}
        parts = (part for unit in summary.units for _, part in unit.parts)
        for unit in (*summary.units, *parts):  # Most references are to local variables.
            unit.references = {chain for chain in unit.references if chain[0] in known}
    return summary


def _is_main_guard(test: ast.expr) -> bool:
    return (
        type(test) is ast.Compare
        and type(test.ops[0]) is ast.Eq
        and ("__name__",) in map(chain_of, [test.left, *test.comparators])
    )


def _set_to_none(statement: ast.stmt) -> list[str]:
    if not isinstance(statement, ast.Assign | ast.AnnAssign):
        return []
    is_none = type(statement.value) is ast.Constant and statement.value.value is None
    targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
    return [target.id for target in targets if is_none and type(target) is ast.Name]


def _root_of(node: ast.AST) -> str:
    """The `a` of `a.b[c].d()`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if type(node) is ast.Name else ""


def run_when_defined(definition: ast.stmt) -> Iterator[ast.AST]:
    """A function's defaults, and the statements of a class."""
    if isinstance(definition, AnyFunction):
        yield from outlines.defaults_of(definition)
    elif isinstance(definition, ast.ClassDef):
        yield from (part for statement in definition.body for part in run_when_defined(statement))
    else:
        yield definition


class _Builder:
    _whole: Unit
    """The unit that is being read, itself or by its parts."""

    def __init__(self, path: Path, relevance: Relevance) -> None:
        self.summary = Summary(path)
        self._relevance = relevance

    def add_block(self, block: list[ast.stmt], *, is_run_on_import: bool) -> None:
        pending = [(statement, is_run_on_import) for statement in reversed(block)]
        while pending:
            statement, is_run = pending.pop()
            if isinstance(statement, AnyFunction | ast.ClassDef):
                self._add_definition(statement, is_run_on_import=is_run)
            elif isinstance(statement, ast.If):
                self._add_statement([statement.test], is_run_on_import=is_run)
                pending += [(inner, is_run) for inner in reversed(statement.orelse)]
                if chain_of(statement.test)[-1:] != ("TYPE_CHECKING",):
                    is_run &= not _is_main_guard(statement.test)
                    pending += [(inner, is_run) for inner in reversed(statement.body)]
            elif isinstance(statement, ast.Try):
                # An optional import is taken to succeed, as it is by the tracer.
                is_optional = all(isinstance(inner, ast.Import | ast.ImportFrom) for inner in statement.body)
                handled = [(inner, is_run and not is_optional) for each in statement.handlers for inner in each.body]
                rest = [(inner, is_run) for inner in (*statement.orelse, *statement.finalbody)]
                pending += reversed([*((inner, is_run) for inner in statement.body), *handled, *rest])
            else:
                self._add_statement([statement], is_run_on_import=is_run)
                self.summary.rebound_globals += _set_to_none(statement)

    def _add_definition(self, definition: AnyFunction | ast.ClassDef, *, is_run_on_import: bool) -> None:
        unit = Unit(
            self.summary.path, len(self.summary.units), "class" if isinstance(definition, ast.ClassDef) else "function"
        )
        self._whole, unit.name = unit, definition.name
        if isinstance(definition, ast.ClassDef):
            self._read_class(unit, definition)
        else:
            self._read(unit, [definition])
        self._register(unit, [definition.name])
        if calls := list(filter(outlines.has_call, run_when_defined(definition))):
            self._add_statement(calls, is_run_on_import=is_run_on_import)

    def _read_class(self, unit: Unit, definition: ast.ClassDef) -> None:
        unit.bases = [chain for base in definition.bases if (chain := chain_of(base))]
        methods = [each for each in definition.body if isinstance(each, AnyFunction)]
        rest = copy(definition)
        rest.body = [each for each in definition.body if not isinstance(each, AnyFunction)]
        for name, node in (("", rest), *((method.name, method) for method in methods)):
            part = Unit(unit.path, unit.number, "function")
            self._read(part, [node])
            unit.add_part(name, part)

    def _add_statement(self, nodes: list[ast.AST], *, is_run_on_import: bool) -> None:
        self._whole = unit = Unit(self.summary.path, len(self.summary.units), "statement")
        assigned = self._read(unit, nodes)
        self._register(unit, assigned | {name for name in unit.changed if not self._names_library(name)})
        if is_run_on_import:
            self.summary.on_import.append(unit)

    def _names_library(self, name: str) -> bool:
        """`torch.manual_seed(0)` changes nothing that a later `torch.ones` could find."""
        homes = [home for home, _ in self.summary.bindings.get(name, ())]
        return bool(homes) and all(not home.level and self._relevance.is_library(home.dotted) for home in homes)

    def _register(self, unit: Unit, names: Iterable[str]) -> None:
        self.summary.units.append(unit)
        for name in names:
            self.summary.definitions.setdefault(name, []).append(unit)

    def _read(self, unit: Unit, nodes: list[ast.AST]) -> set[str]:
        """Fills the unit in, and gives the names that it binds. This loop is most of the cost of the index."""
        assigned: set[str] = set()
        names: set[str] = set()
        strings: set[str] = set()
        references, pending, size = unit.references, list(nodes), 0
        while pending:
            node = pending.pop()
            size += 1
            if type(node) is ast.Name:
                if type(node.ctx) is ast.Store:
                    assigned.add(node.id)
                else:
                    references.add((node.id,))
                continue
            if type(node) is ast.Constant:
                if type(node.value) is str and len(node.value) < _LONGEST_STRING:
                    strings.add(node.value)
                continue
            if type(node) is ast.Attribute:
                names.add(node.attr)
                if type(node.ctx) is not ast.Load:
                    unit.changed.add(_root_of(node))
                if chain := chain_of(node):
                    references.add(chain)
                    names.update(chain[1:])
                else:
                    pending.append(node.value)
                continue
            if type(node) in _NOTED and (rest := self._note(unit, node, assigned, names)) is not None:
                pending += rest
                continue
            for field in _FIELDS.get(type(node), ()):
                child = getattr(node, field)
                if type(child) is list:
                    pending += child
                elif child is not None:
                    pending.append(child)
        variables, relevance = assigned.union(chain[0] for chain in references), self._relevance
        unit.is_about_devices = "forward" in names or any(map(relevance.is_device_string, strings))
        unit.acts_on_devices = (
            any(map(relevance.is_device_name, names))
            or any(map(relevance.is_device_name, variables - relevance.methods))
            or any(map(relevance.known.is_mask, strings))
        )
        unit.words, unit.size = names | variables | strings, size
        self.summary.names.update(names, variables)
        self.summary.strings |= strings
        return assigned

    def _note(self, unit: Unit, node: ast.AST, assigned: set[str], names: set[str]) -> list[ast.expr] | None:
        """Gives the children that are still to be read, if that is not all of them."""
        if isinstance(node, ast.Call):
            unit.has_call = True
            for keyword in node.keywords:
                if (name := keyword.arg or UNPACKED_KEYWORDS) in self._relevance.keywords and chain_of(node.func):
                    unit.references.add((*chain_of(node.func), name))
        elif isinstance(node, ast.Subscript):
            if type(node.ctx) is not ast.Load:
                unit.changed.add(_root_of(node))
            elif chain := chain_of(node.value):
                return self._read_only(unit, chain, names, node.slice)
        elif isinstance(node, ast.Compare):
            if isinstance(node.ops[-1], ast.In | ast.NotIn) and (chain := chain_of(node.comparators[-1])):
                return self._read_only(unit, chain, names, node.left, *node.comparators[:-1])
        elif isinstance(node, ast.Expr):
            if isinstance(node.value, ast.Call) and not self._is_logging(node.value):
                unit.changed.update(map(_root_of, (node.value.func, *node.value.args)))
        elif isinstance(node, ast.Global):
            self.summary.rebound_globals += node.names
            for name in node.names:
                self.summary.definitions.setdefault(name, []).append(self._whole)
                unit.changed.add(name)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            self._add_import(unit, node)
            return []
        elif isinstance(node, AnyFunction | ast.ClassDef):
            assigned.add(node.name)
            names.add(node.name)
        return None

    def _is_logging(self, call: ast.Call) -> bool:
        return type(call.func) is ast.Attribute and call.func.attr in self._relevance.known.words["logging-methods"]

    def _read_only(self, unit: Unit, container: Chain, names: set[str], *rest: ast.expr) -> list[ast.expr]:
        """`os.environ["A"]` and `"A" in os.environ` are no write, which a bare `os.environ` might become."""
        unit.references.add((*container, "__getitem__"))
        names.update(container[1:])
        return list(rest)

    def _add_import(self, unit: Unit, statement: ast.Import | ast.ImportFrom) -> None:
        imports, bindings = imports_of(statement), self.summary.bindings
        unit.imports += imports
        for alias in statement.names:
            self.summary.names.update(alias.name.split("."))
            if isinstance(statement, ast.Import):
                module = alias.name if alias.asname else alias.name.partition(".")[0]
                bindings.setdefault(alias.asname or module, []).append((ModuleName(0, module), ()))
            elif alias.name == "*":
                self.summary.star_imports.append(imports[0].module)
            else:
                bindings.setdefault(alias.asname or alias.name, []).append((imports[0].module, (alias.name,)))


_NOTED = {
    *(ast.Call, ast.Subscript, ast.Compare, ast.Expr, ast.Global, ast.Import, ast.ImportFrom),
    *(ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef),
}
