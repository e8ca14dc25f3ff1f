"""A device context stands as a statement, so it selects nothing.

`torch.cuda.device(i)` takes effect only in a `with`. Alone, it leaves the work on the current GPU.

Bad:

```python
import sys

import torch

torch.cuda.device(int(sys.argv[1]))
```

Good:

```python
import sys

import torch

torch.cuda.set_device(int(sys.argv[1]))
```

The fix selects the device. It is unsafe, since the work moves to another card. There is none where a selection would
fail or fix the mask too early: for a device with no index, or with no GPU in a program that falls back to the CPU.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from devlint.fixes import calls, edits
from devlint.fixes.proposal import Proposal, propose
from devlint.fixes.safety import order
from devlint.rules.common import hardware, writes
from devlint.rules.rule import Report, rule
from devlint.tracer.facts import DeviceUse, Fallback, UnenteredContext
from devlint.tracer.logic.values import Const, Symbol, integer_of
from devlint.tracer.trace import Trace, precedes


@rule("error", exposed_on=("two-ranks",))
def check(trace: Trace) -> Iterator[Report]:
    for context in trace.including_unreachable(UnenteredContext):
        if context.when.is_protected or context.site.is_shown_by_notebook:
            continue
        selector = context.api.selector
        yield Report(
            context,
            "This makes a device context and drops it, so nothing is selected and the work stays on the current GPU",
            "Enter it in a `with` statement" + (f", or use `{selector}`." if selector else "."),
            "has no effect",
            fix=partial(_selecting, trace, context, selector) if selector else None,
        )


def _selecting(trace: Trace, context: UnenteredContext, selector: str) -> Proposal | None:
    call = context.site
    given = [use for use in trace.at(call) if type(use) is DeviceUse]
    if not given or any(_is_refused(trace, use) for use in given) or order.would_freeze_mask(trace, context):
        return None
    if trace.of(Fallback) and hardware.runs_without_gpu(trace, context):
        return None
    changes = edits.append(call, selector) if selector.startswith(".") else calls.rename(call, selector)
    return propose("Select the device", changes)


def _is_refused(trace: Trace, use: DeviceUse) -> bool:
    """A context that is never entered takes what a selection does not: no index, None, or an index past the mask."""
    if use.index is None:
        return use.api.framework == "torch" and use.kind is not None
    index = use.index.value
    if isinstance(index, Symbol):
        is_tested = any(test.subject is index.subject for each in use.when.path.conditions for test in each.tests())
        return type(index.default) is Const and index.default.value is None and not is_tested
    masks = (writes.visible_ids(write) for write in writes.mask_writes(trace) if precedes(write, use))
    return any(ids is not None and (integer_of(index) or 0) >= len(ids) for ids in masks)
