"""What `devlint --fix` makes of a program, worked out in this process."""

import shlex
import tempfile
from dataclasses import dataclass
from pathlib import Path

from program import write_files

from devlint.cli.check_flags import parse_flags
from devlint.cli.check_options import resolver_for
from devlint.engine.fixing import Fixer
from devlint.engine.linter import linter_for


@dataclass(frozen=True)
class Fixed:
    """`codes` are the rules whose fixes were made, and `left` those that are still reported."""

    files: dict[str, str]
    codes: frozenset = frozenset()
    left: frozenset = frozenset()
    crashed: bool = False


def fix(files, command):
    options = parse_flags(["--fix", *shlex.split(command)])
    with tempfile.TemporaryDirectory(prefix="devlint-differential-") as scratch:
        folder = Path(scratch).resolve()
        write_files(folder, {**files, "pyproject.toml": ""})  # It marks the project's root.
        linter = linter_for([folder / path for path in options.paths], resolver_for(options))
        fixer = Fixer(linter, unsafe=options.unsafe_fixes)
        result = fixer.settle()
    return Fixed(
        files | {path.name: change.after.data.decode() for path, change in fixer.changes.items()},
        frozenset(finding.code for change in fixer.changes.values() for finding in change.fixed),
        frozenset(finding.code for finding in result.findings),
        bool(result.crashes),
    )
