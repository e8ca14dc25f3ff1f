"""The edit for a diagnosis. All are unsafe: one run shows one way in which the line is reached."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from devlint.findings import Fix
from devlint.fixes import following, placement
from devlint.fixes.proposal import Proposal, propose
from devlint.knowledge import load_knowledge
from devlint.runtime.findings.diagnosis import Diagnosis
from devlint.runtime.findings.sightings import Bearing, Sighting
from devlint.runtime.findings.spots import Spot
from devlint.syntax import expressions
from devlint.syntax.parsing import Tree
from devlint.syntax.sites import Site
from devlint.syntax.stack import on_big_stack


class Repairs:
    def __init__(self) -> None:
        self._trees: dict[Path, Tree] = {}
        self._known = load_knowledge([])

    def fix_for(self, diagnosis: Diagnosis, sighting: Sighting) -> Fix | None:
        path = diagnosis.spot.source.path

        def first() -> Proposal | None:
            proposals = filter(None, self._proposals(diagnosis, sighting))
            return next((each for each in proposals if all(edit.span.path == path for edit in each.edits)), None)

        proposal = on_big_stack(first)
        return Fix("unsafe", proposal.message, proposal.edits) if proposal else None

    def _proposals(self, diagnosis: Diagnosis, sighting: Sighting) -> Iterator[Proposal | None]:
        """The best first."""
        mistake = diagnosis.mistake
        if mistake in ("attribute", "layers"):
            yield from self._registrations(diagnosis, sighting)
        elif mistake in ("numpy", "needs-host"):
            yield self._copy_to_host(diagnosis, sighting)
        elif mistake in ("no-device", "network", "elsewhere"):
            yield from self._moves_at_origin(diagnosis, sighting)
            yield self._move_at_meeting(diagnosis, sighting)

    def _registrations(self, diagnosis: Diagnosis, sighting: Sighting) -> Iterator[Proposal | None]:
        for site in filter(None, map(self._site, diagnosis.made)):
            if assignment := following.assignment_of(site, sighting.attribute):
                if diagnosis.mistake == "attribute":
                    yield propose("Register it as a buffer", placement.register_buffer(assignment))
                else:
                    yield propose("Register the layers", placement.register_layers(assignment, self._known))

    def _copy_to_host(self, diagnosis: Diagnosis, sighting: Sighting) -> Proposal | None:
        site = self._site(diagnosis.spot)
        if site is None or not diagnosis.spot.is_exact:
            return None
        bearing = self._bearing(site, sighting)
        return propose("Add .cpu()", following.to_host(site, bearing.strays if bearing else ()))

    def _moves_at_origin(self, diagnosis: Diagnosis, sighting: Sighting) -> Iterator[Proposal | None]:
        making = sighting.misplaced
        # Whoever moved it there had a reason, and what native code made has no call to edit.
        if making is None or making.how in ("moved", "seen") or not diagnosis.made:
            return
        for spot in [diagnosis.spot] if diagnosis.mistake == "network" else diagnosis.made:
            site = self._site(spot) if spot.is_exact else None
            if site is None:
                return
            bearing = self._bearing(site, sighting)
            if device := following.device_at(site, bearing.devices if bearing else None):
                if diagnosis.mistake == "network":
                    yield propose("Move it to the same device", following.moved(site, device))
                else:
                    function = making.trail.function if spot is diagnosis.made[0] else ""
                    yield propose("Make it on the same device", following.made_on(site, function, device, self._known))
            if not following.is_returned(site):  # A helper that knows no device leaves the move to its caller.
                return

    def _move_at_meeting(self, diagnosis: Diagnosis, sighting: Sighting) -> Proposal | None:
        for site in filter(None, map(self._site, diagnosis.failed)):
            bearing = self._bearing(site, sighting)
            edits = bearing and following.moved_where_read(site, bearing.strays, bearing.devices)
            if edits and diagnosis.mistake != "network":
                return propose("Move it to the same device", edits)
        return None

    def _bearing(self, site: Site, sighting: Sighting) -> Bearing | None:
        """Of the function that holds the site, if that was still running."""
        source, found = site.source, []
        for bearing in sighting.bearings:
            if bearing.place.path == source.path and bearing.place.row <= len(source.line_starts):
                start = source.line_starts[bearing.place.row - 1]
                end = source.python.find("\n", start) % (len(source.python) + 1)
                running = self._site(Spot(source, start, end, False, ""))
                if running and running.scope == site.scope:
                    found.append(bearing)
        if not found:
            return None
        # A comprehension has a frame of its own.
        return found[0]._replace(devices=tuple(device for bearing in found for device in bearing.devices))

    def _site(self, spot: Spot) -> Site | None:
        """The expression, or for a spot that is a whole line the first statement that touches it."""
        source = spot.source
        tree = self._trees.get(source.path) or self._trees.setdefault(source.path, Tree(source))
        before = [definition for definition in tree.deferred if definition.start <= spot.start]
        function = before[-1].site if before else None
        roots = [Site(fragment, fragment.module) for fragment in tree.fragments]
        if function and spot.start < function.end:
            roots = [function]
        parts = (part for root in roots for part in expressions.parts(root))
        return following.site_at(parts, spot.start, spot.end, is_exact=spot.is_exact)
