"""Reads zip archives: those of `torch.save`, TorchScript and `torch.export`."""

from __future__ import annotations

import io
import json
import zipfile
import zlib
from typing import IO, Any

from devlint.runtime.checkpoints.contents import Checkpoint, Contents, ForeignFileError, UnreadableCheckpoint
from devlint.runtime.checkpoints.pickles import follow

ZIP_MAGIC = b"PK\x03\x04"
_LARGEST_INDEX = 1 << 30
_Records = dict[str, zipfile.ZipInfo]


def read_archive(file: IO[bytes]) -> Checkpoint:
    contents = Contents()
    try:
        with zipfile.ZipFile(file) as archive:
            records = _records_of(archive)
            if "data.pkl" in records:
                _read_pickles(archive, records, contents)
                return contents.as_checkpoint("torchscript" if "constants.pkl" in records else "zip")
            if "archive_format" in records or "serialized_exported_program.json" in records:
                _read_export(archive, records, contents)
                return contents.as_checkpoint("export")
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError, OSError) as error:
        raise UnreadableCheckpoint(f"it is a truncated or damaged zip archive: {error}") from None
    raise ForeignFileError("it is a zip archive, but not a PyTorch checkpoint: it has no data.pkl")


def _records_of(archive: zipfile.ZipFile) -> _Records:
    """By their names below the archive's one folder."""
    return {info.filename.partition("/")[2] or info.filename: info for info in archive.infolist()}


def _open(archive: zipfile.ZipFile, record: zipfile.ZipInfo) -> IO[bytes]:
    name = record.filename.rpartition("/")[2]
    if record.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise UnreadableCheckpoint(f"its {name} is compressed in a way that torch does not read")
    if record.file_size > _LARGEST_INDEX and record.compress_type != zipfile.ZIP_STORED:
        raise UnreadableCheckpoint(f"its {name} unpacks to more than the limit of 1 GiB")
    if getattr(record, "CRC", None) == 0:
        del record.CRC  # torch can be told to compute none, and zipfile then checks none.
    return archive.open(record)


def _read_pickles(archive: zipfile.ZipFile, records: _Records, contents: Contents) -> None:
    for name, folder in (("data.pkl", "data"), ("constants.pkl", "constants")):
        if name in records:
            with contents.own_keys(), _open(archive, records[name]) as pickled:
                follow(io.BufferedReader(pickled), records[name].file_size, contents)  # type: ignore[type-var]
                if missing := [key for key in contents.storages if f"{folder}/{key}" not in records]:
                    raise UnreadableCheckpoint(f"it is damaged: the data of storage {missing[0]} is missing")


def _read_export(archive: zipfile.ZipFile, records: _Records, contents: Contents) -> None:
    """Weights are described in JSON or, like the sample inputs and in older releases, are archives of their own."""

    def note_device(fields: dict[str, Any]) -> dict[str, Any]:
        if device := _device(fields):
            contents.device_values.add(device)
        return fields

    for name, record in records.items():
        if name.endswith(".json"):
            with _open(archive, record) as text:
                described = json.load(text, object_hook=note_device)
            match described:
                case {"config": dict(tensors)}:
                    for tensor in tensors.values():
                        _note_tensor(tensor, name.rpartition("/")[0], records, contents)
        elif name.endswith(".pt") and record.file_size:
            with _open(archive, record) as inner, zipfile.ZipFile(inner) as nested:
                _read_pickles(nested, _records_of(nested), contents)


def _note_tensor(tensor: object, folder: str, records: _Records, contents: Contents) -> None:
    match tensor:
        case {"path_name": str(name), "tensor_meta": {"device": fields}} if device := _device(fields):
            if (record := records.get(f"{folder}/{name}")) is None:
                raise UnreadableCheckpoint(f"it is damaged: the data of {name} is missing")
            contents.storages[folder, name] = device, record.file_size


def _device(fields: object) -> str | None:
    match fields:
        case {"type": str(kind), "index": int() | None as index}:
            return kind if index is None else f"{kind}:{index}"
    return None
