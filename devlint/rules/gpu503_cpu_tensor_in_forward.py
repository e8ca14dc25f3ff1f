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

The fix passes `device=`. It is unsafe for random tensors, since each device has its own stream of numbers, and
where the other side is an entry of an input, which may be a plain number.
"""

from __future__ import annotations

from collections.abc import Iterator

from devlint.fixes import placement
from devlint.fixes.edits import fix
from devlint.rules.common import mixes, uses
from devlint.rules.rule import Report, rule
from devlint.syntax import contents, functions
from devlint.syntax.sites import Site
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
        changes, is_certain = placement.follow_input(made, mix, trace.known)
        is_safe = is_certain and not mix.cpu_tensor.is_random and not _uses_numpy(made.scope)
        yield Report(
            mix,
            "This tensor is made on the CPU and meets one that follows the network. On a GPU that fails with "
            '"Expected all '
            'tensors to be on the same device"',
            "Make it with the other tensor's `device`.",
            "made on the CPU",
            [(mix.site, "they meet here")],
            fix("Make it on the same device", changes, is_safe=is_safe),
            at=made,
        )


def _uses_numpy(function: Site) -> bool:
    """If so it may hand the tensor to NumPy, which needs it on the CPU. `np` is unbound where `import *` brought it."""
    return "numpy" in contents.called_names(function) or bool(contents.packages_used(function) & {"numpy", "np"})
