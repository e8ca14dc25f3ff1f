"""What a checkpoint holds, gathered as its pickles are followed."""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from devlint.runtime.checkpoints.pickles import Blob, Call, Global, Listener, follow

Format = Literal["zip", "torchscript", "export", "legacy", "pickle", "safetensors", "distributed", "folder"]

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


class ForeignFileError(UnreadableCheckpoint):
    """It is some other kind of file, and may be a sound one."""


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
    # How many were saved into the one file, one after another.
    objects: int = 1


class Contents(Listener):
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

    @contextmanager
    def own_keys(self) -> Iterator[None]:
        """Each save names its storages afresh, so `storages` meanwhile holds only those of the one being read."""
        earlier, self.storages = self.storages, {}
        yield
        self.storages = earlier | {(len(earlier), key): each for key, each in self.storages.items()}

    def add_nested(self, header: bytes) -> None:
        inner, file = Contents(), io.BytesIO(header)
        for _ in range(4):
            follow(file, len(header), inner)
        self.storages.update(inner.storages)

    def as_checkpoint(self, kind: Format, objects: int = 1) -> Checkpoint:
        sizes: dict[str, list[int]] = {}
        for device, size in self.storages.values():
            sizes.setdefault(device, []).append(size)
        tags = tuple(Tag(device, len(each), sum(each)) for device, each in sorted(sizes.items()))
        wrappers = tuple(dict.fromkeys(self.wrappers))
        devices = tuple(sorted(self.device_values))
        return Checkpoint(kind, tags, wrappers, devices, self.has_whole_model, self.has_prefixed_keys, objects)
