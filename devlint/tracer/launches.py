"""Facts from shell text: scripts, and a notebook's `!` lines and `%%bash` cells."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from devlint.index.graph import Index
from devlint.index.scripts import read_block
from devlint.jobs.records import DiscardedMask, Launch, MaskWrite, ShellScript
from devlint.sources.source import ShellBlock, Source
from devlint.syntax.sites import Place, TextRange
from devlint.tracer.facts import Fact, ShellAssignment
from devlint.tracer.python.moments import Moment


@dataclass(frozen=True, eq=False)
class LaunchLine(Fact):
    launch: Launch
    gpus_at: Place
    configured_at: Place | None


@dataclass(frozen=True, eq=False)
class ShellMask(Fact):
    write: MaskWrite
    script: ShellScript


@dataclass(frozen=True, eq=False)
class DiscardingLaunch(Fact):
    discarded: DiscardedMask


def read_shell_blocks(index: Index, source: Source) -> list[Fact]:
    return [fact for block in source.shell_blocks for fact in _read_block(index, source, block)]


def _read_block(index: Index, source: Source, block: ShellBlock) -> Iterator[Fact]:
    script = read_block(index, source, block)
    when = Moment.outside_python(block.start)
    for assignment in script.assignments:
        if assignment.exported or source.kind != "shell":
            place = TextRange(source, assignment.start, assignment.end)
            name_at = TextRange(source, assignment.start, assignment.start + len(assignment.name))
            is_lost = source.kind != "shell" and not assignment.used  # A script may be sourced.
            yield ShellAssignment(place, when, assignment.name, assignment.value, name_at, is_lost)
    for launch in script.launches:
        value = launch.configured
        configured_at = TextRange(index.source(value.path), value.start, value.end) if value else None
        gpus_at = TextRange(source, launch.gpus_start, launch.gpus_end)
        yield LaunchLine(TextRange(source, launch.start, launch.end), when, launch, gpus_at, configured_at)
    for write in script.masks:
        yield ShellMask(TextRange(source, write.start, write.end), when, write, script)
    for discarded in script.discarded_masks:
        yield DiscardingLaunch(TextRange(source, discarded.start, discarded.end), when, discarded)
