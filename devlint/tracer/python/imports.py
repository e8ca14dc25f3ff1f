"""Import statements.

A module that has effects runs at once, as in Python. For a passive one only its own imports are followed, through
the index, and its code waits until one of its names is used. Most imported modules then never run.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import libcst as cst

from devlint.index.graph import Index
from devlint.index.import_graph import Imported
from devlint.index.modules import PACKAGE_FILE, ModuleName
from devlint.index.summaries import Import
from devlint.syntax.nodes import dotted_name
from devlint.syntax.parsing import Tree
from devlint.syntax.sites import Site
from devlint.tracer.logic.items import Items
from devlint.tracer.logic.values import Holder, Symbol, Value, string_of
from devlint.tracer.python import members
from devlint.tracer.python.hooks import ImportInProgress
from devlint.tracer.python.moments import Moment
from devlint.tracer.python.objects import Deferred, External, Function, Module
from devlint.tracer.python.state import Frame, State

_MOST_NAMES = 20


@dataclass
class _Loading:
    """One import of a module. `value` is None for as long as a passive one has not been needed."""

    path: Path
    when: Moment
    process: Holder
    value: Value | None = None


class Importer:
    def __init__(self, t: State, index: Index, tree_of: Callable[[Path], Tree]) -> None:
        self._t = t
        self._index = index
        self._tree_of = tree_of
        path = t.entry.tree.source.path
        self._loadings = {path: [_Loading(path, t.now(), t.process, t.entry)]}
        self._passive: dict[Path, Value] = {}
        self._catching_up: _Loading | None = None
        self._in_progress: list[ImportInProgress] = []
        self._statements: dict[cst.CSTNode, tuple[list[Import], Path]] = {}
        self._externals: dict[str, External] = {}
        self._folders: dict[External, tuple[ModuleName, Path]] = {}
        self._searching: set[tuple[Module, str]] = set()

    # Statements

    def import_modules(self, node: cst.Import) -> None:
        names = [ModuleName(0, dotted_name(alias.name)) for alias in node.names]
        self._run_statement(node, [Import(name) for name in names])
        for alias, name in zip(node.names, names, strict=True):
            bound = name if alias.asname else name.with_parents()[0]
            members.bind(self._t, dotted_name(alias.asname.name) if alias.asname else bound.dotted, self._named(bound))

    def import_names(self, node: cst.ImportFrom) -> None:
        t, name = self._t, ModuleName(len(node.relative), dotted_name(node.module))
        aliases = () if isinstance(node.names, cst.ImportStar) else node.names
        self._run_statement(node, [Import(name, tuple(dotted_name(alias.name) for alias in aliases) or ("*",))])
        module = self._named(name)
        if not aliases:
            t.frame.module.star_imports.append(module)
        for alias in aliases:
            member = dotted_name(alias.name)
            value = Deferred(partial(self._name_from, module, member, t.frame.module))
            is_at_hand = self.is_library(module)
            members.bind(
                t, dotted_name(alias.asname.name) if alias.asname else member, value.resolved() if is_at_hand else value
            )

    def _name_from(self, exporter: Value, name: str, importer: Module) -> Value:
        module = members.follow(self._t, exporter)
        return self._submodule(importer, name) if module is importer else members.follow(self._t, module, [name])

    def is_inert(self, statement: cst.CSTNode) -> bool:
        imports, importer = self._statements.get(statement, ((), None))
        return importer is not None and all(self._index.is_inert(each, importer) for each in imports)

    def _run_statement(self, node: cst.CSTNode, imports: list[Import]) -> None:
        importer = self._t.frame.module.tree.source.path
        self._statements[node] = imports, importer
        if self._t.is_unreachable or self._catching_up:
            return
        unknown = [module for each in imports for module in self._index.unknown_imports(each, importer)]
        if unknown and not self._in_progress:
            is_library = all(isinstance(each, str) and self._index.relevance.is_library(each) for each in unknown)
            self._t.note_unseen_code(self._t.site(node), is_library=is_library)
        for each in imports:
            modules = self._index.imported(each, importer)
            with self._importing(node, "" if isinstance(modules[0] if modules else "", str) else each.module.dotted):
                for module in modules:
                    self._import(module)

    @contextmanager
    def _importing(self, node: cst.CSTNode, module: str) -> Iterator[None]:
        """A passive module's own statements are left out, so that it makes no difference whether it is run."""
        t, outer = self._t, self._in_progress
        if t.in_entry or t.frame.function or self._index.has_effects(t.frame.module.tree.source.path):
            self._in_progress = [*outer, ImportInProgress(t.site(node), module)]
        yield
        self._in_progress = outer

    # Running modules

    def _import(self, module: Imported) -> None:
        t = self._t
        if isinstance(module, str):
            t.hooks.imported(module, self._in_progress)
        elif self._loading(module) is None:
            loading = _Loading(module, t.now(), t.process.copy())
            self._loadings.setdefault(module, []).append(loading)
            if t.use_shortcuts and not self._index.has_effects(module):
                for imported in self._index.run_on_import(module):
                    self._import(imported)
            else:
                self._run_now(loading)

    def _loading(self, path: Path) -> _Loading | None:
        """An import in another context, or on the other arm of a branch, does not count."""
        t = self._t
        for loading in self._loadings.get(path, ()):
            is_earlier = t.context.continues(loading.when.context)
            if is_earlier and all(t.path.decide(condition) is not False for condition in loading.when.path.conditions):
                return loading
        return None

    def _new_module(self, path: Path) -> Module | Symbol:
        tree = self._tree_of(path)
        rebound = self._index.top_level(path).rebound_globals
        return Module(tree, self._t.store.birth(), rebound) if tree.fragments else Symbol()

    def _run_now(self, loading: _Loading) -> None:
        t = self._t
        loading.value = module = self._new_module(loading.path)
        if isinstance(module, Module):
            saved = t.frame, t.stack, t.path, t.raises, t.loop_start, t.is_unrolling
            t.frame, t.stack, t.loop_start, t.is_unrolling = (
                Frame(module, module.tree.fragments[0], module),
                [],
                0,
                False,
            )
            with t.own_budget():
                t.execute(module.tree.fragments[0].body)
            t.frame, t.stack, t.path, t.raises, t.loop_start, t.is_unrolling = saved
            t.is_alive = True

    def _value_of(self, loading: _Loading) -> Value:
        if loading.value is None and loading.path not in self._passive:
            module = self._passive[loading.path] = self._new_module(loading.path)
            if isinstance(module, Module):
                module.born = 0
                with self._catch_up(loading, module):
                    self._t.execute(module.tree.fragments[0].body)
        return loading.value or self._passive[loading.path]

    @contextmanager
    def _catch_up(self, loading: _Loading, module: Module) -> Iterator[None]:
        outer, self._catching_up = self._catching_up, loading
        with self._t.as_of(loading.when, loading.process, Frame(module, module.tree.fragments[0], module)):
            yield
        self._catching_up = outer

    @property
    def is_catching_up(self) -> bool:
        return self._catching_up is not None

    @property
    def is_importing(self) -> bool:
        return self.is_catching_up or bool(self._in_progress)

    def postponed(self, variable: str, work_out: Callable[[], Value]) -> Value | None:
        """An imported module's constants would otherwise run every module and function that they name."""
        t, module = self._t, self._t.frame.module
        path = module.tree.source.path
        if t.frame.scope is not module or t.in_entry or not t.use_shortcuts:
            return None
        if not (self._catching_up or self._index.can_wait(path, variable)):
            return None
        loading = self._catching_up or _Loading(path, t.now(), t.process.copy())

        @cache
        def as_of_import() -> Value:
            with self._catch_up(loading, module):
                return work_out()

        return Deferred(as_of_import)

    # Names

    def is_library(self, value: Value) -> bool:
        return type(value) is External and self._index.relevance.is_library(value.qualified)

    def external(self, qualified: str) -> External:
        qualified = self._t.known.aliases.get(qualified, qualified)
        if qualified not in self._externals:
            self._externals[qualified] = External(qualified)
        return self._externals[qualified]

    def located(self, dotted: str, call: Site) -> Value:
        t, names = self._t, dotted.split(".")
        if len(names) > _MOST_NAMES or not all(name.isidentifier() for name in names):
            return Symbol()
        script = t.entry.tree.source.path
        if not (t.is_unreachable or self._catching_up):
            home = ModuleName(0, ".".join(names[:-1]) or dotted)
            with self._importing(call.node, home.dotted):
                for module in self._index.imported(Import(home), script):
                    self._import(module)
        return members.follow(t, self._named(ModuleName(0, names[0]), script), names[1:])

    def declared(self, function: Function) -> External | None:
        names = [*([function.owner.name] if function.owner else []), function.definition.name]
        api = self._index.relevance.declared_api(function.module.tree.source.path, *names)
        return self.external(api.name) if api else None

    def has_plain_decorators(self, function: Function) -> bool:
        path = function.module.tree.source.path
        return all(self._index.is_plain_decorator(path, name) for name in function.definition.header.decorators)

    def _named(self, name: ModuleName, importer: Path | None = None) -> Value:
        importer = importer or self._t.frame.module.tree.source.path
        is_library = not name.level and self._index.relevance.is_library(name.dotted)
        if not is_library and (path := self._index.finder.find(name, importer)) is not None:
            return self._module_at(path)
        outside = self.external("." * name.level + self._t.known.canonical(name.dotted))
        if not is_library and self._index.finder.is_folder(name, importer):
            outside = External(outside.qualified)  # Another importer may mean another folder by this name.
            self._folders[outside] = name, importer
        return outside

    def _module_at(self, path: Path) -> Value:
        loading = self._loading(path)
        if loading is None and self._index.has_effects(path):
            if self._t.is_unreachable or self._catching_up:
                return Symbol()
            self._import(path)  # It is used as an attribute of its package, so something has imported it.
            loading = self._loading(path)
        loading = loading or _Loading(path, self._t.now(), self._t.process.copy())
        return loading.value or Deferred(partial(self._value_of, loading))

    def member(self, owner: External | Module, name: str) -> Value:
        if isinstance(owner, External):
            if owner not in self._folders:
                return self.external(f"{owner.qualified}.{name}")
            folder, importer = self._folders[owner]
            return members.follow(self._t, self._named(folder.child(name), importer))
        value = owner.read(name) or self.star_imported(owner, name)
        if value is None or (owner, name) in self._searching:
            return self._submodule(owner, name)
        self._searching.add((owner, name))
        value = members.follow(self._t, value)
        self._searching.discard((owner, name))
        return value

    def _submodule(self, package: Module, name: str) -> Value:
        path, child, finder = package.tree.source.path, ModuleName(1, name), self._index.finder
        if path.name == PACKAGE_FILE and (finder.find(child, path) or finder.is_folder(child, path)):
            return members.follow(self._t, self._named(child, path))
        return package.unbound.unassigned(name)

    def star_imported(self, module: Module, name: str) -> Value | None:
        if not module.star_imports or (module, "*" + name) in self._searching:
            return None
        self._searching.add((module, "*" + name))
        found, unlisted = None, set[str]()
        for imported in reversed(module.star_imports):
            exporter = members.follow(self._t, imported)
            package = exporter.qualified.partition(".")[0] if type(exporter) is External else None
            # After `from torch import *` and `from numpy import *`, `load` may be either's.
            if package is not None and unlisted - {package}:
                continue
            if (found := self._exported(exporter, name)) is not None:
                break
            unlisted |= {package} if package and not self._t.known.is_standard(package) else set()
        self._searching.discard((module, "*" + name))
        return found

    def _exported(self, exporter: Value, name: str) -> Value | None:
        if type(exporter) is External:
            qualified = self._t.known.canonical(f"{exporter.qualified}.{name}")
            return self.external(qualified) if self._index.relevance.is_listed(qualified) else None
        if type(exporter) is not Module:
            return None
        listed = members.follow(self._t, exporter.fields.get("__all__") or Symbol())
        if type(listed) is Items and listed.is_exact:
            return self.member(exporter, name) if name in [string_of(item.value) for item in listed.known] else None
        return exporter.read(name) or self.star_imported(exporter, name)
