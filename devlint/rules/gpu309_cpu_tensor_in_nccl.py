"""A CPU tensor enters a collective of a group that has only NCCL.

NCCL works on GPU memory alone, so the call fails with "No backend type associated with device type cpu". The same code
works with gloo, and in a single process that skips the call.

Bad:

```python
import os

import torch
import torch.distributed as dist

torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
dist.init_process_group("nccl")
count = torch.tensor([1])
dist.all_reduce(count)
```

Good:

```python
import os

import torch
import torch.distributed as dist

torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
dist.init_process_group("nccl")
count = torch.tensor([1], device="cuda")
dist.all_reduce(count)
```

The fix makes the tensor on the current GPU. It is unsafe, since the code that reads the result may need it on the CPU.
There is none where a run can make the tensor and skip the collective.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from devlint.fixes import leaders, placement
from devlint.fixes.proposal import Proposal, propose
from devlint.knowledge import Knowledge, guesses
from devlint.rules.common import mixes
from devlint.rules.rule import Report, rule
from devlint.syntax.sites import Site
from devlint.tracer.facts import Milestone, TaggedCall
from devlint.tracer.libraries.objects import Tensor
from devlint.tracer.libraries.ranks import Collective
from devlint.tracer.logic import solver
from devlint.tracer.logic.values import Value, alternatives
from devlint.tracer.trace import Trace


@rule("error", needs_cpu_default=True, exposed_on=("two-ranks",))
def check(trace: Trace) -> Iterator[Report]:
    for call in trace.calls("collective"):
        stray = next(filter(None, map(_on_cpu, call.arguments.values)), None)
        if (
            stray
            and _sends_tensors_to_all(trace, call)
            and not call.when.is_caught
            and not mixes.changes_default(trace)
        ):
            for group in trace.before(call, Milestone, lambda passed: passed.name == "nccl-group"):
                given = [trace.has_gpu, *group.when.path.conditions]
                if solver.holds_whatever_switches(given, call.when.path.conditions, guesses.DEVICE):
                    yield _report(trace, call, stray, group)
                    break


def _sends_tensors_to_all(trace: Trace, call: TaggedCall) -> bool:
    """Another group may have another back end, and objects are pickled."""
    facts = trace.at(call.site)
    return "object" not in call.api.name and any(type(fact) is Collective and fact.is_of_all_ranks for fact in facts)


def _on_cpu(value: Value) -> list[Tensor]:
    options = [option for _, option in alternatives(value)]
    found = [each for each in options if type(each) is Tensor and mixes.origin(each)]
    return found if len(found) == len(options) and not any(each.is_parameter for each in found) else []


def _report(trace: Trace, call: TaggedCall, stray: list[Tensor], group: Milestone) -> Report:
    origins = [mixes.origin(each) for each in stray]
    made = [each.made_without_device for each in stray if each.made_without_device]
    return Report(
        call,
        'NCCL takes only GPU tensors. This one is on the CPU, so the call fails with "No backend type associated with '
        'device type cpu"',
        "Put the tensor on this rank's GPU.",
        "given a CPU tensor",
        [*((site, "it is on the CPU from here") for site in origins), (group.site, "the group uses NCCL")],
        partial(_on_gpu, call, made, trace.known) if len(made) == len(stray) else None,
    )


def _is_always_sent(made: Site, call: TaggedCall) -> bool:
    """A run that skips the collective may have no GPU."""
    steps = [*call.when.callers, call.site]
    first = next((at for at, step in enumerate(steps) if step.scope == made.scope), None)
    if first is None or not leaders.is_sure_to_run(steps[first], made):
        return False
    return all(leaders.is_sure_to_run(step, step.scope) for step in steps[first + 1 :])


def _on_gpu(call: TaggedCall, made: list[Site], known: Knowledge) -> Proposal | None:
    if not all(_is_always_sent(site, call) for site in made):
        return None
    changes = [placement.make_on_current_gpu(site, known) for site in dict.fromkeys(made)]
    return propose("Make it on the GPU", None if None in changes else [edit for each in changes for edit in each or ()])
