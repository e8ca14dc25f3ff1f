"""A parameter is moved to a GPU before it is stored.

`.to()` returns a plain tensor when it moves one. The network never registers it, so it is silently not trained and not
saved. On the CPU nothing is moved, and all seems well.

Bad:

```python
import torch


class Gain(torch.nn.Module):
    def __init__(self, device):
        super().__init__()
        self.level = torch.nn.Parameter(torch.ones(4)).to(device)
```

Good:

```python
import torch


class Gain(torch.nn.Module):
    def __init__(self, device):
        super().__init__()
        self.level = torch.nn.Parameter(torch.ones(4).to(device))
```

The fix moves the data instead. It is unsafe, since the parameter starts to train and enters the state dict.
There is none if the tensor is changed in place, which a parameter refuses.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from devlint.fixes import attributes, calls
from devlint.fixes.proposal import Proposal, propose
from devlint.rules.rule import Report, rule
from devlint.tracer.facts import StoredMovedParameter
from devlint.tracer.trace import Trace


@rule("error")
def check(trace: Trace) -> Iterator[Report]:
    for stored in trace.of(StoredMovedParameter):
        yield Report(
            stored,
            "Moving a Parameter to a GPU gives a plain tensor, which the network silently neither trains nor saves",
            "Move the data inside Parameter(...), or move the whole network.",
            "no longer a parameter",
            [(stored.move_at, "it is moved here")],
            partial(_moving_data, stored),
        )


def _moving_data(stored: StoredMovedParameter) -> Proposal | None:
    if attributes.would_refuse_writes(stored.move_at):
        return None
    return propose("Move the data instead", calls.move_inside(stored.move_at))
