"""A device variable is set in a shell that ends at once.

`!export ...` in a notebook and `os.system("export ...")` each start a shell of their own. The variable never reaches
the Python process.

Bad:

```python
import os

os.system("export CUDA_VISIBLE_DEVICES=1")
```

Good:

```python
import os

os.environ["CUDA_VISIBLE_DEVICES"] = "1"
```

The fix writes `%env` or `os.environ`. It is unsafe, since the variable then takes effect.
There is none if the mask would then hide a GPU that the program asks for.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from devlint.fixes import spelling
from devlint.fixes.proposal import Proposal, propose
from devlint.rules.common import writes
from devlint.rules.rule import Report, rule
from devlint.tracer.facts import ShellAssignment
from devlint.tracer.trace import Trace


@rule("error")
def check(trace: Trace) -> Iterator[Report]:
    for assignment in trace.including_unreachable(ShellAssignment):
        if assignment.is_lost and trace.known.variable(assignment.name):
            yield Report(
                assignment,
                f"{assignment.name} is set in a shell that ends at once, so this process never sees it",
                "Set it with os.environ, or with %env in a notebook, before the framework is imported.",
                "has no effect",
                fix=partial(_setting, trace, assignment),
            )


def _setting(trace: Trace, assignment: ShellAssignment) -> Proposal | None:
    if writes.would_hide_used_gpu(trace, assignment, assignment.name):
        return None
    return propose("Set it in this process", spelling.set_in_process(assignment))
