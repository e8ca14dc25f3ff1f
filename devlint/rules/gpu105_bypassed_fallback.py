"""A module falls back to the CPU, yet forces CUDA elsewhere.

The fallback promises that the code runs without a GPU. The forced call breaks that promise, on a laptop or in CI, with
"No CUDA GPUs are available" or "Torch not compiled with CUDA enabled". A fallback from `mps` or `xpu` makes the same
promise. An option's default counts only where the fallback is there to replace that option.

Bad:

```python
import torch

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
net = torch.nn.Linear(4, 2).to(device)
scores = net(torch.ones(4).cuda())
```

Good:

```python
import torch

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
net = torch.nn.Linear(4, 2).to(device)
scores = net(torch.ones(4).to(device))
```

The unsafe fix uses the fallback's device, where that is in scope, is set by then, and is no later card than the first.
With GPU110 selected, that rule's fix does the rest.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from devlint.fixes import placement
from devlint.fixes.fallbacks import variable_for
from devlint.fixes.proposal import Proposal, propose
from devlint.knowledge import guesses
from devlint.rules.common import hardware, ports, uses
from devlint.rules.rule import Report, rule
from devlint.syntax import expressions, scopes
from devlint.tracer.facts import DeviceUse, Fallback
from devlint.tracer.logic.values import Symbol, integer_of
from devlint.tracer.trace import Trace, coincide


@rule("warning", needs_callers=True, exposed_on=("no-gpu",))
def check(trace: Trace) -> Iterator[Report]:
    fallbacks, once = trace.of(Fallback), uses.Once()
    for use in trace.of(DeviceUse, uses.needs_gpu) if fallbacks else ():
        if use.api.model == "wrapper":
            continue
        # An option's default is the user's to change, unless the fallback is there to replace that very option.
        is_default = uses.is_default(use)
        near = [each for each in fallbacks if (not is_default or _replaces_option(each, use)) and _covers(each, use)]
        if not near or not hardware.runs_without_gpu(trace, use, trusts_kind_tests=is_default):
            continue
        own = [each for each in near if coincide(each, use)]
        if own and not _is_callers_wish(use) and once(uses.occasion(use)):
            yield Report(
                use,
                "This needs a GPU although the module falls back to the CPU, so it fails on a machine without one",
                "Use the device that the fallback chose, or put this under the same test.",
                "CUDA is forced here",
                [(own[0].site, "the module falls back to the CPU here")],
                partial(_fix, trace, use, own),
            )


def _fix(trace: Trace, use: DeviceUse, fallbacks: list[Fallback]) -> Proposal | None:
    """This rule outranks GPU110, so where that is selected it must not leave a gap in the port."""
    port = ports.port_if_asked(trace, use)
    if port and use.index is not None:
        return port()
    return _redirecting(trace, use, fallbacks) or (port() if port else None)


def _redirecting(trace: Trace, use: DeviceUse, fallbacks: list[Fallback]) -> Proposal | None:
    variables = {variable_for(trace, fallback, use) for fallback in fallbacks} - {None}
    variable = variables.pop() if len(variables) == 1 else None
    if variable is None or (integer_of(use.index.value) if use.index else 0):
        return None  # Another card than the first was meant.
    return propose(f"Use `{variable}`", placement.redirect(use, variable))


def _is_callers_wish(use: DeviceUse) -> bool:
    """It stands under a test of a parameter such as `device`, and another file has called with a GPU."""
    if all(call.source.path == use.site.source.path for call in use.when.callers):
        return False
    parts = (part for test in expressions.tests_around(use.site) for part in expressions.parts(test))
    return any(scopes.unchanged_parameter(part) and guesses.GPU_SWITCH(part.text) for part in parts)


def _replaces_option(fallback: Fallback, use: DeviceUse) -> bool:
    return any(isinstance(value, Symbol) and value.subject is use.default_of for value in fallback.with_gpu)


def _covers(fallback: Fallback, use: DeviceUse) -> bool:
    is_same_file = fallback.site.source.path == use.site.source.path
    chosen_at = getattr(use.spelling.value, "site", None) if use.spelling else use.object_made_at
    is_callers_choice = chosen_at is not None and chosen_at.source.path != use.site.source.path
    return is_same_file and not is_callers_choice and fallback.when.context.overlaps(use.when.context)
