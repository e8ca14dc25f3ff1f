"""A file or a notebook cell could not be analysed.

It cannot be read or decoded, it is past a size limit, it holds device code and does not parse, or it was named but is
not Python, a notebook or a shell script. The other files and cells are still checked. A file with no device code is not
parsed, so its syntax errors are left to other tools.

Bad:

```python
import torch

weights = torch.load("weights.pt"
```

Good:

```python
import torch

weights = torch.load("weights.pt", map_location="cpu")
```

No fix.
"""

from __future__ import annotations

from collections.abc import Iterator

from devlint.rules import UNREADABLE_HELP
from devlint.rules.rule import Report, rule
from devlint.tracer.facts import Unparsed
from devlint.tracer.trace import Trace


@rule("error")
def check(trace: Trace) -> Iterator[Report]:
    for unparsed in trace.including_unreachable(Unparsed):
        yield Report(unparsed, f"Not checked: {unparsed.reason}", UNREADABLE_HELP)
