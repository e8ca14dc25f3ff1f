"""The global rank is used as a device index.

The two agree on one node. On the second node the ranks go on counting while the GPUs start again from 0, so the job
fails with "invalid device ordinal" the first time that it is scaled up.

Bad:

```python
import torch
import torch.distributed as dist

dist.init_process_group("nccl")
device = torch.device("cuda", dist.get_rank())
```

Good:

```python
import os

import torch
import torch.distributed as dist

dist.init_process_group("nccl")
device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
```

The fix reads the local rank. It is unsafe, since not every launcher sets it.
"""

from __future__ import annotations

from collections.abc import Iterator

from devlint.fixes import calls, indices
from devlint.fixes.edits import Edits, fix
from devlint.knowledge import Knowledge
from devlint.rules.common import uses
from devlint.rules.rule import Report, rule
from devlint.syntax import expressions
from devlint.tracer.facts import DeviceUse, ProcessGroup
from devlint.tracer.logic import solver
from devlint.tracer.logic.values import Space, Symbol
from devlint.tracer.trace import Trace

_RANK_ON_ANOTHER_NODE = 64


@rule("warning", needs_callers=True, gives_way_to=("GPU101",), exposed_on=("two-ranks", "two-nodes"))
def check(trace: Trace) -> Iterator[Report]:
    for use, index in uses.unknown_indices(trace, lambda index: index.space is Space.GLOBAL_RANK):
        if index.origin is None or _is_on_one_node(trace, use, index):
            continue
        yield Report(
            use,
            'The global rank is used as a GPU index. On a second node it is too high, and fails with "invalid '
            'device ordinal"',
            "Use the local rank.",
            "used as an index here",
            uses.index_evidence(use),
            fix("Use the local rank", _local_rank(use, index.origin.name, trace.known), is_safe=False),
        )


def _is_on_one_node(trace: Trace, use: DeviceUse, index: Symbol) -> bool:
    groups = [group for group in trace.of(ProcessGroup) if group.when.context.overlaps(use.when.context)]
    tests = (test for condition in use.when.path.conditions for test in condition.tests())
    is_bounded = any({index.subject, trace.gpu_count} <= test.about for test in tests)
    is_low = not solver.possible_with(use.when.path.conditions, index.subject, _RANK_ON_ANOTHER_NODE)
    return (
        is_bounded
        or is_low
        or any(group.is_single_node for group in groups)
        or (use.when.context.process is not None and not groups)
    )


def _local_twin(source: str, known: Knowledge) -> str | None:
    """The name of the function that a library with its own launcher has for the local rank, beside `source`."""
    if source not in known.apis or known.apis[source].model == "group-rank":
        return None
    local = (api.name.rpartition(".") for api in known.apis.values() if api.returns == "local-rank")
    return next((name for module, _, name in local if module == source.rpartition(".")[0]), None)


def _local_rank(use: DeviceUse, source: str, known: Knowledge) -> Edits:
    if use.index is not None and (twin := _local_twin(source, known)):
        is_call = expressions.called_name(use.index.site) == source.rpartition(".")[2]
        return calls.rename(use.index.site, twin) if is_call else None
    variables = known.variables
    launcher = variables[source].launcher if source in variables else "torchrun"
    names = (name for name, each in variables.items() if (each.launcher, each.holds) == (launcher, "local-rank"))
    name = next(names, None)
    return indices.set_rank(use, indices.read_rank(use.index.site, name)) if use.index and name else None
