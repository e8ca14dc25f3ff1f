"""Reads entries. OmegaConf fills `${a.b}` in on each read, so it sees whatever was assigned since the load."""

from __future__ import annotations

import re
from collections.abc import Hashable

from devlint.jobs.configuration.tree import DEEPEST
from devlint.tracer.libraries.configuration.objects import Configuration, Template
from devlint.tracer.libraries.state import DeviceState
from devlint.tracer.logic.items import Items
from devlint.tracer.logic.values import Const, Operand, Symbol, Value, for_each
from devlint.tracer.python import mappings, members, sequences, strings

_REFERENCE = re.compile(r"\$\{\s*([\w.\[\]-]+)\s*\}")
_MOST_LOOKUPS = 64


class EntryReader:
    """One read. Its budget ends references that run in a circle or multiply."""

    def __init__(self, t: DeviceState) -> None:
        self._t = t
        self._left = _MOST_LOOKUPS

    def entry(self, table: Configuration, key: Hashable) -> Value:
        return self.resolved(table, members.follow(self._t, mappings.entry(table, Const(key))))

    def resolved(self, table: Configuration, held: Value) -> Value:
        def resolve(value: Value) -> Value:
            if type(value) is Configuration:
                value.parent = table
            elif type(value) is Template and table.manner.interpolates:
                return self._filled(table, value)
            elif type(value) is Items and any(isinstance(item.value, Template | Configuration) for item in value.known):
                known = [item._replace(value=resolve(item.value)) for item in value.known]
                return Items(known, value.is_exact, is_tuple=value.is_tuple, born=value.born)
            return value

        return for_each(held, resolve)

    def select(self, table: Configuration, dotted: str) -> Value:
        value: Value = table
        for key in dotted.replace("[", ".").replace("]", "").split("."):
            value = for_each(value, lambda outer, key=key: self._step(outer, key))  # type: ignore[misc]
        return value

    def _step(self, outer: Value, key: str) -> Value:
        self._left -= 1
        if self._left > 0 and type(outer) is Configuration:
            return self.entry(outer, key)
        is_position = type(outer) is Items and key.isdecimal()
        return sequences.item_at(outer, Const(int(key[:9]))) if is_position else Symbol()

    def _filled(self, table: Configuration, template: Template) -> Value:
        pieces = _REFERENCE.split(template.text)
        if len(pieces) == 1 or any("${" in piece or "\\" in piece for piece in pieces[::2]):
            return template
        parts = [
            Operand(self._referred_to(table, piece), table.site) if position % 2 else piece
            for position, piece in enumerate(pieces)
            if piece
        ]
        if len(parts) == 1 and not isinstance(parts[0], str):
            return parts[0].value
        return strings.built(parts, template.site)

    def _referred_to(self, table: Configuration, reference: str) -> Value:
        """One leading dot means the same table, and each further one goes a level up."""
        dotted = reference.lstrip(".")
        for _ in range(len(reference) - len(dotted) - 1 if dotted != reference else DEEPEST):
            table = table.parent or table
        return self.select(table, dotted)
