"""The ways into `devlint explain`, and its table of errors."""

import shlex

import pytest
from job_logs import DESERIALIZE, LOG, PROJECT, SECOND_GPU
from samples import LOAD
from scratch_project import REPOSITORY

from devlint.rules import names
from devlint.runtime.explain.page import with_current_table
from devlint.runtime.known_errors.matching import KNOWN_ERRORS, known_error
from devlint.runtime.signatures import KINDS

FINDING = "lab/weights.py:9:12: GPU401"


@pytest.mark.parametrize(
    "arguments",
    [["job.out"], ["empty.out", "job.out"], ["-"], [], [LOG], [DESERIALIZE], DESERIALIZE.split()],
    ids=["file", "two files", "dash", "nothing", "traceback", "message", "words"],
)
def test_each_way_to_give_the_error(project, arguments):
    project.write({**PROJECT, "job.out": LOG, "empty.out": ""})
    run = project.run("explain", *arguments, stdin=LOG)
    assert (run.status, FINDING in run.out, run.err) == (1, True, "")


def test_the_offered_command_makes_the_fix(project):
    project.write({**PROJECT, "devlint.toml": 'baseline = "known.json"\n'})
    project.run("--write-baseline", "known.json")
    project.run(*shlex.split(project.run("explain", stdin=LOG).out.splitlines()[-1])[1:])
    assert project.read("lab/weights.py").count("map_location") == 2


def test_the_place_in_the_log_and_the_other_errors_are_told(project):
    project.write({**PROJECT, "job.out": LOG + SECOND_GPU})
    out = project.run("explain", "job.out").out
    assert f"  job.out:10: {DESERIALIZE}\n  --> lab/weights.py:9\n" in out
    assert "note: also: job.out:14: RuntimeError: CUDA error: invalid device ordinal\n" in out


def test_the_project_that_holds_the_log_is_used(project):
    project.write({f"one/{name}": text for name, text in PROJECT.items()} | {"one/job.out": DESERIALIZE, "a.py": LOAD})
    found = project.run("explain", "one/job.out", "--output-format", "json").json
    assert {each["filename"].partition("/")[0] for each in found} == {"one"}


def test_another_project_is_pointed_out(project):
    project.write({"a.py": ""})
    assert "the traceback's files are not in" in project.run("explain", stdin=LOG).out


@pytest.mark.parametrize(
    ("argument", "complaint"),
    [
        ("missing.out", "neither a file nor an error"),
        ("lab", "lab: cannot read it"),
        ("train.py", "`devlint check train.py`"),
        ("GPU101", "`devlint rule GPU101`"),
    ],
)
def test_bad_input_is_refused(project, argument, complaint):
    project.write(PROJECT)
    run = project.run("explain", argument)
    assert (run.status, complaint in run.err, run.out) == (2, True, "")


def test_a_log_that_is_given_to_the_linter_is_explained(project):
    project.write({**PROJECT, "slurm-1.out": LOG, "fine.log": "step 1 of 2\n", "script.out": LOAD})
    assert FINDING in project.run("slurm-1.out").out
    assert project.run("fine.log").status == 1
    assert "script.out:" in project.run("script.out").out
    (finding,) = project.findings("slurm-1.out")
    assert (finding["code"], "`devlint explain`" in finding["help"]) == ("GPU001", True)


def test_a_folder_named_explain_is_still_linted(project):
    project.write({**PROJECT, "explain/a.py": LOAD, "job.out": LOG})
    for others in ([], ["lab"], ["train.py"], ["--select", "GPU4"]):
        assert "explain/a.py:" in project.run("explain", *others).out
    for others in (["job.out"], ["-"], [LOG]):
        assert FINDING in project.run("explain", *others, stdin=LOG).out


def test_the_manual_has_the_current_table():
    page = (REPOSITORY / "docs/errors.md").read_text(encoding="utf-8")
    assert with_current_table(page) == page, "run `make docs`"


@pytest.mark.parametrize("known", KNOWN_ERRORS, ids=lambda known: known.quotes[0])
def test_each_quoted_message_leads_to_its_own_row(known):
    contexts = ("", "CUDA_VISIBLE_DEVICES\ntorch/nn/parallel/data_parallel.py:forward")
    for quote in known.quotes:
        assert known in [known_error(quote, context, in_log=True) for context in contexts]
    assert set(known.rules) <= set(names()) & set(KINDS[known.kind].rules)
