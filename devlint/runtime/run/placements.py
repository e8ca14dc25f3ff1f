"""Which rank used which GPU, and whether ranks share one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from devlint.runtime.machines import Card
from devlint.runtime.run.events import Event
from devlint.runtime.run.launch import Run
from devlint.runtime.run.results import Fault, Placement
from devlint.runtime.signatures import SHARED


def ranks_of(events: Sequence[Event]) -> dict[int, int]:
    """By process. A rank's helpers inherit its `RANK`, and count as that rank."""
    ranks = {}
    for event in events:
        if event.kind == "group":
            ranks[event.pid] = event["rank"]
        elif event.kind == "start" and (event["rank"] or "").isdecimal():
            ranks[event.pid] = int(event["rank"])
    return ranks


def card_of(run: Run, event: Event) -> Card | None:
    visible = run.setup.nodes[event.node].visible(event["mask"])
    return visible[event["index"]] if 0 <= event["index"] < len(visible) else None


def placements_in(run: Run) -> list[Placement]:
    """The GPUs that each process used, and the indices that it asked for in vain."""
    ranks = ranks_of(run.events)
    selected = {(event.pid, event["index"]): event for event in run.events if event.kind == "select"}
    found: dict[tuple[int, int], Placement] = {}
    for event in run.events:
        if event.kind == "use" or (event.kind == "select" and card_of(run, event) is None):
            key = event.pid, event["index"]
            stack = event.stack or selected.get(key, event).stack
            place = stack[0] if stack else None
            found[key] = Placement(event.pid, event.node, ranks.get(event.pid), key[1], card_of(run, event), place)
    return sorted(found.values(), key=lambda each: (each.node, each.rank or 0, each.pid, each.index))


def sharing(run: Run, placements: Sequence[Placement]) -> Iterator[Fault | str]:
    """A fault where ranks have no GPU but the same one while another stands idle; a note for milder sharing."""
    for number, node in enumerate(run.setup.nodes):
        on_card: dict[Card, dict[int, Placement]] = defaultdict(dict)
        cards_of: dict[int, set[Card]] = defaultdict(set)
        for placement in placements:
            if placement.node == number and placement.rank is not None and placement.card is not None:
                on_card[placement.card].setdefault(placement.rank, placement)
                cards_of[placement.rank].add(placement.card)
        has_idle_card = not set(node.visible(node.mask)) <= set(on_card)
        for card, users in on_card.items():
            confined = [rank for rank in users if len(cards_of[rank]) == 1]
            if len(confined) > 1 and has_idle_card:
                last = users[confined[-1]]
                message = f"ranks {_listed(confined)} use only physical GPU {card.id}, while another GPU stands idle"
                yield Fault(SHARED, "GPU305", message, (last.place,) if last.place else (), last.rank)
            elif len(users) > 1:
                yield f"ranks {_listed(list(users))} each hold memory on physical GPU {card.id}"


def _listed(ranks: Sequence[int]) -> str:
    return f"{', '.join(map(str, ranks[:-1]))} and {ranks[-1]}"
