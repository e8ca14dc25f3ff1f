"""A logical index or a local rank picks an NVML or nvidia-smi device.

NVML ignores `CUDA_VISIBLE_DEVICES`. Under a mask such as `2,3`, index 0 there is another job's card, and the memory or
load that it reports is not this process's.

Bad:

```python
import pynvml
import torch

card = pynvml.nvmlDeviceGetHandleByIndex(torch.cuda.current_device())
```

Good:

```python
import pynvml
import torch

uuid = torch.cuda.get_device_properties(torch.cuda.current_device()).uuid
card = pynvml.nvmlDeviceGetHandleByUUID(f"GPU-{uuid}")
```

No fix.
"""

from __future__ import annotations

from collections.abc import Iterator

from devlint.knowledge import guesses
from devlint.rules.common import uses
from devlint.rules.rule import Report, rule
from devlint.tracer.facts import EnvRead, NvmlQuery
from devlint.tracer.logic.values import Space
from devlint.tracer.trace import Trace


@rule("warning", needs_callers=True, exposed_on=("scheduled",))
def check(trace: Trace) -> Iterator[Report]:
    for query in trace.of(NvmlQuery):
        index = query.index
        is_named = index.space is None and guesses.LOGICAL_INDEX.starts(index.name)
        if not (index.space in (Space.LOGICAL, Space.WORKER) or uses.is_local_rank(index) or is_named):
            continue
        # Code that reads the mask first is taken to use the plain index only when no mask is set.
        if not any(trace.before(query, EnvRead, lambda read: trace.known.is_mask(read.name))):
            yield Report(
                query,
                "A logical index picks a device of NVML, which ignores the mask. Under one it reports on another card",
                "Translate the index through CUDA_VISIBLE_DEVICES, or ask by the card's UUID.",
                "a physical ID is expected here",
                [uses.origin_of(index)],
            )
