"""A function works only if its tensor argument is on the CPU.

The argument meets a tensor or a layer that the function makes on the CPU, or goes to NumPy. Parsers, plots and collate
functions are meant to work so, and nothing here shows that a caller has a GPU tensor. The rule is therefore opt-in, for
libraries that promise to work on any device. It also reports what is only likely to fail: such a tensor goes to unknown
code or into a list along with the argument, or is returned in its place.

Bad:

```python
import torch


def pad(signal: torch.Tensor):
    return torch.cat([torch.zeros(3), signal])
```

Good:

```python
import torch


def pad(signal: torch.Tensor):
    return torch.cat([torch.zeros(3, device=signal.device), signal])
```

The fixes are those of GPU503 and GPU502.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from devlint.rules.common import conversions, mixes
from devlint.rules.rule import Report, rule
from devlint.tracer.facts import DeviceMix
from devlint.tracer.libraries.objects import Grounds
from devlint.tracer.logic.values import alternatives
from devlint.tracer.trace import Trace

_WHERE = {"call": "they are passed together here", "list": "they share a list here"}


@rule("warning", opt_in=True, needs_cpu_default=True, gives_way_to=("GPU501", "GPU502", "GPU503", "GPU504", "GPU507"))
def check(trace: Trace) -> Iterator[Report]:
    found = mixes.of(trace)
    strays = mixes.strongest_for_each_tensor(filter(_meets_argument, [*found.certain, *found.presumed]))
    for made, mix in strays.items():
        tensor = mix.cpu_tensor
        how = "sent to" if tensor.left and tensor.left.how == "sent" else "made on"
        yield Report(
            mix,
            f"This is {how} the CPU and {'goes with' if mix.doubt in _WHERE else 'meets'} what the caller passes. "
            f"{mixes.FAILURE}",
            "Give it the argument's `device`.",
            f"{how} the CPU",
            [(mix.site, _WHERE.get(mix.doubt or "", "they meet here")), mixes.other_side(mix)],
            None if tensor.left or tensor.move or tensor.attribute else partial(mixes.following, trace, made, mix),
            at=tensor.attribute or made,
        )
    for result in mixes.host_results(trace):
        if result.site not in strays:
            yield Report(
                result,
                "This is made on the CPU and returned, wherever the caller's tensors are",
                "Give it the argument's `device`.",
                "made on the CPU",
                [mixes.other_side(result)],
            )
    for conversion in conversions.to_numpy(trace):
        if conversion.reason.grounds >= Grounds.PARAMETER:
            yield conversions.report(
                trace, conversion, "This tensor comes from the caller. If it is on a GPU, NumPy refuses it"
            )


def _meets_argument(mix: DeviceMix) -> bool:
    left = mix.cpu_tensor.left
    if mix.reason.grounds < Grounds.NETWORK:
        return False
    if left is None or left.how == "network":
        return True
    # `scores.cpu() == labels` is right for labels that are kept on the CPU. What came of the scores is not kept there.
    return left.was_on is not None and any(each in mix.partner_devices for _, each in alternatives(left.was_on))
