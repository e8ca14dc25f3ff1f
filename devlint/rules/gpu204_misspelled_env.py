"""A variable's name is a near miss of a device variable's.

Nothing reads it, so the program runs without an error on GPUs that it was told to leave alone.

Bad:

```python
import os

os.environ["CUDA_VISIBLE_DEVICE"] = "1"
```

Good:

```python
import os

os.environ["CUDA_VISIBLE_DEVICES"] = "1"
```

The fix corrects the name. It is unsafe, since the variable then takes effect.
There is none if the mask would then hide a GPU that the program asks for.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache, partial

from devlint.fixes import spelling
from devlint.fixes.proposal import Proposal, propose
from devlint.knowledge import Knowledge
from devlint.rules.common import commands, writes
from devlint.rules.rule import Report, rule
from devlint.syntax.sites import Place, TextSite
from devlint.tracer.facts import EnvRead, EnvWrite, ShellAssignment
from devlint.tracer.trace import Trace

_SHORTEST_NAME = 14
_MOST_SLIPS = 2


@rule("error")
def check(trace: Trace) -> Iterator[Report]:
    read = {fact.name for fact in trace.including_unreachable(EnvRead)}
    facts: list[EnvWrite | ShellAssignment] = [
        *trace.including_unreachable(EnvWrite),
        *trace.including_unreachable(ShellAssignment),
    ]
    for write in facts:
        meant = None if write.name in read else _meant(write.name, trace.known)
        if meant and write.name not in commands.variables_expanded(write.site):
            listed = write.name_at if isinstance(write.name_at, TextSite) else None
            yield Report(
                write,
                f"Nothing reads {write.name}, so this is silently ignored",
                f"The variable is {meant}.",
                "misspelled",
                [(write.site if listed else None, "the file is loaded here")],
                partial(_renaming, trace, write, listed.range if listed else write.name_at, meant),
                at=listed,
            )


def _renaming(trace: Trace, write: EnvWrite | ShellAssignment, place: Place, meant: str) -> Proposal | None:
    if writes.would_hide_used_gpu(trace, write, meant):
        return None
    return propose("Correct the name", spelling.rename_variable(place, write.name, meant))


def _meant(name: str, known: Knowledge) -> str | None:
    if known.variable(name) or name in known.words["other-variables"] or name.startswith("_"):
        return None
    spelled = re.sub(r"[- .]", "_", name.strip())
    words = spelled.upper().split("_")
    if _is_reworded_mask(words, known):
        return known.masks["cuda"][0][0]
    candidates = [
        real for real, variable in known.variables.items() if len(real) >= _SHORTEST_NAME and variable.deadline
    ]
    slips, nearest = min((_slips(spelled.upper(), real.upper()), real) for real in candidates)
    vendor, _, rest = spelled.upper().partition("_")
    real_vendor, _, real_rest = nearest.upper().partition("_")
    is_other_vendor = rest == real_rest and sorted(vendor) != sorted(real_vendor) and slips > 1
    is_numbered = spelled.startswith(nearest) and spelled[-1].isdigit()
    swapped = set(words) ^ set(nearest.upper().split("_"))
    is_other_hardware = len(swapped) == 2 and swapped <= known.words["hardware-names"]
    return nearest if slips <= _MOST_SLIPS and not (is_other_vendor or is_numbered or is_other_hardware) else None


def _is_reworded_mask(words: list[str], known: Knowledge) -> bool:
    """The three words of CUDA's mask in any order, with synonyms, or with another ending on the adjective."""
    others = [word for word in words if word not in known.words["mask-vendors"] | known.words["mask-nouns"]]
    return (
        len(words) == 3
        and len(others) == 1
        and not any(known.words[kind].isdisjoint(words) for kind in ("mask-vendors", "mask-nouns"))
        and any(others[0][:3] == adjective[:3] for adjective in known.words["mask-adjectives"])
    )


@lru_cache(maxsize=4096)
def _slips(typed: str, meant: str) -> int:
    """The fewest letters added, dropped, changed or swapped. An ending that was left off counts once."""
    if len(typed) >= _SHORTEST_NAME and meant.startswith(typed) and len(meant) - len(typed) <= len("ING"):
        return 1
    if max((Counter(typed) - Counter(meant)).total(), (Counter(meant) - Counter(typed)).total()) > _MOST_SLIPS:
        return len(meant)
    rows = [list(range(len(meant) + 1))]
    for i, letter in enumerate(typed, 1):
        row = [i]
        for j, wanted in enumerate(meant, 1):
            row.append(min(rows[-1][j] + 1, row[-1] + 1, rows[-1][j - 1] + (letter != wanted)))
            if i > 1 and j > 1 and (letter, typed[i - 2]) == (meant[j - 2], wanted):
                row[-1] = min(row[-1], rows[-2][j - 2] + 1)
        rows.append(row)
    return rows[-1][-1]
