"""What the user's settings say about the machines that jobs run on."""

from __future__ import annotations

from typing import NamedTuple

SCHEDULERS = ("slurm",)


class Machines(NamedTuple):
    gpus_per_node: int | None = None
    """No machine has more."""
    scheduler: str | None = None
    """It gives every job its mask."""
