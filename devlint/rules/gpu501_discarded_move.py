"""The result of a tensor's `.to()` or `.cuda()` is dropped.

A network moves in place, but a tensor does not: the call returns a copy, and the original stays where it was.

Bad:

```python
import torch

batch = torch.zeros(8)
batch.to("cuda")
```

Good:

```python
import torch

batch = torch.zeros(8)
batch = batch.to("cuda")
```

The fix assigns the result. It is unsafe, since later code may rely on the tensor staying put.
There is none for a tensor that asks for gradients, since its copy gets none, or that goes on to `.numpy()`.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from devlint.fixes import calls, leaders, placement
from devlint.fixes.proposal import Proposal, propose
from devlint.knowledge import Knowledge
from devlint.rules.common import tensors
from devlint.rules.rule import Report, rule
from devlint.syntax import expressions, functions, scopes
from devlint.syntax.nodes import dotted_name
from devlint.syntax.sites import Site
from devlint.tracer.facts import DiscardedMove
from devlint.tracer.trace import Trace


@rule("error")
def check(trace: Trace) -> Iterator[Report]:
    for move in trace.including_unreachable(DiscardedMove):
        if not (move.when.is_protected or move.site.is_shown_by_notebook or _may_be_meant(move, trace.known)):
            yield Report(
                move,
                "A tensor does not move in place. The copy is dropped, and the tensor stays on the device where it was",
                "Assign the result.",
                "has no effect",
                [(move.tensor.made_without_device, "the tensor is made here")],
                None if move.tensor.is_registered else partial(_assigning, move),
            )


def _assigning(move: DiscardedMove) -> Proposal | None:
    made = move.tensor.made_without_device
    if (made and placement.asks_for_gradients(made)) or _goes_to_numpy(move.site):
        return None
    return propose("Assign the result", calls.assign_result(move.site))


def _goes_to_numpy(move: Site) -> bool:
    owner = expressions.receiver(move)
    if owner is None or not dotted_name(owner.node) or expressions.called_name(move) == "cpu":
        return False
    later = (read for read in leaders.reads_of_value(move, dotted_name(owner.node)) if read.start > move.end)
    methods = ([*map(expressions.called_name, expressions.chained_calls(read))] for read in later)
    return any("numpy" in each and "cpu" not in each and "to" not in each for each in methods)


def _may_be_meant(move: DiscardedMove, known: Knowledge) -> bool:
    may_move_in_place = move.tensor.made_without_device is None and tensors.is_used_unlike_tensor(move.site, known)
    # Copying a result to the CPU is a way to wait for it.
    is_wait = expressions.called_name(move.site) == "cpu" and _is_last_use_of_local(move.site)
    return may_move_in_place or is_wait


def _is_last_use_of_local(call: Site) -> bool:
    """Whether the receiver is a variable that its function makes for itself and never mentions again."""
    owner, function = expressions.receiver(call), call.scope
    name = dotted_name(owner.node) if owner else ""
    if not name.isidentifier() or not functions.function_name(function) or expressions.is_in_loop(call):
        return False
    variable = scopes.lookup(call, name)
    is_own = variable.scope == function and variable.bindings[0].role == "assignment"
    return is_own and variable.reads[-1] == owner and not variable.bindings_between(call.end, function.end)
