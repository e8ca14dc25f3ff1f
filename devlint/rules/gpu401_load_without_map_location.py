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

from devlint.fixes import calls, edits, layout
from devlint.fixes.checkpoint_uses import generator_restorers, is_indifferent_to_device
from devlint.fixes.edits import fix
from devlint.rules.common import uses
from devlint.rules.rule import Report, rule
from devlint.syntax import contents, scopes
from devlint.tracer.facts import UnmappedLoad
from devlint.tracer.trace import Trace


@rule("warning", exposed_on=("no-gpu",))
def check(trace: Trace) -> Iterator[Report]:
    once = uses.Once()
    for load in trace.including_unreachable(UnmappedLoad):
        if not once(load.site):
            continue
        keyword = next(iter(load.api.keywords), "map_location")
        is_forwarded = scopes.lookup(load.site, keyword).is_parameter
        location = keyword if is_forwarded else layout.quoted("cpu", load.site)
        changes = (
            edits.replace(load.none_at, location)
            if load.none_at
            else calls.add_argument(load.site, f"{keyword}={location}")
        )
        # The caller's location may be a GPU, and a generator's state can be restored only from the CPU.
        moves_generators = is_forwarded and contents.called_names(load.site.scope) & generator_restorers(trace.known)
        is_safe = not moves_generators and is_indifferent_to_device(load.site, trace.known)
        yield Report(
            load,
            f"{load.api.name} without {keyword} restores tensors to the GPU that saved them, and fails on a machine "
            "that lacks it",
            f'Pass {keyword}="cpu", and move what you need afterwards.',
            f"no {keyword}",
            fix=fix(f"Pass {keyword}={location}", changes, is_safe=is_safe),
        )
