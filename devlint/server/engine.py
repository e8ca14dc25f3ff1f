"""All of the server's contact with the engine. It runs in a process of its own, which keeps what it has learnt."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from devlint.engine.dispatch import Dispatcher
from devlint.engine.file_checker import FileChecker
from devlint.engine.fixing import Fixer, apply_fixes
from devlint.engine.linter import Linter, find_files
from devlint.engine.projects import Projects
from devlint.engine.workspace import Workspace
from devlint.findings import Finding, Position, Span
from devlint.rules import catalogue, unreadable
from devlint.rules.page import page_of
from devlint.server.comments import suppressed_in_file, suppressed_on_line
from devlint.server.half_typed import HalfTyped
from devlint.server.messages import Buffer, Remedy, Review, RulePage, TextChange
from devlint.server.texts import changes_between
from devlint.settings import SettingsError
from devlint.settings.layer import read_layer
from devlint.settings.resolver import Resolver
from devlint.settings.selection import UNREADABLE
from devlint.sources.configurations import format_of
from devlint.sources.discovery import Discovery
from devlint.sources.document import Document, document_from_text
from devlint.sources.kinds import KIND_BY_SUFFIX, is_of_no_kind

_MOST_WITHOUT_WORKERS = 16


class Engine:
    def __init__(self) -> None:
        self._dispatcher = Dispatcher(FileChecker(Workspace()), jobs=None, most_done_here=_MOST_WITHOUT_WORKERS)
        self._half_typed = HalfTyped()
        self._not_on_disk: set[Path] = set()

    def review(self, buffers: Sequence[Buffer]) -> Review:
        self._start_over(buffers)
        review, code = Review({}, [], {}, [], []), list(filter(_is_code, buffers))
        for folder in dict.fromkeys(buffer.folder.working_directory for buffer in code):
            self._review_together([buffer for buffer in code if buffer.folder.working_directory == folder], review)
        workspace = self._dispatcher.checker.workspace
        pointed_at = {step.span.path for found in review.findings.values() for each in found for step in each.related}
        for path in pointed_at - workspace.unsaved.keys():
            source = workspace.source(path)
            review.texts[path] = source.text if source else ""
        return self._half_typed.moved_to_buffers(review)

    def remedies(self, buffer: Buffer, findings: Sequence[Finding]) -> list[Remedy]:
        """Fixes come first. Findings that were carried over to half-typed code have none of either."""
        findings = [finding for finding in findings if finding.code != UNREADABLE]
        if not findings or self._half_typed.holds(buffer.path):
            return []
        document = document_from_text(buffer.path, buffer.text)
        return [*_fixes(document, findings), *_suppressions(document, findings)]

    def all_safe_fixes(self, buffer: Buffer, buffers: Sequence[Buffer]) -> list[TextChange]:
        """What `--fix` would do to this one file."""
        self._start_over(buffers)
        if self._half_typed.holds(buffer.path):
            return []
        try:
            fixer = Fixer(self._linter([buffer]), unsafe=False)
        except SettingsError:  # The next review tells of it.
            return []
        fixer.settle()
        change = fixer.changes.get(buffer.path)
        return _changes(change.before, change.after) if change else []

    def rule_pages(self) -> dict[str, RulePage]:
        return {
            code: RulePage(page_of(rule), Path(sys.modules[rule.find.__module__].__file__ or ""))
            for code, rule in catalogue().items()
        }

    def _start_over(self, buffers: Sequence[Buffer]) -> None:
        """Not every editor tells of changes on disk, so each check looks for itself."""
        self._dispatcher.start_over(Workspace(self._half_typed.texts_to_check(buffers)))
        self._not_on_disk = {each.path for each in buffers if not each.is_untitled and not os.path.lexists(each.path)}

    def _linter(self, buffers: Sequence[Buffer]) -> Linter:
        """For buffers of one folder. Raises `SettingsError`."""
        folder = buffers[0].folder
        os.chdir(folder.working_directory)
        overrides = read_layer(folder.settings, folder.settings_root, "the editor's settings: {}".format)
        resolver = Resolver([overrides], force_exclude=True)
        projects = Projects(resolver, self._dispatcher.checker.workspace)
        found = find_files((buffer.path for buffer in buffers), resolver)
        new = self._not_on_disk.intersection(found.files)
        configurations = {path for path in new if format_of(path.name)}
        for path in new - configurations:
            root = projects.root_of(path)
            projects.note_listing(root, {path, *projects.entry_points(root)})
        files = tuple(path for path in found.files if path not in configurations)
        return Linter(Discovery(files, (), (*found.configurations, *configurations)), projects, self._dispatcher)

    def _review_together(self, buffers: Sequence[Buffer], review: Review) -> None:
        try:
            linter = self._linter(buffers)
            result = linter.lint()
        except SettingsError as error:
            self._review_despite(error, buffers, review)
            return
        review.findings.update((path, []) for path in (*linter.files, *linter.configurations))
        for finding in result.findings:
            review.findings[finding.span.path].append(finding)
        review.mistyped_comments.extend(linter.mistyped_comments())
        review.notes.extend(f"{cut.span.path}:{cut.span.start.row}: {cut.message}" for cut in result.cuts)
        review.notes.extend(result.crashes.values())

    def _review_despite(self, error: SettingsError, buffers: Sequence[Buffer], review: Review) -> None:
        """One project's bad settings must not stop the others, nor make its own files look clean."""
        if len(buffers) > 1:
            for buffer in buffers:
                self._review_together([buffer], review)
            return
        path, top = buffers[0].path, Position(1, 1)
        finding = unreadable(Span(path, None, top, top), str(error))
        review.findings[path] = [finding._replace(help="Repair the settings.")]
        review.problems.append(str(error))


def _is_code(buffer: Buffer) -> bool:
    path = buffer.path
    return path.suffix.lower() in KIND_BY_SUFFIX or not is_of_no_kind(path, buffer.text.encode(errors="replace"))


def _fixes(document: Document, findings: Sequence[Finding]) -> Iterator[Remedy]:
    for finding in findings:
        edited, applied = apply_fixes(document, [finding])
        if finding.fix and applied:
            is_safe = finding.fix.applicability == "safe"
            title = f"Fix {finding.code}{'' if is_safe else ' (unsafe)'}: {finding.fix.message}"
            yield Remedy(finding, title, _changes(document, edited), is_preferred=is_safe)


def _suppressions(document: Document, findings: Sequence[Finding]) -> Iterator[Remedy]:
    for suppress, where in ((suppressed_on_line, "on this line"), (suppressed_in_file, "in this file")):
        for finding in findings:
            if edited := suppress(document, finding):
                yield Remedy(finding, f"Ignore {finding.code} {where}", _changes(document, edited))


def _changes(before: Document, after: Document) -> list[TextChange]:
    return changes_between(before.data.decode(), after.data.decode())
