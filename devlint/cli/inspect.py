"""`devlint inspect`."""

from __future__ import annotations

import argparse
import json
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from devlint.report.text import Line, counted, inert, line, show
from devlint.runtime.checkpoints.contents import Checkpoint, UnreadableCheckpoint
from devlint.runtime.checkpoints.folders import CheckpointFolder, read_folder
from devlint.runtime.checkpoints.reader import read_checkpoint
from devlint.runtime.tables import table

_FORMATS = {
    "zip": "a torch.save archive",
    "torchscript": "a TorchScript archive",
    "export": "a torch.export archive",
    "distributed": "a shard of a distributed checkpoint",
    "folder": "a folder of checkpoints",
    "legacy": "a torch.save file in the legacy format",
    "pickle": "a plain pickle",
    "safetensors": "a safetensors file",
}


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="devlint inspect", description="Shows which devices a checkpoint needs, without unpickling it."
    )
    parser.add_argument("checkpoint", metavar="CHECKPOINT", help="a file, or a folder of them")
    parser.add_argument("--output-format", choices=("full", "json"), default="full")
    options = parser.parse_args(argv)
    name = options.checkpoint
    try:
        folder = read_folder(Path(name)) if os.path.isdir(name) else None
        checkpoint = folder.whole if folder else read_checkpoint(Path(name))
    except UnreadableCheckpoint as error:
        return _refuse({name: str(error)})
    if folder and folder.faults:  # What the other files need would pass for what the whole does.
        return _refuse({str(path): fault for path, fault in folder.faults.items()})
    if options.output_format == "json":
        files = {"files": [_json(str(path), each) for path, each in folder.files.items()]} if folder else {}
        print(json.dumps(_json(name, checkpoint) | files, indent=2))
    else:
        show(_lines(name, checkpoint, folder), sys.stdout)
    for path, reason in folder.passed_over.items() if folder else ():
        print(inert(f"devlint: {path}: passed over: {reason}"), file=sys.stderr)
    return 0


def _refuse(faults: dict[str, str]) -> int:
    for name, fault in faults.items():
        print(inert(f"devlint: {name}: {fault}"), file=sys.stderr)
    return 2


def _json(name: str, checkpoint: Checkpoint) -> dict[str, object]:
    advice = {"gpus_needed": _gpus_needed(checkpoint), "load": _how_to_load(name, checkpoint)}
    return {"filename": name, **asdict(checkpoint), **advice}


def _devices(checkpoint: Checkpoint) -> list[str]:
    """An exported graph runs on the devices that it names. Elsewhere a `torch.device` may be a mere record."""
    named = checkpoint.device_values if checkpoint.format == "export" else ()
    return list(dict.fromkeys([*(tag.device for tag in checkpoint.tags), *named]))


def _gpus_needed(checkpoint: Checkpoint) -> int:
    """To load and call it as it was saved."""
    tags = (re.fullmatch(r"cuda(?::(\d{1,9}))?", device) for device in _devices(checkpoint))
    indices = [int(tag[1] or 0) for tag in tags if tag]
    return 1 + max([-1, *indices, *(index for wrapper in checkpoint.wrappers for index in wrapper.device_ids)])


def _how_to_load(name: str, checkpoint: Checkpoint) -> str | None:
    """On any machine. None where only a new save can help, and for a folder."""
    quoted = json.dumps(name, ensure_ascii=False)
    if checkpoint.format == "folder":
        return None
    if checkpoint.format == "distributed":
        folder = json.dumps(os.path.dirname(name) or ".", ensure_ascii=False)
        return f"torch.distributed.checkpoint.load(state, checkpoint_id={folder})"
    if checkpoint.format == "export":
        return None if set(_devices(checkpoint)) - {"cpu"} else f"torch.export.load({quoted})"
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
    if checkpoint.objects > 1 and checkpoint.format != "folder":
        yield f"It holds {checkpoint.objects:,} objects, one after another. Each load from the open file reads one."
    for wrapper in checkpoint.wrappers:
        yield (
            f"It holds a whole {wrapper.name} wrapper with device_ids={list(wrapper.device_ids)}. map_location does "
            "not change those: take the wrapper's `.module` after loading, and save that in future (GPU402)."
        )
    if any("Distributed" in wrapper.name for wrapper in checkpoint.wrappers):
        yield "A DistributedDataParallel wrapper can be unpickled only after init_process_group."
    if checkpoint.has_prefixed_keys:
        yield 'Its keys begin with "module.", from a wrapper: strip that to load them into a bare model (GPU403).'
    devices = [device for device in checkpoint.device_values if device != "cpu"]
    if devices and checkpoint.format != "export":
        yield f"It holds torch.device values, which map_location does not change: {', '.join(devices)}."
    if checkpoint.has_whole_model and checkpoint.format != "torchscript":
        yield "It holds a whole model. Loading that runs code from the file, so load it only if you trust it."


def _lines(name: str, checkpoint: Checkpoint, folder: CheckpointFolder | None) -> Iterator[Line]:
    yield line((name, "bold"), f" is {_FORMATS[checkpoint.format]}.")
    if folder:
        yield line()
        files = [
            (str(path.relative_to(name)), each.format, ", ".join(_devices(each)) or "none")
            for path, each in folder.files.items()
        ]
        yield from table(("file", "format", "devices"), files)
    if checkpoint.tags:
        yield line()
        rows = [(tag.device, f"{tag.storages:,}", _size(tag.size)) for tag in checkpoint.tags]
        yield from table(("device", "storages", "size"), rows)
    yield line()
    others = [device for device in _devices(checkpoint) if not device.startswith(("cpu", "cuda", "meta"))]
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
    elif folder:
        yield line("Inspect one of its files to see how to load that.")
    elif checkpoint.format == "export":
        yield line("torch.export.load has no map_location. Export it again, from the CPU.")
    else:
        yield line("Plain pickle has no map_location. Load it where those devices are, and save it with torch.save.")
