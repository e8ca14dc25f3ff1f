"""A request to check one file as an entry point, its result, and all that the result depended on."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from devlint.engine.analysis import Analysis, Candidate
from devlint.engine.lookups import Lookups
from devlint.engine.remarks import Remarks
from devlint.engine.workspace import Workspace
from devlint.findings import Position, Span
from devlint.jobs.machines import Machines
from devlint.sources.traits import ProjectTraits

# Of each module. A result that no run asks for stays with the version that it read, while others move on.
VERSIONS_KEPT = 4


class AnalysisSettings(NamedTuple):
    """The settings that change what is found, and not only what is reported."""

    src: tuple[str, ...] = ()
    knowledge: tuple[tuple[str, str | None], ...] = ()
    """Each table with its digest. Like the settings files, it applies as it was saved."""
    machines: Machines = Machines()
    traits: ProjectTraits | None = None
    """Only where the rule that ports code is selected, since any file can change them."""


class Task(NamedTuple):
    path: Path
    settings: AnalysisSettings = AnalysisSettings()
    only_if_reaching: frozenset[str] | None = None
    """For a file that was not named: it is traced only if it reaches one of these."""


class Used(NamedTuple):
    """How much of its inputs a result rests on. Of the others it is the top level, and these names in them."""

    whole_files: frozenset[str] = frozenset()
    globals: str = ""
    words: str = ""
    """Both are a name to a line: there are thousands, and a run in which nothing was edited need not split them."""

    def includes_any(self, globals: Iterable[str], words: Iterable[str]) -> bool:
        return not (set(self.globals.split("\n")).isdisjoint(globals) and set(self.words.split("\n")).isdisjoint(words))


class FileResult(NamedTuple):
    analysis: Analysis = Analysis()
    """It covers every rule, whatever is selected."""
    may_hold_findings: bool = False
    """If not, no entry point needs tracing for this file's sake."""
    untraced_reach: frozenset[str] | None = None
    """If it was left untraced because of `only_if_reaching`: the files that it does reach."""
    settings: AnalysisSettings = AnalysisSettings()
    inputs: Mapping[str, str | None] = {}
    """The digest of each file that was read, or None where it could not be."""
    used: Used = Used()
    lookups: Lookups = Lookups()
    e402: Mapping[str, bool] = {}
    """What flake8's settings answered for each file that a fix asked about."""
    remarks: Remarks = Remarks()
    is_lasting: bool = True
    """False where another try might go better, as after a worker's death."""
    crash: str | None = None
    """The traceback of a bug in devlint."""

    def answers(self, task: Task) -> bool:
        reach, wanted = self.untraced_reach, task.only_if_reaching
        return self.settings == task.settings and (reach is None or (wanted is not None and reach.isdisjoint(wanted)))

    def bears_on(self, task: Task) -> bool:
        """False for one that read none of the files that it was wanted for. Only the cache has such a one traced."""
        wanted = task.only_if_reaching
        return wanted is None or not self.is_lasting or not wanted.isdisjoint(self.inputs)

    def edited_inputs(self, workspace: Workspace) -> list[str]:
        return [name for name, digest in self.inputs.items() if workspace.digest(name) != digest]

    def has_same_surroundings(self, workspace: Workspace, reports_e402: Callable[[Path], bool]) -> bool:
        """Whether all that it depends on, other than the content of its inputs, is as it was."""
        is_laid_out_alike = workspace.disk.confirms(self.lookups)
        return is_laid_out_alike and all(reports_e402(Path(name)) == answer for name, answer in self.e402.items())


def failure(path: Path, reason: str, crash: str | None = None) -> FileResult:
    """The result for a file that could not be checked: one GPU001."""
    from devlint.rules import unreadable

    finding = unreadable(Span(path, None, Position(1, 1), Position(1, 1)), reason)
    return FileResult(Analysis((Candidate(finding),)), may_hold_findings=True, is_lasting=False, crash=crash)


def of_no_kind(path: Path) -> FileResult:
    """The result for a named file that is neither code nor a script."""
    (candidate,) = (result := failure(path, "it is not Python, a notebook or a shell script")).analysis.candidates
    advice = "devlint checks only those. If it is a job's log, `devlint explain` finds the cause of its error."
    finding = candidate.finding._replace(help=advice)
    return result._replace(analysis=Analysis((Candidate(finding),)))
