"""A `torch.device` is compared with a string.

The two are never equal, not even `torch.device("cpu")` and `"cpu"`, so one branch never runs.

Bad:

```python
import torch

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
pin_memory = device != "cpu"
```

Good:

```python
import torch

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
pin_memory = device.type != "cpu"
```

The fix compares `.type`. It is unsafe, since it wakes a branch that has never run.
"""

from __future__ import annotations

from collections.abc import Iterator

from devlint.fixes import edits
from devlint.fixes.edits import fix
from devlint.rules.rule import Report, rule
from devlint.syntax import expressions
from devlint.syntax.nodes import is_same_code
from devlint.syntax.sites import Site
from devlint.tracer.facts import DeviceComparison
from devlint.tracer.libraries.objects import Device
from devlint.tracer.logic.values import alternatives
from devlint.tracer.trace import Trace


@rule("error", exposed_on=("no-gpu",))
def check(trace: Trace) -> Iterator[Report]:
    comparisons = trace.of(DeviceComparison)
    sometimes_strings = {comparison.site for comparison in comparisons if not comparison.is_always_device}
    for comparison in (each for each in comparisons if each.site not in sometimes_strings):
        device = comparison.device
        if _has_second_test(device.site):
            continue
        made = next((option.site for _, option in alternatives(device.value) if type(option) is Device), None)
        has_index = any(":" in text for text in comparison.strings)
        changes = edits.surround(device.site, "str(", ")") if has_index else edits.append(device.site, ".type")
        yield Report(
            comparison,
            "A torch.device never equals a string, so this test has the same outcome on every machine",
            "Compare its `.type`.",
            "never equal",
            [(made, "the device is made here")],
            fix("Compare it as a string" if has_index else "Compare its type", changes, is_safe=False),
        )


def _has_second_test(device: Site) -> bool:
    """`device == "cpu" or device.type == "cpu"` allows for a string and for an object."""
    for part in expressions.parts(expressions.outermost_expression(device)):
        if expressions.member_read(part) == "type" and is_same_code(part.node, device.node):
            return True
        if expressions.called_name(part) == "device" and expressions.is_compared(part) and part != device:
            return True
    return False
