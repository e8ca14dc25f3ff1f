"""A whole DataParallel or DDP wrapper is pickled.

Its `device_ids` are saved with it, so the loaded model fails on a machine with fewer GPUs. `map_location` does not cure
that.

Bad:

```python
import torch

net = torch.nn.DataParallel(torch.nn.Linear(4, 2))
torch.save(net, "net.pt")
```

Good:

```python
import torch

net = torch.nn.DataParallel(torch.nn.Linear(4, 2))
torch.save(net.module, "net.pt")
```

The fix saves `.module`. It is unsafe, since code that loads the file may expect the wrapper.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from devlint.rules.common import saves
from devlint.rules.rule import Report, rule
from devlint.tracer.trace import Trace


@rule("warning")
def check(trace: Trace) -> Iterator[Report]:
    for save in saves.wrapper_saves(trace, only_state=False):
        yield Report(
            save,
            f"The whole {save.wrapper.name} wrapper is pickled with its device_ids, so the file fails on a "
            "machine with "
            "fewer GPUs, whatever map_location says",
            "Save `.module`, or better its state dict.",
            "saved here",
            [(save.wrapper.made.site, "it is wrapped here"), (save.wrapper_at, "this is the wrapper")],
            partial(saves.unwrapping, trace, save),
        )
