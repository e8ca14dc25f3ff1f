"""A forked worker uses CUDA after its parent has touched it.

The child fails with "Cannot re-initialize CUDA in forked subprocess". Even `torch.cuda.is_available()` in the parent is
enough. Fork is the default start method on Linux up to Python 3.13. The code often does not reveal the start method,
or which branch a worker takes, so the rule is opt-in.

Bad:

```python
import multiprocessing

import torch


def score(size):
    return torch.ones(size, device="cuda").sum().item()


if __name__ == "__main__":
    assert torch.cuda.is_available()
    with multiprocessing.Pool(2) as pool:
        print(pool.map(score, [1, 2]))
```

Good:

```python
import multiprocessing

import torch


def score(size):
    return torch.ones(size, device="cuda").sum().item()


if __name__ == "__main__":
    assert torch.cuda.is_available()
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        print(pool.map(score, [1, 2]))
```

No fix: spawned workers need their arguments to be picklable.
"""

from __future__ import annotations

from collections.abc import Iterator

from devlint.rules.rule import Report, rule
from devlint.tracer.facts import Fork, Milestone, StartMethod
from devlint.tracer.logic import solver
from devlint.tracer.trace import Trace, coincide, precedes


@rule("error", opt_in=True, needs_callers=True)
def check(trace: Trace) -> Iterator[Report]:
    forks = trace.of(Fork)
    if not forks or any(start.method != "fork" for start in trace.including_unreachable(StartMethod)):
        return
    milestones = trace.of(Milestone)
    # Whoever uses a class may have chosen another start method.
    for fork in (fork for fork in forks if not fork.when.context.is_synthetic_method):
        for use in (use for use in milestones if use.is_work_on_gpu and use.when.context is fork.child):
            if fork.is_deferred and not solver.implies(
                [trace.has_gpu, *fork.when.path.conditions], use.when.path.conditions
            ):
                continue  # A data set often has one branch for its loader's workers, and another.
            touched = next((touch for touch in milestones if _poisons(touch, fork) and coincide(touch, use)), None)
            if touched is not None:
                yield Report(
                    fork,
                    f"This {fork.what} forks after CUDA was touched, and the child uses CUDA. On Linux that fails with "
                    '"Cannot re-initialize CUDA in forked subprocess"',
                    'Use the "spawn" start method, or keep the workers on the CPU.',
                    "forked from here",
                    [(touched.site, "the parent touches CUDA here"), (use.site, "the child uses it here")],
                )
                break


def _poisons(touch: Milestone, fork: Fork) -> bool:
    return touch.name == "driver" and (
        precedes(touch, fork) or (fork.is_deferred and touch.when.context is fork.when.context)
    )
