"""The files as one run sees them: each read once, and some replaced by text that is not on disk."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from devlint.engine.lookups import Disk
from devlint.sources.document import Document, UnreadableSource, document_from_bytes, document_from_text, read_bytes
from devlint.sources.source import Source


def digest_of(data: bytes) -> str:
    from hashlib import sha256

    return sha256(data).hexdigest()[:32]


def document_of(path: Path, content: bytes | str) -> Document:
    return document_from_text(path, content) if isinstance(content, str) else document_from_bytes(path, content)


class Workspace:
    """`unsaved` holds standard input, text that a caller has decoded already, and fixes that are yet to be written."""

    def __init__(self, unsaved: Mapping[Path, bytes | str] | None = None) -> None:
        self.unsaved = dict(unsaved or {})
        self.disk = Disk(self.unsaved)
        self.version = object()
        """Another object whenever a file is replaced."""
        self._documents: dict[Path, Document] = {}
        # Keyed by string: a cached run looks up thousands of names, and making a Path of each would dominate it.
        self._digests: dict[str, str | None] = dict.fromkeys(map(str, self.unsaved))
        for path in self.unsaved:
            self.document(path)

    def load(self, path: Path) -> Document:
        """Reads a file without holding on to it. Raises `UnreadableSource`."""
        if path in self._documents:
            return self._documents[path]
        return document_of(path, self.unsaved[path] if path in self.unsaved else read_bytes(path))

    def keep(self, document: Document) -> None:
        path = document.source.path
        if self._documents.get(path) is not document:
            self._documents[path] = document
            self._digests[str(path)] = digest_of(document.data)

    def document(self, path: Path) -> Document | None:
        """The same object each time, or None if the file is missing or unreadable."""
        try:
            document = self.load(path)
        except UnreadableSource:
            return None
        self.keep(document)
        return document

    def source(self, path: Path) -> Source | None:
        document = self.document(path)
        return document.source if document else None

    def release_unless_python(self, path: Path) -> None:
        """Nothing imports the other kinds, and a notebook can be huge."""
        if path in self._documents and self._documents[path].source.kind != "python":
            del self._documents[path]

    def exists(self, name: str) -> bool:
        return self.disk.exists(name)

    def content(self, path: Path) -> bytes:
        """Empty if it cannot be read."""
        try:
            content = self.unsaved[path] if path in self.unsaved else read_bytes(path)
        except UnreadableSource:
            return b""
        return content if isinstance(content, bytes) else content.encode(errors="replace")

    def content_if(self, path: Path, digest: str) -> bytes | str | None:
        """As it was given, if it still has this digest."""
        content = self.content(path)
        return self.unsaved.get(path, content) if digest_of(content) == digest else None

    def digest(self, name: str) -> str | None:
        """Identifies a file's content without decoding it. None if it cannot be read."""
        if name not in self._digests:
            self._digests[name] = _digest_on_disk(name)
        return self._digests[name]

    def saved_digest(self, name: str) -> str | None:
        return _digest_on_disk(name) if Path(name) in self.unsaved else self.digest(name)

    def replace(self, document: Document) -> None:
        self.unsaved[document.source.path], self.version = document.data, object()
        self.keep(document)

    def revert(self, path: Path) -> None:
        """Goes back to what is on disk now."""
        self.version = object()
        self.unsaved.pop(path, None)
        self._documents.pop(path, None)
        self._digests.pop(str(path), None)


def _digest_on_disk(name: str) -> str | None:
    try:
        return digest_of(read_bytes(Path(name)))
    except (UnreadableSource, MemoryError):
        return None
