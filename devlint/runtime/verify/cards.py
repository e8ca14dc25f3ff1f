"""Whether fixes move a run to other physical GPUs, which may be someone else's."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

from devlint.runtime.run.events import SourceLine
from devlint.runtime.run.results import Placement


def change_of_card(
    before: Sequence[Placement], after: Sequence[Placement], loads: Collection[SourceLine]
) -> str | None:
    """In words. `loads` are the lines that now load a checkpoint somewhere else.

    Three changes are what fixes are for: a run that used no GPU takes one, a rank keeps off another rank's card, and a
    card that only a checkpoint named is left alone.
    """
    old, new = ([each for each in placements if each.card] for placements in (before, after))
    for node, rank in dict.fromkeys((each.node, each.rank) for each in old):
        own = [each for each in old if (each.node, each.rank) == (node, rank)]
        had, has = _ids(own), _ids(each for each in new if (each.node, each.rank) == (node, rank))
        # Real GPUs do not always tell the line.
        loaded = _ids(each for each in own if loads and (each.place is None or each.place in loads))
        others = _ids(each for each in new if each.node == node) if has else set()
        if has - had or had - has - loaded - others:
            return f"{'it' if rank is None else f'rank {rank}'} uses {_listed(has)} in place of {_listed(had)}"
    return None


def _ids(placements: Iterable[Placement]) -> set[str]:
    return {each.card.id for each in placements if each.card}


def _listed(ids: set[str]) -> str:
    return f"physical GPU{'s' * (len(ids) > 1)} {', '.join(sorted(ids))}" if ids else "no GPU"
