"""A checkpoint is loaded without `map_location`.

Each tensor goes back to the device that it was saved from. That fails on a machine with no GPU, or with fewer, and in a
distributed job it puts every rank's copy on one card.

Bad:

```python
import torch


def resume(net, path):
    net.load_state_dict(torch.load(path))
```

Good:

```python
import torch


def resume(net, path):
    net.load_state_dict(torch.load(path, map_location="cpu"))
```

The fix forwards the function's own `map_location`, or else passes `"cpu"`. It is safe when the result only reaches
`load_state_dict` without `assign=True`, a tensor's own move, or use on the CPU. It assumes that `load_state_dict`
copies what it is given, and that entries with names such as `"epoch"` are plain values.
"""

from __future__ import annotations

from collections.abc import Iterator

from devlint.fixes import calls, edits
from devlint.fixes.checkpoint_uses import is_indifferent_to_device
from devlint.fixes.edits import fix
from devlint.rules.common import uses
from devlint.rules.rule import Report, rule
from devlint.tracer.facts import UnmappedLoad
from devlint.tracer.trace import Trace


@rule("warning", exposed_on=("no-gpu",))
def check(trace: Trace) -> Iterator[Report]:
    once = uses.Once()
    for load in trace.including_unreachable(UnmappedLoad):
        if not once(load.site):
            continue
        location = "map_location" if calls.is_parameter(load.site, "map_location") else edits.quoted("cpu", load.site)
        changes = calls.add_argument(load.site, f"map_location={location}")
        # A caller's own location may be a GPU, which no generator's state survives.
        moves_generators = location == "map_location" and "set_rng_state" in load.site.scope.text
        is_safe = not moves_generators and is_indifferent_to_device(load.site)
        yield Report(
            load,
            f"{load.api.name} without map_location restores tensors to the GPU that saved them, and fails on a machine "
            "that lacks it",
            'Pass map_location="cpu", and move what you need afterwards.',
            "no map_location",
            fix=fix(f"Pass map_location={location}", changes, is_safe=is_safe),
        )
