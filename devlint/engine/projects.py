"""The project that a file belongs to. Paths on the command line choose what is reported, not what is known."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from devlint.engine.workspace import Workspace
from devlint.settings.resolver import Resolver
from devlint.sources.configurations import format_of
from devlint.sources.discovery import discover
from devlint.sources.kinds import KIND_BY_SUFFIX

if TYPE_CHECKING:
    from devlint.index.graph import Index
    from devlint.index.importers import Importers
    from devlint.index.survey import Survey

_ROOT_MARKS = ("devlint.toml", "pyproject.toml", ".git")


def cache_folder_for(resolver: Resolver) -> Path:
    return resolver.for_folder(Path.cwd()).root / ".devlint_cache"


class Projects:
    """It lists each project once, so it serves for one run. `folders` are those that the user named."""

    def __init__(self, resolver: Resolver, workspace: Workspace, folders: Sequence[Path] = ()) -> None:
        self.resolver = resolver
        self._workspace = workspace
        self._folders = sorted(folders, key=lambda folder: len(folder.parts))
        self._roots: dict[Path, Path] = {}
        self._files: dict[Path, frozenset[Path]] = {}
        self._importers: dict[Path, tuple[object, Importers]] = {}
        self._surveys: dict[Path, tuple[Importers, Survey]] = {}

    def root_of(self, file: Path) -> Path:
        if file.parent not in self._roots:
            self._roots[file.parent] = self._find_root(file)
        return self._roots[file.parent]

    def _find_root(self, file: Path) -> Path:
        settings, exists = self.resolver.for_file(file), self._workspace.exists
        if any(folder in file.parents for folder in settings.src) and settings.root in file.parents:
            return settings.root  # A library in a monorepo has a pyproject.toml, and callers outside it.
        for folder in file.parents:
            if any(exists(os.path.join(folder, mark)) for mark in _ROOT_MARKS):
                return folder
        for folder in (Path.cwd(), *self._folders):
            if folder in file.parents and folder.parent != folder:
                return folder
        return next((folder for folder in file.parents if not exists(os.path.join(folder, "__init__.py"))), file.parent)

    def entry_points(self, root: Path) -> frozenset[Path]:
        """Excluded and ignored files are none, though they are read when imported."""
        if root not in self._files:
            self._files[root] = frozenset(discover([root], self.resolver.exclusions_in).files)
        return self._files[root]

    def asks_for_sharding(self, root: Path) -> bool:
        """Whether a settings file of Accelerate's, or a launch line, asks for DeepSpeed, FSDP or Megatron."""
        from devlint.jobs import processes, read_shell

        found = discover([root], self.resolver.exclusions_in)
        for path in (*found.configurations, *(file for file in found.files if file.suffix not in (".py", ".ipynb"))):
            source = self._workspace.source(path)
            if source and source.kind == "configuration" and processes.settings_ask_for_sharding(source.text, path):
                return True
            for block in source.shell_blocks if source else ():
                if source and any(map(processes.asks_for_sharding, read_shell(source.shell_text(block)).commands)):
                    return True
        return False

    def note_listing(self, folder: Path, files: Iterable[Path]) -> None:
        """Spares a second walk of a folder that was named."""
        self._files[folder] = frozenset(files)

    def importers(self, root: Path, index_for: Callable[[Path], Index]) -> Importers:
        from devlint.index.importers import Importers

        workspace = self._workspace
        if root not in self._importers or self._importers[root][0] is not workspace.version:
            files = self.entry_points(root).union(file for file in workspace.unsaved if root in file.parents)
            code = (file for file in sorted(files) if _may_be_python(file))
            contents = {file: workspace.content(file) for file in code}
            importers = Importers(contents, workspace.source, lambda file: index_for(file).finder)
            self._importers[root] = workspace.version, importers
        return self._importers[root][1]

    def survey(self, root: Path, index_for: Callable[[Path], Index]) -> Survey:
        from devlint.index.survey import Survey

        importers = self.importers(root, index_for)
        if root not in self._surveys or self._surveys[root][0] is not importers:
            survey = Survey(
                {
                    file: content
                    for file, content in importers.contents.items()
                    if file.suffix.lower() in KIND_BY_SUFFIX
                },
                self._workspace.source,
                lambda module: importers.of([module]),
                index_for(root / "__init__.py").relevance.known,
                is_packaged=(root / "setup.py").exists() or _declares_package(root / "pyproject.toml"),
            )
            self._surveys[root] = importers, survey
        return self._surveys[root][1]


def _may_be_python(file: Path) -> bool:
    kind = KIND_BY_SUFFIX.get(file.suffix.lower())
    return kind != "shell" if kind else format_of(file.name) is None


def _declares_package(pyproject: Path) -> bool:
    return pyproject.is_file() and b"build-system" in pyproject.read_bytes()
