"""A tensor made with no device meets an input or a parameter.

It is made on the CPU. Once the network is on a GPU, the operation fails with "Expected all tensors to be on the same
device". Scalars and indices may stay on the CPU, and are not reported.

Bad:

```python
import torch


class Shift(torch.nn.Module):
    def forward(self, x):
        return x + torch.arange(x.shape[-1])
```

Good:

```python
import torch


class Shift(torch.nn.Module):
    def forward(self, x):
        return x + torch.arange(x.shape[-1], device=x.device)
```

The fix passes `device=`. It is safe if the other side is shown to be a tensor, and the new one meets nothing else.
It is unsafe for random tensors, since each device has its own stream of numbers.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from devlint.fixes import placement
from devlint.fixes.proposal import Proposal, propose
from devlint.fixes.safety import values
from devlint.rules.common import mixes, uses
from devlint.rules.rule import Report, rule
from devlint.syntax import functions
from devlint.syntax.sites import Site
from devlint.tracer.facts import DeviceMix
from devlint.tracer.trace import Trace


@rule("warning", needs_cpu_default=True, gives_way_to=("GPU501", "GPU504"))
def check(trace: Trace) -> Iterator[Report]:
    once = uses.Once()
    for mix in mixes.device_mixes(trace):
        made = mix.cpu_tensor.made_without_device
        if made is None or mix.cpu_tensor.attribute is not None or not once(made):
            continue
        if functions.function_name(made.scope) == "__init__":
            continue  # Kept in some container, which its owner may fill or move later.
        yield Report(
            mix,
            "This tensor is made on the CPU and meets one that follows the network. On a GPU that fails with "
            '"Expected all '
            'tensors to be on the same device"',
            "Make it with the other tensor's `device`.",
            "made on the CPU",
            [(mix.site, "they meet here")],
            partial(_following, trace, made, mix),
            at=made,
        )


def _following(trace: Trace, made: Site, mix: DeviceMix) -> Proposal | None:
    leader = placement.leader_of(made, mix.partner_at)
    changes = placement.follow(made, leader, trace.known) if leader else None
    return propose("Make it on the same device", changes, values.following_proof(trace, made, leader or "", mix))
