"""The programs that run the rest of their command line, and what each does to its environment."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from devlint.jobs.launchers import may_launch, program_name
from devlint.jobs.values import UNKNOWN, Field

SHELLS = frozenset({"bash", "dash", "ksh", "sh", "zsh"})


class Prefix(NamedTuple):
    """Options are named by patterns. One that is in neither `switches` nor `valued` takes any word but a program."""

    subcommands: tuple[str, ...] = ()
    switches: str = ""
    valued: str = ""
    operands: int = 0
    """The words between its options and the program: a duration, an image."""
    takes_assignments: bool = False
    inherits: bool = True
    """The program gets the script's variables, unless an option of `toggles_inheritance` is given."""
    toggles_inheritance: str = ""
    sets: str = ""
    unsets: str = ""
    folder: str = ""
    is_elsewhere: bool = False
    """The program runs in another folder, and outside the scheduler's grant."""
    gpus: str = ""
    renames: str = ""
    """A variable with this before its name is passed without it."""


_CONDA = Prefix(("run",), "--no-capture-output|--live-stream|-v", "-[np]|--name|--prefix", folder="--cwd")
_DOCKER = Prefix(
    ("run", "exec"),
    "-[ditPq]+|--(?:rm|detach|interactive|tty|init|privileged|read-only|publish-all|quiet|oom-kill-disable)",
    "-.*",
    operands=1,
    inherits=False,
    sets="-e|--env",
    folder="-w|--workdir",
    is_elsewhere=True,
    gpus="--gpus",
)
_APPTAINER = Prefix(
    ("exec", "run"),
    "-[cCefpuw]+|--(?:nv|nvccli|rocm|cleanenv|compat|contain|containall|fakeroot|no-home|userns|writable(?:-tmpfs)?)",
    "-[BHoSW]|--(?:bind|home|mount|overlay|scratch|workdir)",
    operands=1,
    toggles_inheritance="-[cfpuw]*[Ce][cCefpuw]*|--(?:cleanenv|compat|containall)",
    sets="--env",
    folder="--pwd|--cwd",
    renames="(?:APPTAINER|SINGULARITY)ENV_",
)
_MPI = Prefix(valued="-n|-np|--np|-H|--host|--hostfile", sets="-x", folder="--?wdir")
PREFIXES = {
    "apptainer": _APPTAINER,
    "command": Prefix(switches="-p", valued="-[vV]"),
    "conda": _CONDA,
    "docker": _DOCKER,
    "env": Prefix(
        takes_assignments=True, toggles_inheritance="-i?|--ignore-environment", unsets="-u|--unset", folder="-C|--chdir"
    ),
    "exec": Prefix(),
    "hatch": Prefix(("run",)),
    "horovodrun": _MPI,
    "ionice": Prefix(),
    "mamba": _CONDA,
    "micromamba": _CONDA,
    "mpiexec": _MPI,
    "mpirun": _MPI,
    "nice": Prefix(),
    "nohup": Prefix(),
    "numactl": Prefix(),
    "nvidia-docker": _DOCKER,
    "pdm": Prefix(("run",)),
    "pipenv": Prefix(("run",)),
    "pixi": Prefix(("run",), valued="-e|--environment"),
    "podman": _DOCKER,
    "poetry": Prefix(("run",)),
    "screen": Prefix(valued="-[A-Za-z]*S"),
    "setsid": Prefix(switches="-.*"),
    "singularity": _APPTAINER,
    "srun": Prefix(valued="-[AJp]|--(?:account|job-name|partition|container-\\w+)", folder="-D|--chdir"),
    "stdbuf": Prefix(),
    "sudo": Prefix(valued="-[ug]", takes_assignments=True, inherits=False, toggles_inheritance="-E|--preserve-env"),
    "taskset": Prefix(switches="-.*", operands=1),
    "time": Prefix(),
    "timeout": Prefix(switches="--foreground|--preserve-status|-v", operands=1),
    "uv": Prefix(("run",), valued="-p|--(?:python|with|extra|group|package|project)", folder="--directory"),
}


class Unwrapped(NamedTuple):
    options: list[tuple[str, Field]]
    """Each value has the place of its whole option. An assignment has the name `=`."""
    command: Sequence[Field]


def unwrap(prefix: Prefix, arguments: Sequence[Field]) -> Unwrapped | None:
    """`arguments` follow the prefix's name. None where it is used for something else, as in `conda install`."""
    options: list[tuple[str, Field]] = []
    subcommands, operands, is_lost, at = prefix.subcommands, prefix.operands, False, 0
    while at < len(arguments):
        field, text = arguments[at], arguments[at].text
        following = arguments[at + 1] if at + 1 < len(arguments) else None
        if text.startswith("-"):
            name, equals, _ = text.partition("=")
            value = field.without_first(len(name) + len(equals))
            if not equals and following and _takes(prefix, name, following):
                value, at = following._replace(start=min(field.start, following.start)), at + 1
            options.append((name, value))
        elif subcommands:
            if text not in subcommands:
                return None
            subcommands = ()
        elif prefix.takes_assignments and re.match(r"\w+=", text):
            options.append(("=", field))
        elif operands:
            operands, is_lost = operands - 1, text == UNKNOWN
        elif _is_program(field):
            break
        elif field.usual in (UNKNOWN, "") and following and (_is_program(following) or following.text[:2] == "--"):
            options.append((UNKNOWN, field))
        elif not is_lost:
            break
        at += 1
    return None if subcommands else Unwrapped(options, arguments[at:])


def is_option(pattern: str, name: str) -> bool:
    return bool(pattern and re.fullmatch(pattern, name))


def _takes(prefix: Prefix, name: str, following: Field) -> bool:
    if name == "--" or is_option(prefix.switches, name) or is_option(prefix.toggles_inheritance, name):
        return False
    if any(is_option(each, name) for each in (prefix.valued, prefix.sets, prefix.unsets, prefix.folder)):
        return True
    return not following.text.startswith("-") and not _is_program(following)


def _is_program(field: Field) -> bool:
    name = program_name(field.usual)
    return may_launch(name) or name in PREFIXES or name in SHELLS or name.endswith((".py", ".sh"))
