"""Lints a set of files under their settings. The command line, flake8 and the Python API all come through here."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from devlint.engine.dispatch import Dispatcher
from devlint.engine.file_checker import FileChecker
from devlint.engine.file_result import FileResult, failure
from devlint.engine.workspace import Workspace
from devlint.findings import Finding
from devlint.settings.resolver import Resolver
from devlint.sources.discovery import Discovery, discover
from devlint.sources.excerpts import Excerpts

if TYPE_CHECKING:
    from devlint.engine.baseline import Entry


class Result(NamedTuple):
    """`findings` are selected, not suppressed and not in a baseline; `accepted` are those that are in one."""

    findings: list[Finding]
    accepted: list[Finding]
    # The traceback for each file that brought out a bug in devlint. Each also has a GPU001.
    crashes: dict[Path, str]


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
    use_preconditions: bool = True,
) -> Linter:
    """A linter for files and folders. As it comes, it works in this process and writes nothing."""
    resolver = resolver or Resolver()
    checker = FileChecker(Workspace(unsaved), use_preconditions=use_preconditions)
    dispatcher = Dispatcher(checker, jobs=jobs, cache_folder=cache_folder, progress=progress)
    return Linter(find_files(paths, resolver), resolver, dispatcher, use_baseline=use_baseline)


class Linter:
    """`lint` may be called again after a file in `workspace` is replaced: that is how fixes are checked."""

    def __init__(
        self, discovery: Discovery, resolver: Resolver, dispatcher: Dispatcher, *, use_baseline: bool = True
    ) -> None:
        self.files = discovery.files
        self.resolver = resolver
        self.workspace = dispatcher.checker.workspace
        self._dispatcher = dispatcher
        self._unlisted = dict(discovery.unlisted)
        self._outcomes: dict[Path, FileResult] = {}
        # Read now, so that a mistake in the settings is told before the work and not after it.
        settings = [resolver.for_folder(folder) for folder in sorted({path.parent for path in self.files})]
        baselines = {each.baseline for each in settings if each.baseline and use_baseline}
        self._baselines = {path: _read_baseline(path) for path in sorted(baselines)}

    def lint(self) -> Result:
        self._outcomes = dict(zip(self.files, self._dispatcher.outcomes(self.files), strict=True))
        for folder, reason in self._unlisted.items():
            self._outcomes[folder] = failure(folder, f"the folder cannot be listed: {reason}")
        findings = self._reportable(_merged(self._outcomes.values()))
        accepted = self._accepted(findings)
        return Result(
            [finding for finding in findings if finding not in accepted],
            [finding for finding in findings if finding in accepted],
            {path: outcome.crash for path, outcome in self._outcomes.items() if outcome.crash},
        )

    def excerpts(self) -> Excerpts:
        """Of the files as they are now."""
        return Excerpts(self.workspace.source)

    def changed_since_traced(self, path: Path) -> bool:
        """True if someone edited the file during the last `lint`, so that its findings may point at other text."""
        self.workspace.document(path)
        name = str(path)
        digest = self.workspace.digest(name)
        return any(outcome.inputs.get(name, digest) != digest for outcome in self._outcomes.values())

    def baseline_entries(self) -> list[Entry]:
        """What a baseline needs so that the last `lint` would report nothing, and nor would any one file alone."""
        from devlint.engine.baseline import entry_for

        excerpts = self.excerpts()
        return [entry_for(finding, excerpts) for finding in self._reportable(self._seen_in_any_run())]

    def stale_entries(self, folders: Sequence[Path]) -> list[Entry]:
        """The baseline entries in `folders` that no finding of the last `lint` needs, selected or not."""
        if not self._baselines:
            return []
        from devlint.engine.baseline import match, within

        findings = self._unsuppressed(self._seen_in_any_run())
        checked = {os.path.realpath(path) for path in self.files}
        return [
            entry
            for entries in self._baselines.values()
            for entry in within(match(entries, findings, self.excerpts())[1], folders)
            if str(entry.path) in checked or not os.path.exists(entry.path)
        ]

    def _seen_in_any_run(self) -> list[Finding]:
        """A hook lints a few files, without the callers whose arguments would clear a function of suspicion."""
        outcomes = self._outcomes.values()
        together = _merged(outcomes)
        alone = {(finding.code, finding.span): finding for outcome in outcomes for finding in _merged([outcome])}
        for finding in together:
            alone.pop((finding.code, finding.span), None)
        return [*together, *alone.values()]

    def _reportable(self, findings: Sequence[Finding]) -> list[Finding]:
        opt_in = {code for outcome in self._outcomes.values() for code in outcome.opt_in}
        return self._unsuppressed(
            finding
            for finding in findings
            if finding.span.path in self._outcomes
            and self.resolver.for_file(finding.span.path).reports(finding, opt_in=finding.code in opt_in)
        )

    def _unsuppressed(self, findings: Iterable[Finding]) -> list[Finding]:
        kept = []
        for path, in_file in by_file(findings).items():
            from devlint.sources.suppression import unsuppressed

            if path in self._outcomes:
                source = self.workspace.source(path)
                kept += unsuppressed(source, in_file) if source else in_file
        return kept

    def _accepted(self, findings: Sequence[Finding]) -> set[Finding]:
        accepted: set[Finding] = set()
        for file, entries in self._baselines.items():
            from devlint.engine.baseline import match

            covered = [each for each in findings if self.resolver.for_file(each.span.path).baseline == file]
            accepted |= set(covered).difference(match(entries, covered, self.excerpts())[0])
        return accepted


def by_file(findings: Iterable[Finding]) -> dict[Path, list[Finding]]:
    grouped: dict[Path, list[Finding]] = {}
    for finding in findings:
        grouped.setdefault(finding.span.path, []).append(finding)
    return grouped


def _merged(outcomes: Iterable[FileResult]) -> list[Finding]:
    analyses = [outcome.analysis for outcome in outcomes if outcome.analysis]
    if not analyses:
        return []
    from devlint.engine.merge import merge

    return merge(analyses)


def _read_baseline(path: Path) -> list[Entry]:
    from devlint.engine.baseline import read_baseline

    return read_baseline(path)
