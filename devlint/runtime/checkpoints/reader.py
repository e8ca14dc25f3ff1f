"""Reads the devices that a PyTorch checkpoint names, without unpickling it or loading tensor data."""

from __future__ import annotations

import json
import os
import stat
from pathlib import Path
from typing import IO

from devlint.runtime.checkpoints.archives import ZIP_MAGIC, read_archive
from devlint.runtime.checkpoints.contents import Checkpoint, Contents, ForeignFileError, UnreadableCheckpoint
from devlint.runtime.checkpoints.pickles import BadPickleError, follow

_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
# Protocols 0 and 1 have no mark of their own, so only a legacy file is known in them.
_PICKLE_STARTS = (*(bytes([0x80, protocol]) for protocol in range(2, 6)), b"L%d" % _LEGACY_MAGIC)
# The pickles of a legacy file come first, and one that wraps a single storage is far shorter than this.
_NESTED_HEADER_BYTES = 4096
_LARGEST_SAFETENSORS_HEADER = 100_000_000
_ZIP_END, _ZIP_END_BYTES = b"PK\x05\x06", 22


def read_checkpoint(path: Path) -> Checkpoint:
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise UnreadableCheckpoint("it is not a regular file")
        with open(path, "rb") as file:
            return (_read_shard if path.suffix == ".distcp" else read_open_checkpoint)(file, status.st_size)
    except OSError as error:
        raise UnreadableCheckpoint((error.strerror or str(error)).lower()) from None


def read_open_checkpoint(file: IO[bytes], size: int) -> Checkpoint:
    head = _peek(file)
    try:
        if head.startswith(ZIP_MAGIC):
            return read_archive(file)
        if head[8:10] in (b'{"', b"{}", b"{ ", b"{\n") and head[4:8] == bytes(4):
            return _read_safetensors(file, size)
        if head.startswith(_PICKLE_STARTS):
            return _read_pickles(file, size)
    except BadPickleError as error:
        raise UnreadableCheckpoint(f"it is truncated or damaged: {error}") from None
    except MemoryError:
        raise UnreadableCheckpoint("it needs more memory to read than there is") from None
    if head.startswith(b"version https://git-lfs"):
        raise UnreadableCheckpoint("it is a Git LFS pointer; fetch the file with `git lfs pull`")
    raise ForeignFileError("it is not a PyTorch checkpoint") if head else UnreadableCheckpoint("it is empty")


def _peek(file: IO[bytes]) -> bytes:
    head = file.read(64)
    file.seek(-len(head), os.SEEK_CUR)
    return head


def _read_shard(file: IO[bytes], size: int) -> Checkpoint:
    """One rank's archives, end to end, or none. They are loaded into tensors that exist, wherever those are."""
    if _peek(file).startswith(ZIP_MAGIC):
        file.seek(max(size - _ZIP_END_BYTES, 0))
        if not _peek(file).startswith(_ZIP_END):
            raise UnreadableCheckpoint("it is truncated: its last archive has no end")
    elif size:
        read_open_checkpoint(file, size)
    return Checkpoint("distributed")


def _read_safetensors(file: IO[bytes], size: int) -> Checkpoint:
    length = int.from_bytes(file.read(8), "little")
    if 8 + length > size:
        raise UnreadableCheckpoint("it is truncated: its safetensors header ends too soon")
    try:
        header = json.loads(file.read(min(length, _LARGEST_SAFETENSORS_HEADER)))
        ends = [int(tensor["data_offsets"][1]) for name, tensor in header.items() if name != "__metadata__"]
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError):
        raise UnreadableCheckpoint("it is damaged: its safetensors header is not valid") from None
    expected = 8 + length + max(ends, default=0)
    if size != expected:  # The library refuses spare bytes too.
        fault = "truncated" if size < expected else "damaged"
        raise UnreadableCheckpoint(f"it is {fault}: it has {size:,} bytes, and its header describes {expected:,}")
    return Checkpoint("safetensors")


def _read_pickles(file: IO[bytes], size: int) -> Checkpoint:
    """`pickle.dump` and the legacy `torch.save` can each be called again and again on one open file."""
    contents, are_legacy = Contents(), []
    memo: dict[int, object] = {}
    while (head := _peek(file)).startswith(_PICKLE_STARTS) or head == b"\x80":
        first = _follow_next(file, size, contents, memo)
        are_legacy.append(isinstance(first, int) and first == _LEGACY_MAGIC)
        if are_legacy[-1]:
            _read_legacy(file, size, contents)
    for blob in dict.fromkeys(contents.nested):
        file.seek(blob.offset)
        header = file.read(min(blob.size, _NESTED_HEADER_BYTES))
        contents.add_nested(header.decode(errors="ignore").encode("latin-1", "replace") if blob.is_text else header)
    return contents.as_checkpoint("legacy" if all(are_legacy) else "pickle", len(are_legacy))


def _follow_next(file: IO[bytes], size: int, contents: Contents, memo: dict[int, object]) -> object:
    """Nothing shows whether one `Pickler` wrote them all, and so refers back to earlier ones. Both ways are read."""
    start, readings = file.tell(), []
    for each in ({}, memo) if memo else (memo,):
        file.seek(start)
        try:
            readings.append((follow(file, size, contents, each), file.tell()))
        except BadPickleError:
            if each is memo and not readings:
                raise
    value, end = readings[0]
    file.seek(end)
    return value


def _read_legacy(file: IO[bytes], size: int, contents: Contents) -> None:
    with contents.own_keys():
        for _ in ("protocol", "system", "object", "storage keys"):
            follow(file, size, contents)
        # Each storage's data follows, after eight bytes of length.
        end = file.tell() + sum(8 + length for _, length in contents.storages.values())
    if end > size:
        raise UnreadableCheckpoint("it is truncated: its tensor data ends too soon")
    file.seek(end)
