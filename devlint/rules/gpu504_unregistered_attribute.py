"""A plain tensor attribute, or a plain list of layers, meets the input.

`.to()` moves only parameters, buffers and registered layers. These stay on the CPU, and the forward pass fails with
"Expected all tensors to be on the same device". Layers in a plain list are not trained or saved either. A layer also
stays behind if the constructor adds it after `self.to(device)`.

Bad:

```python
import torch


class Fade(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.ramp = torch.linspace(0, 1, 100)

    def forward(self, wave):
        return wave * self.ramp
```

Good:

```python
import torch


class Fade(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("ramp", torch.linspace(0, 1, 100), persistent=False)

    def forward(self, wave):
        return wave * self.ramp
```

The fix registers it. It is unsafe: a buffer follows `.half()`, and registered layers change the state dict.
There is none if other code assigns the attribute, or uses the container in a way that only a plain one allows.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from devlint.fixes import attributes, placement
from devlint.fixes.proposal import Proposal, propose
from devlint.rules.common import mixes
from devlint.rules.rule import Report, rule
from devlint.syntax import expressions, scopes
from devlint.syntax.sites import Site
from devlint.tracer.facts import LateLayer, UnregisteredCall
from devlint.tracer.trace import Trace

_FAILURE = 'On a GPU the forward pass fails with "Expected all tensors to be on the same device"'


@rule("warning", gives_way_to=("GPU505",))
def check(trace: Trace) -> Iterator[Report]:
    for mix in mixes.of(trace).certain:
        if (assignment := mix.cpu_tensor.attribute) is not None and mix.reason.anchor is None:
            yield Report(
                mix,
                f"This tensor is a plain attribute, so .to() leaves it on the CPU. {_FAILURE}",
                "Register it as a buffer.",
                "not a buffer",
                [(mix.site, "it meets the input here")],
                None if mix.cpu_tensor.is_in_container else partial(_as_buffer, trace, assignment),
                at=assignment,
            )
    for late in trace.of(LateLayer):
        yield Report(
            late,
            f"This layer is added after the network has moved itself, so it stays on the CPU. {_FAILURE}",
            "Move the network once it has all its layers.",
            "added too late",
            [(late.moved_at, "the network moves here"), (late.site, "it meets the input here")],
            at=late.built_at,
        )
    for call in trace.of(UnregisteredCall):
        if _is_moved_by_hand(call.listed_at):
            continue
        yield Report(
            call,
            f"Layers in a plain container are not moved, trained or saved with the network. {_FAILURE}",
            "Hold them in a ModuleList or a ModuleDict.",
            "not registered",
            [(call.site, "one of them meets the input here")],
            partial(_as_layers, trace, call.listed_at),
            at=call.listed_at,
        )


def _as_buffer(trace: Trace, assignment: Site) -> Proposal | None:
    if attributes.is_inherited(assignment, trace.methods_named):
        return None
    return propose("Register it as a buffer", placement.register_buffer(assignment))


def _as_layers(trace: Trace, assignment: Site) -> Proposal | None:
    if attributes.is_inherited(assignment, trace.methods_named):
        return None
    return propose("Register the layers", placement.register_layers(assignment, trace.known))


def _is_moved_by_hand(assignment: Site) -> bool:
    """Whether any method moves the layers one by one. The trace has only the methods that `forward` calls."""
    for container in expressions.assignment_targets(assignment):
        for read in scopes.reads_of(container):
            looped = [each for target in expressions.loop_targets(read) for each in scopes.reads_of(target)]
            layers = filter(None, [expressions.subscripted(read), *looped])
            if any(expressions.member_read(layer) in ("cuda", "to") for layer in layers):
                return True
    return False
