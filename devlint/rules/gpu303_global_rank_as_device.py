"""The global rank is used as a device index.

The two agree on one node. On the second node the ranks go on counting while the GPUs start again from 0, so the job
fails with "invalid device ordinal" the first time that it is scaled up. A project whose process groups are all on one
machine is left alone.

Bad:

```python
import torch
import torch.distributed as dist

dist.init_process_group("nccl")
device = torch.device("cuda", dist.get_rank())
```

Good:

```python
import os

import torch
import torch.distributed as dist

dist.init_process_group("nccl")
device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
```

The unsafe fix uses the local rank that is in scope, or reads it where a launcher is seen to set it. Else there is none.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from devlint.findings import Edit
from devlint.fixes import calls, indices, ranks
from devlint.fixes.edits import Edits
from devlint.fixes.proposal import Proposal, propose
from devlint.knowledge import Knowledge, guesses
from devlint.rules.common import callers, uses
from devlint.rules.rule import Report, rule
from devlint.syntax import expressions, scopes
from devlint.syntax.nodes import dotted_name, last_name
from devlint.syntax.sites import Site
from devlint.tracer.facts import DeviceUse, EnvWrite, ProcessGroup
from devlint.tracer.logic import solver
from devlint.tracer.logic.values import Origin, Space, Symbol, Value, integer_of
from devlint.tracer.trace import Trace

_RANK_ON_ANOTHER_NODE = 64


@rule("warning", needs_callers=True, gives_way_to=("GPU101",), exposed_on=("two-ranks", "two-nodes"))
def check(trace: Trace) -> Iterator[Report]:
    by_rank: dict[object, list[DeviceUse]] = {}
    for use, index in uses.unknown_indices(trace, lambda index: index.space is Space.GLOBAL_RANK):
        if index.origin is not None and not _is_on_one_node(trace, use, index) and not _is_last_resort(trace, use):
            fault = callers.faulty_call(trace, use)
            file = (fault.call if fault else use.site).source.path
            by_rank.setdefault((index.subject, index.origin, file, use.when.context.root), []).append(use)
    for use, *others in by_rank.values():
        origin = _origin(use)
        is_launched = origin.kind == "variable" or bool(_groups(trace, use))
        report = Report(
            use,
            'The global rank is used as a GPU index. On a second node it is too high, and fails with "invalid '
            'device ordinal"',
            "Use the local rank.",
            "used as an index here",
            uses.index_evidence(use),
            partial(_using_local_rank, trace, [use, *others]),
            same_cause=[other.site for other in others],
            needs_several_nodes=not is_launched and _is_of_process_group(origin, trace.known),
        )
        yield callers.at_faulty_call(trace, use, report)


def _origin(use: DeviceUse) -> Origin:
    assert use.index is not None and isinstance(use.index.value, Symbol) and use.index.value.origin is not None
    return use.index.value.origin


def _is_of_process_group(origin: Origin, known: Knowledge) -> bool:
    return origin.name in known.apis and known.apis[origin.name].model == "group-rank"


def _groups(trace: Trace, use: DeviceUse) -> list[ProcessGroup]:
    return [group for group in trace.of(ProcessGroup) if group.when.context.overlaps(use.when.context)]


def _is_last_resort(trace: Trace, use: DeviceUse) -> bool:
    """The same call takes a rank within the node where there is one, and the global rank only where there is not."""

    def is_within_node(other: DeviceUse) -> bool:
        index = other.index and other.index.value
        is_same_call = other.when.callers == use.when.callers or callers.faulty_call(trace, other) is None
        is_local = isinstance(index, Symbol) and (uses.is_local_rank(index) or index.space is Space.SUBGROUP_RANK)
        return is_same_call and is_local and trace.can_happen(other)

    return any(type(other) is DeviceUse and is_within_node(other) for other in trace.at(use.site))


def _is_on_one_node(trace: Trace, use: DeviceUse, index: Symbol) -> bool:
    groups = _groups(trace, use)
    tests = (test for condition in use.when.path.conditions for test in condition.tests())
    is_bounded = any(
        trace.gpu_count in test.about and not test.about.isdisjoint((index.subject, trace.world_size)) for test in tests
    )
    is_low = not solver.possible_with(use.when.path.conditions, index.subject, _RANK_ON_ANOTHER_NODE)
    return (
        is_bounded
        or is_low
        or any(group.is_single_node for group in groups)
        or (use.when.context.process is not None and not groups)
    )


def _using_local_rank(trace: Trace, group: list[DeviceUse]) -> Proposal | None:
    """One edit where the rank is assigned, if it serves nothing else. Otherwise one at each use."""
    sources = [callers.index_source(trace, use) for use in group]
    if any(use.is_whole_list for use in group) or any(_differs(rival) for each in sources for rival in each.rivals):
        return None
    changes: list[Edit] = []
    for site in dict.fromkeys(_assigned_at(trace, source.site) for source in sources):
        if (replaced := _local_rank(trace, group[0], site)) is None:
            return None
        changes += replaced
    places = [source.place for source in sources]
    return propose("Use the local rank", list(dict.fromkeys(changes)), replaces_value=True, concerns=places)


def _differs(rival: Value) -> bool:
    """From the global rank, and from the 0 of a run with no launcher."""
    return rival.space is not Space.GLOBAL_RANK if isinstance(rival, Symbol) else integer_of(rival) != 0


def _assigned_at(trace: Trace, index: Site) -> Site:
    name = dotted_name(index.node)
    variable = scopes.lookup(index, name) if name.isidentifier() else None
    if variable is None or variable.scope is None or len(variable.bindings) != 1:
        return index
    target = variable.bindings[0].site
    # A variable that is named for the global rank should go on holding it.
    is_free = callers.serves_only_as_device(trace, target) and (guesses.LOCAL_RANK(name) or not guesses.RANK(name))
    is_compared = any(map(expressions.is_compared, variable.reads))
    return (expressions.assigned_value(target) if is_free and not is_compared else None) or index


def _local_rank(trace: Trace, use: DeviceUse, site: Site) -> Edits:
    origin, known = _origin(use), trace.known
    twin, member = _local_twin(origin, known), origin.name.rpartition(".")[2]
    if twin and member in (expressions.called_name(site), last_name(site.node)):
        return calls.rename(site, twin)
    rank = ranks.in_scope(
        trace, site, known.variables[origin.name].launcher if origin.name in known.variables else "torchrun"
    )
    if rank is not None and any(rank.text == dotted_name(part.node) for part in expressions.parts(site)):
        return None  # It is named for the local rank, and holds the global one.
    if rank is None and (variable := _variable_of_launcher(trace, use)):
        rank = ranks.read_rank(site, variable)
    replaced = rank and indices.set_expression(site, rank.text)
    return replaced and rank and [*rank.imports, *replaced]


def _local_twin(origin: Origin, known: Knowledge) -> str | None:
    """The name of the function or attribute that a library with its own launcher has for the local rank."""
    if origin.name not in known.apis or _is_of_process_group(origin, known):
        return None
    local = (api.name.rpartition(".") for api in known.apis.values() if api.returns == "local-rank")
    return next((name for module, _, name in local if module == origin.name.rpartition(".")[0]), None)


def _variable_of_launcher(trace: Trace, use: DeviceUse) -> str | None:
    """The one that holds the local rank, if the program is seen to be started by a launcher that sets it."""
    variables, origin, groups = trace.known.variables, _origin(use), _groups(trace, use)
    # A program that sets the launcher's variables itself, or starts its own workers, has no launcher.
    sets_them = any(write.name in variables and variables[write.name].launcher for write in trace.of(EnvWrite))
    if sets_them or use.when.context.process:
        return None
    if origin.name in variables:
        launcher = variables[origin.name].launcher
    elif _is_of_process_group(origin, trace.known) and groups and all(group.rank_at is None for group in groups):
        launcher = "torchrun"
    else:
        return None
    return next(
        (name for name, each in variables.items() if (each.launcher, each.holds) == (launcher, "local-rank")), None
    )
