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

import re
from collections.abc import Iterator

from devlint.knowledge import knowledge
from devlint.rules.common import uses
from devlint.rules.rule import Report, rule
from devlint.tracer.facts import EnvRead, NvmlQuery
from devlint.tracer.logic.values import Space
from devlint.tracer.trace import Trace

_LOGICAL_NAME = re.compile(r"(?i)^(?:cuda|torch)_(?:device|index|idx|id)")


@rule("warning", needs_callers=True, exposed_on=("scheduled",))
def check(trace: Trace) -> Iterator[Report]:
    for query in trace.of(NvmlQuery):
        index = query.index
        is_named = index.space is None and _LOGICAL_NAME.search(index.name) is not None
        if not (index.space in (Space.LOGICAL, Space.WORKER) or uses.is_local_rank(index) or is_named):
            continue
        # Where the mask is consulted, the plain index is for the case that there is none.
        if not any(knowledge().is_mask(read.name) for read in trace.before(query, EnvRead)):
            yield Report(
                query,
                "A logical index picks a device of NVML, which ignores the mask. Under one it reports on another card",
                "Translate the index through CUDA_VISIBLE_DEVICES, or ask by the card's UUID.",
                "a physical ID is expected here",
                [uses.origin_of(index)],
            )
