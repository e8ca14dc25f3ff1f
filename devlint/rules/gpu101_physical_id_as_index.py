"""A physical GPU ID is used as a device index.

`CUDA_VISIBLE_DEVICES=2,3` renumbers the cards: the process sees them as 0 and 1. So an ID that is read from the mask or
written to it, or that comes from Slurm, Ray or GPUtil, is a valid index only while the mask is `0,1,...`. Under any
other it fails with "invalid device ordinal", or picks the wrong card.

One shell variable that is both the mask and the script's index is reported on the launch line.

Bad:

```python
import os
import sys

card = sys.argv[1]
os.environ["CUDA_VISIBLE_DEVICES"] = card

import torch

device = torch.device(f"cuda:{card}")
```

Good:

```python
import os
import sys

card = sys.argv[1]
os.environ["CUDA_VISIBLE_DEVICES"] = card

import torch

device = torch.device("cuda:0")
```

The fix uses the ID's position in the mask and keeps its other uses. It is safe where that mask is certainly in force,
with no unknown code before the use, and the index is its only entry or goes through all of them. There is none if the
write is late, for then the index is what really picks the card.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from devlint.fixes import indices, texts
from devlint.fixes.edits import Edits
from devlint.fixes.proposal import Proposal, propose
from devlint.fixes.safety import renumbering, values
from devlint.knowledge import guesses
from devlint.rules.common import callers, uses, writes
from devlint.rules.rule import Report, rule
from devlint.syntax.sites import Site, TextSite
from devlint.tracer.facts import DeviceUse, EnvRead, EnvWrite
from devlint.tracer.logic import solver
from devlint.tracer.logic.values import Const, Space, Symbol, string_of
from devlint.tracer.trace import Trace, coincide


@rule("error", exposed_on=("scheduled",), sees_launches=True)
def check(trace: Trace) -> Iterator[Report]:
    found = list(_physical_indices(trace))
    by_call: dict[Site, list[tuple[DeviceUse, Const | Symbol, EnvWrite | None]]] = {}
    for each in found:
        by_call.setdefault(each[0].site, []).append(each)
    for use, index, write in found:
        evidence = uses.index_evidence(use)
        if write is not None:
            evidence.insert(1, (write.site, f"it is written to {write.name} here"))
        late = writes.missed_deadline(trace, write) if write else None
        assert use.index is not None
        # A script that writes one setting to the mask and uses it as an index is itself wrong, whatever the setting.
        is_own_mask = write is not None and not isinstance(write.site, TextSite)
        is_outside = callers.written_outside(use) is not None and not is_own_mask
        fix = partial(_renumbering_text if is_outside else _renumbering, trace, use, index, write)
        beside = by_call[use.site]
        if not is_outside and len({other.argument for other, _, _ in beside}) > 1:
            fix = partial(_renumbering_call, trace, beside)
        report = Report(
            use,
            "A physical GPU ID is used as an index. The mask renumbers the visible GPUs from 0, so with a mask such as "
            '"2" this fails with "invalid device ordinal"' + (", as soon as the mask is set in time" if late else ""),
            "Use the ID's position in the mask: 0 for the first, 1 for the second.",
            "used as an index here",
            evidence,
            None if late else fix,
            cause=index.site if isinstance(index, Const) else use.index.site,
        )
        yield report if is_own_mask and callers.written_outside(use) else callers.at_faulty_call(trace, use, report)


def _physical_indices(trace: Trace) -> Iterator[tuple[DeviceUse, Const | Symbol, EnvWrite | None]]:
    masks = writes.mask_writes(trace)
    for use, index in uses.unknown_indices(trace, lambda index: masks or index.space is Space.PHYSICAL):
        # A value named like a device may be "cuda" or "cpu". It holds an ID for certain if one was cut from it.
        is_device = use.kind != "gpu" and (
            guesses.DEVICE(index.name) or "cuda" in (string_of(index.subject.default) or "")
        )
        candidates = filter(_is_cut_from_device, masks) if is_device else masks
        write = next((write for write in candidates if _holds(write, index) and _is_in_force(trace, write, use)), None)
        if write is not None and isinstance(write.site, TextSite) and _is_guarded(trace, use, index):
            continue
        if write is not None or (
            index.space is Space.PHYSICAL and not is_device and not _checks_for_mask(trace, use, index)
        ):
            yield use, index, write
    for use, constant, number in uses.constant_indices(trace):
        for write in masks:
            is_same_literal = any(
                type(part) is Const and part.site == constant.site for part in writes.ingredients(write.value)
            )
            ids = writes.visible_ids(write) or []
            is_wrong = str(number) in ids and number >= len(ids) and not constant.is_default
            is_wrong |= (
                isinstance(constant.site, TextSite) and str(number) in ids and not isinstance(write.site, TextSite)
            )
            if is_same_literal and is_wrong and _is_in_force(trace, write, use):
                yield use, constant, write


def _is_guarded(trace: Trace, use: DeviceUse, index: Symbol) -> bool:
    """Whether the script keeps an ID from its use, when the launch line has made that ID the whole mask."""
    if use.is_whole_list or index.is_entry:
        return use.when.is_protected
    may_be_given = solver.satisfiable([*use.when.path.conditions, index.test("is-true")])
    return use.when.is_protected or not may_be_given or not trace.can_run_with(use, gpus=1)


def _is_cut_from_device(write: EnvWrite) -> bool:
    return any(isinstance(part, Symbol) and part.is_number_in_device for part in writes.ingredients(write.value))


def _holds(write: EnvWrite, index: Symbol) -> bool:
    for part in writes.ingredients(write.value):
        if isinstance(part, Symbol) and part.shares_ids_with(index):
            is_identity = (index.whole or index).counts_from_zero and part.subject is not index.subject  # "0,1,2"
            is_list_itself = part.is_joined and index.whole is None
            return not is_identity and not is_list_itself
    return False


def _is_in_force(trace: Trace, write: EnvWrite, use: DeviceUse) -> bool:
    comes_after = write.when.order > use.when.order and write.when.context.overlaps(use.when.context)
    is_replaced = isinstance(write.site, TextSite) and any(
        other.site != write.site and coincide(other, use) for other in writes.mask_writes(trace)
    )
    is_replaced |= writes.may_be_replaced(trace, write, use)
    return not comes_after and not is_replaced and coincide(write, use)


def _checks_for_mask(trace: Trace, use: DeviceUse, index: Symbol) -> bool:
    """A function that reads the mask before it uses an ID from Slurm or the like is taken to translate that ID."""
    reads = trace.before(use, EnvRead, lambda read: trace.known.is_mask(read.name))
    is_from_mask = index.origin is not None and index.origin.kind == "mask"
    return not is_from_mask and any(read.when.function is use.when.function for read in reads)


def _renumbering_text(trace: Trace, use: DeviceUse, index: Const | Symbol, write: EnvWrite | None) -> Proposal | None:
    word, written = callers.written_outside(use), write.sole_unknown if write else None
    is_whole_mask = isinstance(index, Symbol) and written is not None and written.subject is index.subject
    changes = texts.set_index(word, 0, is_unknown=True) if word and is_whole_mask and not use.is_whole_list else None
    return propose("Use its position in the mask", changes)


def _renumbering_call(trace: Trace, found: list[tuple[DeviceUse, Const | Symbol, EnvWrite | None]]) -> Proposal | None:
    """A wrapper's `device_ids` and its `output_device` have to agree."""
    first = {use.argument: (use, index, write) for use, index, write in reversed(found)}
    parts = [_renumbering(trace, *each) for each in first.values()]
    changes = None if None in parts else [edit for part in parts if part for edit in part.edits]
    return propose("Use their positions in the mask", changes, replaces_value=True, concerns=[found[0][0].site])


def _renumbering(trace: Trace, use: DeviceUse, index: Const | Symbol, write: EnvWrite | None) -> Proposal | None:
    if write is not None and _is_cut_from_device(write) and use.kind != "gpu":
        return None  # The same value also stands for the CPU.
    site, place, rivals = callers.index_source(trace, use)
    others = (other for other in rivals if isinstance(other, Symbol))
    if isinstance(index, Symbol) and use.api.model != "wrapper" and not all(map(index.shares_ids_with, others)):
        return None  # The same expression is right for some other caller or branch.
    is_of_list = isinstance(index, Symbol) and (use.is_whole_list or index.is_entry)
    changes = None if is_of_list and values.is_list_changed(trace, site) else _position(use, site, index, write)
    if changes is not None:
        proof = renumbering.position_proof(trace, use, write, rivals) if place == use.site else None
        return propose("Use its position in the mask", changes, proof, replaces_value=True, concerns=[place])
    origin = index.origin if isinstance(index, Symbol) else None
    variable = write.name if write else origin.name if origin and origin.kind == "mask" else None
    looked_up = indices.look_up_in_mask(site, variable) if variable and not use.is_whole_list else None
    return propose("Look its position up in the mask", looked_up, replaces_value=True, concerns=[place])


def _position(use: DeviceUse, site: Site, index: Const | Symbol, write: EnvWrite | None) -> Edits:
    if isinstance(index, Const):
        ids = (writes.visible_ids(write) if write else None) or []
        return (
            indices.set_positions(site) if use.is_whole_list else indices.set_number(site, ids.index(str(index.value)))
        )
    written = write.sole_unknown if write else None
    if index.is_reordered or (write is not None and (written is None or written.is_reordered)):
        return None
    if written is not None and written.is_entry and written.splits == index.splits:
        is_same = not use.is_whole_list and (written.subject is index.subject or written.picks == index.picks)
        return indices.set_number(site, 0) if is_same else None
    if use.is_whole_list:
        return indices.set_positions(site)
    if not index.is_entry:
        return indices.set_number(site, 0)  # A mask that serves as one index has one entry.
    if picks := index.picks[len(written.picks) if written else 0 :]:
        return indices.set_number(site, picks[0]) if picks[0] >= 0 else None
    return indices.use_subscript(site) or indices.use_loop_position(site)
