"""Errors that end a job midway: the memory, a kernel, a card or a rank gives out."""

from __future__ import annotations

from devlint.runtime.known_errors.entry import KnownError

ERRORS = (
    KnownError(
        "out-of-memory",
        ("CUDA out of memory",),
        "If the card should be large enough, others may be on it: another job, or ranks and checkpoints on GPU 0.",
        "run-memory",
        (r"(CUDA|HIP|MPS backend)( error:)? out of memory|error \(2\) : out of memory|CUDA_ERROR_OUT_OF_MEMORY",),
        "305 310 202 204 205 206 207",
        "401",
        is_only_in_logs=True,
    ),
    KnownError(
        "kernel-failed",
        ("device-side assert triggered", "an illegal memory access was encountered"),
        "Mostly an index or a label is out of range. Kernels run late, so the traceback may show another line.",
        "cpu",
        (r"device-side assert triggered|an illegal memory access was encountered",),
        is_only_in_logs=True,
    ),
    KnownError(
        "kernel-failed",
        ("CUBLAS_STATUS_NOT_INITIALIZED", "CUDNN_STATUS_EXECUTION_FAILED"),
        "A CUDA library failed, often after an index out of range, with no memory left, or in a mismatched install.",
        "cpu",
        (r"CU(BLAS|DNN)_STATUS_(NOT_INITIALIZED|ALLOC_FAILED|EXECUTION_FAILED|INTERNAL_ERROR|MAPPING_ERROR)",),
        is_only_in_logs=True,
    ),
    KnownError(
        "unusable-gpu",
        ("devices are busy or unavailable", "no kernel image is available", "uncorrectable ECC error"),
        "The card is taken or faulty, or the driver and the framework's build do not suit it.",
        "doctor",
        (
            r"device\S* (is/)?are busy or unavailable",
            r"no kernel image is available|uncorrectable (ECC|NVLink) error",
            r"CUDA unknown error|CUDA error: (unknown error|unspecified launch failure)|system not yet initialized",
            r"unsupported display driver / cuda driver combination|forward compatibility was attempted",
        ),
        is_only_in_logs=True,
    ),
    KnownError(
        "ranks-wait",
        ("Watchdog caught collective operation timeout",),
        "Some rank never made this call: it took another branch, ran out of batches, was slow, or died.",
        "run-ranks",
        (
            r"Watchdog caught collective operation timeout|ran for \d+ milliseconds before timing out",
            r"gloo.*Timed out waiting|failed to pass monitoredBarrier",
        ),
        "308 310 305",
        is_only_in_logs=True,
    ),
    KnownError(
        "collective-mismatch",
        ("Detected mismatch between collectives on ranks",),
        "Every rank must make the same collective calls in the same order, with tensors of one size.",
        "run-ranks",
        (r"Detected mismatch between collectives on ranks|op\.preamble\.length <= op\.nbytes",),
        "308",
        is_only_in_logs=True,
    ),
)
