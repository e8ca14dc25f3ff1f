"""A checkpoint is loaded without `map_location`.

Each tensor goes back to the device that it was saved from. That fails on a machine with no GPU, or with fewer, and in a
distributed job it puts every rank's copy on one card. A file or buffer that the same process has just saved is left
alone.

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
`load_state_dict` without `assign=True`, a tensor's own move, or use on the CPU. Unless the project shows otherwise, it
assumes that `load_state_dict` copies what it is given, and that counters such as `"epoch"` are plain numbers.
Elsewhere it is unsafe. It then passes the device in scope, the CPU in a script that uses no GPU, and otherwise the CPU
only on a machine that has none.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from devlint.fixes import calls, edits, layout
from devlint.fixes.locations import Locations
from devlint.fixes.proposal import Proposal, propose
from devlint.fixes.safety.checkpoints import CheckpointUses
from devlint.rules.rule import Report, rule
from devlint.syntax import scopes
from devlint.tracer.facts import UnmappedLoad
from devlint.tracer.trace import Trace


@rule("warning", exposed_on=("no-gpu",))
def check(trace: Trace) -> Iterator[Report]:
    loads = [load for load in trace.including_unreachable(UnmappedLoad) if not load.is_own]
    if not loads:
        return
    uses = CheckpointUses(trace)
    locations = Locations(trace, uses)
    for load in loads:
        keyword = next(iter(load.api.keywords), "map_location")
        yield Report(
            load,
            f"{load.api.name} without {keyword} restores tensors to the GPU that saved them, and fails on a machine "
            "that lacks it",
            f'Pass {keyword}="cpu", and move what you need afterwards.',
            f"no {keyword}",
            fix=partial(_mapping, uses, locations, load, keyword),
        )


def _mapping(uses: CheckpointUses, locations: Locations, load: UnmappedLoad, keyword: str) -> Proposal | None:
    given = scopes.lookup(load.site, keyword)
    proof = uses.proof(load, is_forwarded=given.is_parameter)
    # One that the function already uses may be meant for another file.
    if given.is_parameter and (proof or not given.reads):
        location: str | None = keyword
    else:
        location = layout.quoted("cpu", load.site) if proof else locations.for_load(load)
    if location is None:
        return None
    added = f"{keyword}={location}"
    changes = edits.replace(load.none_at, location) if load.none_at else calls.add_argument(load.site, added)
    return propose(f"Pass {added}", changes, proof)
