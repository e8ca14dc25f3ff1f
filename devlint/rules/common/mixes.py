"""Device mixes: a tensor that stays on the CPU meets one that can be on a GPU."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple, cast

from devlint.fixes import calls, placement
from devlint.fixes.proposal import Proposal, propose
from devlint.fixes.safety import values
from devlint.knowledge import guesses
from devlint.syntax import expressions, functions, scopes
from devlint.syntax.nodes import is_same_code, is_scaling, string_value
from devlint.syntax.sites import Site
from devlint.tracer.facts import CodeFact, DefaultDevice, DeviceMix, DiscardedMove, Fact, HostResult
from devlint.tracer.libraries.at_hand import DeviceOmitted
from devlint.tracer.libraries.objects import Elsewhere, Grounds, Tensor
from devlint.tracer.libraries.placement import places
from devlint.tracer.logic import solver
from devlint.tracer.trace import Trace

FAILURE = 'On a GPU that fails with "Expected all tensors to be on the same device"'


def changes_default(trace: Trace) -> bool:
    """Whether new tensors may go to a GPU by themselves."""
    setters = trace.known.last_names(lambda api: api.model == "default-device")
    return bool(trace.including_unreachable(DefaultDevice)) or trace.mentions(*setters)


def happens_on_gpu(trace: Trace, fact: Fact, reason: Elsewhere) -> bool:
    given = [trace.has_gpu, *reason.given]
    return solver.holds_whatever_switches(given, fact.when.path.conditions, guesses.GPU_SWITCH)


class Mixes(NamedTuple):
    certain: list[DeviceMix]
    presumed: list[DeviceMix]
    """Something that they rest on is only likely."""
    by_omission: list[tuple[DeviceMix, DeviceOmitted]]
    """A call left out `device`. The helper is right in itself."""


def of(trace: Trace) -> Mixes:
    """Those that can happen on a GPU."""
    if of not in trace.shared:
        found = trace.shared[of] = Mixes([], [], [])
        for mix in _possible(trace):
            if _is_presumed(trace, mix):
                found.presumed.append(mix)
            elif omission := _omission_behind(trace, mix):
                found.by_omission.append((mix, omission))
            else:
                found.certain.append(mix)
    return cast("Mixes", trace.shared[of])


def _is_presumed(trace: Trace, mix: DeviceMix) -> bool:
    made = origin(mix.cpu_tensor)
    # What a constructor keeps, the object's owner may replace or move before any method runs.
    is_kept = made is not None and functions.function_name(made.scope) == "__init__"
    is_kept &= mix.when.context.is_synthetic_method and mix.cpu_tensor.attribute is None
    return is_kept or mix.doubt is not None or (mix.reason.is_presumed and not has_evidence(trace, mix))


def has_evidence(trace: Trace, mix: DeviceMix) -> bool:
    """For a partner that is with an argument, or comes of unknown code: the function expects it to be anywhere."""
    model, function = mix.cpu_tensor.dtype_from, mix.when.function
    # A real caller may well have CPU tensors, of any dtype.
    copies_dtype = model is not None and not (model.anchor and model.anchor.holds_in)
    is_argument = mix.reason.anchor is not None and mix.reason.anchor.is_anchor
    places_others = is_argument and function is not None and "device" in function.outline.names
    is_likely = copies_dtype or places_others or mix.reason.is_presumed
    return is_asked(mix, mix.reason) or (is_likely and not is_near_host(trace, mix) and not _is_from_settings(mix))


def _is_from_settings(mix: DeviceMix) -> bool:
    """What an object loads by its settings is where the loader puts it, and no caller chooses that."""
    source = mix.reason.put_at
    if source is None or not guesses.CONFIGURATION.is_whole(functions.parameter_name(source)):
        return False
    return functions.function_name(source.scope) == "__init__"


def is_asked(fact: CodeFact, reason: Elsewhere) -> bool:
    """The function, or the one at which the trace starts, reads the device of that very value."""
    if reason.anchor is None:
        return False
    if not reason.anchor.is_anchor:  # As in `device=self.device`.
        is_sibling = reason.put_at is not None and reason.put_at.scope == fact.site.scope
        return is_sibling and not reason.anchor.unseen.is_read_from_unknown
    return fact.when.function in reason.anchor.asked_in or fact.when.context.root in reason.anchor.asked_in


def is_near_host(trace: Trace, fact: Fact) -> bool:
    """Its function brings things to the CPU, or works with NumPy."""
    function = fact.when.function or fact.when.context.root
    return function is None or not function.outline.names.isdisjoint(trace.known.words["host-names"])


def host_results(trace: Trace) -> list[HostResult]:
    found = trace.of(HostResult, lambda result: result.reason.grounds >= Grounds.NETWORK)
    if not found or changes_default(trace):
        return []
    return [each for each in found if not is_near_host(trace, each) and happens_on_gpu(trace, each, each.reason)]


def _omission_behind(trace: Trace, mix: DeviceMix) -> DeviceOmitted | None:
    """The call that left out the `device` with which the CPU tensor was made, although its caller holds a GPU."""
    made = origin(mix.cpu_tensor)
    device = calls.device_argument(made) if made is not None and expressions.called_name(made) else None
    parameter = scopes.unchanged_parameter(device) if device else None
    if parameter is None:
        return None
    omissions = trace.before(mix, DeviceOmitted, lambda call: call.parameter.node is parameter.parent)
    return next((call for call in reversed(list(omissions)) if any(each.kind != "cpu" for each in call.held)), None)


def _possible(trace: Trace) -> list[DeviceMix]:
    if not trace.of(DeviceMix) or changes_default(trace):
        return []
    # The author did try to move these, and GPU501 says why it failed.
    dropped = {origin(move.tensor) for move in trace.of(DiscardedMove)}
    return [
        mix
        for mix in trace.of(DeviceMix)
        if origin(mix.cpu_tensor) not in dropped
        and not (mix.partner_may_be_number and is_scaling(mix.site.node))
        and (mix.suspect is None or places.seems_tensor(mix.suspect))
        and not mix.when.is_caught
        and not _is_moved_afterwards(mix)
        and happens_on_gpu(trace, mix, mix.reason)
    ]


def origin(tensor: Tensor) -> Site | None:
    return tensor.left.site if tensor.left else tensor.made_without_device or tensor.likely_made_at


def strongest_for_each_tensor(given: Iterable[DeviceMix]) -> dict[Site, DeviceMix]:
    """By the place that makes the tensor or the layer, or that sends it to the CPU."""
    found: dict[Site, DeviceMix] = {}
    for mix in sorted(given, key=lambda mix: (mix.doubt is not None, mix.reason.grounds)):
        if made := origin(mix.cpu_tensor):
            found.setdefault(made, mix)
    return found


def other_side(mix: DeviceMix | HostResult) -> tuple[Site | None, str]:
    is_given = mix.reason.grounds is Grounds.ARGUMENT
    return mix.reason.put_at, "the other comes from here" if is_given else "the other is put on its device here"


def following(trace: Trace, made: Site, mix: DeviceMix) -> Proposal | None:
    leader = placement.leader_of(trace, made, mix.partner_at)
    if leader is None:
        device = placement.device_given_at(mix.reason.put_at, made)
        return propose("Make it on the same device", placement.make_on(made, device, trace.known) if device else None)
    changes = placement.make_on(made, f"{leader}.device", trace.known)
    proof = None if mix.doubt or mix.reason.anchor else values.following_proof(trace, made, leader, mix)
    return propose("Make it on the same device", changes, proof)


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
