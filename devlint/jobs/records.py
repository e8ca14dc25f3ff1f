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
class ShellScript:
    assignments: tuple[Assignment, ...]
    launches: tuple[Launch, ...]
    commands: tuple[tuple[str, ...], ...] = ()
    """Each program that is run, without its folder or any wrapper such as `nohup`, and then its arguments."""
