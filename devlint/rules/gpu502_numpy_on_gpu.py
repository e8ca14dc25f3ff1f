"""`.numpy()` is called on a tensor that can be on a GPU.

It works on a laptop, and fails on the first machine with a GPU with "can't convert cuda:0 device type tensor to numpy".
The code often does not reveal whether a value is a tensor, or whether it is still on the GPU, so the rule is opt-in.

Bad:

```python
import torch

device = "cuda" if torch.cuda.is_available() else "cpu"
scores = torch.ones(3, device=device).numpy()
```

Good:

```python
import torch

device = "cuda" if torch.cuda.is_available() else "cpu"
scores = torch.ones(3, device=device).cpu().numpy()
```

The fix adds `.cpu()`, which returns a CPU tensor unchanged. It is safe where the function itself makes, moves or
detaches the tensor. What it is handed may be another framework's, which has no such method.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from devlint.fixes import calls
from devlint.fixes.proposal import Proposal, propose
from devlint.fixes.safety import values
from devlint.knowledge import guesses
from devlint.rules.common import tensors
from devlint.rules.rule import Report, rule
from devlint.tracer.facts import NumpyConversion
from devlint.tracer.logic import solver
from devlint.tracer.trace import Trace


@rule("error", opt_in=True, needs_callers=True)
def check(trace: Trace) -> Iterator[Report]:
    for conversion in trace.of(NumpyConversion):
        move = conversion.tensor.move
        if move is None or conversion.when.is_protected:
            continue
        if not conversion.tensor.is_certain and tensors.is_used_unlike_tensor(conversion.site, trace.known):
            continue
        given = [*move.path.conditions, trace.has_gpu]
        if solver.holds_whatever_switches(given, conversion.when.path.conditions, guesses.GPU_SWITCH):
            yield Report(
                conversion,
                "This tensor can be on a GPU, where .numpy() raises a TypeError",
                "Call .cpu() first.",
                "needs a CPU tensor",
                [(move.site, "it is put on the device here")],
                partial(_copying, conversion),
            )


def _copying(conversion: NumpyConversion) -> Proposal | None:
    return propose("Add .cpu()", calls.insert_method(conversion.site, "cpu()"), values.numpy_proof(conversion))
