"""Import statements. A project module is run only when one of its names is used, or when importing it has effects."""

from __future__ import annotations

import re
import sys
from collections import deque
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import libcst as cst

from devlint.preconditions import code_of
from devlint.sources.source import Source
from devlint.syntax.nodes import dotted_name
from devlint.syntax.parsing import Tree
from devlint.syntax.sites import Site
from devlint.tracer import relevance
from devlint.tracer.facts import Milestone, Moment
from devlint.tracer.logic.values import Symbol, Value
from devlint.tracer.project import ModuleName, Project, outline, top_level_definition
from devlint.tracer.python import members
from devlint.tracer.python.objects import Deferred, External, Module

if TYPE_CHECKING:
    from devlint.tracer.tracer import Tracer

_MOST_MODULES = 150
_MAY_TOUCH_GPU = re.compile(r"(?im)cuda|gpu|device|environ|getenv|backward|import_module|^[ \t]+(?:import|from) ")
_WRITES_VARIABLE = re.compile(
    r"(?:environ|putenv).{1,15}(?:CUDA|VISIBLE|PYTORCH|CUBLAS|NCCL|JAX|XLA|TF_|MXNET|CUPY|NUMBA|FLAGS)"
)
_MODULE_WORK = 300


@dataclass(frozen=True)
class Import:
    """An import that may name a module of the project."""

    name: ModuleName
    importer: Path
    site: Site
    when: Moment


class Importer:
    def __init__(self, tracer: Tracer, project: Project, entry: Tree) -> None:
        self._t = tracer
        self._project = project
        self.entry = Module(entry, born=0)
        self.modules: dict[Path, Module] = {entry.source.path: self.entry}
        self.libraries: set[str] = set()
        self._imports: list[Import] = []
        self._externals: dict[str, External] = {}
        self._unresolved: dict[External, Import] = {}
        self._found: dict[tuple[ModuleName, Path], Source | None] = {}
        self._roots: dict[Path, tuple[Path, ...]] = {}
        self._deferred: dict[Deferred, Import] = {}
        self._searching: set[tuple[object, str]] = set()

    def is_library(self, dotted: str) -> bool:
        package, known = dotted.partition(".")[0], self._t.known
        return known.is_standard(package) or package in known.libraries

    def external(self, qualified: str) -> External:
        qualified = self._t.known.aliases.get(qualified, qualified)
        if qualified not in self._externals:
            self._externals[qualified] = External(qualified)
        return self._externals[qualified]

    def member(self, owner: External, name: str) -> Value:
        # A folder with no `__init__.py` looks external until one of its modules is named.
        if (origin := self._unresolved.get(owner)) is not None:
            return self._resolve(replace(origin, name=origin.name.child(name)))
        return self.external(f"{owner.qualified}.{name}")

    def module_member(self, module: Module, name: str) -> Value:
        value = module.fields.get(name) or self.star_imported(module, name)
        if value is not None and (module, name) not in self._searching:
            self._searching.add((module, name))
            value = members.follow(self._t, value)
            self._searching.discard((module, name))
            return value
        return self._submodule(module, name)

    def _submodule(self, package: Module, name: str) -> Value:
        path = package.tree.source.path
        if path.name == "__init__.py" and (source := self._find(ModuleName(1, name), path)) is not None:
            return self._load(source, package.imported_at or self._t.now())
        return package.unbound.unassigned(name)

    def star_imported(self, module: Module, name: str) -> Value | None:
        if not module.star_imports or (module, "*" + name) in self._searching:
            return None
        self._searching.add((module, "*" + name))
        found = None
        for imported in reversed(module.star_imports):
            exporter = members.follow(self._t, imported)
            if type(exporter) is Module:
                found = exporter.fields.get(name) or self.star_imported(exporter, name)
            elif type(exporter) is External and f"{exporter.qualified}.{name}" in self._t.known.apis:
                found = self.external(f"{exporter.qualified}.{name}")
            if found is not None:
                break
        self._searching.discard((module, "*" + name))
        return found

    def import_modules(self, node: cst.Import) -> None:
        for alias in node.names:
            dotted = dotted_name(alias.name)
            value = self._import(ModuleName(0, dotted), node)
            if alias.asname is not None:
                members.bind(self._t, dotted_name(alias.asname.name), value)
            else:
                package = dotted.partition(".")[0]
                members.bind(
                    self._t, package, value if package == dotted else self._import(ModuleName(0, package), node)
                )

    def import_names(self, node: cst.ImportFrom) -> None:
        t, name = self._t, ModuleName(len(node.relative), dotted_name(node.module))
        module = self._import(name, node)
        if isinstance(node.names, cst.ImportStar):
            t.frame.module.star_imports.append(module)
            return
        for position, alias in enumerate(node.names):
            member = dotted_name(alias.name)
            value: Value
            if type(module) is External:
                value = self.member(module, member)
                if name.child(member).dotted in t.known.imports:
                    self._import(name.child(member), node)
            else:
                value = Deferred(partial(self._name_from, module, member, t.frame.module))
                if position < 4 and member.islower():
                    self._import(name.child(member), node)
            members.bind(t, dotted_name(alias.asname.name) if alias.asname else member, value)

    def _name_from(self, exporter: Value, name: str, importer: Module) -> Value:
        if self._t.context.root is not None and type(exporter) is Deferred and self._is_of_no_interest(exporter, name):
            return self.entry.unbound.unassigned(name)
        module = members.follow(self._t, exporter)
        return self._submodule(importer, name) if module is importer else members.follow(self._t, module, [name])

    def _is_of_no_interest(self, exporter: Deferred, name: str) -> bool:
        """Whether a function's or a constant's text shows that running its module would teach nothing."""
        pending = self._deferred[exporter]
        source = self._find(pending.name, pending.importer)
        text = None if source is None else top_level_definition(source.python, name)
        return text is not None and not relevance.mentions_devices(text, weakly=True)

    def _import(self, name: ModuleName, node: cst.CSTNode) -> Value:
        t = self._t
        if not name.level and self.is_library(name.dotted):
            if not t.is_unreachable:
                self.libraries.add(name.dotted.partition(".")[0])
            t.reach(self._milestones(name.dotted), t.site(node))
            package, *rest = name.dotted.split(".")
            return members.follow(t, self.external(package), rest)
        pending = Import(name, t.frame.module.tree.source.path, t.site(node), t.now())
        if not t.is_unreachable:
            self._imports.append(pending)
        module = Deferred(lambda: self._resolve(pending))
        self._deferred[module] = pending
        return module

    def _milestones(self, dotted: str) -> list[str]:
        imports = self._t.known.imports
        return imports.get(".".join(dotted.split(".")[:2])) or imports.get(dotted.partition(".")[0], [])

    def _find(self, name: ModuleName, importer: Path) -> Source | None:
        if (name, importer) not in self._found:
            self._found[name, importer] = self._search(name, importer)
        return self._found[name, importer]

    def _search(self, name: ModuleName, importer: Path) -> Source | None:
        parent, _, last = name.dotted.rpartition(".")
        package = self._found.get((ModuleName(name.level, parent), importer)) if parent else None
        if package is not None:  # Most such names are no modules, and need not be looked for under every root.
            return self._find(ModuleName(1, last), package.path) if package.path.name == "__init__.py" else None
        if importer not in self._roots and not name.level:
            self._roots[importer] = self._project.roots(importer, self.entry.tree.source.path)
        return self._project.find(name, importer, self._roots.get(importer, ()))

    def _resolve(self, pending: Import) -> Value:
        if (source := self._find(pending.name, pending.importer)) is not None:
            return self._load(source, pending.when)
        stranger = self.external("." * pending.name.level + pending.name.dotted)
        if pending.name.dotted.count(".") < 2:
            self._unresolved.setdefault(stranger, pending)
        return stranger

    def _load(self, source: Source, when: Moment) -> Value:
        """Runs a module as of its import, however much later that is."""
        if source.path in self.modules:
            return self.modules[source.path]
        t = self._t
        if len(self.modules) > _MOST_MODULES or not (tree := self._project.tree(source)).fragments:
            return Symbol()
        saved = t.frame, t.path, t.context, t.order, t.is_alive, t.is_unreachable, t.raises, t.work_left, t.stack
        mark = t.store.mark()
        module = self.modules[source.path] = Module(tree, t.store.now(), when)
        module.is_passive = not outline(source.python).has_effects and "add_argument" not in source.python
        t.frame = type(t.frame)(module, tree.fragments[0], module)
        t.path, t.context, t.order = when.path, when.context, when.order
        t.is_alive, t.is_unreachable, t.work_left, t.stack = True, False, _MODULE_WORK, []
        t.execute(tree.fragments[0].body)
        t.store.keep_for_good(mark)
        module.born = 0
        t.frame, t.path, t.context, t.order, t.is_alive, t.is_unreachable, t.raises, t.work_left, t.stack = saved
        return module

    def is_inert(self, statement: cst.CSTNode) -> bool:
        """Whether an import statement leads only to project modules with no device code, and to harmless libraries."""
        queue = [(pending.name, pending.importer) for pending in self._imports if pending.site.node is statement]
        seen: set[Path] = set()
        for name, importer in queue:
            source = None if not name.level and self.is_library(name.dotted) else self._find(name, importer)
            parent = ModuleName(name.level, name.dotted.rpartition(".")[0])
            if source is None:
                # The last part may be a name within a module, which the queue has too.
                if not ((parent, importer) in queue or (not name.level and self._t.known.is_inert(name.dotted))):
                    return False
            elif source.path not in seen:
                seen.add(source.path)
                if len(seen) > _MOST_MODULES or _MAY_TOUCH_GPU.search(code_of(source.python)):
                    return False
                queue += [(imported, source.path) for imported in outline(source.python).imports]
                queue += [(parent, importer)] if parent.dotted and self._find(parent, importer) else []
        return bool(queue)

    def run_effects(self, *, transitively: bool) -> list[Source]:
        """Catches up on what the imports did, and gives the sources that they lead to."""
        seen: dict[Path, Source] = {}
        for pending in self._imports:  # Running a module adds its own.
            if not transitively and pending.importer != self.entry.tree.source.path:
                continue
            reached: set[str] = set()
            queue = deque([(pending.name, pending.importer)])
            while queue and len(seen) < _MOST_MODULES:
                name, importer = queue.popleft()
                if not name.level and self.is_library(name.dotted):
                    self.libraries.add(name.dotted.partition(".")[0])
                    reached.update(self._milestones(name.dotted))
                    continue
                if transitively and "." in name.dotted:
                    queue.append((ModuleName(name.level, name.dotted.rpartition(".")[0]), importer))
                source = self._find(name, importer)
                if source is None or source.path in seen or source.path == self.entry.tree.source.path:
                    continue
                seen[source.path] = source
                # Until some fact depends on the imports, only a write of their own can be a finding.
                if (transitively or _WRITES_VARIABLE.search(source.python)) and outline(source.python).has_effects:
                    self._load(source, pending.when)
                if transitively:
                    queue.extend((imported, source.path) for imported in outline(source.python).imports)
            # By the end of the import: a module may well set a variable before it imports the framework.
            finished = replace(pending.when, order=(*pending.when.order, sys.maxsize))
            for milestone in sorted(reached):
                self._t.record(Milestone(pending.site, finished, milestone, through=pending.name.dotted))
        return list(seen.values())
