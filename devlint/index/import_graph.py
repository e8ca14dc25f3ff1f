"""Summarises the project's modules, and follows imports from one to another."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Literal

from devlint.index.files import Files, Reader
from devlint.index.modules import PACKAGE_FILE, Finder
from devlint.index.relevance import Relevance
from devlint.index.summaries import Import, Summary, Unit, summarize
from devlint.knowledge import Knowledge
from devlint.sources.source import Source

Imported = Path | str
"""A module of the project, or the name of one outside it."""
HIDDEN_IMPORTS = {"import_module", "__import__"}


class ImportGraph:
    def __init__(self, reader: Reader, known: Knowledge, src: Sequence[Path] = ()) -> None:
        self.relevance = Relevance(known)
        self._src = src
        self._summaries: dict[str, tuple[Source, Summary]] = {}
        self.start_over(reader)

    def start_over(self, reader: Reader) -> None:
        """For when files have changed. The summaries of those that have not are kept."""
        self.files = Files(reader)
        self.finder = Finder(self.files, self._src)

    def source(self, path: Path, aspect: Literal["text", "top level"] = "text") -> Source:
        """One that cannot be read counts as empty."""
        return self.files.source(path, aspect) or Source(path, "python", "", "")

    def summary(self, path: Path) -> Summary:
        """Whatever is worked out from it is outdated by any edit of the file. The next three are more lasting."""
        return self._summary_of(self.source(path))

    def top_level(self, path: Path) -> Summary:
        """Only for what runs on import, and for the traits that `module_diffs` compares."""
        return self._summary_of(self.source(path, "top level"))

    def definitions(self, module: Path, name: str) -> Sequence[Unit]:
        self.files.note("global", [name])
        return self.top_level(module).definitions.get(name, ())

    def says(self, module: Path, names: Collection[str], strings: Collection[str] = ()) -> bool:
        self.files.note("word", (*names, *strings))
        summary = self.top_level(module)
        return not (summary.names.isdisjoint(names) and summary.strings.isdisjoint(strings))

    def _summary_of(self, source: Source) -> Summary:
        kept, summary = self._summaries.get(name := str(source.path), (None, None))
        if summary is None or kept is not source:
            summary = summary if summary and kept == source else summarize(source, self.relevance)
            self._summaries[name] = source, summary
        return summary

    def imported(self, statement: Import, importer: Path) -> list[Imported]:
        """The modules that an import statement runs, in order, with the packages that hold them."""
        return self.files.remembered(("import", statement, importer), lambda: self._imported(statement, importer))

    def _imported(self, statement: Import, importer: Path) -> list[Imported]:
        name, find = statement.module, self.finder.find
        if not name.level and self.relevance.is_library(name.dotted):
            members = (name.child(member).dotted for member in statement.members)
            return [name.dotted, *(member for member in members if member in self.relevance.known.imports)]
        *parents, module = (find(each, importer) for each in name.with_parents())
        if module is None and not self.finder.is_folder(name, importer):
            return ["." * name.level + name.dotted]
        is_package = module is None or module.name == PACKAGE_FILE
        listed = statement.members if is_package else ()
        undefined = (each for each in listed if module is None or not self.definitions(module, each))
        submodules = [find(name.child(each), importer) for each in undefined]
        return [found for found in (*parents, module, *submodules) if found is not None]

    def run_on_import(self, module: Path) -> list[Imported]:
        """What the module's own top-level code imports, in order."""

        def work_out() -> list[Imported]:
            statements = (statement for unit in self.top_level(module).on_import for statement in unit.imports)
            return list(dict.fromkeys(each for statement in statements for each in self.imported(statement, module)))

        return self.files.remembered(("imports", module), work_out)

    def import_closure(self, entry: Path) -> list[Imported]:
        """The file, whatever it imports anywhere, and what importing those runs in turn."""

        def work_out() -> list[Imported]:
            own = (each for statement in self.summary(entry).imports for each in self.imported(statement, entry))
            return list({entry: None} | self._with_imports(own))

        return self.files.remembered(("closure", entry), work_out)

    def _with_imports(self, modules: Iterable[Imported]) -> dict[Imported, None]:
        found: dict[Imported, None] = {}
        for module in modules:
            if module not in found:  # Most lie within the closure of the package that holds them.
                found |= self.closure(module)
        return found

    def closure(self, start: Imported) -> dict[Imported, None]:
        """The module, and all that importing it runs."""

        def work_out() -> dict[Imported, None]:
            pending, seen = [start], {start: None}
            for module in pending:
                imported = self.run_on_import(module) if isinstance(module, Path) else ()
                new = [each for each in imported if each not in seen]
                seen |= dict.fromkeys(new)
                pending += new
            return seen

        return self.files.remembered(("runs", start), work_out)

    def libraries_of(self, entry: Path) -> frozenset[str]:
        return frozenset(each.partition(".")[0] for each in self.import_closure(entry) if isinstance(each, str))

    def mentions(self, entry: Path, names: Iterable[str], strings: Iterable[str]) -> bool:
        wanted = frozenset(names), frozenset(strings)
        modules = (each for each in self.import_closure(entry) if isinstance(each, Path))
        return self.files.remembered(("mentions", entry, wanted), lambda: any(self.says(m, *wanted) for m in modules))

    def unknown_imports(self, statement: Import, importer: Path) -> list[Imported]:
        """The libraries that an import leads to which may use the GPU, and the modules whose imports cannot be told."""

        def is_unknown(module: Imported) -> bool:
            if isinstance(module, str):
                return not self.relevance.known.is_inert(module)
            return self.top_level(module).is_opaque or self.says(module, HIDDEN_IMPORTS)

        def unknown_from(module: Imported) -> list[Imported]:
            return self.files.remembered(
                ("unknown code", module), lambda: list(filter(is_unknown, self.closure(module)))
            )

        def work_out() -> list[Imported]:
            roots: list[Imported] = []
            for module in self.imported(statement, importer):
                if not any(module in self.closure(root) for root in roots):
                    roots.append(module)
            return list(dict.fromkeys(each for root in roots for each in unknown_from(root)))

        return self.files.remembered(("unknown imports", statement, importer), work_out)
