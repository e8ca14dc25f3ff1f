"""CUDA is forced with no test, or where an input's device should be followed.

Code that is meant only for GPUs may do this, so the rule is opt-in. Select it for a library, or for a project that
should also run on a laptop. A parameter's default of `"cuda"` counts, and a command-line option's does not. So do the
calls that fail without CUDA, such as `set_device`, `synchronize`, events and a process group on NCCL.

Bad:

```python
import torch


def positions(tokens):
    steps = torch.arange(tokens.shape[1])
    if tokens.is_cuda:
        steps = steps.cuda()
    return steps
```

Good:

```python
import torch


def positions(tokens):
    return torch.arange(tokens.shape[1], device=tokens.device)
```

The unsafe fix follows an input or a device in scope, or else defines one device for the module, and it guards the calls
that need CUDA. Where there is CUDA the program does as before, on the assumptions that the page on porting lists.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from devlint.fixes import leaders, placement
from devlint.fixes.porting import moves
from devlint.fixes.proposal import Proposal, propose
from devlint.rules.common import hardware, ports, uses
from devlint.rules.common.tensors import has_foreign_member
from devlint.rules.rule import Report, rule
from devlint.syntax import expressions, functions, literals, scopes
from devlint.syntax.sites import Site
from devlint.tracer.facts import CodeFact, DeviceUse
from devlint.tracer.libraries.at_hand import MoveBesideGpuTensor
from devlint.tracer.logic.values import Const
from devlint.tracer.trace import Trace


@rule("warning", opt_in=True, needs_callers=True, gives_way_to=("GPU105",), exposed_on=("no-gpu",))
def check(trace: Trace) -> Iterator[Report]:
    yield from _placements(trace)
    once = uses.Once()
    for call, what in ports.cuda_only_calls(trace):
        if _fails_without_gpu(trace, call) and once((call.site, call.when.context.root)):
            yield Report(
                call,
                f"{what} needs CUDA and there is no test, so this fails on a machine without a GPU",
                "Put it under `torch.cuda.is_available()`.",
                "needs a GPU",
                fix=ports.port_if_asked(trace, call),
            )


def _placements(trace: Trace) -> Iterator[Report]:
    once = uses.Once()
    for use in filter(ports.places_on_gpu, trace.including_unreachable(DeviceUse)):
        fix = ports.port_if_asked(trace, use)
        if uses.is_default(use):
            default = _parameter_default(use)
            if default is not None and _fails_without_gpu(trace, use) and once(uses.occasion(use)):
                yield Report(
                    use,
                    "A parameter's default forces CUDA with no test, so this fails on a machine without a GPU",
                    "Default to None and follow an input's device, or choose the default with a fallback.",
                    "needs a GPU",
                    [(default, "the default is set here")],
                    fix,
                    cause=default,
                )
            continue
        leader = _seen_on_gpu(trace, use) if use.index is None and not use.is_from_device_object else None
        if leader is not None and once(uses.occasion(use)):
            yield Report(
                use,
                f"This goes to the current GPU, which need not be the one that `{leader}` is on",
                f"Use `{leader}.device`.",
                "the index is lost here",
                fix=partial(_following, trace, use, leader),
            )
        elif _fails_without_gpu(trace, use) and once(uses.occasion(use)):
            report = Report(
                use,
                "CUDA is forced with no test, so this fails on a machine without a GPU",
                "Follow an input's device, or choose one device with a fallback and use it throughout.",
                "needs a GPU",
                fix=fix,
            )
            yield _where_chosen(trace, use, report)


def _where_chosen(trace: Trace, use: DeviceUse, report: Report) -> Report:
    """Code that uses the device which another file chose is right in itself."""
    source = None if use.api.needs_gpu else moves.written_at(trace, use)
    if source is None or source.source.path == use.site.source.path:
        return report
    evidence = [(use.site, report.label)]
    return replace(
        report, at=source, label="chosen here", evidence=evidence, same_cause=[use.site], is_moved=True, cause=source
    )


def _seen_on_gpu(trace: Trace, use: DeviceUse) -> str | None:
    """A tensor that has passed `is_cuda`: in a test around this line, before an early exit, or in a caller."""
    beside = (fact.variable for fact in trace.at(use.site) if type(fact) is MoveBesideGpuTensor)
    tested = filter(None, (placement.tensor_tested_for_gpu(use.site), *beside))
    return next((name for name in tested if not _holds_switch(trace, use.site, name)), None)


def _holds_switch(trace: Trace, site: Site, name: str) -> bool:
    """Options and networks may have an `is_cuda` of their own, and no `device`."""
    if name == functions.self_name(site.scope) or scopes.lookup(site, f"{name}.is_cuda").bindings:
        return True
    members = {expressions.member_read(read) for read in scopes.lookup(site, name).reads}
    return members == {"is_cuda"} or has_foreign_member(site.scope, name, trace.known)


def _following(trace: Trace, use: DeviceUse, leader: str) -> Proposal | None:
    if not leaders.is_more_than_a_flag(use.site, leader, trace.known):
        return None
    return propose("Follow its device", placement.redirect(use, f"{leader}.device"))


def _fails_without_gpu(trace: Trace, use: CodeFact) -> bool:
    return not use.when.is_unreachable and hardware.runs_without_gpu(trace, use, trusts_kind_tests=True)


def _parameter_default(use: DeviceUse) -> Site | None:
    spelled = use.spelling.value if use.spelling else None
    literal = spelled.site if type(spelled) is Const else use.object_made_at
    return literal if literal is not None and literals.is_in_default(literal) else None
