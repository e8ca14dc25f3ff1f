"""Reads the devices that a PyTorch checkpoint names, without unpickling it or loading tensor data."""

from __future__ import annotations

import io
import os
import stat
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

from devlint.runtime.checkpoints.pickles import BadPickleError, Blob, Call, Global, Listener, follow

Format = Literal["zip", "torchscript", "legacy", "pickle", "safetensors"]

_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_LARGEST_INDEX = 1 << 30
# The pickles of a legacy file come first, and one that wraps a single storage is far shorter than this.
_NESTED_HEADER_BYTES = 4096
_WRAPPERS = ("DataParallel", "DistributedDataParallel")
_ELEMENT_BYTES = {
    **dict.fromkeys(("Untyped", "Byte", "Char", "Bool", "QInt8", "QUInt8", "QUInt4x2", "QUInt2x4"), 1),
    **dict.fromkeys(("Half", "BFloat16", "Short"), 2),
    **dict.fromkeys(("Float", "Int", "QInt32"), 4),
    **dict.fromkeys(("Double", "Long", "ComplexFloat"), 8),
    "ComplexDouble": 16,
}


class UnreadableCheckpoint(Exception):
    """The message says what is wrong with the file."""


@dataclass(frozen=True)
class Tag:
    """The storages that were saved from one device."""

    device: str
    storages: int
    size: int


@dataclass(frozen=True)
class SavedWrapper:
    name: str
    device_ids: tuple[int, ...]


@dataclass(frozen=True)
class Checkpoint:
    format: Format
    tags: tuple[Tag, ...] = ()
    wrappers: tuple[SavedWrapper, ...] = ()
    # Pickled `torch.device` values, which `map_location` leaves alone.
    device_values: tuple[str, ...] = ()
    has_whole_model: bool = False
    has_prefixed_keys: bool = False


class _Contents(Listener):
    def __init__(self) -> None:
        self.storages: dict[object, tuple[str, int]] = {}
        self.wrappers: list[SavedWrapper] = []
        self.device_values: set[str] = set()
        self.nested: list[Blob] = []
        self.has_whole_model = self.has_prefixed_keys = False

    def on_persistent_id(self, identity: object) -> object:
        match identity:
            case ("module", model_class, *_):  # The legacy format keeps a model's source beside its class.
                return model_class
            case ("storage", kind, str(key), str(device), int(count), *_):
                name = kind.name if isinstance(kind, Global) else ""
                self.storages[key] = device, max(count, 0) * _ELEMENT_BYTES.get(name.removesuffix("Storage"), 1)
        return None

    def on_call(self, call: Call) -> None:
        match call:
            case Call(Global("torch", "device"), (str(kind), int(index))):
                self.device_values.add(f"{kind}:{index}")
            case Call(Global("torch", "device"), (str(device),)):
                self.device_values.add(device)
            # Plain pickle saves each storage as a legacy file. Before protocol 3, bytes are spelled as text.
            case Call(Global("torch.storage", "_load_from_bytes"), (Blob() as blob,) | (Call(_, (Blob() as blob, _)),)):
                self.nested.append(blob)
            case Call(Global("torch.storage", "_load_from_bytes"), (Call(_, (str(text), _)),)):
                self.add_nested(text.encode("latin-1", "replace"))

    def on_state(self, call: Call, state: object) -> None:
        if not isinstance(state, dict) or "_modules" not in state:
            return
        self.has_whole_model = True
        name = call.callee.name if isinstance(call.callee, Global) else ""
        ids = state.get("device_ids")
        # A subclass has a name of its own, but the same state.
        if name in _WRAPPERS or ("device_ids" in state and "output_device" in state):
            numbers = tuple(each for each in ids if isinstance(each, int)) if isinstance(ids, list) else ()
            self.wrappers.append(SavedWrapper(name, numbers))

    def on_item(self, key: str, value: object) -> None:
        if key.startswith("module.") and isinstance(value, Call) and isinstance(value.callee, Global):
            self.has_prefixed_keys |= value.callee.name.startswith("_rebuild")

    def add_nested(self, header: bytes) -> None:
        inner, file = _Contents(), io.BytesIO(header)
        for _ in range(4):
            follow(file, len(header), inner)
        self.storages.update(inner.storages)

    def as_checkpoint(self, kind: Format) -> Checkpoint:
        sizes: dict[str, list[int]] = {}
        for device, size in self.storages.values():
            sizes.setdefault(device, []).append(size)
        tags = tuple(Tag(device, len(each), sum(each)) for device, each in sorted(sizes.items()))
        wrappers = tuple(dict.fromkeys(self.wrappers))
        devices = tuple(sorted(self.device_values))
        return Checkpoint(kind, tags, wrappers, devices, self.has_whole_model, self.has_prefixed_keys)


def read_checkpoint(path: Path) -> Checkpoint:
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise UnreadableCheckpoint("it is a folder" if stat.S_ISDIR(status.st_mode) else "it is not a regular file")
        with open(path, "rb") as file:
            return read_open_checkpoint(file, status.st_size)
    except OSError as error:
        raise UnreadableCheckpoint((error.strerror or str(error)).lower()) from None


def read_open_checkpoint(file: IO[bytes], size: int) -> Checkpoint:
    head = file.read(64)
    file.seek(0)
    try:
        if head.startswith(b"PK\x03\x04"):
            return _read_zip(file)
        if head[8:10] in (b'{"', b"{}"):
            if 8 + int.from_bytes(head[:8], "little") <= size:
                return Checkpoint("safetensors")
        elif head.startswith(b"\x80") and head[1:2] in (b"\x02", b"\x03", b"\x04", b"\x05"):
            return _read_pickles(file, size)
    except BadPickleError as error:
        raise UnreadableCheckpoint(f"it is truncated or damaged: {error}") from None
    except MemoryError:
        raise UnreadableCheckpoint("it needs more memory to read than there is") from None
    if head.startswith(b"version https://git-lfs"):
        raise UnreadableCheckpoint("it is a Git LFS pointer; fetch the file with `git lfs pull`")
    raise UnreadableCheckpoint("it is not a PyTorch checkpoint" if head else "it is empty")


def _read_zip(file: IO[bytes]) -> Checkpoint:
    contents = _Contents()
    try:
        with zipfile.ZipFile(file) as archive:
            records = {info.filename.partition("/")[2]: info for info in archive.infolist()}
            if "data.pkl" not in records:
                raise UnreadableCheckpoint("it is a zip archive, but not a PyTorch checkpoint: it has no data.pkl")
            for name, folder in (("data.pkl", "data"), ("constants.pkl", "constants")):
                if name in records:
                    _read_record(archive, records, name, folder, contents)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError, OSError) as error:
        raise UnreadableCheckpoint(f"it is a truncated or damaged zip archive: {error}") from None
    return contents.as_checkpoint("torchscript" if "constants.pkl" in records else "zip")


def _read_record(
    archive: zipfile.ZipFile, records: dict[str, zipfile.ZipInfo], name: str, folder: str, contents: _Contents
) -> None:
    record = records[name]
    if record.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise UnreadableCheckpoint(f"its {name} is compressed in a way that torch does not read")
    if record.file_size > _LARGEST_INDEX and record.compress_type != zipfile.ZIP_STORED:
        raise UnreadableCheckpoint(f"its {name} unpacks to more than the limit of 1 GiB")
    earlier, contents.storages = contents.storages, {}
    with archive.open(record) as pickled:
        follow(io.BufferedReader(pickled), record.file_size, contents)  # type: ignore[type-var]
    if missing := [key for key in contents.storages if f"{folder}/{key}" not in records]:
        raise UnreadableCheckpoint(f"it is damaged: the data of storage {missing[0]} is missing")
    contents.storages = earlier | {(folder, key): each for key, each in contents.storages.items()}


def _read_pickles(file: IO[bytes], size: int) -> Checkpoint:
    contents = _Contents()
    first = follow(file, size, contents)
    if not isinstance(first, int) or first != _LEGACY_MAGIC:
        for blob in dict.fromkeys(contents.nested):
            file.seek(blob.offset)
            header = file.read(min(blob.size, _NESTED_HEADER_BYTES))
            contents.add_nested(header.decode(errors="ignore").encode("latin-1", "replace") if blob.is_text else header)
        return contents.as_checkpoint("pickle")
    for _ in ("protocol", "system", "object", "storage keys"):
        follow(file, size, contents)
    # Each storage's data follows, after eight bytes of length.
    if file.tell() + sum(8 + length for _, length in contents.storages.values()) > size:
        raise UnreadableCheckpoint("it is truncated: its tensor data ends too soon")
    return contents.as_checkpoint("legacy")
