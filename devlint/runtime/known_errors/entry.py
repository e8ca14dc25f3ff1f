"""What is known of one error."""

from __future__ import annotations

from typing import Literal, NamedTuple

Check = Literal["doctor", "inspect", "run", "run-ranks", "run-memory", "cpu"]


class KnownError(NamedTuple):
    kind: str
    quotes: tuple[str, ...]
    """As the manual shows it. Each is tested against the patterns."""
    meaning: str
    check: Check | None
    """The command that settles what the linter cannot."""
    patterns: tuple[str | tuple[str, str], ...]
    """In the error's text. The second of a pair is looked for in the user's line and the calls that led to it."""
    causes: str = ""
    """The numbers of rules, the likeliest first."""
    rare_causes: str = ""
    """These count only on a line of the traceback."""
    root_causes: str = ""
    """These set the process up to fail, so they go before a finding on the failing line."""
    is_raised_in_place: bool = False
    """The mistake's own line raises it, so a finding that is not in the traceback is not its cause."""
    proves: Literal["numpy", "needs-host", "generator", "kernel"] | None = None
    """The mistake that the failing line has for certain, whatever the linter sees."""
    is_from_saved_file: bool = False
    """The mistake may be in another program: the one that saved what this one loads."""
    is_only_in_logs: bool = False
    """A run sees it coming by other means, or does not count it as a fault of the code."""

    @property
    def likely_rules(self) -> tuple[str, ...]:
        return (*_codes(self.causes), *self.root_rules)

    @property
    def root_rules(self) -> tuple[str, ...]:
        return _codes(self.root_causes)

    @property
    def rules(self) -> tuple[str, ...]:
        return (*self.likely_rules, *_codes(self.rare_causes))


def _codes(numbers: str) -> tuple[str, ...]:
    return tuple(f"GPU{number}" for number in numbers.split())
