"""The exceptions in knowledge/tensors.toml against the virtual GPUs. Each entry needs a call here."""

import pytest
from run_on_gpus import errors_on_two_gpus

from devlint.knowledge import load_knowledge
from devlint.runtime.signatures import recognise

HEADER = """
import torch
from torch.nn import functional as F

gpu, row = torch.ones(2, 2, device="cuda"), torch.ones(2, device="cuda")
cpu, ones, pair = torch.ones(2, 2), torch.ones(2).long(), torch.arange(2)
zero, one, two = torch.tensor(0), torch.tensor(1), torch.tensor(2)
"""
FOLLOWING_FIRST = {
    **{name: f"gpu.{name}(cpu)" for name in ("expand_as", "view_as", "reshape_as")},
    **{name: f"gpu.{name}(two, two)" for name in ("view", "reshape", "expand", "repeat")},
    **{name: f"gpu.{name}((two, two))" for name in ("broadcast_to", "tile")},
    **{name: f"gpu.{name}(one)" for name in ("tensor_split", "split", "chunk", "flatten", "topk")},
    **{name: f"torch.{name}(gpu, cpu)[0]" for name in ("broadcast_tensors", "atleast_1d", "atleast_2d", "atleast_3d")},
    **{
        f"{kind}_pool{count}d": f"F.{kind}_pool{count}d(gpu.view(4, {'1, ' * count}), [one] * {count})"
        for kind in ("avg", "max", "adaptive_avg", "adaptive_max")
        for count in (1, 2, 3)
    },
    "affine_grid": "F.affine_grid(gpu.new_ones(1, 2, 3), [one, one, two, two], align_corners=False)",
    "upsample": "F.upsample(gpu[None], size=(two,))",
    "fold": "F.fold(gpu.view(1, 4, 1), (two, two), 2)",
    "copy": "gpu.copy_(cpu)",
    "resize": "gpu.resize_(two, two)",
    "resize_as": "gpu.resize_as_(cpu)",
    "index_put": "gpu.index_put((pair,), row)",
    "ctc_loss": "F.ctc_loss(gpu.view(2, 1, 2), ones[None, :1], ones[:1] * 2, ones[:1])",
    "split_with_sizes": "gpu.split_with_sizes([one, one])",
    "slice_scatter": "gpu.slice_scatter(cpu)",
    "select_scatter": "gpu.select_scatter(cpu[0], 0, 0)",
    "diagonal_scatter": "gpu.diagonal_scatter(cpu[0])",
    "as_strided_scatter": "gpu.as_strided_scatter(cpu, (2, 2), (2, 1))",
    "narrow": "gpu.narrow(0, zero, one)",
    "select": "gpu.select(0, zero)",
    "unflatten": "gpu.unflatten(0, (one, two))",
    "permute": "gpu.permute(one, zero)",
    "unfold": "gpu.unfold(0, one, one)",
    "roll": "gpu.roll((one,), (0,))",
    "pad": "F.pad(gpu, (one, one))",
    "interpolate": "F.interpolate(gpu[None], size=(two,))",
    "one_hot": "F.one_hot(row.long(), two)",
    "fill": "gpu.fill_(one)",
    "full_like": "torch.full_like(gpu, one)",
    "index_fill": "gpu.index_fill(0, pair.cuda(), one)",
}
# Most of them need dimensions anyway. What counts is that they refuse a CPU tensor with a single element.
SCALARLESS = {
    **{name: f"torch.{name}([row, cpu[0, :0]])" for name in ("cat", "concat")},
    **{name: f"torch.{name}([row[0], cpu[0, 0]])" for name in ("stack", "hstack", "vstack")},
    **{name: f"torch.{name}(gpu[:, :1], cpu[:1, :1])" for name in ("matmul", "mm")},
    **{name: f"torch.{name}(row, 0, zero)" for name in ("gather", "index_select")},
    **{name: f"F.{name}(row, zero)" for name in ("cross_entropy", "nll_loss")},
    "block_diag": "torch.block_diag(gpu, cpu[0, 0])",
    "bmm": "torch.bmm(gpu[None, :, :1], cpu[None, :1, :1])",
    "embedding": "F.embedding(zero, gpu)",
}


def test_each_exception_has_a_call():
    words = load_knowledge().words
    assert (set(FOLLOWING_FIRST), set(SCALARLESS)) == (words["following-first"], words["scalarless"])


def test_the_virtual_gpus_make_the_same_exceptions(tmp_path):
    pytest.importorskip("torch")
    calls = {**FOLLOWING_FIRST, **SCALARLESS}
    check = "\nassert (result[0] if isinstance(result, tuple) else result).is_cuda"
    programs = [f"{HEADER}result = {call}{check}" for call in calls.values()]
    errors = dict(zip(calls, errors_on_two_gpus(programs, tmp_path), strict=True))

    assert {name: errors[name] for name in FOLLOWING_FIRST if errors[name]} == {}
    assert {name: errors[name] for name in SCALARLESS if not (errors[name] and recognise(errors[name]))} == {}
