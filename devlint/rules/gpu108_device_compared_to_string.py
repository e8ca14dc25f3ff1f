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

The fix compares `.type`, or the text of a value that a caller may also give as a string.
It is unsafe, since it wakes a branch that has never run.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from devlint.fixes import edits, layout
from devlint.fixes.proposal import Proposal, propose
from devlint.rules.rule import Report, rule
from devlint.syntax import expressions, scopes
from devlint.syntax.nodes import dotted_name, is_same_code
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
        yield Report(
            comparison,
            "A torch.device never equals a string, so this test has the same outcome on every machine",
            "Compare its `.type`.",
            "never equal",
            [(made, "the device is made here")],
            partial(_comparing_text, comparison),
        )


def _comparing_text(comparison: DeviceComparison) -> Proposal | None:
    site = comparison.device.site
    if any(":" in text for text in comparison.strings):
        return propose("Compare it as a string", edits.surround(site, "str(", ")"))
    if _is_always_made_here(comparison):
        return propose("Compare its type", edits.append(site, ".type"))
    # "cuda" is to match "cuda:1" too. No other type has an index in practice.
    colon = layout.quoted(":", site)
    ending = ")" if comparison.strings == ("cpu",) else f").partition({colon})[0]"
    return propose("Compare it as a string", edits.surround(site, "str(", ending))


def _is_always_made_here(comparison: DeviceComparison) -> bool:
    """If it comes through a parameter instead, a default or a caller that is out of sight may give a string."""
    site = comparison.device.site
    devices = [option for _, option in alternatives(comparison.device.value) if type(option) is Device]
    bindings = scopes.lookup(site, dotted_name(site.node)).bindings
    if not bindings:
        return all(device.is_of_tensor or device.site in (None, site) for device in devices)
    sources = (expressions.assigned_value(binding.site) for binding in bindings)
    return all(
        source is not None and any(map(expressions.called_name, expressions.parts(source))) for source in sources
    )


def _has_second_test(device: Site) -> bool:
    """`device == "cpu" or device.type == "cpu"` allows for a string and for an object."""
    for part in expressions.parts(expressions.outermost_expression(device)):
        if expressions.member_read(part) == "type" and is_same_code(part.node, device.node):
            return True
        if expressions.called_name(part) == "device" and expressions.is_compared(part) and part != device:
            return True
    return False
