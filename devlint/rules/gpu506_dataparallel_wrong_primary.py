"""A DataParallel network is not on the first of its `device_ids`.

The first forward pass fails with "module must have its parameters and buffers on device cuda:N". Where the IDs come
from an option and the network stays on the default GPU, it works only while they start with 0, and this is a warning.

Bad:

```python
import torch

assert torch.cuda.device_count() >= 3
net = torch.nn.DataParallel(torch.nn.Linear(4, 2), device_ids=[1, 2]).cuda()
```

Good:

```python
import torch

assert torch.cuda.device_count() >= 3
net = torch.nn.DataParallel(torch.nn.Linear(4, 2), device_ids=[1, 2]).cuda(1)
```

No fix: the inputs and the loss usually have to move as well.
"""

from __future__ import annotations

from collections.abc import Iterator

from devlint.rules.common import uses, writes
from devlint.rules.rule import Report, rule
from devlint.tracer.facts import DeviceUse, Wrap
from devlint.tracer.libraries.objects import Tensor
from devlint.tracer.logic.items import Items
from devlint.tracer.logic.values import Const, Symbol, Value, alternatives, integer_of
from devlint.tracer.trace import Trace, coincide


@rule("error")
def check(trace: Trace) -> Iterator[Report]:
    for wrap in trace.of(Wrap):
        first = Const(0) if wrap.ids is None else _first_id(wrap.ids.value)
        move = _last_move(trace, wrap) if _is_single_process(trace, wrap) and first is not None else None
        if move is None or first is None:
            continue
        home = integer_of(move.index.value) if move.index is not None else None if _may_select(trace) else 0
        evidence = [(move.site, f"the network is put on GPU {home} here"), uses.origin_of(first)]
        advice = "Move the network to device_ids[0]."
        if isinstance(first, Const) and home is not None and home != first.value:
            message = f"The network is on GPU {home}, not on GPU {first.value}, so the first forward pass fails"
            yield Report(wrap, message, advice, "wrapped here", evidence)
        elif isinstance(first, Symbol) and home == 0 and not writes.mask_writes(trace):
            message = "The network stays on GPU 0, so the first forward pass fails unless the IDs given start with 0"
            yield Report(wrap, message, advice, "wrapped here", evidence, severity="warning")


def _is_single_process(trace: Trace, wrap: Wrap) -> bool:
    of = wrap.wrapper.library_class
    return of is not None and "one-process" in trace.known.apis[of.qualified].tags


def _first_id(ids: Value) -> Const | Symbol | None:
    """A constant, or an entry of an option. With a single ID, DataParallel moves the network itself."""
    if type(ids) is Items and ids.is_exact:
        first = ids.known[0].value if len(ids.known) > 1 else None
        return first if type(first) is Const and type(first.value) is int else None
    sample = ids.known[0].value if type(ids) is Items and len(ids.known) == 1 else ids
    is_option = isinstance(sample, Symbol) and sample.origin is not None and sample.origin.kind == "option"
    return sample if is_option and isinstance(sample, Symbol) else None


def _last_move(trace: Trace, wrap: Wrap) -> DeviceUse | None:
    inner = wrap.wrapper.inner
    network = {wrap.wrapper, inner, inner.stands_for or inner} if type(inner) is Tensor else {wrap.wrapper, inner}

    def moves_network(use: DeviceUse) -> bool:
        return use.subject is not None and any(value in network for _, value in alternatives(use.subject))

    moves = [
        use
        for use in trace.of(DeviceUse, moves_network)
        if use.api.model != "wrapper" and use.when.context is wrap.when.context and coincide(use, wrap)
    ]
    last = [use for use in moves if use.site == moves[-1].site and use.kind != "cpu"]
    return last[0] if len(last) == 1 and last[0].kind == "gpu" else None


def _may_select(trace: Trace) -> bool:
    return any(
        use.api.role in ("selects", "enters") for use in trace.including_unreachable(DeviceUse)
    ) or uses.mentions_selection(trace)
