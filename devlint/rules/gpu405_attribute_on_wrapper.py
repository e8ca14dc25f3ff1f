"""The network's own attribute is read from its DataParallel or DDP wrapper.

A wrapper forwards the call and nothing else, so the read raises `AttributeError`. Often the network is wrapped only
where there are several GPUs, as by Accelerate's `prepare`, and the code works until it gets there. DeepSpeed's and
FSDP's wrappers forward attributes, so `prepare` is left alone in a project whose code or settings ask for either.

Bad:

```python
import torch

net = torch.nn.Linear(4, 2)
if torch.cuda.device_count() > 1:
    net = torch.nn.DataParallel(net)
print(net.in_features)
```

Good:

```python
import torch

net = bare = torch.nn.Linear(4, 2)
if torch.cuda.device_count() > 1:
    net = torch.nn.DataParallel(net)
print(bare.in_features)
```

The fix reads from `.module`. It is unsafe, since a method that is called on the network itself runs on one GPU only,
and DDP does not average its gradients.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from devlint.fixes import calls
from devlint.fixes.proposal import Proposal, propose
from devlint.knowledge import guesses
from devlint.rules.rule import Report, rule
from devlint.syntax import expressions, functions, scopes
from devlint.syntax.nodes import dotted_name
from devlint.syntax.sites import Site
from devlint.tracer.libraries.wrappers import WrapperRead
from devlint.tracer.logic import solver
from devlint.tracer.logic.conditions import ALWAYS
from devlint.tracer.trace import Trace

_FOLLOWED_TESTS = ("", "isinstance", "hasattr", "type")


@rule("error", exposed_on=("two-ranks",))
def check(trace: Trace) -> Iterator[Report]:
    for read in filter(_fails, trace.of(WrapperRead)):
        wrapping = read.wrapping
        occasion = "With several ranks this is" if wrapping.is_prepared else "This can be"
        call = _faulty_call(read)
        yield Report(
            read,
            f"{occasion} a {wrapping.name} wrapper, which has no `{read.name}`, so the read raises AttributeError",
            "Read it from `accelerator.unwrap_model(...)`."
            if wrapping.is_prepared
            else "Read it from the network inside, which is `.module`.",
            "the wrapper is passed here" if call else "read from the wrapper",
            [(wrapping.site, "it is wrapped here"), (read.site, "it is read here")],
            None if call else partial(_unwrapping, trace, read),
            at=call,
            cause=call,
            same_cause=[read.site] if call else (),
            is_moved=call is not None,
            needs_plain_ddp=wrapping.is_prepared,
        )


def _faulty_call(read: WrapperRead) -> Site | None:
    """A helper in another file that takes a network is right in itself."""
    home = read.wrapping.site.source.path
    if read.site.source.path == home or scopes.unchanged_parameter(read.wrapper_at) is None:
        return None
    return next((call for call in reversed(read.when.callers) if call.source.path == home), None)


def _fails(read: WrapperRead) -> bool:
    wrapped, conditions = read.wrapping.when, [*read.when.path.conditions, read.is_wrapped]
    # Of two methods that nothing calls, either may come first.
    if read.when.is_caught or not read.when.context.continues(wrapped.context):
        return False
    if any(subject.name == f"has {read.name}" for condition in conditions for subject in condition.subjects):
        return False
    if _is_guarded_by_call(read.wrapper_at) or _is_assigned_elsewhere(read.site):
        return False
    is_unguarded = solver.holds_whatever_switches(wrapped.path.conditions, conditions, guesses.WRAPPING_SWITCH)
    return is_unguarded and bool(solver.satisfiable_in_full([*wrapped.path.conditions, *conditions]))


def _is_assigned_elsewhere(attribute: Site) -> bool:
    """Another method, which may have run first, puts it on the wrapper."""
    name, scope = dotted_name(attribute.node), attribute.scope
    if not functions.self_name(scope) or not name.startswith(f"{functions.self_name(scope)}."):
        return False
    others = (each for each in functions.function_trees(attribute) if each != scope)
    targets = (target for each in others for part in expressions.parts(each) for target in _targets_of(part))
    return any(
        dotted_name(target.node) == name and functions.function_name(target.scope) != "__init__" for target in targets
    )


def _targets_of(part: Site) -> list[Site]:
    return expressions.assignment_targets(part) if part == part.statement else []


def _is_guarded_by_call(wrapper: Site) -> bool:
    """As in `net.module.f() if is_spread() else net.f()`. Each call has an unknown answer of its own."""
    for test, other_arm in expressions.choices_around(wrapper):
        has_call = any(expressions.called_name(part) not in _FOLLOWED_TESTS for part in expressions.parts(test))
        if has_call and any(expressions.member_read(part) == "module" for part in expressions.parts(other_arm)):
            return True
    return False


def _unwrapping(trace: Trace, read: WrapperRead) -> Proposal | None:
    is_local = read.wrapping.site.scope == read.site.scope and not read.wrapping.is_prepared
    is_certain = is_local and read.is_wrapped is ALWAYS and read.wrapping.site.block.node in read.site.ancestors()
    if not is_certain and any(_has_own_module(each, read.name) for each in trace.methods_named("__init__")):
        return None
    return propose("Read it from the network inside", calls.unwrap(read.wrapper_at, is_certain=is_certain))


def _has_own_module(constructor: Site, wanted: str) -> bool:
    """Its class has both what is read and a part named `module`, and so would be taken for the wrapper."""
    targets = (target for part in expressions.parts(constructor) for target in _targets_of(part))
    members = set(map(scopes.attribute_bound, targets))
    return "module" in members and wanted in {
        *members,
        *map(functions.function_name, functions.methods_beside(constructor)),
    }
