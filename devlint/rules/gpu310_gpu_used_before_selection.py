"""A rank uses the current GPU before it has selected its own.

Each process starts on GPU 0. A tensor on plain `"cuda"`, pinned memory, or an NCCL barrier opens the current GPU, so
every rank keeps a context on the first card, which then runs out of memory before the others. A barrier there can also
hang. The rule is silent where each rank has its own mask, or where a library or `device_id=` selects the GPU. With no
selection at all, it needs a line that gives each rank its own card; the rest is GPU305.

Bad:

```python
import os

import torch
import torch.distributed as dist

dist.init_process_group("nccl")
dist.barrier()
torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
```

Good:

```python
import os

import torch
import torch.distributed as dist

torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
dist.init_process_group("nccl")
dist.barrier()
```

The fix selects the local rank's GPU first. It is unsafe: where a scheduler shows each process one GPU, index 0 was
right.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import chain

from devlint.fixes import guards
from devlint.fixes.proposal import Proposal, propose
from devlint.knowledge import guesses
from devlint.rules.common import ranks, uses
from devlint.rules.rule import Report, rule
from devlint.tracer.facts import CodeFact, DeviceUse, EnvWrite, ProcessGroup, UnseenSetup
from devlint.tracer.libraries.ranks import Collective, Pinning, is_rank
from devlint.tracer.logic import solver
from devlint.tracer.logic.values import Symbol
from devlint.tracer.trace import Trace, precedes

_HELP = "Call `torch.cuda.set_device` with the local rank before anything else uses a GPU."


@rule("warning", needs_callers=True, gives_way_to=("GPU305",), exposed_on=("two-ranks",))
def check(trace: Trace) -> Iterator[Report]:
    groups = trace.of(ProcessGroup)
    own = [use for use in ranks.selections(trace) if trace.can_happen(use) and _selects_own(trace, use, groups)]
    if not (groups or own) or ranks.has_mask_per_rank(trace) or ranks.library_selects(trace):
        return
    touches = _touches(trace, groups)
    for selection in own:
        early = next((touch for touch in touches if _comes_too_early(trace, touch, selection)), None)
        if early is not None:
            yield Report(
                early,
                f"{_action(early)} before the rank has selected its own, so every rank can open GPU 0",
                _HELP,
                "still on GPU 0",
                [(selection.site, "the rank's GPU is selected only here")],
                partial(_select_earlier, trace, early, selection),
                cause=selection.site,
            )
    for group in (group for group in groups if not ranks.may_select(trace, group)):
        # Ranks that never name a card may have been shown one each by their launcher.
        named = chain(trace.after(group, DeviceUse, _names_own_card), trace.before(group, DeviceUse, _names_own_card))
        if (numbered := next(named, None)) is None:
            continue
        unselected = [touch for touch in touches if _is_in_group(trace, touch, group)]
        # A tensor on the wrong card matters most. It is also what GPU305 reports, and then there is one finding.
        placed = (touch for touch in unselected if type(touch) is DeviceUse and touch.api.role == "places")
        if touch := next(placed, unselected[0] if unselected else None):
            yield Report(
                touch,
                f"{_action(touch)}, and no rank selects its own, so every rank can open GPU 0",
                _HELP,
                "still on GPU 0",
                [(group.site, "the process group starts here"), (numbered.site, "naming a card does not select it")],
                partial(_select_after, trace, group),
                cause=group.site,
            )


def _names_own_card(use: DeviceUse) -> bool:
    return use.kind == "gpu" and use.index is not None and isinstance(use.index.value, Symbol)


def _selects_own(trace: Trace, use: DeviceUse, groups: list[ProcessGroup]) -> bool:
    index = use.index.value if use.index else None
    if use.api.role != "selects" or use.api.framework != "torch" or not isinstance(index, Symbol):
        return False
    is_by_rank = any(is_rank(trace.known, each) for each in (index, *index.inputs))
    return is_by_rank or any(precedes(group, use) or precedes(use, group) for group in groups)


def _touches(trace: Trace, groups: list[ProcessGroup]) -> list[CodeFact]:
    """What opens the current GPU, in order."""

    def is_plain(use: DeviceUse) -> bool:
        opens = use.api.role == "places" or use.api.name.rpartition(".")[2] in trace.known.words["opening-queries"]
        is_own_choice = use.default_of is None and not use.follows_tensor and use.api.model != "wrapper"
        return opens and is_own_choice and use.kind == "gpu" and use.index is None and use.api.framework == "torch"

    def is_on_gpu(call: Collective) -> bool:
        started = (group for group in groups if group.backend == "nccl" and precedes(group, call))
        return call.uses_current_gpu and any(not group.binds_device for group in started)

    def opens_gpu(pinning: Pinning) -> bool:
        """Pinning a tensor makes do with any GPU that is open already."""
        placed = trace.before(pinning, DeviceUse, lambda use: use.api.role == "places" and use.kind != "cpu")
        return pinning.is_by_loader or not any(placed)

    found = [*trace.of(DeviceUse, is_plain), *trace.of(Pinning, opens_gpu), *trace.of(Collective, is_on_gpu)]
    return sorted(found, key=lambda touch: touch.when.order)


def _action(touch: CodeFact) -> str:
    if type(touch) is Collective:
        return f"With NCCL, `{touch.name}` runs on the current GPU"
    return "Pinning memory uses the current GPU" if type(touch) is Pinning else "This uses the current GPU"


def _comes_too_early(trace: Trace, touch: CodeFact, selection: DeviceUse) -> bool:
    if (type(touch) is Pinning and touch.is_by_loader) or not precedes(touch, selection):
        return False
    is_by_parent = selection.when.context.process == "forked" and touch.when.context.process != "forked"
    if is_by_parent or any(precedes(other, touch) for other in ranks.selections(trace)):
        return False
    if any(trace.before(touch, ProcessGroup, lambda group: group.binds_device)):
        return False
    if any(trace.before(touch, UnseenSetup, lambda call: call.is_given_rank)):
        return False
    given = selection.when.path.conditions
    return solver.holds_whatever_switches(given, touch.when.path.conditions, guesses.RANK_SWITCH)


def _is_in_group(trace: Trace, touch: CodeFact, group: ProcessGroup) -> bool:
    is_nccl = group.backend == "nccl" or (type(touch) is DeviceUse and ranks.is_for_gpus(trace, group, touch))
    return is_nccl and precedes(group, touch) and ranks.is_on_every_rank(group, touch)


def _select_earlier(trace: Trace, touch: CodeFact, selection: DeviceUse) -> Proposal | None:
    if uses.tests_hardware(trace, touch) and not (type(touch) is DeviceUse and touch.api.needs_gpu):
        return None  # The line may also run with no GPU, where a selection fails.
    written = trace.after(touch, EnvWrite, lambda write: precedes(write, selection))
    if any(write.name in trace.known.variables for write in written):
        return None  # The program may be giving itself a rank.
    return propose("Select the rank's GPU first", guards.select_before(touch, selection))


def _select_after(trace: Trace, group: ProcessGroup) -> Proposal | None:
    if not solver.implies(group.when.path.conditions, [ranks.is_nccl(trace, group)]):
        return None  # With another back end there may be no GPU.
    return propose("Select the rank's GPU first", guards.select_after(group))
