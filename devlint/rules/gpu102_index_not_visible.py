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

The safe fix uses the ID's position in the mask, if it is there. There is none if the write is late or is a
`setdefault`.
"""

from __future__ import annotations

from collections.abc import Iterator

from devlint.findings import Fix
from devlint.fixes import indices
from devlint.fixes.edits import fix
from devlint.knowledge import guesses
from devlint.rules.common import masks, uses, writes
from devlint.rules.rule import Report, rule
from devlint.syntax import expressions, scopes
from devlint.syntax.nodes import dotted_name
from devlint.syntax.sites import Site
from devlint.tracer.facts import DeviceUse, EnvWrite
from devlint.tracer.logic.values import string_of
from devlint.tracer.trace import Trace


@rule("error", gives_way_to=("GPU101",), exposed_on=("scheduled",))
def check(trace: Trace) -> Iterator[Report]:
    once = uses.Once()
    for use, index, number in uses.constant_indices(trace):
        in_force = masks.in_force(trace, use)
        if not in_force or number < len(in_force[0].ids) or use.when.is_protected:
            continue
        write, ids = in_force[0]
        if (
            trace.can_run_with(use, gpus=len(ids))
            and (ids or use.api.role != "names")
            and once(uses.occasion(use, index.site))
        ):
            late = writes.missed_deadline(trace, write)
            yield Report(
                use,
                f'Index {number} is past the mask "{string_of(write.value)}", which leaves {len(ids)} GPU(s), numbered '
                'from 0. This fails with "invalid device ordinal"' + (" once the mask is set in time" if late else ""),
                "Use the card's position in the mask, or widen the mask.",
                f"index {number} is used here",
                [(write.site, "the mask is set here"), *uses.index_evidence(use)],
                None
                if late or index.is_default or any(mask.write.only_if_unset or mask.ids != ids for mask in in_force)
                else _renumbering(trace, use, write, ids, number),
                cause=index.site,
            )


def _renumbering(trace: Trace, use: DeviceUse, write: EnvWrite, ids: list[str], number: int) -> Fix | None:
    if use.index is None or str(number) not in ids or use.is_whole_list or use.argument is None:
        return None
    if use.api.grammar.endswith("list") or use.api.grammar == "lightning":
        return fix("Use their positions in the mask", indices.renumber_display(use.argument, ids), is_safe=True)
    site = use.index.site

    # Another program that imports this file may set another mask.
    is_safe = _is_constant(site) and site.source.path in (write.site.source.path, trace.source.path)
    return fix("Use its position in the mask", indices.set_number(site, ids.index(str(number))), is_safe=is_safe)


def _is_constant(index: Site) -> bool:
    """Whether the expression has this one value on every run, so that a literal can take its place."""
    name = dotted_name(index.node)
    if not name:
        return expressions.is_literal(index)
    bindings = scopes.lookup(index, name).bindings
    if "." in name or all(binding.role == "import" for binding in bindings):
        return guesses.is_constant(name.rpartition(".")[2])  # Code that is not in sight could assign it.
    value = expressions.assigned_value(bindings[0].site) if len(bindings) == 1 else None
    return value is not None and expressions.is_literal(value)
