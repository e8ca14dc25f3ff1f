"""The observer's hooks in torch. They are the same on real and virtual GPUs, and stay out of the operators' path."""

from __future__ import annotations

import sys
from typing import Any

from .journal import record
from .observer import OBSERVER
from .patching import Function, around
from .steps import count_step


def observe(torch: Any) -> None:
    record("framework", name="torch", version=str(torch.__version__))
    if not hasattr(torch._C, "_cuda_getDeviceCount"):  # A CPU build.
        record("none", mask=OBSERVER.mask)

    @around(torch._C, "_cuda_getDeviceCount", optional=True)
    def count_devices(original: Function) -> Any:
        OBSERVER.reach("driver")
        count = original()
        if count == 0:
            record("none", mask=OBSERVER.mask)
        return count

    @around(torch._C, "_cuda_init", optional=True)
    def initialise(original: Function) -> Any:
        OBSERVER.reach("driver")
        OBSERVER.reach("allocator")
        return original()

    @around(torch._C, "_cuda_setDevice", optional=True)
    @around(torch._C, "_accelerator_setDeviceIndex", optional=True)
    def select(original: Function, index: Any) -> Any:
        if isinstance(index, int) and index >= 0:
            OBSERVER.select(index)
        return original(index)

    if torch.distributed.is_available():

        @around(torch.distributed.distributed_c10d, "_update_default_pg", optional=True)
        def join_group(original: Function, group: Any) -> Any:
            if group is not None:
                record("group", rank=group.rank())
            return original(group)

    by_context = OBSERVER.devices_in_use

    def devices_in_use() -> list[int]:
        # Pinned memory also makes a context; the allocator knows where tensors have really been.
        if not torch.cuda.is_initialized():
            return by_context()
        return [index for index in range(len(torch.cuda.default_generators)) if torch.cuda.max_memory_reserved(index)]

    OBSERVER.devices_in_use = devices_in_use
    # `torch.optim` deletes its attribute for this submodule.
    register = getattr(sys.modules["torch.optim.optimizer"], "register_optimizer_step_post_hook", None)
    if register is not None:
        register(_after_step)


def _after_step(optimizer: Any, args: Any, kwargs: Any) -> None:
    count_step()
