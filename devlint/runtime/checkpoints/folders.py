"""Reads the checkpoints in a folder, as trainers and sharded saves leave them."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from devlint.runtime.checkpoints.contents import Checkpoint, ForeignFileError, Tag, UnreadableCheckpoint
from devlint.runtime.checkpoints.reader import read_checkpoint

_OWN_SUFFIXES = (".pt", ".pth", ".pt2", ".pth.tar", ".pt.tar", ".safetensors", ".distcp")
# Other programs use these too.
_SHARED_SUFFIXES = (".bin", ".ckpt", ".pkl", ".pickle")


@dataclass
class CheckpointFolder:
    files: dict[Path, Checkpoint] = field(default_factory=dict)
    passed_over: dict[Path, str] = field(default_factory=dict)
    faults: dict[Path, str] = field(default_factory=dict)

    @property
    def whole(self) -> Checkpoint:
        parts = self.files.values()
        tags = [tag for part in parts for tag in part.tags]
        by_device = {
            device: [tag for tag in tags if tag.device == device] for device in sorted({t.device for t in tags})
        }
        return Checkpoint(
            "folder",
            tuple(Tag(name, sum(t.storages for t in own), sum(t.size for t in own)) for name, own in by_device.items()),
            tuple(dict.fromkeys(wrapper for part in parts for wrapper in part.wrappers)),
            tuple(sorted({device for part in parts for device in part.device_values})),
            any(part.has_whole_model for part in parts),
            any(part.has_prefixed_keys for part in parts),
            sum(part.objects for part in parts),
        )


def read_folder(top: Path) -> CheckpointFolder:
    folder = CheckpointFolder()
    for path in _files_in(top, folder.faults):
        if path.name.endswith((".safetensors.index.json", ".bin.index.json")):
            folder.faults.update(_missing_shards(path))
        elif path.name.lower().endswith(_OWN_SUFFIXES + _SHARED_SUFFIXES):
            try:
                folder.files[path] = read_checkpoint(path)
            except UnreadableCheckpoint as error:
                is_other = isinstance(error, ForeignFileError) and path.suffix.lower() in _SHARED_SUFFIXES
                (folder.passed_over if is_other else folder.faults)[path] = str(error)
        if path.suffix == ".distcp" and not os.path.exists(path.parent / ".metadata"):
            folder.faults[path.parent] = "it has no .metadata, which a distributed save writes last"
    if not folder.files and not folder.faults:
        raise UnreadableCheckpoint("it is a folder that holds no PyTorch checkpoint")
    return folder


def _files_in(top: Path, faults: dict[Path, str]) -> Iterator[Path]:
    def unlisted(error: OSError) -> None:
        faults[Path(error.filename)] = (error.strerror or str(error)).lower()

    for folder, inner, names in os.walk(top, onerror=unlisted):
        inner[:] = sorted(name for name in inner if not name.startswith(".") and name != "site-packages")
        yield from (Path(folder, name) for name in sorted(names) if not name.startswith("._"))


def _missing_shards(index: Path) -> Iterator[tuple[Path, str]]:
    try:
        shards = {index.parent / name for name in json.loads(index.read_bytes())["weight_map"].values()}
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        yield index, "it is not a readable index of shards"
        return
    yield from (
        (shard, f"it is missing, and {index.name} lists it") for shard in sorted(shards) if not os.path.exists(shard)
    )
