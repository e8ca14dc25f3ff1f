"""Errors in naming or opening a device."""

from __future__ import annotations

from devlint.runtime.known_errors.entry import KnownError

_IN_WORKER = r"multiprocessing/(process|pool)\.py:|torch/utils/data/_utils/worker\.py:"

ERRORS = (
    KnownError(
        "checkpoint-device",
        ("Attempting to deserialize object on a CUDA device", "Attempting to deserialize object on CUDA device 1"),
        "The file's tensors go back to the GPU that saved them, and this process cannot see that GPU.",
        "inspect",
        (
            r"Attempting to deserialize object on (a )?CUDA device",
            (r"invalid device ordinal|No CUDA GPUs|no NVIDIA driver|CUDA' backend", r"jit/_serialization.py:load"),
            (r"invalid device ordinal", r"torch/serialization.py:(default_restore_location|_cuda_deserialize)"),
        ),
        "401",
        "103 101 102 303 302 105 110",
        root_causes="203",
        is_raised_in_place=True,
    ),
    KnownError(
        "fork-after-init",
        ("Cannot re-initialize CUDA in forked subprocess", "CUDA error: initialization error"),
        "CUDA does not survive a fork, and even `is_available()` starts it. Use the `spawn` start method.",
        "run",
        (
            r"Cannot re-initialize CUDA in forked subprocess|CUDA( error)?: initialization error",
            # Outside a worker these may as well mean a broken driver.
            (r"CUDA driver initialization failed|CUDA_ERROR_NOT_INITIALIZED", _IN_WORKER),
            r"cudaErrorInitializationError|CUDA initialized before forking|error \(3\) : initialization error",
        ),
        "307",
    ),
    KnownError(
        "shared-gpu",
        ("Duplicate GPU detected", "Multiple Ranks are using the same GPU"),
        "NCCL needs a GPU for each rank. These ranks selected the same one or none, or there are too few.",
        "run-ranks",
        (r"Duplicate GPU detected|Multiple Ranks are using the same GPU",),
        "305 304 310 109 301",
        root_causes="306",
    ),
    KnownError(
        "invalid-ordinal",
        ("invalid device ordinal",),
        "In DataParallel's `forward`: the wrapper was pickled whole, and still names the GPUs of the machine that "
        "saved it. `map_location` does not change that. Take the network from its `.module`.",
        "inspect",
        (
            (r"invalid device ordinal|Invalid device id", r"(?s)/data_parallel.py:forward(?!.*parallel_apply)"),
            (r"IndexError", r"torch/nn/parallel/_functions.py:_get_stream"),
        ),
        "402",
        "103 101 102",
        is_from_saved_file=True,
    ),
    KnownError(
        "invalid-ordinal",
        ("invalid device ordinal", "AssertionError: Invalid device id"),
        "An index is past the last visible GPU. They are numbered from 0, whatever their IDs in the mask.",
        "run",
        (
            r"invalid device ordinal|(AssertionError: |^)Invalid device id|device_id \S+ is out of range",
            r"device >= 0 && device < num_gpus|Invalid device argument",
            (r"IndexError: (list|tuple) index out of range", r"(?:devices|gpus)(?:\([^)]*\))?\["),
            r"Could not satisfy (explicit )?device specification '[^']*GPU:[1-9]|GPU:[1-9]\d* unknown device",
            r"explicitly assigned to \S*GPU:[1-9]|'visible_device_list' listed an invalid",
            r"cudaErrorInvalidDevice\b|CUDA_ERROR_INVALID_DEVICE\b",
        ),
        "103 101 102 302 303",
        "402 202 206",
        root_causes="306 203",
    ),
    KnownError(
        "no-gpu",
        ("No CUDA GPUs are available", "no CUDA-capable device", "Found no NVIDIA driver"),
        "The process sees no GPU at all: the job was given none, the mask hides them, or the driver does not work. "
        "No index would do.",
        "doctor",
        (
            r"No CUDA GPUs are available|Found no NVIDIA driver|no CUDA-capable device|No HIP GPUs",
            r"ProcessGroupNCCL is only supported with GPUs|CUDA driver version is insufficient",
            r"The NVIDIA driver on your system is too old|CUDA driver initialization failed",
            (r"ZeroDivisionError", r"(%|//?) *[\w.]*(device_count\(\)|n(um)?_?gpus?\b)"),
            r"Could not satisfy (explicit )?device specification '[^']*GPU|GPU:0 unknown device",
            r"explicitly assigned to \S*GPU:0",
            r"Unknown backend:? '?(gpu|cuda|rocm)|Unable to initialize backend '(cuda|rocm)'",
            r"Backend '(cuda|rocm)' failed to initialize|cudaErrorNoDevice|CUDA_ERROR_NO_DEVICE",
        ),
        "110 105 106 302",
        "401 301 303",
        root_causes="203",
    ),
    KnownError(
        "unset-index",
        ("Device index must not be negative", "Invalid device string: 'cuda:None'"),
        "A placeholder was used as an index. It is often the default of `--local_rank`, which torchrun does not pass, "
        "or a CPU tensor's `get_device()`.",
        "run",
        (
            r"Device index must not be negative|Expected a torch.device with a specified index",
            r"Invalid device string: '\w+:(-1|None)'|Device index must be -1 or non-negative",
        ),
        "301 304",
    ),
    KnownError(
        "invalid-device",
        ("Invalid device string", "device type at start of device string"),
        'A device is a lower-case type with at most one index, such as "cuda:0" or "cpu", and this value is not.',
        "run",
        (
            r"Invalid device string|device type at start of device string|Device string must not be empty",
            r"Expected a (cuda|non cpu) device, but got|Invalid device, must be cuda device",
            r"device\(\) received an invalid combination|device\(\): argument '\w+'.* must be",
            r"know how to restore data location|map_location should be either None",
            (r"TypeError: .*(not callable|must be str|string or bytes)", r"serialization.py:restore_location"),
            (r"AttributeError: .*'(startswith|_untyped_storage)'", r"torch/serialization.py:"),
            r"device_ids can only be None or contain a single element",
        ),
        "104 101 301",
    ),
)
