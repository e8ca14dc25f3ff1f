"""Runs a program under `devlint run` itself, to check the fork server against it."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from program import write_files
from runner import plain_environment


def disagreement(runner, program, launch):
    """How a fork and a fresh process differ on this launch, or None."""
    files = program.files | program.outside
    forked = runner.run(files, launch)
    verdict, cards, printed = _run_afresh(files, launch)
    # `devlint run` merges the script's two streams, so the fork's output need only be among its lines, in order.
    lines = iter(printed.splitlines())
    if (verdict, cards) == (forked.verdict, forked.cards) and all(line in lines for line in forked.output.splitlines()):
        return None
    return f"{program.name}: {launch}\nforked: {forked}\nfresh:  {verdict}; cards {set(cards)}; prints {printed!r}"


def _run_afresh(files, launch):
    cards, printed = set(), ""
    with tempfile.TemporaryDirectory(prefix="devlint-differential-") as folder:
        write_files(Path(folder), files)
        for arguments in launch.commands:
            done = subprocess.run(
                [sys.executable, "-m", "devlint", "run", "--output-format", "json", *launch.flags, "--", *arguments],
                cwd=folder,
                env=plain_environment() | launch.variables,
                capture_output=True,
                text=True,
            )
            assert done.stdout, done.stderr
            report = json.loads(done.stdout)
            cards |= {(use["rank"], str(use["physical"])) for use in report["devices"] if use["physical"] is not None}
            printed += done.stderr
            if report["verdict"] != "pass":
                break
    return report["verdict"], cards, printed
