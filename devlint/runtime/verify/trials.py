"""Runs the script with a chosen set of fixes, each time on a fresh stage, and never the same run twice."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from devlint.findings import Finding
from devlint.runtime import RefusedError
from devlint.runtime.machines import Machine, Setup
from devlint.runtime.run.checker import Checker
from devlint.runtime.run.events import SourceLine
from devlint.runtime.run.launch import RunRequest
from devlint.runtime.run.results import RunResult
from devlint.runtime.verify.scratch import names_of
from devlint.runtime.verify.stages import Stage, Stages
from devlint.runtime.verify.variants import Variant, statement_places
from devlint.sources.document import Document

_INSTALLATIONS = ("PATH", "LD_LIBRARY_PATH", "VIRTUAL_ENV", "CONDA_PREFIX")

Progress = Callable[[Setup, int, "RunResult | None"], None]
"""Called with a setup and the number of fixes applied: with None before the run, and with its result after."""


class Trials:
    """Places in the results are those of the user's files as they are now, whatever fixes were applied."""

    def __init__(
        self,
        checker: Checker,
        job: RunRequest,
        stages: Stages,
        documents: dict[Path, Document],
        fixes: Sequence[Finding],
        progress: Progress,
    ) -> None:
        self.fixes = list(fixes)
        self.timeout = job.timeout
        self.places: dict[Finding, frozenset[SourceLine]] = {}
        for path, document in documents.items():
            self.places |= statement_places(document, (fix for fix in fixes if fix.span.path == path))
        self.stages = stages
        self._checker, self._job, self._documents = checker, job, documents
        self._progress = progress
        self._setups: dict[Machine, Setup] = {}
        self._variants: dict[frozenset[Finding], Variant] = {}
        self._results: dict[tuple[Setup, frozenset[Finding]], RunResult] = {}

    @property
    def results(self) -> list[RunResult]:
        return list(self._results.values())

    def variant(self, fixes: Iterable[Finding]) -> Variant:
        key = frozenset(fixes)
        if key not in self._variants:
            self._variants[key] = Variant(self._documents, [fix for fix in self.fixes if fix in key])
        return self._variants[key]

    def before_and_after(self, machine: Machine, fixes: Iterable[Finding]) -> tuple[RunResult, RunResult]:
        """Both on one back end, for numbers differ between them."""
        fixes = list(fixes)
        for chosen in ([], fixes):
            if virtual := self._checker.retreat(self.run(machine, chosen)):
                self._setups[machine] = virtual
        return self.run(machine, []), self.run(machine, fixes)

    def run(self, machine: Machine, fixes: Iterable[Finding]) -> RunResult:
        if machine not in self._setups:
            self._setups[machine] = self._checker.setup_for(machine)
        setup, chosen = key = self._setups[machine], frozenset(fixes)
        if key not in self._results:
            # The lines on which it failed before are watched too, to see whether it now gets past them.
            failed_at = [fault.place for fault in self.run(machine, []).faults if fault.place] if chosen else []
            watched = set(failed_at).union(*self.places.values())
            self._progress(setup, len(chosen), None)
            self._results[key] = self._run_staged(setup, self.variant(chosen), watched)
            self._progress(setup, len(chosen), self._results[key])
        return self._results[key]

    def _run_staged(self, setup: Setup, variant: Variant, watched: set[SourceLine]) -> RunResult:
        def run(stage: Stage) -> RunResult:
            return _in_original(self._checker.check(setup, self._job_on(stage, variant, watched)), stage, variant)

        try:
            return self.stages.play({path: revision.after.data for path, revision in variant.revisions.items()}, run)
        except OSError as error:
            raise RefusedError(f"the project cannot be run in a scratch copy: {error}") from None

    def _job_on(self, stage: Stage, variant: Variant, watched: set[SourceLine]) -> RunRequest:
        watch: dict[str, list[int]] = {str(stage.inside(path)): [] for path in self._documents}
        for place in watched:
            watch.setdefault(str(stage.inside(place.path)), []).extend(variant.rows_for(place))
        own_path = re.compile(rf"(?<![^=:,])(?:{names_of(stage.project)})(?![^/:,])")

        def redirected(text: str) -> str:
            return own_path.sub(lambda _: str(stage.folder), text)

        environment = {name: redirected(value) for name, value in os.environ.items() if name not in _INSTALLATIONS}
        return replace(
            self._job,
            arguments=[redirected(argument) for argument in self._job.arguments],
            prefix=stage.prefix,
            folder=stage.folder,
            scratch=stage.scratch,
            environment={**environment, **stage.environment, "PWD": str(stage.folder)},
            orders={**stage.orders, "watch": watch},
        )


def _in_original(result: RunResult, stage: Stage, variant: Variant) -> RunResult:
    def origin(place: SourceLine) -> SourceLine | None:
        return variant.origin(SourceLine(stage.outside(place.path), place.row))

    def origins(stack: Iterable[SourceLine]) -> tuple[SourceLine, ...]:
        return tuple(filter(None, map(origin, stack)))

    return replace(
        result,
        reason=result.reason.replace(os.path.join(stage.mirror, ""), "/"),
        last_words=result.last_words.replace(os.path.join(stage.mirror, ""), "/"),
        faults=tuple(replace(fault, stack=origins(fault.stack), origin=None) for fault in result.faults),
        stack=origins(result.stack),
        placements=tuple(replace(each, place=each.place and origin(each.place)) for each in result.placements),
        lines_run=frozenset(origins(result.lines_run)),
        files_run=frozenset(map(stage.outside, result.files_run)),
    )
