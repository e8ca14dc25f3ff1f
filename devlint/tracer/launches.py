"""Facts from shell text: scripts, and a notebook's `!` lines and `%%bash` cells."""

from __future__ import annotations

from collections.abc import Iterator

from devlint.jobs import read_shell
from devlint.sources.source import ShellBlock, Source
from devlint.syntax.sites import TextRange
from devlint.tracer.facts import Fact, LaunchLine, ShellAssignment
from devlint.tracer.python.moments import Moment


def read_shell_blocks(source: Source) -> list[Fact]:
    return [fact for block in source.shell_blocks for fact in _read_block(source, block)]


def _read_block(source: Source, block: ShellBlock) -> Iterator[Fact]:
    script = read_shell(source.shell_text(block), block.start)
    when = Moment.outside_python(block.start)
    for assignment in script.assignments:
        if assignment.exported or source.kind != "shell":
            place = TextRange(source, assignment.start, assignment.end)
            name_at = TextRange(source, assignment.start, assignment.start + len(assignment.name))
            is_lost = source.kind != "shell" and not assignment.used  # A script may be sourced.
            yield ShellAssignment(place, when, assignment.name, assignment.value, name_at, is_lost)
    for launch in script.launches:
        if launch.processes is not None and launch.gpus is not None:
            gpus_at = TextRange(source, launch.gpus_start, launch.gpus_end)
            place = TextRange(source, launch.start, launch.end)
            yield LaunchLine(place, when, launch.launcher, launch.processes, launch.gpus, gpus_at)
