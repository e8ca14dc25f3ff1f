"""Counts of processes and GPUs, as command lines write them."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import NamedTuple

MASKS = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")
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


def device_ids(mask: str) -> tuple[str, ...] | None:
    """None for an empty mask too, which asks for a run on the CPU."""
    entries = tuple(entry.strip() for entry in mask.split(","))
    return entries if all(_DEVICE.fullmatch(entry) for entry in entries) else None


def listed_devices(mask: str) -> int | None:
    return len(device_ids(mask) or ()) or None


def are_first_ids(ids: Collection[str]) -> bool:
    """Whether they are 0 to some N, which a program takes without any mask."""
    return set(ids) == set(map(str, range(len(ids))))
