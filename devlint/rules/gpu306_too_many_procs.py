"""A launch line starts more processes than it has GPUs.

The surplus ranks die with "invalid device ordinal", often after a long wait in a queue. The GPUs are counted from the
line's mask or from `#SBATCH`.

Bad:

```sh
CUDA_VISIBLE_DEVICES=0,1 torchrun --nproc_per_node=4 train.py
```

Good:

```sh
CUDA_VISIBLE_DEVICES=0,1 torchrun --nproc_per_node=2 train.py
```

No fix: either number may be the wrong one.
"""

from __future__ import annotations

from collections.abc import Iterator

from devlint.rules.rule import Report, rule
from devlint.tracer.facts import LaunchLine
from devlint.tracer.trace import Trace


@rule("error")
def check(trace: Trace) -> Iterator[Report]:
    for launch in trace.of(LaunchLine):
        if launch.processes > launch.gpus > 0:
            yield Report(
                launch,
                f"{launch.launcher} starts {launch.processes} processes on {launch.gpus} GPU(s). The surplus "
                "ranks fail "
                'with "invalid device ordinal"',
                "Start one process for each GPU.",
                f"{launch.processes} processes",
                [(launch.gpus_at, f"{launch.gpus} GPU(s) are given here")],
            )
