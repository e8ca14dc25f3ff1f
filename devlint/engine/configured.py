"""What a trace with known configuration files adds to the trace of the code alone.

Known values rule branches out, and a file is easily edited. So the code's own findings and fixes come from a trace in
which the files are unknown, and this one gives only those that a file takes part in.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

from devlint.engine.analysis import LAUNCH, Candidate, PlaceKey
from devlint.index.graph import Index
from devlint.index.reach import files_reached
from devlint.knowledge import guesses
from devlint.rules.rule import Report, Rule
from devlint.sources.configurations import is_in_configuration
from devlint.sources.source import Source
from devlint.syntax.sites import TextSite
from devlint.tracer.logic import solver
from devlint.tracer.logic.values import Const, Symbol
from devlint.tracer.trace import Trace


def from_configuration(candidates: Iterable[Candidate], script: Path) -> Iterator[Candidate]:
    """If the script has launch lines, they decide, since they choose the files and override their values."""
    return (_unless_launched(each, script) for each in candidates if _rests_on_configuration(each))


def left_to_launch_lines(rule: Rule, candidates: Iterable[Candidate], entry: Source) -> Iterator[Candidate]:
    """The same for the code's own trace, which reads `.env` files."""
    for each in candidates:
        is_overridable = rule.sees_launches and entry.kind == "python" and _rests_on_configuration(each)
        yield _unless_launched(each, entry.path) if is_overridable else each


def _rests_on_configuration(candidate: Candidate) -> bool:
    finding = candidate.finding
    return any(map(is_in_configuration, (finding.span, *(step.span for step in finding.related))))


def _unless_launched(candidate: Candidate, script: Path) -> Candidate:
    call = candidate.synthetic_call or PlaceKey(str(script), LAUNCH)
    return candidate._replace(synthetic_call=call, needs_callers=True)


def places_compared(trace: Trace) -> Iterator[tuple[PlaceKey, None]]:
    """The misspelt devices in its configuration files that the program spells likewise. No fix may change those."""
    for path, name in trace.configured_names:
        if (forms := trace.known.grammars["torch"].rejected_forms(str(name.value))) and trace.mentions(strings=forms):
            yield PlaceKey(str(path), name.start), None


def is_overridden_by_default(report: Report) -> bool:
    """In `args.device or cfg.device`, the file has no say if the option has a default."""
    if not isinstance(report.place, TextSite) or report.place.source.kind != "configuration":
        return False
    conditions = report.fact.when.path.conditions
    options = {subject for condition in conditions for subject in condition.about if isinstance(subject, Symbol)}
    return any(
        guesses.DEVICE_RELATED(option.name) and not solver.possible_with(conditions, option, option.default.value)
        for option in options
        if type(option.default) is Const
    )


def one_for_each_list(candidates: Iterable[Candidate]) -> Iterator[Candidate]:
    """The items of `gpus: [1, 2, 3]` are one mistake."""
    seen = set()
    for candidate in candidates:
        finding = candidate.finding
        key = finding.code, finding.span.path, finding.span.start.row, tuple(step.span for step in finding.related)
        if key not in seen or finding.fix or not is_in_configuration(finding.span):
            seen.add(key)
            yield candidate


def within_reach(candidates: Iterable[Candidate], script: Path, index: Index) -> Iterator[Candidate]:
    """Naming a module traces its importers only, so one that is reached by `_target_` must get nothing from here."""
    reached = None
    for candidate in candidates:
        path = candidate.finding.span.path
        if path != script and path.suffix == ".py":
            reached = files_reached(index, script) if reached is None else reached
            if path not in reached:
                continue
        yield candidate
