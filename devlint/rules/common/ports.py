"""What keeps a program from running without CUDA, and the fix for each kind."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from devlint.fixes.edits import Edits
from devlint.fixes.porting import asking, guards, moves
from devlint.fixes.proposal import Proposal, propose
from devlint.rules.common import uses
from devlint.syntax import expressions, scopes
from devlint.syntax.sites import Site
from devlint.tracer.facts import CodeFact, DeviceUse, LegacyTypeNamed, TaggedCall
from devlint.tracer.logic.values import Const, integer_of, string_of
from devlint.tracer.trace import Trace


def places_on_gpu(use: DeviceUse) -> bool:
    if "opens-device" in use.api.tags:
        return use.kind == "gpu" and not use.when.is_protected and not use.follows_tensor
    return uses.needs_gpu(use) and use.api.role == "places" and use.api.model != "wrapper"


def cuda_only_calls(trace: Trace) -> Iterator[tuple[CodeFact, str]]:
    """Each with what to call it in a message. A failure that the function catches is its test."""
    for use in trace.including_unreachable(DeviceUse):
        if use.api.framework == "torch" and _is_cuda_only(use) and not use.when.is_protected:
            yield use, "`device_ids`" if use.api.model == "wrapper" else _quoted(use.api.name)
    for call in trace.including_unreachable(TaggedCall):
        if call.when.is_protected:
            continue
        if "cuda-only" in call.api.tags or _sets_cuda_type(call):
            yield call, _quoted(call.api.name)
        elif "converts-for-gpu" in call.api.tags:
            yield call, "Training with `SyncBatchNorm`"
        elif _gpu_backend(trace, call):
            yield call, "The NCCL back end"
        elif _gpu_locations(call):
            yield call, "This `map_location`"
    for named in trace.including_unreachable(LegacyTypeNamed):
        if not named.when.is_protected and _is_converted_to(named.site):
            yield named, _quoted(named.api.name)


def _quoted(name: str) -> str:
    return f"`{name}`"


def _is_cuda_only(use: DeviceUse) -> bool:
    api, index = use.api, integer_of(use.index.value) if use.index else None
    if api.model == "wrapper" or api.role in ("enters", "names"):
        is_bound = api.role == "places" or (api.role == "enters" and ".cuda." in api.name) or "sets-default" in api.tags
        return (
            is_bound and use.kind == "gpu" and (index or 0) >= 0 and not use.follows_tensor and not uses.is_default(use)
        )
    # These refuse the device of a tensor that is on the CPU.
    needs_gpu = uses.needs_gpu(use) or (api.needs_gpu and use.follows_tensor)
    return api.role in ("selects", "queries") and needs_gpu and ".cuda." in api.name


def _sets_cuda_type(call: TaggedCall) -> bool:
    return "sets-default" in call.api.tags and not call.api.role and ".cuda." in (string_of(call.arguments.first) or "")


def _gpu_backend(trace: Trace, call: TaggedCall) -> Site | None:
    given = call.arguments.get(0, "backend") if "takes-backend" in call.api.tags else None
    if given is None or type(given.value) is not Const or given.value.value not in trace.known.words["gpu-backends"]:
        return None
    return given.site


def _gpu_locations(call: TaggedCall) -> Site | None:
    given = call.arguments.get(call.api.position, *call.api.keywords) if "maps-locations" in call.api.tags else None
    return given.site if given and guards.maps_to_gpu(given.site) else None


def _is_converted_to(tensor_type: Site) -> bool:
    """Naming such a type is no fault, nor is a comparison with it. A call of it is a placement."""
    targets = expressions.assignment_targets(tensor_type)
    holders = (target for target in targets if expressions.assigned_value(target) == tensor_type)
    takers = map(expressions.call_given, [tensor_type, *(read for each in holders for read in scopes.reads_of(each))])
    return any(call and expressions.called_name(call) in ("type", "set_default_tensor_type") for call in takers)


def port_if_asked(trace: Trace, need: CodeFact) -> Callable[[], Proposal | None] | None:
    """A port rests on a survey of the whole project. Without one, a report is spared resting on all of its file."""
    return None if trace.traits is None else partial(_port, trace, need)


def _port(trace: Trace, need: CodeFact) -> Proposal | None:
    if type(need) is DeviceUse and (places_on_gpu(need) or need.api.returns):
        return propose("Stop forcing CUDA", moves.port(trace, need))
    return propose("Do this only where there is CUDA", _guarded(trace, need))


def _guarded(trace: Trace, need: CodeFact) -> Edits:
    site = need.site
    if type(need) is LegacyTypeNamed:
        return moves.legacy_type(trace, need, site)
    assert isinstance(need, DeviceUse | TaggedCall)
    api = need.api
    if api.framework != "torch" or not _may_ask(trace, need):
        return None
    if type(need) is TaggedCall and (backend := _gpu_backend(trace, need)):
        is_written = backend in expressions.arguments(site)
        return guards.without_gpu_arguments(trace, site, backend) if is_written else None
    if api.model == "wrapper":
        return guards.without_gpu_arguments(trace, site)
    if type(need) is TaggedCall and (locations := _gpu_locations(need)):
        return guards.load_to_cpu(locations) if locations in expressions.arguments(site) else None
    if "converts-for-gpu" in api.tags:
        return guards.skip_conversion(trace, site, expressions.argument(site, 0, "module"))
    return guards.enter_no_gpu(site) if api.role == "enters" else guards.guard(trace, site, api)


def _may_ask(trace: Trace, need: DeviceUse | TaggedCall) -> bool:
    """Most of these calls start the driver themselves."""
    api = need.api
    starts_driver = "driver" in (*api.reaches, *api.reaches_on_gpu) or api.role == "enters"
    starts_driver |= api.model in ("process-group", "wrapper") or bool(trace.milestone_before(need, ["driver"]))
    return not asking.is_compiled(trace, need.site) if starts_driver else asking.may_ask_at(trace, need.site, need)
