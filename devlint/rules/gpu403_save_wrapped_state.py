"""A wrapper's state dict is saved, with every key prefixed `module.`.

It loads only into another wrapper, and a plain network rejects it with "Missing key(s)". Many projects do this on
purpose and strip the prefix when they load, so the rule is opt-in.

Bad:

```python
import torch

net = torch.nn.DataParallel(torch.nn.Linear(4, 2))
torch.save(net.state_dict(), "net.pt")
```

Good:

```python
import torch

net = torch.nn.DataParallel(torch.nn.Linear(4, 2))
torch.save(net.module.state_dict(), "net.pt")
```

The fix saves the state of `.module`. It is unsafe, since code that loads the file may expect the prefix.
There is none if the wrapper also loads a state.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from devlint.rules.common import saves
from devlint.rules.rule import Report, rule
from devlint.tracer.trace import Trace


@rule("warning", opt_in=True)
def check(trace: Trace) -> Iterator[Report]:
    for save in saves.wrapper_saves(trace, only_state=True):
        yield Report(
            save,
            f'The state of a {save.wrapper.name} wrapper is saved. Its keys begin with "module.", so a plain '
            "network rejects it",
            "Save the state dict of `.module`.",
            "saved here",
            [(save.wrapper.made.site, "it is wrapped here"), (save.wrapper_at, "its state is taken here")],
            partial(saves.unwrapping, trace, save),
        )
