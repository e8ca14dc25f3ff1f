"""Lints a set of files under their settings. The command line, flake8 and the Python API all come through here."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from devlint.engine.collector import collector_paused
from devlint.engine.contexts import Contexts, is_module
from devlint.engine.dispatch import Dispatcher
from devlint.engine.file_checker import FileChecker
from devlint.engine.file_result import AnalysisSettings, FileResult, Task, failure, of_no_kind
from devlint.engine.merge import Merged, merge, position
from devlint.engine.projects import Projects
from devlint.engine.workspace import Workspace
from devlint.findings import Finding, Position, Related, Span
from devlint.settings.resolver import Resolver
from devlint.settings.selection import PORTING, UNUSED_SUPPRESSION
from devlint.sources.configurations import DEVICE_WORDS, PROCESS_COUNT
from devlint.sources.discovery import Discovery, discover
from devlint.sources.excerpts import Excerpts
from devlint.sources.kinds import KIND_BY_SUFFIX, is_of_no_kind

if TYPE_CHECKING:
    from devlint.engine.baseline import Entry
    from devlint.index.graph import Index

_DEVICE_WORD = re.compile(f"{DEVICE_WORDS}|{PROCESS_COUNT}".encode(), re.IGNORECASE)
_LARGEST_CONFIGURATION = 1_000_000


class Result(NamedTuple):
    findings: list[Finding]
    """Those that are selected, not suppressed and not in a baseline."""
    accepted: list[Finding]
    """Those that are in a baseline."""
    crashes: dict[Path, str]
    """The traceback for each file that brought out a bug in devlint. Each also has a GPU001."""
    cuts: list[Related]
    """Where the analysis had to stop short, and why."""


def find_files(paths: Iterable[Path], resolver: Resolver) -> Discovery:
    named = (Path(os.path.abspath(path)) for path in paths)
    return discover([path for path in named if not resolver.is_force_excluded(path)], resolver.exclusions_in)


def linter_for(
    paths: Iterable[Path],
    resolver: Resolver | None = None,
    *,
    unsaved: Mapping[Path, bytes | str] | None = None,
    jobs: int | None = 0,
    cache_folder: Path | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
    use_baseline: bool = True,
    use_shortcuts: bool = True,
) -> Linter:
    """A linter for files and folders. As it comes, it works in this process and writes nothing."""
    resolver, workspace = resolver or Resolver(), Workspace(unsaved)
    named = [Path(os.path.abspath(path)) for path in paths]
    folders, discovery = [path for path in named if os.path.isdir(path)], find_files(named, resolver)
    projects = Projects(resolver, workspace, folders)
    if len(named) == len(folders) == 1:
        projects.note_listing(folders[0], discovery.files)
    checker = FileChecker(workspace, use_shortcuts=use_shortcuts)
    dispatcher = Dispatcher(checker, jobs=jobs, cache_folder=cache_folder, progress=progress)
    return Linter(discovery, projects, dispatcher, use_baseline=use_baseline)


class Linter:
    """`lint` may be called again after a file in `workspace` is replaced: that is how fixes are checked."""

    def __init__(
        self, discovery: Discovery, projects: Projects, dispatcher: Dispatcher, *, use_baseline: bool = True
    ) -> None:
        self.files = discovery.files
        self.configurations = discovery.configurations
        self.resolver = projects.resolver
        self.workspace = dispatcher.checker.workspace
        self.projects = projects
        self.dispatcher = dispatcher
        self.results: dict[Path, FileResult] = {}
        """Of the last `lint`: for the files, and for the other entry points that may reach them."""
        self._unlisted = dict(discovery.unlisted)
        self.merged: list[Merged] = []
        # Read now, so that a mistake in the settings is told before the work and not after it.
        folders = {path.parent: path for path in (*self.files, *self.configurations)}
        settings = [self.resolver.for_folder(folder) for folder in sorted(folders)]
        baselines = {each.baseline for each in settings if each.baseline and use_baseline}
        self._baselines = {path: _read_baseline(path) for path in sorted(baselines)}
        self._ports = any(self.resolver.for_file(path).selects(PORTING, path, opt_in=True) for path in self.files)
        for each in dict.fromkeys(map(self._own_settings, folders.values())):
            if each.knowledge:
                dispatcher.checker.index(each)

    def analysis_settings(self, path: Path) -> AnalysisSettings:
        own = self._own_settings(path)
        if not self._ports or not self.workspace.content(path):
            return own
        survey = self.projects.survey(self.projects.root_of(path), self.index_for)
        with collector_paused():
            return own._replace(traits=survey.traits(path))

    def index_for(self, path: Path) -> Index:
        return self.dispatcher.checker.index(self._own_settings(path))

    def _own_settings(self, path: Path) -> AnalysisSettings:
        settings = self.resolver.for_file(path)
        tables = tuple((name, self.workspace.saved_digest(name)) for name in map(str, settings.knowledge))
        return AnalysisSettings(tuple(map(str, settings.src)), tables, settings.machines)

    def lint(self) -> Result:
        self.merged = sorted(self._analyze(), key=lambda merged: position(merged.finding))
        reportable = self._reportable()
        accepted = self._accepted(reportable)
        return Result(
            [each.finding for each in reportable if each.finding not in accepted],
            [each.finding for each in reportable if each.finding in accepted],
            {path: crash for path in self.files if (crash := self.results[path].crash)},
            self._cuts(),
        )

    def _analyze(self) -> list[Merged]:
        others = (path for path in self.files if path.suffix.lower() not in KIND_BY_SUFFIX)
        results = {path: of_no_kind(path) for path in others if is_of_no_kind(path, self.workspace.content(path))}
        tasks = [Task(path, self.analysis_settings(path)) for path in self.files if path not in results]
        results |= self.dispatcher.results(tasks)
        by_root: dict[Path, set[Path]] = {}
        for path in self.files:
            if results[path].may_hold_findings:
                by_root.setdefault(self.projects.root_of(path), set()).add(path)
        for path in filter(self._may_name_device, self.configurations):
            by_root.setdefault(self.projects.root_of(path), set()).add(path)
        contexts, named = Contexts(self.projects, self.index_for, self.analysis_settings), set(self.files)
        for root, files in by_root.items():
            is_all_needed = not files <= named and not self.projects.entry_points(root) <= named
            around = contexts.everything(root) if is_all_needed else contexts.callers(root, files, named)
            found = self.dispatcher.results(around)
            results |= {task.path: found[task.path] for task in around if found[task.path].bears_on(task)}
            results |= self.dispatcher.results(contexts.process_group_starters(root, files, results))
        self.results = results
        merged = [each for root, files in by_root.items() for each in self._merge_project(root, files)]
        for folder, reason in self._unlisted.items():
            merged += merge([failure(folder, f"the folder cannot be listed: {reason}").analysis], [folder])
        return merged

    def _may_name_device(self, configuration: Path) -> bool:
        """Most are data, for which no entry point need be traced."""
        is_small = configuration in self.workspace.unsaved or os.path.getsize(configuration) <= _LARGEST_CONFIGURATION
        return is_small and _DEVICE_WORD.search(self.workspace.content(configuration)) is not None

    def _merge_project(self, root: Path, files: set[Path]) -> list[Merged]:
        """A file's findings come from its project's entry points, whichever others were named beside it."""
        configurations = files.intersection(self.configurations)
        members = self.projects.entry_points(root) if configurations or any(map(is_module, files)) else frozenset()
        inside = [result.analysis for path, result in self.results.items() if path in members]
        members |= configurations
        # A file that is excluded but named has the other named files for its callers.
        everything = [result.analysis for result in self.results.values()] if not files <= members else []
        merged = merge(inside, files & members) + merge(everything, files - members)
        if any(each.candidate.needs_plain_ddp for each in merged) and self.projects.asks_for_sharding(root):
            return [each for each in merged if not each.candidate.needs_plain_ddp]
        return merged

    def _cuts(self) -> list[Related]:
        cuts = {cut for result in self.results.values() for cut in result.analysis.cuts}
        for path in self.results.keys() - self.files:
            if not self.results[path].is_lasting:  # A caller that could not be checked.
                finding = self.results[path].analysis.candidates[0].finding
                cuts.add(Related(finding.message.removeprefix("Not checked: "), finding.span))
        return sorted(cuts, key=lambda cut: (cut.span.path, cut.span.cell or 0, cut.span.start))

    def passed_over(self) -> list[Path]:
        """The notebooks of the last `lint` that are in another language."""
        return [path for path in self.files if self.results[path].remarks.is_passed_over]

    def mistyped_comments(self) -> list[Related]:
        return [
            Related(message, Span(path, cell, Position(row, column), Position(row, column)))
            for path in self.files
            for cell, row, column, message in self.results[path].remarks.mistyped
        ]

    def excerpts(self) -> Excerpts:
        """Of the files as they are now."""
        return Excerpts(self.workspace.source)

    def changed_since_traced(self, path: Path) -> bool:
        """True if someone edited the file during the last `lint`, so that its findings may point at other text."""
        self.workspace.document(path)
        name = str(path)
        digest = self.workspace.digest(name)
        return any(result.inputs.get(name, digest) != digest for result in self.results.values())

    def baseline_entries(self) -> list[Entry]:
        """What a baseline needs so that the last `lint` would report nothing."""
        from devlint.engine.baseline import entry_for

        excerpts = self.excerpts()
        return [entry_for(each.finding, excerpts) for each in self._reportable()]

    def stale_entries(self, folders: Sequence[Path]) -> list[Entry]:
        """The baseline entries in `folders` that no finding of the last `lint` needs, selected or not."""
        if not self._baselines:
            return []
        from devlint.engine.baseline import match_merged, within

        findings = self._unsuppressed(self.merged)
        if any(entry.code == UNUSED_SUPPRESSION for entries in self._baselines.values() for entry in entries):
            findings += self._unused_suppressions(whatever_is_selected=True)
        checked = {os.path.realpath(path) for path in (*self.files, *self.configurations)}
        return [
            entry
            for entries in self._baselines.values()
            for entry in within(match_merged(entries, findings, self.excerpts())[1], folders)
            if str(entry.path) in checked or not os.path.exists(entry.path)
        ]

    def _reportable(self) -> list[Merged]:
        shown = ([each] if self._is_selected(each) else filter(self._is_selected, each.opt_in) for each in self.merged)
        found = self._unsuppressed(list({each.finding: each for group in shown for each in group}.values()))
        return sorted(found + self._unused_suppressions(), key=lambda merged: position(merged.finding))

    def _unused_suppressions(self, *, whatever_is_selected: bool = False) -> list[Merged]:
        named = (*self.files, *self.configurations)
        settings = self.resolver.for_file
        files = [
            path
            for path in named
            if whatever_is_selected or settings(path).selects(UNUSED_SUPPRESSION, path, opt_in=True)
        ]
        if not files:
            return []
        from devlint.engine.unused_suppressions import Linted, unused_suppressions

        def with_projects(suspects: Collection[Path]) -> Linted:
            around = find_files({*map(self.projects.root_of, suspects)}, self.resolver)
            everything = Discovery(
                tuple(sorted({*around.files, *self.files})),
                (),
                tuple(sorted({*around.configurations, *self.configurations})),
            )
            whole = Linter(everything, self.projects, self.dispatcher, use_baseline=False)
            merged = whole._analyze()
            return Linted(whole.results, merged, Contexts(self.projects, self.index_for, self.analysis_settings))

        resolver = None if whatever_is_selected else self.resolver
        return unused_suppressions(files, self.workspace, resolver, self.merged, with_projects)

    def _is_selected(self, merged: Merged) -> bool:
        finding, opt_in = merged.finding, merged.candidate.is_opt_in
        spans = filter(None, (finding.span, merged.candidate.moved_from))
        return all(
            self.resolver.for_file(span.path).reports(finding._replace(span=span), opt_in=opt_in) for span in spans
        )

    def _unsuppressed(self, found: Sequence[Merged]) -> list[Merged]:
        kept: set[Finding] = set()
        for path, in_file in by_file(finding for each in found for finding in (each.finding, *each.absorbed)).items():
            from devlint.rules import names
            from devlint.sources.suppression import unsuppressed

            source = self.workspace.source(path)
            kept.update(unsuppressed(source, in_file, names()) if source else in_file)
        return [each for each in found if kept.issuperset((each.finding, *each.absorbed))]

    def _accepted(self, found: Sequence[Merged]) -> set[Finding]:
        accepted: set[Finding] = set()
        for file, entries in self._baselines.items():
            from devlint.engine.baseline import match_merged

            covered = [each for each in found if self.resolver.for_file(each.finding.span.path).baseline == file]
            accepted |= match_merged(entries, covered, self.excerpts())[0]
        return accepted


def by_file(findings: Iterable[Finding]) -> dict[Path, list[Finding]]:
    grouped: dict[Path, list[Finding]] = {}
    for finding in findings:
        grouped.setdefault(finding.span.path, []).append(finding)
    return grouped


def _read_baseline(path: Path) -> list[Entry]:
    from devlint.engine.baseline import read_baseline

    return read_baseline(path)
