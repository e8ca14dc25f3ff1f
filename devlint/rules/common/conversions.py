"""Tensors that go to NumPy."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from devlint.fixes import calls, placement
from devlint.fixes.proposal import Proposal, propose
from devlint.fixes.safety import values
from devlint.rules.common import mixes, tensors
from devlint.rules.rule import Report
from devlint.syntax import expressions
from devlint.tracer.facts import NumpyConversion
from devlint.tracer.libraries.objects import Grounds, Tensor
from devlint.tracer.trace import Trace


def to_numpy(trace: Trace) -> Iterator[NumpyConversion]:
    for conversion in trace.of(NumpyConversion, lambda each: not each.when.is_protected):
        is_other = not conversion.tensor.is_certain and tensors.is_used_unlike_tensor(conversion.site, trace.known)
        if not is_other and mixes.happens_on_gpu(trace, conversion, conversion.reason):
            yield conversion


def report(trace: Trace, conversion: NumpyConversion, message: str) -> Report:
    reason = conversion.reason
    origin = "it comes from here" if reason.grounds is Grounds.ARGUMENT else "it is put on the device here"
    evidence = [(reason.put_at, origin)]
    fix = partial(_copy, trace, conversion)
    return Report(conversion, message, "Call .cpu() first.", "needs a CPU tensor", evidence, fix)


def _copy(trace: Trace, conversion: NumpyConversion) -> Proposal | None:
    if (given := conversion.argument) is not None:
        return propose("Add .cpu()", placement.copy_to_host(trace, given.site) if type(given.value) is Tensor else None)
    owner = expressions.receiver(conversion.site)
    return propose(
        "Add .cpu()", calls.insert_method(conversion.site, "cpu()"), values.tensor_proof(owner) if owner else None
    )
