"""An upgrade must not fail a project that passed: its settings, comments and baseline keep their meaning.

devlint 0.1.0 wrote the baseline in `project`, and reported `findings.txt` without it. Never write them again.
"""

import shutil
from collections import Counter
from pathlib import Path

import pytest

HERE = Path(__file__).parent
STORED = HERE / "project"
MOVED = {"lab/gpus.py GPU101": "train.py GPU101"}  # From a shared helper to the faulty call.
FILES = sorted(
    path.relative_to(STORED).as_posix() for path in STORED.rglob("*") if path.suffix in (".py", ".ipynb", ".sh")
)


@pytest.fixture
def released(project):
    shutil.copytree(STORED, project.root, dirs_exist_ok=True)
    return project


def test_the_project_has_no_finding_and_no_stale_entry(released):
    run = released.run("--output-format", "concise")
    assert (run.status, run.out) == (0, "")
    assert "stale" not in run.err


@pytest.mark.parametrize("name", FILES)
def test_a_file_named_alone_has_no_finding(released, name):
    assert released.found("--force-exclude", name) == []


def test_the_findings_are_still_there_without_the_baseline(released):
    then = (HERE / "findings.txt").read_text().splitlines()
    assert Counter(released.found("--no-baseline")) == Counter(MOVED.get(finding, finding) for finding in then)


def test_a_stale_entry_would_be_seen(released):
    (released.root / "convert.py").unlink()
    assert "stale" in released.run("--output-format", "concise").err
