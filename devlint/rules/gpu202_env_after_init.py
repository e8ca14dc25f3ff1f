"""A variable is written after the runtime has read it, so it is ignored.

The mask is read at the first call to the driver, and `torch.cuda.is_available()` is one. The program goes on without an
error, on GPUs that it was told to leave alone. Other variables have other deadlines; some are read on import.

It is an error where a script gets there, and a warning in a function that nothing in the project calls. Writes meant
for a child process are not reported, nor is the repeat of a write that was in time.

Bad:

```python
import os

import torch

device = "cuda" if torch.cuda.is_available() else "cpu"
os.environ["CUDA_VISIBLE_DEVICES"] = "2"
```

Good:

```python
import os

os.environ["CUDA_VISIBLE_DEVICES"] = "2"

import torch

device = "cuda" if torch.cuda.is_available() else "cpu"
```

The fix hoists the write. It is unsafe, since the variable then takes effect.
There is none if the mask would then hide a GPU that the program asks for.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from devlint.fixes.hoist import hoist
from devlint.fixes.proposal import Proposal, propose
from devlint.rules.common import writes
from devlint.rules.rule import Report, rule
from devlint.syntax.sites import Site
from devlint.tracer.facts import EnvWrite
from devlint.tracer.trace import Trace


@rule("error", needs_callers=True)
def check(trace: Trace) -> Iterator[Report]:
    for write in trace.of(EnvWrite):
        frozen = writes.missed_deadline(trace, write)
        if frozen is None or not writes.is_for_this_process(trace, write) or writes.repeats_earlier_write(trace, write):
            continue
        is_real = write.when.context.root is None
        if not is_real and write.when.function is None:
            continue  # A module that a function imports has most likely been imported before, and does not run again.
        above = writes.first_import(trace, write) or frozen
        event = trace.known.milestones[frozen.name]
        yield Report(
            write,
            f"{write.name} is set too late and is silently ignored: it is read once, when {event}",
            "Set it before the framework is imported, or in the command that starts the program.",
            "has no effect",
            [(frozen.site, f"{event} here" + (f", through {frozen.through}" if frozen.through else ""))],
            partial(_hoisting, trace, write, above.site),
            severity="error" if is_real else "warning",
            needs_own_start=_is_run_by_import(trace, write),
        )


def _hoisting(trace: Trace, write: EnvWrite, above: Site) -> Proposal | None:
    if writes.would_hide_used_gpu(trace, write, write.name):
        return None
    moved = hoist(trace, write.site, write.name, above)
    return propose("Move it above the import", moved.edits if moved else None)


def _is_run_by_import(trace: Trace, write: EnvWrite) -> bool:
    """Whoever imports the traced file may have imported the writing module first."""
    when = write.when
    return when.context.parent is None and when.function is None and write.site.source.path != trace.source.path
