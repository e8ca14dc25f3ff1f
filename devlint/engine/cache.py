"""Results kept between runs. Whatever goes wrong here costs time and nothing else.

The layout is `<cache>/<build>/<shard>`: a folder for each build of devlint, and a shard for each source folder,
so that linting one file of a large repository reads little. A shard is a checksum and then JSON. It is replaced
whole, so concurrent runs, such as flake8's processes, may lose an entry of each other's but never see half of one.
`<cache>/<build>/versions/` holds compressed copies of the modules that results have read, to compare edits with.
"""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from importlib.machinery import PathFinder
from pathlib import Path

from devlint.engine.file_result import VERSIONS_KEPT, FileResult
from devlint.engine.records import StringTable, from_record, to_record
from devlint.engine.workspace import digest_of
from devlint.sources.document import UnreadableSource, read_bytes
from devlint.sources.limits import MAX_FILE_BYTES
from devlint.version import VERSION

_BUILDS_KEPT = 4
_VERSIONS = "versions"
_BUILD_NAME = r"build-[0-9a-f]{32}"
# The second is the Cache Directory Tagging standard's, which backup tools look for.
_MARKERS = {".gitignore": b"*\n", "CACHEDIR.TAG": b"Signature: 8a477f597d28d172789f06886806bc55\n"}

Shard = dict[str, FileResult]


class Cache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._shards: dict[str, Shard] = {}
        self._changed: dict[str, Shard] = {}
        self._new_versions: dict[str, bytes] = {}

    def get(self, path: Path) -> FileResult | None:
        """The file's last result, which may be out of date."""
        parent, name = os.path.split(path)
        if parent not in self._shards:
            self._shards[parent] = _read_shard(self._file_for(parent))
        return self._shards[parent].get(name)

    def put(self, path: Path, result: FileResult) -> None:
        parent, name = os.path.split(path)
        self._changed.setdefault(parent, {})[name] = result

    def version(self, name: str, digest: str) -> bytes | None:
        import zlib

        with suppress(OSError, zlib.error, UnreadableSource):
            packed = read_bytes(self._build_folder / _VERSIONS / _version_name(name, digest))
            content = zlib.decompressobj().decompress(packed, MAX_FILE_BYTES)
            return content if digest_of(content) == digest else None
        return None

    def put_version(self, name: str, digest: str, content: bytes) -> None:
        self._new_versions[_version_name(name, digest)] = content

    def save(self) -> None:
        changed, self._changed = self._changed, {}
        versions, self._new_versions = self._new_versions, {}
        with suppress(OSError):
            if changed:
                self._prepare()
                _add_versions(self._build_folder / _VERSIONS, versions)
            for parent, new in changed.items():
                # Read again, to keep what another process has added since.
                shard = self._shards[parent] = _read_shard(self._file_for(parent)) | new
                table, alive = StringTable([]), (name for name in shard if os.path.exists(os.path.join(parent, name)))
                records = {name: to_record(shard[name], table) for name in alive}
                body = json.dumps([table.strings, records], separators=(",", ":")).encode()
                _replace(self._file_for(parent), digest_of(body).encode() + b"\n" + body)

    @cached_property
    def _build_folder(self) -> Path:
        return self._folder / f"build-{_build()}"

    def _file_for(self, parent: str) -> Path:
        return self._build_folder / digest_of(os.fsencode(parent))

    def _prepare(self) -> None:
        # A folder that holds anything else is the user's, and must not be hidden from git.
        self._folder.mkdir(parents=True, exist_ok=True)
        names = os.listdir(self._folder)
        builds = [self._folder / name for name in names if re.fullmatch(_BUILD_NAME, name)]
        if len(builds) + len(_MARKERS.keys() & names) == len(names):
            for name in _MARKERS.keys() - names:
                (self._folder / name).write_bytes(_MARKERS[name])
        if self._build_folder not in builds:
            self._build_folder.mkdir(exist_ok=True)
            (self._build_folder / ".gitignore").write_bytes(_MARKERS[".gitignore"])
            _remove_oldest(builds)


def _read_shard(file: Path) -> Shard:
    with suppress(OSError, ValueError, RecursionError, AttributeError, TypeError, LookupError):
        checksum, _, body = (file.read_bytes() if file.is_file() else b"").partition(b"\n")
        if checksum == digest_of(body).encode():
            strings, records = json.loads(body)
            return {name: from_record(record, StringTable(strings)) for name, record in records.items()}
    return {}


def _version_name(name: str, digest: str) -> str:
    return f"{digest_of(os.fsencode(name))}-{digest}"


def _add_versions(folder: Path, versions: dict[str, bytes]) -> None:
    import zlib

    folder.mkdir(exist_ok=True)
    stored: dict[str, list[Path]] = {}
    for name in os.listdir(folder):
        stored.setdefault(name.partition("-")[0], []).append(folder / name)
    for name, content in versions.items():
        others = stored.get(name.partition("-")[0], [])
        if folder / name not in others:
            _replace(folder / name, zlib.compress(content, 1))
            for old in sorted(others, key=os.path.getmtime, reverse=True)[VERSIONS_KEPT - 1 :]:
                old.unlink(missing_ok=True)


def _replace(file: Path, data: bytes) -> None:
    temporary = file.with_name(f"{file.name}.{os.urandom(6).hex()}")
    try:
        temporary.write_bytes(data)
        os.replace(temporary, file)
    finally:
        temporary.unlink(missing_ok=True)


def _remove_oldest(builds: list[Path]) -> None:
    """Several are kept because a hook, an editor and a shell may each have their own devlint."""
    import shutil

    for folder in sorted(builds, key=os.path.getmtime, reverse=True)[_BUILDS_KEPT - 1 :]:
        shutil.rmtree(folder, ignore_errors=True)


def _build() -> str:
    """Changes with Python, libcst or any file of devlint: installs from git share one version number."""
    libcst = PathFinder.find_spec("libcst")
    files = [*_files_under(str(Path(__file__).parents[1])), *([libcst.origin] if libcst and libcst.origin else [])]
    stamps = [(name, (status := os.stat(name)).st_size, status.st_mtime_ns) for name in sorted(files)]
    return digest_of(ascii((VERSION, sys.version, stamps)).encode())


def _files_under(folder: str) -> Iterator[str]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.endswith((".py", ".toml")):
                yield entry.path
            elif entry.name != "__pycache__" and entry.is_dir():
                yield from _files_under(entry.path)
