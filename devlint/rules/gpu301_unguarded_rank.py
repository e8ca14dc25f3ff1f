"""A rank or GPU number that can be -1 or None reaches an API that rejects or ignores it.

`-1` and `None` commonly mean "no launcher" or "no GPU". Most APIs raise on them. `torch.cuda.set_device(-1)` silently
selects nothing, which is reported as a warning. The guard must test the value that is used: `RANK` can be set while a
`--local_rank` flag keeps its default. A value is reported at the first call that it breaks. The flag is left
alone if each launch line of the script has a launcher that passes it.

Bad:

```python
import os

import torch

local_rank = int(os.environ.get("LOCAL_RANK", -1))
device = torch.device("cuda", local_rank)
```

Good:

```python
import os

import torch

local_rank = int(os.environ.get("LOCAL_RANK", -1))
device = torch.device("cuda", local_rank) if local_rank != -1 else torch.device("cuda")
```

Guarding `set_device` adds GPU302's check, and is as safe as that. Elsewhere the fix falls back to GPU 0, and is unsafe.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from devlint.fixes import edits, guards, indices
from devlint.fixes.proposal import Proposal, propose
from devlint.knowledge import guesses
from devlint.rules.common import launches, uses, writes
from devlint.rules.rule import Report, rule
from devlint.syntax import expressions
from devlint.syntax.sites import Site, TextSite
from devlint.tracer.facts import DeviceUse, Option
from devlint.tracer.libraries.command_line import RANK_FLAGS
from devlint.tracer.logic import solver
from devlint.tracer.logic.values import NONE, Const, Space, Symbol, alternatives
from devlint.tracer.trace import Trace, precedes


@rule("error", needs_callers=True, exposed_on=("two-ranks",), sees_launches=True)
def check(trace: Trace) -> Iterator[Report]:
    by_constant: dict[tuple[Site | None, bool], list[tuple[DeviceUse, Const]]] = defaultdict(list)
    yield from _given_by_launcher(trace)
    rank_defaults = _rank_defaults(trace)
    for use, index, is_ignored in _bad_indices(trace):
        if isinstance(index.site, TextSite) or (trace.started and index.site not in rank_defaults):
            continue
        by_constant[index.site, is_ignored].append((use, index))
    for (_, is_ignored), ((use, index), *later) in by_constant.items():
        occasion = _occasion(use.default_of or rank_defaults.get(index.site), index)
        effect = "selects nothing, silently, and later work lands on GPU 0" if is_ignored else "raises an error"
        yield Report(
            use,
            f"This index is {index.value} {occasion}. It then {effect}",
            f"Test this very value against {index.value} first.",
            f"can be {index.value} here",
            uses.index_evidence(use),
            partial(_guard, trace, use, str(index.value)),
            severity="warning" if is_ignored else "error",
            same_cause=[other.site for other, _ in later],
            launch="fails" if trace.started else None,
        )


def _rank_defaults(trace: Trace) -> dict[Site | None, Symbol]:
    """In the trace of a launch line: the constants that are the default of a launcher's flag, each with its option."""
    options = [each.value for each in trace.of(Option) if trace.started and not RANK_FLAGS.isdisjoint(each.flags)]
    parts = ((part, option) for option in options if option.default for part in writes.ingredients(option.default))
    return {part.site: option for part, option in parts if type(part) is Const}


def _given_by_launcher(trace: Trace) -> Iterator[Report]:
    """Under a launcher the flag is passed, or the line's options may have the script put another rank in its place."""
    job = trace.started.job if trace.started else None
    if job is None or job.launcher is None:
        return
    passed = {option.value for option in trace.of(Option) if job.rank_flag in option.flags}
    failing, ranks = {use.site for use, _, _ in _bad_indices(trace)}, (Space.LOCAL_RANK, Space.GLOBAL_RANK)
    given = uses.unknown_indices(trace, lambda index: index.subject in passed or index.space in ranks)
    yield from (launches.fitting(use) for use, _ in given if use.site not in failing)


def _bad_indices(trace: Trace) -> Iterator[tuple[DeviceUse, Const, bool]]:
    """Each with whether the API ignores it, as opposed to rejecting it."""
    for use in trace.of(DeviceUse, uses.has_constant_index):
        index = use.index.value if use.index else None
        if type(index) is not Const or use.when.is_protected:
            continue
        is_negative = type(index.value) is int and index.value < 0
        handling = "rejected" if use.spelling is not None or index.value is None else use.api.negative
        if not (is_negative or index.value is None) or handling == "legal" or index.site is None:
            continue
        if handling == "ignored" and use.index is not None and index.site == use.index.site:
            continue  # A literal -1 is meant as the no-op that it is.
        if not (_may_be_ruled_out(trace, use, index) or (is_negative and _may_be_masked_off(trace, use))):
            yield use, index, handling == "ignored"


def _may_be_ruled_out(trace: Trace, use: DeviceUse, index: Const) -> bool:
    """`setup(config, rank=None)` uses the rank under `config.distributed`, and its callers know to pass one then."""
    is_option = (
        use.default_of is not None and use.default_of.origin is not None and use.default_of.origin.kind == "option"
    )
    is_argument = index.value is None and not is_option and use.when.function is not None
    return not solver.holds_whatever_switches(
        [trace.has_gpu], use.when.path.conditions, guesses.MODE_SWITCH if is_argument else _tests_whole_list
    )


def _tests_whole_list(name: str) -> bool:
    """The tracer cannot tell what `all(gpu >= 0 for gpu in gpus)` says about one entry, and it may be the guard."""
    return name in ("all", "any")


def _may_be_masked_off(trace: Trace, use: DeviceUse) -> bool:
    """`--gpus -1` that is also written to the mask hides every GPU, and DataParallel then ignores its IDs."""
    chosen_masks = (write for write in writes.mask_writes(trace) if isinstance(write.value, Symbol))
    return "idle-without-gpu" in use.api.tags and any(precedes(write, use) for write in chosen_masks)


def _occasion(default_of: Symbol | None, index: Const) -> str:
    if default_of is not None and (origin := default_of.origin) is not None:
        if variable := _variable_behind(default_of):
            return f"unless {origin.name} is passed or {variable} is set"
        is_launchers = origin.name.startswith("--local")
        return f"unless {origin.name} is passed" + (", and torchrun does not pass it" if is_launchers else "")
    return "when the default is used" if index.is_default else "on some runs, such as one with no launcher"


def _variable_behind(option: Symbol) -> str | None:
    """As in `default=os.getenv("LOCAL_RANK", -1)`."""
    defaults = (value for _, value in alternatives(option.default or NONE) if isinstance(value, Symbol))
    return next((value.origin.name for value in defaults if value.origin is not None), None)


def _guard(trace: Trace, use: DeviceUse, sentinel: str) -> Proposal | None:
    assert use.index is not None
    if use.api.role == "selects":
        is_counted = uses.tests_hardware(trace, use)
        return guards.propose_guard(trace, use, "Guard the call", skip_if=sentinel, check_count=not is_counted)
    is_text = any(isinstance(other, Symbol) and other.form == "str" for other in uses.other_indices(trace, use))
    if is_text and sentinel != "None":
        return None  # A string cannot be compared with a number.
    opening, closing = ("(", " or 0)") if sentinel == "None" else ("max(", ", 0)")
    is_number = (
        not use.is_whole_list
        and not expressions.is_string(use.index.site)
        and not indices.is_concatenated(use.index.site)
    )
    return propose("Fall back to GPU 0", edits.surround(use.index.site, opening, closing) if is_number else None)
