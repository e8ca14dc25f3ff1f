"""The command that settles what the linter cannot."""

from __future__ import annotations

from devlint.runtime.known_errors.entry import Check

ADVICE: dict[Check, tuple[str, str]] = {
    "doctor": ("devlint doctor", "Inside such a job, it shows which GPUs are visible and whether each one works."),
    "inspect": ("devlint inspect CHECKPOINT", "It shows which devices the file names, and how to load it."),
    "run": (
        "devlint run --gpus N -- {script}",
        "With the job's N, it follows each tensor. It needs no GPU.",
    ),
    "run-ranks": ("devlint run --gpus 2 --procs 2 -- {script}", "It shows what each rank does, and needs no GPU."),
    "run-memory": ("devlint run --gpu-memory SIZE -- {script}", "It shows whether the job fits on such a card alone."),
    "cpu": (
        "devlint run --gpus 1 --backend virtual -- {script}",
        "It computes on the CPU, and so stops in time.",
    ),
}
