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

The fix selects the device. It is unsafe, since the work moves to another card.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from devlint.fixes import calls, edits
from devlint.fixes.proposal import Proposal, propose
from devlint.rules.rule import Report, rule
from devlint.syntax.sites import Site
from devlint.tracer.facts import UnenteredContext
from devlint.tracer.trace import Trace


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
            fix=partial(_selecting, context.site, selector) if selector else None,
        )


def _selecting(call: Site, selector: str) -> Proposal | None:
    changes = edits.append(call, selector) if selector.startswith(".") else calls.rename(call, selector)
    return propose("Select the device", changes)
