"""Recognises a distributed launcher's command line, and counts the processes that it starts on each node."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from devlint.jobs.counts import Gpus, Setting, listed_devices, positive_number
from devlint.jobs.variables import UNKNOWN

_PROGRAMS = {"torchrun": "torchrun", "deepspeed": "deepspeed", "accelerate-launch": "accelerate launch"}
_MODULES = {
    "torch.distributed.launch": "torch.distributed.launch",
    "torch.distributed.run": "torch.distributed.run",
    "accelerate.commands.launch": "accelerate launch",
    "deepspeed.launcher.runner": "deepspeed",
}
_PYTHON = re.compile(r"python[\d.]*(?:\.exe)?")
# The launchers' options that take no value: the script may follow one directly.
_SWITCH = re.compile(
    r"-[mq]|--(?:(?:use|no)_\w+|bf16|bind_cores_to_rank|cpu|debug|downcast_bf16|dynamo_use_\w+|enable_cpu_affinity"
    r"|force_multi|fp16|module|multi_gpu|quiet|run_path|same_network|save_pid|standalone|tpu|virtual_local_rank)"
)
_HINTS_OF_OTHER_MACHINES = ("--config_file", "--machine_rank", "--main_process_ip", "--deepspeed_hostfile")


class Invocation(NamedTuple):
    """`gpus` is set where the launcher's own options choose them."""

    launcher: str
    processes: int | None
    gpus: Gpus | None = None


def program_name(path: str) -> str:
    return path.rpartition("/")[2]


def may_launch(program: str) -> bool:
    name = program_name(program)
    return name in _PROGRAMS or name == "accelerate" or bool(_PYTHON.fullmatch(name))


def invocation(arguments: Sequence[Setting], *, single_node: bool) -> Invocation | None:
    """`arguments` begins with the program. `single_node` is false if a scheduler may have given the job more."""
    found = _launcher([argument.value for argument in arguments])
    if not found:
        return None
    launcher, first_option = found
    options, complete = _options(arguments[first_option:])
    if launcher == "accelerate launch":
        return _accelerate(options, single_node=single_node and complete)
    if launcher == "deepspeed":
        return _deepspeed(options)
    # argparse takes any unambiguous abbreviation, and `--nproc` is a common one.
    counts = [each for name, each in options.items() if len(name) > 3 and "--nproc_per_node".startswith(name)]
    return Invocation(launcher, positive_number(counts[-1].value) if counts else None)


def _launcher(words: list[str]) -> tuple[str, int] | None:
    name = program_name(words[0])
    if name in _PROGRAMS:
        return _PROGRAMS[name], 1
    if name == "accelerate" and words[1:2] == ["launch"]:
        return "accelerate launch", 2
    if _PYTHON.fullmatch(name) or name.endswith(UNKNOWN):
        for index, word in enumerate(words[1:], 1):
            if module := re.fullmatch(r"-[uOBEsS]*m(.*)", word):
                launcher = _MODULES.get(module[1] or "".join(words[index + 1 : index + 2]))
                return (launcher, index + (1 if module[1] else 2)) if launcher else None
            if word == "-c" or not (word.startswith("-") or words[index - 1] in ("-W", "-X")):
                break
    return None


def _options(arguments: Sequence[Setting]) -> tuple[dict[str, Setting], bool]:
    """The options before the script, whose own may have the same names, and whether these are known to be all."""
    options: dict[str, Setting] = {}
    waiting = None
    for text, start, end in arguments:
        if text.startswith("-") and text != "--":
            name, equals, value = text.partition("=")
            name = name[:2] + name[2:].replace("-", "_")
            options[name] = Setting(value, start, end)
            waiting = None if equals or _SWITCH.fullmatch(name) else name
        elif waiting and not text.endswith((".py", ".sh")):
            options[waiting] = Setting(text, options[waiting].start, end)
            waiting = None
        else:
            return options, not text.endswith(UNKNOWN)
    return options, True


def _accelerate(options: dict[str, Setting], *, single_node: bool) -> Invocation:
    """Its `--num_processes` is the total over all machines, and a settings file may say how many there are."""
    total = positive_number(options["--num_processes"].value) if "--num_processes" in options else None
    if "--num_machines" in options:
        machines = positive_number(options["--num_machines"].value)
    else:
        machines = 1 if single_node and not any(hint in options for hint in _HINTS_OF_OTHER_MACHINES) else None
    on_gpus = "--cpu" not in options and "--tpu" not in options
    processes = total // machines or None if total and machines and on_gpus else None
    chosen = options.get("--gpu_ids")
    gpus = Gpus(listed_devices(chosen.value), chosen.start, chosen.end) if chosen and chosen.value != "all" else None
    return Invocation("accelerate launch", processes, gpus)


def _deepspeed(options: dict[str, Setting]) -> Invocation:
    if chosen := options.get("--include") or options.get("-i"):
        # It starts one process on each GPU listed, and pays no heed to the mask.
        count = None if "@" in chosen.value else listed_devices(chosen.value.partition(":")[2])
        return Invocation("deepspeed", count, Gpus(count, chosen.start, chosen.end))
    asked = options.get("--num_gpus") or options.get("--num_accelerators")
    return Invocation("deepspeed", positive_number(asked.value) if asked else None)


def python_program(arguments: Sequence[Setting]) -> tuple[int, bool] | None:
    """The index of the script or module, and whether it is a module."""
    words = [argument.value for argument in arguments]
    found = _launcher(words)
    if found or _PYTHON.fullmatch(program_name(words[0])) or words[0].endswith((UNKNOWN, ".py")):
        for index in range(found[1] if found else 0, len(words)):
            if words[index].endswith(".py") or words[index - 1] == "-m":
                return index, words[index - 1] == "-m"
    return None
