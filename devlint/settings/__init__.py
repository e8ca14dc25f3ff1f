"""What to lint and which rules to report: `[tool.devlint]`, `devlint.toml` and their command-line overrides."""

from devlint.errors import SettingsError

__all__ = ["SettingsError"]
