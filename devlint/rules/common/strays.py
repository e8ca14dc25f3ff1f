"""Tensors that stay on the CPU while the network and its inputs move."""

from __future__ import annotations

from devlint.rules.common.uses import GPU_SWITCHES
from devlint.syntax.nodes import is_scaling
from devlint.syntax.receivers import chained_calls
from devlint.tracer.facts import DefaultDevice, DeviceMix, DiscardedMove
from devlint.tracer.logic import solver
from devlint.tracer.trace import Trace


def meetings(trace: Trace) -> list[DeviceMix]:
    if (
        not trace.of(DeviceMix)
        or trace.including_unreachable(DefaultDevice)
        or trace.mentions("set_default_device", "torch.cuda.FloatTensor')", 'torch.cuda.FloatTensor")')
    ):
        return []
    # The author did try to move these, and GPU501 says why it failed.
    dropped = {move.tensor.made_without_device for move in trace.of(DiscardedMove)}
    return [
        meeting
        for meeting in trace.of(DeviceMix)
        if meeting.cpu_tensor.made_without_device not in dropped
        and not (meeting.partner_may_be_number and is_scaling(meeting.site.node))
        and not _is_moved_afterwards(meeting)
        and solver.holds_whatever_switches([trace.has_gpu], meeting.when.path.conditions, GPU_SWITCHES.search)
    ]


def _is_moved_afterwards(meeting: DeviceMix) -> bool:
    """Whoever writes `(steps * scale).cuda()` knows that both are on the CPU."""
    return any(
        method == "cuda"
        or (method == "to" and "device" in given and not given.startswith(f"{meeting.partner_at.text}."))
        for method, given in chained_calls(meeting.site)
    )
