"""The kinds of device fault, and which one an error's wording shows. Anything else is not a device fault."""

from __future__ import annotations

import re
from dataclasses import dataclass

from devlint.runtime.known_errors.matching import KNOWN_ERRORS, general_error, known_error
from devlint.runtime.known_errors.surroundings import CPU_BUILD
from devlint.runtime.run.events import Event


@dataclass(frozen=True)
class FaultKind:
    """`rules` are the mistakes that can lead to it, the likeliest first."""

    name: str
    summary: str
    rules: tuple[str, ...]
    usual_rule: str | None
    """What a run names when it knows no more than the error's wording."""


KINDS: dict[str, FaultKind] = {}


def _kind(name: str, summary: str) -> FaultKind:
    errors = [known for known in KNOWN_ERRORS if known.kind == name]
    rules = dict.fromkeys(code for known in errors for code in known.rules)
    general = general_error(name)
    usual = None if general.is_only_in_logs else next(iter(general.likely_rules), None)
    return KINDS.setdefault(name, FaultKind(name, summary, tuple(rules), usual))


LOAD = _kind("checkpoint-device", "A checkpoint names a GPU that this machine lacks")
ORDINAL = _kind("invalid-ordinal", "A device index is past the visible GPUs")
NO_GPU = _kind("no-gpu", "No CUDA GPUs are available")
SENTINEL = _kind("unset-index", "A device index is -1 or None")
BAD_DEVICE = _kind("invalid-device", "A value is not a device")
MIX = _kind("mixed-devices", "Tensors on different devices meet")
NUMPY = _kind("numpy-on-gpu", "A GPU tensor is read as host memory")
PRIMARY = _kind("wrong-primary", "A parallel wrapper's module is on another device")
SHARED = _kind("shared-gpu", "Ranks share a GPU")
FORK = _kind("fork-after-init", "A forked process uses CUDA after its parent has")
RNG = _kind("rng-state-on-gpu", "A random state or generator is on the wrong device")
LATE = _kind("late-environment", "A setting comes too late and is ignored")
BAD_VALUE = _kind("bad-env-value", "A device variable is given a bad value")
UUID_MASK = _kind("mask-of-uuids", "The mask's entries are taken for numbers")
LAUNCH_FLAG = _kind("local-rank-flag", "The script and its launcher disagree on the local rank")
TOO_FEW = _kind("too-few-gpus", "A check finds fewer GPUs than ranks")
PREFIX = _kind("wrapped-state", "A state dict's keys begin with `module.`")
KERNEL = _kind("no-cuda-kernel", "CUDA cannot do this operation as it is called")
WRAPPER = _kind("wrapper-attribute", "An attribute is looked for on a parallel wrapper, and not on its `.module`")
STALL = _kind("ranks-wait", "Ranks wait in a collective that cannot complete")
MISMATCH = _kind("collective-mismatch", "Ranks give one collective different sizes")
NCCL_INPUT = _kind("nccl-input", "NCCL refuses a collective's tensors")
MEMORY = _kind("out-of-memory", "The job does not fit in the GPU's memory")
FLOAT64 = _kind("float64-on-mps", "A float64 tensor is moved to an Apple GPU")
ASSERTION = _kind("kernel-failed", "A kernel failed on the GPU")
UNUSABLE = _kind("unusable-gpu", "A visible GPU cannot be used")
# What the virtual GPUs call each of their refusals.
_REFUSALS = {"mix": MIX, "needs-host": MIX, "numpy": NUMPY, "generator": RNG, "kernel": KERNEL}

# What the CPU or gloo cannot do, and what needs a real driver.
_BEYOND_VIRTUAL = re.compile(
    r"with arguments from the '\w*CPU' backend|not implemented for '(Half|BFloat16)'|not implemented on (the )?CPU"
    r"|[Gg]loo.* (does not|doesn't) support|Cannot use ReduceOp\.\w+ with Gloo|ProcessGroupNCCL'"
    r"|nvidia-smi|NVML|libnvidia-ml|libcuda|[Tt]riton|CUDA_HOME|must be a CUDA tensor|0 active drivers"
    r"|\bnvcc\b|lib(cudart|cublas|cudnn|nccl|nvrtc|c10_cuda|torch_cuda)|[Nn]ot compiled with (GPU|CUDA) support"
    r"|No module named '(\w+_cuda|amp_C|torch\._C\._(cud|nccl|nvtx)\w*)'|module 'torch\._C[\w.]*' has no attribute"
    r"|cannot import name '\w+' from 'torch\._C|cannot import name '\w*NCCL\w*'"
)


def recognise(text: str, context: str = "") -> FaultKind | None:
    known = known_error(text, context)
    return KINDS[known.kind] if known else None


def kind_of_error(error: Event) -> FaultKind | None:
    """Of an error, or of a refusal that the virtual GPUs recorded."""
    details = error.details
    if details.get("wrapped_has_it"):
        return WRAPPER
    refusal = details if error.kind == "fault" else details.get("refusal") or {}
    context = "\n".join([details.get("code", ""), *details.get("calls", ())])
    kind, refused = recognise(error["text"], context), _REFUSALS.get(refusal.get("fault", ""))
    # "Could not run ... from the 'CUDA' backend" is also what a build with no GPU support says.
    return refused if refused and kind in (None, NO_GPU) else kind


def is_out_of_memory(text: str) -> bool:
    return bool(re.search(r"(CUDA|HIP)( error:)? out of memory", text))


def is_beyond_virtual_gpus(text: str) -> bool:
    return bool(re.search(CPU_BUILD, text) or _BEYOND_VIRTUAL.search(text))


def telling_line(text: str) -> str:
    """The line of a long error that names the fault."""
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    return next((line for line in lines if recognise(line)), lines[0] if lines else "")[:400]
