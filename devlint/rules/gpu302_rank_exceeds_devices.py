"""A GPU is selected by local rank with neither availability nor count tested.

A launcher starts as many processes as it is told to, whatever the GPUs. With too few, or none, the surplus ranks die
with "invalid device ordinal" or "no CUDA-capable device", and the others wait for them. A script is left alone
if each of its launch lines is seen to fit its GPUs.

Bad:

```python
import os

import torch

local_rank = int(os.environ["LOCAL_RANK"])
torch.cuda.set_device(local_rank)
```

Good:

```python
import os

import torch

local_rank = int(os.environ["LOCAL_RANK"])
if local_rank >= torch.cuda.device_count():
    raise RuntimeError(f"local rank {local_rank} has no GPU")
torch.cuda.set_device(local_rank)
```

The fix adds that check. It is safe unless the program catches the failure, or some caller gives another type. It never
adds `% device_count()`, which would put two ranks on one GPU.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Literal

from devlint.fixes import guards
from devlint.knowledge import guesses
from devlint.rules.common import uses
from devlint.rules.rule import Report, rule
from devlint.tracer.facts import DeviceUse
from devlint.tracer.logic import solver
from devlint.tracer.logic.values import Space, Symbol
from devlint.tracer.trace import Trace


@rule(
    "warning",
    needs_callers=True,
    gives_way_to=("GPU101", "GPU104", "GPU301", "GPU303"),
    exposed_on=("two-ranks", "too-many-ranks"),
    sees_launches=True,
)
def check(trace: Trace) -> Iterator[Report]:
    selections: dict[Symbol, list[DeviceUse]] = {}
    for use in trace.of(DeviceUse, lambda use: use.api.role == "selects"):
        index = use.index.value if use.index else None
        if not isinstance(index, Symbol) or not (uses.is_local_rank(index) or index.space is Space.WORKER):
            continue
        is_tested = uses.tests_hardware(trace, use) or not solver.holds_whatever_switches(
            [], use.when.path.conditions, guesses.AVAILABILITY
        )
        # The first selection fails first. One in another program, such as a test, shields nothing.
        earlier = selections.setdefault(index.subject, [])
        if any(use.when.context.continues(other.when.context) for other in earlier):
            continue
        earlier.append(use)
        if not is_tested and not use.when.is_protected and use.default_of is None:
            yield Report(
                use,
                "The local rank selects a GPU, and nothing has checked that there is one for it. With more processes "
                'than visible GPUs this fails with "invalid device ordinal"',
                "Compare it with the number of GPUs first, and raise a clear error.",
                "selected here",
                uses.index_evidence(use),
                partial(guards.propose_guard, trace, use, "Check the count first"),
                cause=index.subject,
                launch=None if index.space is Space.WORKER else _outcome_of_launch(trace),
            )


def _outcome_of_launch(trace: Trace) -> Literal["fails", "fits"] | None:
    """A line that may not fit counts as failing, and one with no launcher has no say."""
    job = trace.started.job if trace.started else None
    if job is None or job.launcher is None:
        return None
    gpus = trace.job_gpus or trace.machines.gpus_per_node or 0
    return "fits" if job.processes is not None and job.processes <= gpus else "fails"
