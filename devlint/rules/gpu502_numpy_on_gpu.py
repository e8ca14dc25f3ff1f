"""A tensor that can be on a GPU goes to NumPy, by `.numpy()` or as a function's argument.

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

from devlint.rules.common import conversions, mixes
from devlint.rules.rule import Report, rule
from devlint.tracer.libraries.objects import Grounds
from devlint.tracer.trace import Trace


@rule("error", opt_in=True, needs_callers=True)
def check(trace: Trace) -> Iterator[Report]:
    for conversion in conversions.to_numpy(trace):
        if conversion.reason.grounds is not Grounds.ARGUMENT or mixes.is_asked(conversion, conversion.reason):
            refuser = ".numpy()" if conversion.argument is None else "NumPy"
            yield conversions.report(
                trace, conversion, f"This tensor can be on a GPU, where {refuser} raises a TypeError"
            )
