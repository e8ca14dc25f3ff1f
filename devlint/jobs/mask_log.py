"""Follows each assignment to a mask, to see whether it reaches a program."""

from __future__ import annotations

import re
from collections.abc import Iterable, Set
from dataclasses import replace

from devlint.jobs import slurm
from devlint.jobs.counts import MASKS
from devlint.jobs.expansion import SCHEDULER_VARIABLE
from devlint.jobs.lexer import outside_comments
from devlint.jobs.records import Allocation, MaskWrite, Word
from devlint.jobs.variables import Variables

_MOST_VALUES = 64
_MENTION = re.compile(rf"(?<!\w)(?:(?<=[${{])|(?!\w+\+?=))({'|'.join(MASKS)})\b")


class MaskLog:
    def __init__(self, text: str, offset: int) -> None:
        self.has_unseen_code = False
        """A sourced file may export a mask, or read it."""
        self._text = text
        self._offset = offset
        self._is_guarded = False
        self._writes: dict[tuple[int, int], MaskWrite] = {}

    def note_test(self, names: Iterable[str]) -> None:
        self._is_guarded |= any(name in MASKS or SCHEDULER_VARIABLE.match(name) for name in names)

    def note_write(self, name: str, value: Word, place: tuple[int, int], *, is_quoted: bool, is_alone: bool) -> None:
        new = MaskWrite(name, (), *place, is_quoted, is_alone, False, None, self._is_guarded, None)
        write = self._writes.get(place, new)
        if value not in write.values and len(write.values) < _MOST_VALUES:
            self._writes[place] = replace(write, values=(*write.values, value))

    def note_program(
        self, variables: Variables, grant: slurm.Grant, program: tuple[int, int], *, is_replaced: bool
    ) -> None:
        asked = grant.gpus if grant.by_scheduler else None
        for variable in filter(None, map(variables.get, MASKS)):
            for place in filter(self._writes.__contains__, variable.origins):
                write = self._writes[place]
                if not variable.exported:
                    self._writes[place] = replace(write, missed_by=write.missed_by or program)
                elif not is_replaced:
                    allocation = asked and Allocation(asked.number, True, asked.start, asked.end)
                    self._writes[place] = replace(write, is_passed=True, grant=allocation)

    def writes(self, exported: Set[tuple[int, int]]) -> tuple[MaskWrite, ...]:
        """`exported` has the assignments that are exported at some time."""
        if not any(write.missed_by for write in self._writes.values()):
            return tuple(self._writes.values())
        may_be_exported = self.has_unseen_code or slurm.has_directives(self._text)
        mentions: dict[str, list[int]] = {}
        for start, end in outside_comments(self._text):
            for found in _MENTION.finditer(self._text, start, end):
                mentions.setdefault(found[1], []).append(self._offset + found.start())

        def is_lost(write: MaskWrite) -> bool:
            is_read = any(not write.start <= at < write.end for at in mentions.get(write.name, ()))
            return not (may_be_exported or is_read or (write.start, write.end) in exported)

        return tuple(write if is_lost(write) else replace(write, missed_by=None) for write in self._writes.values())
