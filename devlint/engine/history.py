"""The modules as they were when results were worked out from them, to compare edits with."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from devlint.engine.file_result import VERSIONS_KEPT, FileResult
from devlint.engine.workspace import Workspace, document_of
from devlint.sources.document import UnreadableSource
from devlint.sources.source import Source

if TYPE_CHECKING:
    from devlint.engine.cache import Cache


class History:
    def __init__(self, cache: Cache | None) -> None:
        self._cache = cache
        self._versions: dict[str, dict[str, bytes | str]] = {}

    def record(self, results: Iterable[FileResult], workspace: Workspace) -> None:
        read = {each for result in results for each in result.inputs.items() if each[0] not in result.used.whole_files}
        for name, digest in read:
            versions = self._versions.setdefault(name, {})
            if digest is None or digest in versions or (content := workspace.content_if(Path(name), digest)) is None:
                continue
            versions[digest] = content
            if len(versions) > VERSIONS_KEPT:
                del versions[next(iter(versions))]
            if self._cache and isinstance(content, bytes) and Path(name) not in workspace.unsaved:
                self._cache.put_version(name, digest, content)

    def source(self, name: str, digest: str | None) -> Source | None:
        if digest is None:
            return None
        content = self._versions.get(name, {}).get(digest)
        if content is None and self._cache:
            content = self._cache.version(name, digest)
        try:
            return None if content is None else document_of(Path(name), content).source
        except UnreadableSource:
            return None
