"""A tensor on a GPU reaches what works only on the CPU.

Such are the lengths of a packed sequence and `pin_memory`. So is the generator with which a loader or `random_split`
shuffles, once new tensors go to a GPU by default. [A run](runtime.md) also reports an operator that has no CUDA kernel
for the tensor's dtype.

Bad:

```python
import torch
from torch.nn.utils.rnn import pack_padded_sequence


def pack(tokens, mask, device):
    lengths = mask.to(device).sum(dim=0)
    return pack_padded_sequence(tokens, lengths)


pack(torch.ones(2, 1), torch.ones(2, 1), "cuda" if torch.cuda.is_available() else "cpu")
```

Good:

```python
import torch
from torch.nn.utils.rnn import pack_padded_sequence


def pack(tokens, mask, device):
    lengths = mask.to(device).sum(dim=0)
    return pack_padded_sequence(tokens, lengths.cpu())


pack(torch.ones(2, 1), torch.ones(2, 1), "cuda" if torch.cuda.is_available() else "cpu")
```

The fix adds `.cpu()` to the lengths. It is safe where the function itself makes or moves them: what it is handed may be
a list. Passing a generator is unsafe, since it changes the order.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from devlint.fixes import placement
from devlint.fixes.proposal import Proposal, propose
from devlint.fixes.safety import values
from devlint.rules.common import mixes
from devlint.rules.rule import Report, rule
from devlint.tracer.facts import DeviceUse, HostOnlyUse, TaggedCall
from devlint.tracer.logic.values import Const, string_of
from devlint.tracer.python.objects import External
from devlint.tracer.trace import Trace, precedes

_ADVICE = {
    "lengths": (
        "The lengths of a packed sequence must be on the CPU, and these can be on a GPU",
        "Call .cpu() on them.",
    ),
    "pinning": (
        "Only CPU tensors can be pinned, and this one can be on a GPU",
        "Pin it before it moves, or not at all.",
    ),
}


@rule("error")
def check(trace: Trace) -> Iterator[Report]:
    for use in trace.of(HostOnlyUse, lambda use: not use.when.is_caught):
        if mixes.happens_on_gpu(trace, use, use.reason):
            evidence = [(use.reason.put_at, "it is put on the device here")]
            fix = partial(_copying, trace, use) if use.purpose == "lengths" else None
            yield Report(use, *_ADVICE[use.purpose], "needs a CPU tensor", evidence, fix)
    for call in trace.of(TaggedCall, _shuffles_with_own_generator):
        if default := _gpu_default_at(trace, call):
            yield Report(
                call,
                "This shuffles with a CPU generator while new tensors go to a GPU. That fails with "
                "\"Expected a 'cuda' device type for generator\"",
                "Pass a generator on the default device, or leave the default alone.",
                "uses a CPU generator",
                [(default.site, "a GPU becomes the default here")],
                partial(_with_generator, call),
            )


def _shuffles_with_own_generator(call: TaggedCall) -> bool:
    asked = call.arguments.value(2, "shuffle")
    if "may-shuffle" in call.api.tags:
        shuffles, generator = type(asked) is Const and bool(asked.value), call.arguments.get(None, "generator")
    else:
        shuffles, generator = "shuffles" in call.api.tags, call.arguments.get(2, "generator")
    return shuffles and generator is None and not call.arguments.is_open


def _gpu_default_at(trace: Trace, call: TaggedCall) -> TaggedCall | None:
    """A later change may undo it before a loader is read, wherever that change is."""
    changes = trace.calls("sets-default")
    lasting = (each for each in changes if not any(precedes(each, other) for other in changes))
    return next((each for each in lasting if _names_gpu(trace, each) and precedes(each, call)), None)


def _names_gpu(trace: Trace, change: TaggedCall) -> bool:
    given = change.arguments.first
    name = given.qualified if type(given) is External else string_of(given) or ""
    return "cuda" in name or any(type(use) is DeviceUse and use.kind == "gpu" for use in trace.at(change.site))


def _copying(trace: Trace, use: HostOnlyUse) -> Proposal | None:
    return propose("Add .cpu()", placement.copy_to_host(trace, use.tensor_at), values.tensor_proof(use.tensor_at))


def _with_generator(call: TaggedCall) -> Proposal | None:
    return propose("Pass a generator on the default device", placement.pass_default_generator(call.site))
