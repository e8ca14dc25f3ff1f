"""Counts of processes and GPUs, as command lines write them."""

from __future__ import annotations

import re
from typing import NamedTuple

_DEVICE = re.compile(r"\d+|(?:GPU|MIG)-[\w/-]+")


class Setting(NamedTuple):
    """An option's or a variable's value, and where it is given."""

    value: str
    start: int
    end: int


class Gpus(NamedTuple):
    """How many each node has, or None where this place decides that and cannot be read."""

    number: int | None
    start: int
    end: int


def positive_number(text: str) -> int | None:
    return int(text) or None if re.fullmatch(r"[0-9]{1,6}", text) else None


def listed_devices(mask: str) -> int | None:
    """None for an empty mask too, which asks for a run on the CPU."""
    entries = [entry.strip() for entry in mask.split(",")]
    return len(entries) if all(_DEVICE.fullmatch(entry) for entry in entries) else None
