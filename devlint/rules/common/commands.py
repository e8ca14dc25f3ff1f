"""The shell text of a file, whether or not the tracer saw it run."""

from __future__ import annotations

from devlint.jobs import expanded_names
from devlint.syntax import literals
from devlint.syntax.sites import Place, Site


def variables_expanded(near: Place) -> set[str]:
    """Those that the place's file names with a `$`: in shell code, or in a Python string that may become some."""
    source = near.source
    texts = [*map(source.shell_text, source.shell_blocks), *(literals.strings(near) if isinstance(near, Site) else ())]
    return {name for text in texts if "$" in text for name in expanded_names(text)}
