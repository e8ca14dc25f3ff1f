"""Lints public repositories twice, and prints the findings and fixes that differ. Exits 1 if any does.

versions     a commit of devlint against the working tree
shortcuts    the working tree, against itself with every shortcut off
alone        a whole run, against each file named alone
reformatted  the code as it is, against the same after `ruff format --line-length 30`
"""

import argparse
import hashlib
import json
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from corpus import Repository, checkout, export, git, repositories
from differences import Finding, differences, differences_in_number

DEVLINT = Path(__file__).resolve().parents[2]


class Primer:
    def __init__(self, options: argparse.Namespace) -> None:
        self._folder = options.folder.expanduser().resolve()
        self._clones = (options.clones or self._folder / "clones").resolve()
        self._comparison = options.comparison
        self._new = self._snapshot()
        self._old = self._version(options.old) if options.comparison == "versions" else self._new

    def compare(self, repository: Repository) -> tuple[str, list[str]]:
        """A heading, and the lines that describe the differences."""
        code = checkout(repository, self._clones, self._folder / "code")
        before, old_seconds = self._findings(self._old, code, "whole")
        if self._comparison == "reformatted":
            after, new_seconds = self._findings(self._new, self._reformatted(code), "whole")
            lines = differences_in_number(before, after)
        else:
            way = {"versions": "whole", "shortcuts": "without_shortcuts", "alone": "each_file_alone"}[self._comparison]
            after, new_seconds = self._findings(self._new, code, way)
            lines = differences(before, after, code)
        counts = f"{len(before)} findings in {old_seconds:.1f} s, then {len(after)} in {new_seconds:.1f} s"
        return f"== {repository.name}: {counts}", list(lines)

    def _snapshot(self) -> Path:
        """A copy of the working tree's package, so that it can be edited while the primer runs."""
        files = sorted(path for path in (DEVLINT / "devlint").rglob("*") if path.suffix in (".py", ".toml"))
        digest = hashlib.sha256(b"\0".join(path.read_bytes() for path in files)).hexdigest()
        target = self._folder / "versions" / f"working-{digest[:16]}"
        if not target.exists():
            shutil.copytree(DEVLINT / "devlint", target / "devlint")
        return target

    def _version(self, reference: str) -> Path:
        commit = git(DEVLINT, "rev-parse", f"{reference}^{{commit}}").strip()
        target = self._folder / "versions" / commit
        if not target.exists():
            export(DEVLINT, commit, target)
        return target

    def _reformatted(self, code: Path) -> Path:
        target = code.with_name(f"{code.name}-reformatted")
        if not target.exists():
            with tempfile.TemporaryDirectory(dir=code.parent) as scratch:
                copy = shutil.copytree(code, Path(scratch, "copy"))
                command = [sys.executable, "-m", "ruff", "format", "--isolated", "--no-cache", "--line-length=30", copy]
                subprocess.run(command, capture_output=True)  # It fails on Python 2, and formats the other files.
                copy.rename(target)
        return target

    def _findings(self, version: Path, code: Path, way: str) -> tuple[list[Finding], float]:
        """With the seconds that it took. Results are kept, since a version and a commit always give the same."""
        kept = version / "results" / f"{code.name}-{way}.json"
        if not kept.exists():
            start = time.perf_counter()
            command = [sys.executable, Path(__file__).with_name("linting.py"), version, way]
            done = subprocess.run(command, cwd=code, capture_output=True, text=True)
            if done.returncode:
                print(f"{code.name}: devlint exited with {done.returncode}\n{done.stderr[-2000:]}", file=sys.stderr)
            result = json.loads(done.stdout), time.perf_counter() - start
            kept.parent.mkdir(exist_ok=True)
            kept.write_text(json.dumps(result), encoding="utf-8")
        findings, seconds = json.loads(kept.read_text(encoding="utf-8"))
        return findings, seconds


def main() -> int:
    parser = argparse.ArgumentParser("primer", description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("comparison", choices=["versions", "shortcuts", "alone", "reformatted"])
    parser.add_argument("--old", default="HEAD", help="the commit of devlint for `versions` (default: HEAD)")
    parser.add_argument("--only", nargs="+", default=[""], metavar="TEXT", help="repositories with this in their name")
    parser.add_argument("--folder", type=Path, default=Path("~/.cache/devlint-primer"), help="where all is kept")
    parser.add_argument("--clones", type=Path, help="git directories to use, at OWNER/NAME or OWNER+NAME/repo")
    parser.add_argument("--jobs", type=int, default=2, help="repositories to lint at once")
    options = parser.parse_args()
    chosen = [each for each in repositories() if any(text in each.name for text in options.only)]
    differing = 0
    with ThreadPoolExecutor(options.jobs) as pool:
        for heading, lines in pool.map(Primer(options).compare, chosen):
            print(heading, *lines, sep="\n", flush=True)
            differing += bool(lines)
    print(f"{differing} of {len(chosen)} repositories differ")
    return int(differing > 0)


sys.exit(main())
