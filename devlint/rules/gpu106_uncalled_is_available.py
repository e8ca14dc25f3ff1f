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

The fix adds the call. It is unsafe if a write to the mask or a fork follows, since the call touches the driver.
"""

from __future__ import annotations

from collections.abc import Iterator

from devlint.fixes import edits, layout
from devlint.fixes.edits import fix
from devlint.rules.common import writes
from devlint.rules.rule import Report, rule
from devlint.syntax import expressions, scopes
from devlint.tracer.facts import Fork, UncalledTest
from devlint.tracer.trace import Trace


@rule("error", exposed_on=("no-gpu",))
def check(trace: Trace) -> Iterator[Report]:
    for test in trace.including_unreachable(UncalledTest):
        is_function = scopes.qualified_name(test.tested_at).rpartition(".")[2] == test.api.name.rpartition(".")[2]
        if not is_function and any(map(expressions.is_called, scopes.reads_of(test.tested_at))):
            continue  # A variable that holds the function, and is called as well.
        later = [*writes.mask_writes(trace), *trace.of(Fork)]
        is_safe = not any(fact.when.order > test.when.order for fact in later)
        yield Report(
            test,
            f"`{layout.on_one_line(test.site)}` is tested without being called, so it is true even on a machine "
            "with no GPU",
            "Call it.",
            "always true",
            [(test.tested_at, "it is tested here")],
            fix("Add the call", edits.append(test.site, "()"), is_safe=is_safe),
        )
