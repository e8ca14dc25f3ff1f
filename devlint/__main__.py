"""`python -m devlint`."""

import os
import sys


def _forget_working_directory() -> None:
    """`-m` searches it first, so a project's `libcst.py` or `random.py` would be run in place of the real one."""
    try:
        here = os.path.realpath(os.getcwd())
    except OSError:
        return
    others = [entry for entry in sys.path if os.path.realpath(entry) != here]
    holds_devlint = os.path.realpath(os.path.dirname(os.path.dirname(__file__))) == here
    sys.path[:] = [*others, here] if holds_devlint else others


if __name__ == "__main__":
    _forget_working_directory()
    from devlint.cli import main

    sys.exit(main())
