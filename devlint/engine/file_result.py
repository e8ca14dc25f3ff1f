"""What tracing one file gave, and all that it depended on."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from devlint.engine.lookups import Lookups
from devlint.engine.workspace import Workspace
from devlint.findings import Position, Span

if TYPE_CHECKING:
    from devlint.engine.merge import Analysis


class FileResult(NamedTuple):
    """`analysis` covers every rule, whatever is selected, and is None for a file with no device code."""

    analysis: Analysis | None
    # The digest of each file that was read, or None where it could not be.
    inputs: Mapping[str, str | None]
    lookups: Lookups = Lookups()
    # What flake8's settings answered for each file that a fix asked about.
    e402: Mapping[str, bool] = {}
    # Which of the findings' codes are opt-in: noted here so that a cached run need not import the rules.
    opt_in: frozenset[str] = frozenset()
    # False where another try might go better, as after a worker's death.
    lasting: bool = True
    # The traceback of a bug in devlint.
    crash: str | None = None

    def is_current(self, workspace: Workspace, reports_e402: Callable[[Path], bool]) -> bool:
        return (
            all(workspace.digest(name) == digest for name, digest in self.inputs.items())
            and workspace.disk.confirms(self.lookups)
            and all(reports_e402(Path(name)) == answer for name, answer in self.e402.items())
        )


def failure(path: Path, reason: str, crash: str | None = None) -> FileResult:
    """The outcome of a file that could not be checked: one GPU001."""
    from devlint.engine.merge import Analysis
    from devlint.rules import unreadable

    finding = unreadable(Span(path, None, Position(1, 1), Position(1, 1)), reason)
    return FileResult(Analysis((finding,), frozenset(), frozenset()), {}, lasting=False, crash=crash)
