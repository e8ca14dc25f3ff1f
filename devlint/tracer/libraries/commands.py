"""Commands run through `os.system`, `subprocess` and their like."""

from __future__ import annotations

import re

from devlint.jobs import read_shell
from devlint.knowledge import UNKNOWN_PART, Api
from devlint.tracer.facts import ChildStart, ShellAssignment
from devlint.tracer.libraries import nvml
from devlint.tracer.libraries.state import DeviceState
from devlint.tracer.logic.items import Items
from devlint.tracer.logic.values import Origin, Symbol, Text, Value
from devlint.tracer.python import strings
from devlint.tracer.python.arguments import Arguments

_SELECTS_GPU = re.compile(r"(?:\s-i\s*|--id[= ])$")
_VERSION = re.compile(r"[0-9.]+$")
_STAND_IN = "${unknown}"


def run(t: DeviceState, api: Api, arguments: Arguments) -> Value:
    site, command = arguments.site, arguments.value(0, "args", "command") or Symbol()
    is_shell = not isinstance(command, Items)
    if type(command) is Items:
        command = strings.built([part for word in command.known for part in (" ", word)][1:], site)
    text = strings.outline(command)
    program = next(iter(text.split()), "")
    if program not in t.known.words["chores"]:
        t.record(ChildStart(site, t.now()))
    if is_shell and "=" in text:
        for assignment in read_shell(text.replace(UNKNOWN_PART, _STAND_IN)).assignments:
            t.record(ShellAssignment(site, t.now(), assignment.name, assignment.value, site, not assignment.used))
    output = Symbol()
    if program == "nvidia-smi":
        _note_selection(t, command, arguments)
        if "--query-gpu" in text and not re.search(r"\s-i|--id", text):
            output.origin = Origin("gpu-table", program, site)
    return output


def starts_child(t: DeviceState, script: str) -> bool:
    """Whether a notebook's shell text runs Python or a script, which may well be what a variable was set for."""
    words = t.known.words
    return any(
        _VERSION.sub("", program) in words["runners"] and words["chore-arguments"].isdisjoint(arguments[:2])
        for program, *arguments in read_shell(script).commands
    )


def _note_selection(t: DeviceState, command: Value, arguments: Arguments) -> None:
    before = ""
    for part in command.parts if type(command) is Text else ():
        if not isinstance(part, str) and _SELECTS_GPU.search(before):
            nvml.query(t, part.value, arguments.site)
        before += part if isinstance(part, str) else strings.outline(part.value)
