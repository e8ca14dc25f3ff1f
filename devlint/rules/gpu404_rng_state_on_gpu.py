"""A random-number state that was mapped to a GPU is restored.

`map_location` moves every tensor in the file, the generators' states too. `set_rng_state` takes only a CPU tensor, so
resuming fails with "RNG state must be a torch.ByteTensor".

Bad:

```python
import torch

saved = torch.load("last.pt", map_location="cuda")
torch.set_rng_state(saved["rng"])
```

Good:

```python
import torch

saved = torch.load("last.pt", map_location="cuda")
torch.set_rng_state(saved["rng"].cpu())
```

The safe fix moves the state back.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from devlint.fixes import edits
from devlint.fixes.proposal import Proposal, propose
from devlint.fixes.safety import values
from devlint.rules.rule import Report, rule
from devlint.tracer.facts import GpuRngRestore
from devlint.tracer.trace import Trace


@rule("error")
def check(trace: Trace) -> Iterator[Report]:
    for restore in trace.of(GpuRngRestore):
        yield Report(
            restore,
            'This state was mapped to a GPU, so on a machine with one this fails with "RNG state must be a '
            'torch.ByteTensor"',
            'Move it back with .cpu(), or load with map_location="cpu".',
            "needs a CPU tensor",
            [(restore.loaded_at, "it is mapped to a GPU here")],
            partial(_moving_back, restore),
        )


def _moving_back(restore: GpuRngRestore) -> Proposal | None:
    state = restore.state_at
    changes = (
        edits.surround(state, "[state.cpu() for state in ", "]") if restore.is_list else edits.append(state, ".cpu()")
    )
    return propose("Move it to the CPU", changes, values.conversion_proof())
