"""The local rank comes only from a flag, which torchrun does not pass.

torchrun sets `LOCAL_RANK` and passes no flag, so every process keeps the default and they all take one GPU, or none.
Since PyTorch 2.0, `torch.distributed.launch` passes `--local-rank`, which argparse does not take for `--local_rank`.
Where a launch line shows that, it is reported even if the flag is never used, and so is a parser with no such option.

Bad:

```python
import argparse

import torch

parser = argparse.ArgumentParser()
parser.add_argument("--local_rank", type=int, default=0)
device = torch.device("cuda", parser.parse_args().local_rank)
```

Good:

```python
import argparse
import os

import torch

parser = argparse.ArgumentParser()
parser.add_argument("--local_rank", "--local-rank", type=int, default=int(os.environ.get("LOCAL_RANK", 0)))
device = torch.device("cuda", parser.parse_args().local_rank)
```

The fix takes the default from `LOCAL_RANK` and accepts both spellings. It is unsafe, since runs under torchrun change.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from devlint.fixes import indices, options
from devlint.fixes.proposal import Proposal, propose
from devlint.rules.common import launches, uses
from devlint.rules.rule import Report, rule
from devlint.tracer.facts import DeviceUse, Option, Parsing, ProcessGroup
from devlint.tracer.libraries.command_line import RANK_FLAGS
from devlint.tracer.logic.values import Space, Symbol
from devlint.tracer.trace import Trace


@rule("warning", exposed_on=("two-ranks",), sees_launches=True)
def check(trace: Trace) -> Iterator[Report]:
    declared = {flag for option in trace.of(Option) for flag in option.flags}
    yield from _without_option(trace)
    for option in trace.of(Option):
        if RANK_FLAGS.isdisjoint(option.flags):
            continue
        started = trace.started
        flag = started.job.rank_flag if started else None
        if started and flag and _is_refused(trace, option, flag):
            yield Report(
                option,
                f"{started.job.launcher} passes {flag}, which this parser does not know, so the script exits at once",
                "Take the default from LOCAL_RANK, and accept both --local_rank and --local-rank.",
                f"{flag} is not accepted",
                [(started.place, "it is started here")],
                partial(_defaulting, trace, option, declared),
                launch="fails",
            )
            continue
        use = next(iter(trace.of(DeviceUse, partial(_carries, flag=option.value))), None)
        if (
            started
            and started.job.sets_local_rank
            and use is None
            and not option.is_required
            and _uses_other_rank(trace)
        ):
            yield launches.fitting(option)
            continue
        is_needed = use is not None or (option.is_required and not option.site.is_conditional)
        if not is_needed and not (option.value.is_tested and trace.of(ProcessGroup)):
            continue
        if trace.libraries & {"deepspeed", "paddle"} or trace.mentions(
            "deepspeed", strings=["LOCAL_RANK", "--deepspeed"]
        ):
            continue
        effect = "the script exits for want of it" if option.is_required else "every process keeps the default"
        launcher = f"{started.job.launcher} passes {flag}" if started and flag else "torchrun sets LOCAL_RANK"
        yield Report(
            option,
            f"The local rank comes only from this flag. {launcher} instead, so under it {effect}",
            "Take the default from LOCAL_RANK, and accept both --local_rank and --local-rank.",
            "LOCAL_RANK is never read",
            [
                (use.site if use else None, "it picks the GPU here"),
                (started.place if started else None, "it is started here"),
            ],
            partial(_defaulting, trace, option, declared),
            launch=None if not (started and started.job.sets_local_rank) else "fits" if flag in declared else "fails",
        )


def _without_option(trace: Trace) -> Iterator[Report]:
    started = trace.started
    flag = started.job.rank_flag if started else None
    # A script may take the flag out of `sys.argv`, or declare it in a way that was not followed.
    if not started or not flag or trace.mentions("argv", strings=[*RANK_FLAGS, "local_rank"]):
        return
    for parsing in trace.of(Parsing)[:1]:
        is_certain = not (parsing.has_unseen_flags or parsing.when.path.conditions or parsing.when.is_caught)
        # argparse takes a flag for any longer one that it begins.
        if parsing.is_strict and is_certain and not any(each.startswith((*RANK_FLAGS,)) for each in parsing.flags):
            yield Report(
                parsing,
                f"{started.job.launcher} passes {flag}, which this parser does not know, so the script exits at once",
                "Declare --local_rank and --local-rank, or start the script with torchrun, which passes neither.",
                f"{flag} is not accepted",
                [(started.place, "it is started here")],
                launch="fails",
            )


def _uses_other_rank(trace: Trace) -> bool:
    return any(uses.unknown_indices(trace, lambda index: index.space in (Space.LOCAL_RANK, Space.GLOBAL_RANK)))


def _is_refused(trace: Trace, option: Option, flag: str) -> bool:
    parsings = trace.of(Parsing, lambda parsing: not parsing.flags.isdisjoint(option.flags))
    return any(parsing.is_strict and flag not in parsing.flags for parsing in parsings)


def _defaulting(trace: Trace, option: Option, declared: set[str]) -> Proposal | None:
    carriers = trace.of(DeviceUse, partial(_carries, flag=option.value))
    is_text = any(use.index and indices.is_concatenated(use.index.site) and use.spelling for use in carriers)
    changes = options.default_from_variable(
        option, "LOCAL_RANK", declared, is_text=is_text and option.value.form == "str"
    )
    return propose("Default to LOCAL_RANK", changes)


def _carries(use: DeviceUse, flag: Symbol) -> bool:
    index = use.index.value if use.index is not None else None
    return isinstance(index, Symbol) and (index.subject is flag or flag in index.depends)
