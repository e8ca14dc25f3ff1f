"""A project's files, and the ways in which it is started."""

import re
import shlex
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Launch:
    """`command` may start with `NAME=value` words. `first` is a script that runs before it, on the same machine."""

    gpus: int
    command: str = "main.py"
    mask: str | None = None
    procs: int | None = None
    first: str | None = None

    @property
    def variables(self):
        return dict(word.split("=", 1) for word in shlex.split(self.command) if _is_assignment(word))

    @property
    def arguments(self):
        return [word for word in shlex.split(self.command) if not _is_assignment(word)]

    @property
    def commands(self):
        return [[self.first], self.arguments] if self.first else [self.arguments]

    @property
    def flags(self):
        """This machine, as `devlint run` is told of it."""
        mask = [] if self.mask is None else ["--visible", self.mask]
        procs = ["--procs", str(self.procs)] if self.procs else []
        return ["--backend", "virtual", "--gpus", str(self.gpus), *mask, *procs]

    def __str__(self):
        variables = [f"{name}={value}" for name, value in self.variables.items()]
        run = [*variables, "devlint", "run", *self.flags, "--"]
        return " && ".join(shlex.join(run + command) for command in self.commands)


def _is_assignment(word):
    return re.match(r"[A-Z_]+=", word)


@dataclass(frozen=True)
class Program:
    """`outside` holds files that are there for a run but not for devlint, as installed libraries are.

    Each of `fix_commands` is what follows `devlint --fix`, and is tried on a copy of its own.
    `traits` are the choices in which it departs from the plainest program of its rule.
    """

    name: str
    files: dict[str, str]
    launches: tuple[Launch, ...]
    fix_commands: tuple[str, ...] = (".",)
    outside: dict[str, str] = field(default_factory=dict)
    traits: dict[str, str] = field(default_factory=dict)

    @property
    def shape(self):
        """Programs that differ only in their numbers are not distinct."""
        return re.sub(r"\d+", "0", repr(sorted({**self.files, **self.outside}.items())))


def write_files(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text)
