#!/bin/bash
export CUDA_VISIBLE_DEVICES=0,1
torchrun --nproc-per-node 4 distributed.py
torchrun --nproc-per-node 8 distributed.py  # noqa: GPU306
# devlint: ignore[too-many-procs]
torchrun --nproc-per-node 6 distributed.py
