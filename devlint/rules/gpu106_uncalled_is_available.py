"""`is_available` is tested without being called.

A function is always true, so the GPU branch is taken on every machine.

Bad:

```python
import torch

device = "cuda" if torch.cuda.is_available else "cpu"
```

Good:

```python
import torch

device = "cuda" if torch.cuda.is_available() else "cpu"
```

The fix adds the call. It is safe if the branch goes straight on to use the GPU, so that it cannot work without one
today, and the call starts the driver no earlier than anything else does. There is none above a write of the
mask that is in time today.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from devlint.fixes import edits, layout
from devlint.fixes.proposal import Proposal, propose
from devlint.fixes.safety import order
from devlint.rules.rule import Report, rule
from devlint.syntax import expressions, scopes
from devlint.tracer.facts import UncalledTest
from devlint.tracer.trace import Trace


@rule("error", exposed_on=("no-gpu",))
def check(trace: Trace) -> Iterator[Report]:
    for test in trace.including_unreachable(UncalledTest):
        is_function = scopes.qualified_name(test.tested_at).rpartition(".")[2] == test.api.name.rpartition(".")[2]
        if not is_function and any(map(expressions.is_called, scopes.reads_of(test.tested_at))):
            continue  # A variable that holds the function, and is called as well.
        yield Report(
            test,
            f"`{layout.on_one_line(test.site)}` is tested without being called, so it is true even on a machine "
            "with no GPU",
            "Call it.",
            "always true",
            [(test.tested_at, "it is tested here")],
            partial(_calling, trace, test),
        )


def _calling(trace: Trace, test: UncalledTest) -> Proposal | None:
    if order.would_freeze_mask(trace, test):
        return None
    return propose("Add the call", edits.append(test.site, "()"), order.calling_test_proof(trace, test))
