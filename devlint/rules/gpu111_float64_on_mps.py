"""A float64 tensor reaches a device that can be `mps`.

Apple's GPUs have no float64, so on a Mac this fails with "Cannot convert a MPS Tensor to float64 dtype". It is reported
only where the program itself can choose `mps`.

Bad:

```python
import torch

device = "mps" if torch.backends.mps.is_available() else "cpu"
total = torch.zeros(4, dtype=torch.float64, device=device)
```

Good:

```python
import torch

device = "mps" if torch.backends.mps.is_available() else "cpu"
total = torch.zeros(4, dtype=torch.float32, device=device)
```

The fix asks for float32 where the call names the type. It is unsafe, since precision is lost on every device.
There is none while other float64 tensors would remain, since a product of the two types fails.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from devlint.fixes import placement
from devlint.fixes.proposal import Proposal, propose
from devlint.knowledge import guesses
from devlint.rules.rule import Report, rule
from devlint.tracer.facts import Float64OnMps
from devlint.tracer.logic import solver
from devlint.tracer.trace import Trace


@rule("warning")
def check(trace: Trace) -> Iterator[Report]:
    for use in trace.of(Float64OnMps, lambda use: not use.when.is_caught):
        conditions = use.when.path.conditions
        is_possible = solver.satisfiable_in_full([*conditions, *use.given])
        if is_possible and solver.holds_whatever_switches(use.given, conditions, guesses.GPU_SWITCH):
            yield Report(
                use,
                "This float64 tensor can go to an Apple GPU, which has no such type and raises a TypeError",
                "Use float32 there, or keep the tensor on the CPU.",
                "float64",
                [(use.chosen_at, "the device can be mps")],
                partial(_narrowing, trace, use),
            )


def _narrowing(trace: Trace, use: Float64OnMps) -> Proposal | None:
    narrowed = [each.site for each in trace.of(Float64OnMps) if placement.as_float32(each.site)]
    if trace.mentions("from_numpy") or placement.has_other_float64(use.site, narrowed):
        return None
    return propose("Use float32", placement.as_float32(use.site))
