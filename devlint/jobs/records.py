"""What a shell script does. None always means unknown."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Assignment:
    """A `NAME=value`, from its name to the end of its value. `value` is unquoted and expanded.

    `used` says that a program may run with or after it in this shell; `exported`, that a program would inherit it.
    """

    name: str
    value: str | None
    start: int
    end: int
    used: bool
    exported: bool


@dataclass(frozen=True)
class Launch:
    """A command that starts `processes` workers on each node, where each node has `gpus`.

    `launcher` is `torchrun`, `torch.distributed.launch`, `torch.distributed.run`, `accelerate launch` or `deepspeed`.
    `gpus_start` to `gpus_end` is the mask or request that gives the GPUs, or the command itself if they are unknown.
    """

    launcher: str
    processes: int | None
    gpus: int | None
    start: int
    end: int
    gpus_start: int
    gpus_end: int


@dataclass(frozen=True)
class Unknown:
    """A value from outside the script, such as `$1`, or a command's output. Equal ones are the same value."""

    name: str
    start: int
    """Where it first enters the script."""
    default: str | None = None
    """The `2,3` of `${GPUS:-2,3}`."""


@dataclass(frozen=True)
class Word:
    """One argument, or one variable's value, after expansion. `start` and `end` are where the script writes it."""

    parts: tuple[str | Unknown, ...]
    start: int
    end: int

    @property
    def text(self) -> str | None:
        known = [part for part in self.parts if isinstance(part, str)]
        return "".join(known) if len(known) == len(self.parts) else None


@dataclass(frozen=True)
class Allocation:
    """The GPUs that one process of a job sees. `start` and `end` are those of the mask or the request that says so."""

    gpus: int | None
    by_scheduler: bool
    """A scheduler grants them, and sets the mask. No mask of the script's can add to them."""
    start: int
    end: int


@dataclass(frozen=True)
class Job:
    """A command that starts a Python program, with every wrapper and launcher in front of it taken off."""

    program: Word
    """The script's path, or a module's name."""
    is_module: bool
    folder: Word | None
    """Where `cd` has led. The script's own folder is written `$0/..`. None where there was no `cd`."""
    arguments: tuple[Word, ...]
    has_more_arguments: bool
    """`"$@"`, or an unknown that stands where an option could, may pass anything."""
    environment: tuple[tuple[str, Word], ...]
    """The variables that the script passes to it. A mask that a launcher or the scheduler replaces is left out."""
    allocation: Allocation | None
    start: int
    end: int
    launcher: str | None = None
    processes: int | None = None
    """On each node."""
    sets_local_rank: bool = False
    """The launcher sets `LOCAL_RANK`."""
    rank_flag: str | None = None
    """The option in which the launcher passes the local rank, as it spells it today."""


@dataclass(frozen=True)
class ShellScript:
    assignments: tuple[Assignment, ...]
    launches: tuple[Launch, ...]
    commands: tuple[tuple[str, ...], ...] = ()
    """Each program that is run, without its folder or any wrapper such as `nohup`, and then its arguments."""
    jobs: tuple[Job, ...] = ()
