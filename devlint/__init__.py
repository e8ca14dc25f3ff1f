"""A linter for GPU device-handling code. The names in `__all__` are its Python API; every submodule is private."""

# This file runs on every start of the command line, so it imports nothing until asked, not even `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from devlint.api import fix_source, lint_paths, lint_source
    from devlint.errors import SettingsError
    from devlint.findings import Edit, Finding, Fix, Position, Related, Span
    from devlint.version import VERSION as __version__

__all__ = [
    "Edit",
    "Finding",
    "Fix",
    "Position",
    "Related",
    "SettingsError",
    "Span",
    "__version__",
    "fix_source",
    "lint_paths",
    "lint_source",
]

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'devlint' has no attribute {name!r}")
        from devlint import api, findings, version

        if name == "__version__":
            return version.VERSION
        return getattr(findings if hasattr(findings, name) else api, name)

    def __dir__():
        return __all__
