"""Errors from what a program meets: variables, launchers, wrappers, and the build or platform that it runs on."""

from __future__ import annotations

from devlint.runtime.known_errors.entry import KnownError

# A build without GPU support says this: on real hardware it means "no GPU", on virtual GPUs that they were bypassed.
CPU_BUILD = (
    r"not compiled with CUDA|compiled without CUDA|not linked with support for cuda|doesn't have NCCL built in"
    r"|no attribute '_cuda_\w+'|dummy base class|with arguments from the '\w*CUDA' backend|without ATen_cuda"
    r"|Cannot access accelerator device|type torch\.cuda\.\w+ not available"
    r"|GPU is not enabled|[Cc]ompile with USE_CUDA=1|not implemented for GPU"
)

ERRORS = (
    KnownError(
        "late-environment",
        ("devices cannot be modified after being initialized",),
        "The framework reads it once, and had done so already.",
        "run",
        (
            r"Allocator backend parsed at runtime != allocator backend parsed at load time",
            r"devices cannot be modified after being initialized",
        ),
        "202 201",
    ),
    KnownError(
        "bad-env-value",
        ("Unrecognized CachingAllocator option", "TypeError: str expected, not int"),
        "A variable's value must be a string, in the form that its reader expects.",
        "run",
        (
            r"Unrecognized (CachingAllocator option|key '.*' in .*allocator config)",
            r"Expected 'True' or 'False' at index",
            (r"TypeError: (str expected, not|expected str, bytes)", r"VISIBLE_DEVICES|CUDA_[A-Z_]+"),
        ),
        "203",
    ),
    KnownError(
        "wrapped-state",
        ('Unexpected key(s) in state_dict: "module.',),
        "It was saved from a DataParallel or DDP wrapper, and is loaded into the bare network.",
        "inspect",
        (r'Unexpected key\(s\) in state_dict: "module\.|unexpected key "module\.',),
        "403",
        is_from_saved_file=True,
    ),
    KnownError(
        "too-few-gpus",
        ("local rank 1 has no GPU",),
        "The launcher started more processes than there are visible GPUs.",
        "doctor",
        (r"local rank \S+ has no GPU",),  # The check that the fixes of GPU301 and GPU302 add.
        "302 301",
        root_causes="306",
    ),
    KnownError(
        "mask-of-uuids",
        ("invalid literal for int() with base 10: 'GPU-",),
        "The scheduler names the GPUs by UUID. Count the mask's entries, and use the indices from 0.",
        "run",
        (r"invalid literal for int\(\) with base \d+: '(GPU|MIG)-",),
        "101",
    ),
    KnownError(
        "local-rank-flag",
        ("unrecognized arguments: --local-rank",),
        "torch.distributed.launch passes `--local-rank`, or `--local_rank` before torch 2.0. torchrun passes neither.",
        "run-ranks",
        (r"(error: |^)unrecognized arguments:.* --local[-_]rank|arguments are required:.* --local[-_]rank",),
        "304",
    ),
    KnownError(
        "no-gpu",
        ("Torch not compiled with CUDA enabled",),
        "This build of the framework has no CUDA. Install one that has, or fall back to the CPU.",
        "doctor",
        (CPU_BUILD,),
        "110 105 106",
        "302 401 301",
    ),
    KnownError(
        "wrapper-attribute",
        ("'DataParallel' object has no attribute", "'DistributedDataParallel' object has no attribute"),
        "The wrapper passes on calls, but not the network's own attributes. Read them from its `.module`.",
        "run",
        (r"'\w*DataParallel' object has no attribute",),
        "405",
        is_raised_in_place=True,
        is_only_in_logs=True,
    ),
    KnownError(
        "float64-on-mps",
        ("Cannot convert a MPS Tensor to float64",),
        "An Apple GPU has no float64, which is NumPy's default. Convert to float32 first.",
        None,
        (r"Cannot convert a MPS Tensor to float64",),
        "111",
        is_only_in_logs=True,
    ),
)
