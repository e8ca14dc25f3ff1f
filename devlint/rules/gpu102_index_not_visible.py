"""A constant index is past the mask that the program set.

With `CUDA_VISIBLE_DEVICES="1"` the process has one GPU, and its index is 0. Index 1 fails with "invalid device ordinal"
on every machine. Where a program also sets ROCm's masks, the index must be past those of both platforms.

Bad:

```python
import os

os.environ["CUDA_VISIBLE_DEVICES"] = "1"

import torch

batch = torch.zeros(8, device="cuda:1")
```

Good:

```python
import os

os.environ["CUDA_VISIBLE_DEVICES"] = "1"

import torch

batch = torch.zeros(8, device="cuda:0")
```

The fix uses the ID's position in the mask, if it is there. It is safe if no unknown code runs before the use, and
the constant serves nothing else. There is none if the write is late or is a `setdefault`.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from devlint.fixes import indices
from devlint.fixes.proposal import Proposal, propose
from devlint.fixes.safety import renumbering
from devlint.rules.common import callers, masks, uses, writes
from devlint.rules.rule import Report, rule
from devlint.tracer.facts import DeviceUse, EnvWrite
from devlint.tracer.logic.values import integer_of, string_of
from devlint.tracer.trace import Trace


@rule("error", gives_way_to=("GPU101",), exposed_on=("scheduled",))
def check(trace: Trace) -> Iterator[Report]:
    for use, index, number in uses.constant_indices(trace):
        in_force = masks.in_force(trace, use)
        if not in_force or number < len(in_force[0].ids) or use.when.is_protected:
            continue
        write, ids = in_force[0]
        if not trace.can_run_with(use, gpus=len(ids)) or (not ids and use.api.role == "names"):
            continue
        late = writes.missed_deadline(trace, write)
        is_in_doubt = late or index.is_default or any(mask.write.only_if_unset or mask.ids != ids for mask in in_force)
        report = Report(
            use,
            f'Index {number} is past the mask "{string_of(write.value)}", which leaves {len(ids)} GPU(s), numbered '
            'from 0. This fails with "invalid device ordinal"' + (" once the mask is set in time" if late else ""),
            "Use the card's position in the mask, or widen the mask.",
            f"index {number} is used here",
            [(write.site, "the mask is set here"), *uses.index_evidence(use)],
            None if is_in_doubt else partial(_renumbering, trace, use, write, ids, number),
            cause=index.site,
        )
        yield callers.at_faulty_call(trace, use, report)


def _renumbering(trace: Trace, use: DeviceUse, write: EnvWrite, ids: list[str], number: int) -> Proposal | None:
    if use.index is None or str(number) not in ids or use.is_whole_list or use.argument is None:
        return None
    site, place, rivals = callers.index_source(trace, use)
    if any(integer_of(rival) != number for rival in rivals):
        return None  # The same expression is right for some other caller or branch.
    is_list = use.api.grammar.endswith("list") or use.api.grammar == "lightning"
    return propose(
        "Use their positions in the mask" if is_list else "Use its position in the mask",
        indices.renumber_display(use.argument, ids) if is_list else indices.set_number(site, ids.index(str(number))),
        renumbering.constant_proof(trace, use, write) if site == use.index.site else None,
        replaces_value=True,
        concerns=[place, site],
    )
