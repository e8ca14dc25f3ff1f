"""A mask that the launch line or the scheduler gave is replaced.

Slurm tells a job which GPUs it has by setting `CUDA_VISIBLE_DEVICES`. A script that writes other IDs over it hides
GPUs that the job was granted, or, where the cluster does not confine jobs, takes another user's.

There is no finding for the IDs that the job has anyway, for a script that shares them out among its commands, or for
one that first tests the mask or a variable of Slurm's.

Bad:

```sh
#SBATCH --gres=gpu:1
export CUDA_VISIBLE_DEVICES=3
python train.py
```

Good:

```sh
#SBATCH --gres=gpu:1
python train.py
```

The fix keeps the value as a default, for a run that is given no mask. It is unsafe, since the job then moves to other
cards.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from devlint.fixes import shell
from devlint.fixes.proposal import Proposal, propose
from devlint.jobs.counts import are_first_ids, device_ids
from devlint.jobs.machines import Machines
from devlint.rules.rule import Report, rule
from devlint.syntax.sites import TextRange
from devlint.tracer.launches import ShellMask
from devlint.tracer.trace import Trace


@rule("warning")
def check(trace: Trace) -> Iterator[Report]:
    yield from _in_shell(trace)


def _in_shell(trace: Trace) -> Iterator[Report]:
    masks = [mask for mask in trace.of(ShellMask) if mask.write.is_passed]
    lists = [device_ids(value.text or "") for mask in masks for value in mask.write.values if value.text != ""]
    in_use = None if None in lists else {each for ids in lists for each in ids or ()}
    for mask in masks:
        write, grant = mask.write, mask.write.grant
        if write.is_guarded or mask.script.has_whole_nodes or not (grant or trace.machines.scheduler):
            continue
        constants = filter(None, (device_ids(value.text or "") for value in write.values))
        if not (ids := next((ids for ids in constants if _differs(ids, mask, in_use, trace.machines)), None)):
            continue
        granted = f"{grant.gpus} GPU(s)" if grant and grant.gpus else "GPUs"
        yield Report(
            mask,
            f'{write.name} is set to "{",".join(ids)}" over the mask with which Slurm gives the job its {granted}',
            "Leave the mask to the scheduler.",
            "replaces the scheduler's mask",
            [(TextRange(mask.site.source, grant.start, grant.end), "the GPUs are asked for here")] if grant else [],
            partial(_as_default, mask),
        )


def _differs(ids: tuple[str, ...], mask: ShellMask, in_use: set[str] | None, machines: Machines) -> bool:
    """A confined job's GPUs are numbered from 0. `in_use` has the IDs of all the script's masks, if they are known."""
    grant = mask.write.grant
    if grant is None:
        return not (are_first_ids(ids) and len(ids) == machines.gpus_per_node)
    if grant.gpus is None:
        return not are_first_ids(ids) and (in_use is not None and not are_first_ids(in_use))
    if not all(each.isdigit() and len(each) < 7 and int(each) < grant.gpus for each in ids):
        return True
    leaves_some_idle = in_use is not None and len(in_use) < grant.gpus
    return leaves_some_idle and not mask.script.uses_whole_grant


def _as_default(mask: ShellMask) -> Proposal | None:
    is_plain = not mask.write.is_quoted
    return propose("Keep a mask that is given", shell.assign_by_default(mask.site) if is_plain else None)
