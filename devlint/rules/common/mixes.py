"""Device mixes: a tensor that stays on the CPU is combined with one that moves with the network."""

from __future__ import annotations

from devlint.fixes import calls
from devlint.knowledge import guesses
from devlint.syntax import expressions
from devlint.syntax.nodes import is_same_code, is_scaling, string_value
from devlint.syntax.sites import Site
from devlint.tracer.facts import DefaultDevice, DeviceMix, DiscardedMove
from devlint.tracer.logic import solver
from devlint.tracer.trace import Trace


def device_mixes(trace: Trace) -> list[DeviceMix]:
    if (
        not trace.of(DeviceMix)
        or trace.including_unreachable(DefaultDevice)
        or trace.mentions(*trace.known.last_names(lambda api: api.model == "default-device"))
    ):
        return []
    # The author did try to move these, and GPU501 says why it failed.
    dropped = {move.tensor.made_without_device for move in trace.of(DiscardedMove)}
    return [
        mix
        for mix in trace.of(DeviceMix)
        if mix.cpu_tensor.made_without_device not in dropped
        and not (mix.partner_may_be_number and is_scaling(mix.site.node))
        and not _is_moved_afterwards(mix)
        and solver.holds_whatever_switches([trace.has_gpu], mix.when.path.conditions, guesses.GPU_SWITCH)
    ]


def _is_moved_afterwards(mix: DeviceMix) -> bool:
    """Whoever writes `(steps * scale).cuda()` knows that both are on the CPU."""
    for call in expressions.chained_calls(mix.site):
        method = expressions.called_name(call)
        device = calls.device_argument(call) if method == "to" else None
        if method == "cuda" or (device is not None and _is_elsewhere(device, mix.partner_at)):
            return True
    return False


def _is_elsewhere(device: Site, partner: Site) -> bool:
    """False for `"cpu"` and for the partner's own `.device`: neither says that the partner is on the CPU."""
    is_partners = any(is_same_code(link.node, partner.node) for link in expressions.chain_links(device))
    return not is_partners and string_value(device.node) != "cpu"
