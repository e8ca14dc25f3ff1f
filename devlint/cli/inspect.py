"""`devlint inspect`."""

from __future__ import annotations

import argparse
import json
import re
import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from devlint.report.text import Line, counted, inert, line, show
from devlint.runtime.checkpoints.reader import Checkpoint, UnreadableCheckpoint, read_checkpoint
from devlint.runtime.tables import table

_FORMATS = {
    "zip": "a torch.save archive",
    "torchscript": "a TorchScript archive",
    "legacy": "a torch.save file in the legacy format",
    "pickle": "a plain pickle",
    "safetensors": "a safetensors file",
}


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="devlint inspect", description="Shows which devices a checkpoint needs, without unpickling it."
    )
    parser.add_argument("checkpoint", metavar="CHECKPOINT")
    parser.add_argument("--output-format", choices=("full", "json"), default="full")
    options = parser.parse_args(argv)
    try:
        checkpoint = read_checkpoint(Path(options.checkpoint))
    except UnreadableCheckpoint as error:
        print(inert(f"devlint: {options.checkpoint}: {error}"), file=sys.stderr)
        return 2
    if options.output_format == "json":
        facts = {"filename": options.checkpoint, **asdict(checkpoint), "gpus_needed": _gpus_needed(checkpoint)}
        print(json.dumps(facts | {"load": _how_to_load(options.checkpoint, checkpoint)}, indent=2))
    else:
        show(_lines(options.checkpoint, checkpoint), sys.stdout)
    return 0


def _gpus_needed(checkpoint: Checkpoint) -> int:
    """To load and call it as it was saved."""
    tags = (re.fullmatch(r"cuda(?::(\d{1,9}))?", tag.device) for tag in checkpoint.tags)
    indices = [int(tag[1] or 0) for tag in tags if tag]
    return 1 + max([-1, *indices, *(index for wrapper in checkpoint.wrappers for index in wrapper.device_ids)])


def _how_to_load(name: str, checkpoint: Checkpoint) -> str | None:
    """On any machine. None where only a new save can help."""
    quoted = json.dumps(name, ensure_ascii=False)
    if checkpoint.format == "safetensors":
        return f"safetensors.torch.load_file({quoted})"
    if checkpoint.format == "torchscript":
        return f'torch.jit.load({quoted}, map_location="cpu")'
    if checkpoint.format == "pickle":
        return None if any(tag.device != "cpu" for tag in checkpoint.tags) else f'pickle.load(open({quoted}, "rb"))'
    return f'torch.load({quoted}, map_location="cpu"{", weights_only=False" if checkpoint.has_whole_model else ""})'


def _size(size: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if size < 1024:
            return f"{size:.0f} B" if unit == "B" else f"{size:.1f} {unit}"
        size = min(size, 1 << 80) / 1024
    return f"{size:.1f} TiB"


def _remarks(checkpoint: Checkpoint) -> Iterator[str]:
    for wrapper in checkpoint.wrappers:
        yield (
            f"It holds a whole {wrapper.name} wrapper with device_ids={list(wrapper.device_ids)}. map_location does "
            "not change those: take the wrapper's `.module` after loading, and save that in future (GPU402)."
        )
    if any("Distributed" in wrapper.name for wrapper in checkpoint.wrappers):
        yield "A DistributedDataParallel wrapper can be unpickled only after init_process_group."
    if checkpoint.has_prefixed_keys:
        yield 'Its keys begin with "module.", from a wrapper: strip that to load them into a bare model (GPU403).'
    if devices := [device for device in checkpoint.device_values if device != "cpu"]:
        yield f"It holds torch.device values, which map_location does not change: {', '.join(devices)}."
    if checkpoint.has_whole_model and checkpoint.format != "torchscript":
        yield "It holds a whole model. Loading that runs code from the file, so load it only if you trust it."


def _lines(name: str, checkpoint: Checkpoint) -> Iterator[Line]:
    yield line((name, "bold"), f" is {_FORMATS[checkpoint.format]}.")
    if checkpoint.tags:
        yield line()
        rows = [(tag.device, f"{tag.storages:,}", _size(tag.size)) for tag in checkpoint.tags]
        yield from table(("device", "storages", "size"), rows)
    yield line()
    others = [tag.device for tag in checkpoint.tags if not tag.device.startswith(("cpu", "cuda", "meta"))]
    if needed := _gpus_needed(checkpoint):
        yield line(f"As saved, it needs {counted(needed, 'visible GPU')}: it names cuda:{needed - 1}.")
    if others:
        yield line(f"As saved, it needs {', '.join(others)}.")
    if not needed and not others:
        yield line("It needs no GPU." if checkpoint.tags else "It names no device, and needs no GPU.")
    for remark in _remarks(checkpoint):
        yield line(remark, hang=0)
    if recipe := _how_to_load(name, checkpoint):
        yield line("To load it on any machine: ", (recipe, "cyan"))
    else:
        yield line("Plain pickle has no map_location. Load it where those devices are, and save it with torch.save.")
