"""A variable that the GPU runtime reads once is written after the framework's import.

Importing torch does not read the mask, so this works today. It stops working, silently, as soon as anything above the
write touches the GPU: a call to `is_available()`, a new import, or a new version of an old one. Writes meant for a
child process are not reported.

Bad:

```python
import os

import torch

os.environ["CUDA_VISIBLE_DEVICES"] = "2"
```

Good:

```python
import os

os.environ["CUDA_VISIBLE_DEVICES"] = "2"

import torch
```

The fix hoists the write, when its value can be had above the import. It is safe if it passes only statements and
imports that are known to touch neither the GPU, the variable nor what its value is made from.
Where flake8 would report E402, it adds the `noqa`.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from devlint.fixes.hoist import hoist
from devlint.fixes.proposal import Proposal, propose
from devlint.fixes.safety import order
from devlint.rules.common import writes
from devlint.rules.rule import Report, rule
from devlint.syntax.sites import Site
from devlint.tracer.facts import EnvWrite
from devlint.tracer.trace import Trace


@rule("warning", needs_callers=True, gives_way_to=("GPU202",))
def check(trace: Trace) -> Iterator[Report]:
    for write in trace.of(EnvWrite):
        variable = trace.known.variable(write.name)
        imported = trace.milestone_before(write, variable.fragile_after) if variable else None
        if imported is None or write.when.context.process or writes.missed_deadline(trace, write):
            continue
        if not writes.is_for_this_process(trace, write) or writes.repeats_earlier_write(trace, write):
            continue
        framework = imported.name.removeprefix("import ")
        yield Report(
            write,
            f"{write.name} is set after {framework} is imported. That works only while nothing has touched the GPU; "
            "once an import or a call above does, it is silently ignored",
            f"Set it before importing {framework}, or in the command that starts the program.",
            "set here",
            [
                (
                    imported.site,
                    f"{framework} is imported here" + (f", through {imported.through}" if imported.through else ""),
                )
            ],
            partial(_hoisting, trace, write, imported.site),
        )


def _hoisting(trace: Trace, write: EnvWrite, above: Site) -> Proposal | None:
    moved = hoist(trace, write.site, write.name, above)
    return moved and propose("Move it above the import", moved.edits, order.hoist_proof(trace, moved, write.name))
