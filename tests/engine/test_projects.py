"""A file has the same findings whoever asks, because they come from its project and not from the files named."""

import os
import sys
from pathlib import Path

import pytest
from samples import LOAD, notebook
from scratch_project import tool

import devlint
from devlint.engine.linter import linter_for
from devlint.index import import_graph, importers

HELPER = """\
import os


def pick(card):
    os.environ["CUDA_VISIBLE_DEVICES"] = str(card)
    import torch

    return torch.device(f"cuda:{card}")
"""
CALLER = "import torch\nfrom {module} import pick\n\nif torch.cuda.is_available():\n    pick(input())\n"
ALONE, CALLED_LATE = ["GPU101"], ["GPU202", "GPU101"]


def codes(project, *arguments, **options):
    return [finding["code"] for finding in project.findings(*arguments, **options)]


def test_every_way_in_sees_the_caller_and_withholds_the_fix(project):
    project.write({"gpus.py": HELPER, "main.py": CALLER.format(module="gpus")})
    whole = project.findings()
    assert [(finding["code"], finding["fix"]) for finding in whole] == [("GPU202", None), ("GPU101", None)]
    assert project.findings("gpus.py") == project.findings("--no-cache", "--force-exclude", "gpus.py") == whole
    assert project.findings("--stdin-filename", "gpus.py", stdin=HELPER) == whole
    assert devlint.lint_source(HELPER, "gpus.py") == devlint.lint_paths("gpus.py") == devlint.lint_paths(".")
    assert devlint.fix_source(HELPER, "gpus.py") == HELPER
    project.run("--fix", "gpus.py")
    assert project.read("gpus.py") == HELPER


def test_without_a_caller_the_fix_is_unsafe(project):
    project.write({"gpus.py": HELPER})
    project.run("--fix", "gpus.py")
    assert project.read("gpus.py") == HELPER
    project.run("--fix", "--unsafe-fixes", "gpus.py")
    assert 'torch.device("cuda:0")' in project.read("gpus.py")


@pytest.mark.parametrize(
    ("helper", "others"),
    [
        ("pkg/gpus.py", {"pkg/__init__.py": "from .gpus import *\n", "main.py": CALLER.format(module="pkg")}),
        ("pkg/__init__.py", {"pkg/cli/main.py": CALLER.format(module="..")}),
        ("src/pkg/gpus.py", {"scripts/main.py": CALLER.format(module="pkg.gpus")}),
        ("gpus.py", {"a.py": "from gpus import pick as choose\npick = choose\n", "b.py": CALLER.format(module="a")}),
        ("gpus.py", {"try.ipynb": notebook(CALLER.format(module="gpus"))}),
        ("gpus.py", {"main.py": "def main():\n    " + CALLER.format(module="gpus").replace("\n", "\n    ")}),
    ],
    ids=["a package's export", "a relative import", "a source folder", "an alias", "a notebook", "a local import"],
)
def test_a_caller_is_found_however_it_imports(project, helper, others):
    project.write({helper: HELPER, **others})
    assert codes(project, helper) == codes(project) == CALLED_LATE


def test_a_caller_that_appears_changes_or_goes_is_noticed_through_the_cache(project):
    project.write({"gpus.py": HELPER})
    for caller, due in [(CALLER, CALLED_LATE), ("import {module}\n", ALONE), (CALLER, CALLED_LATE)]:
        project.write({"main.py": caller.format(module="gpus")})
        assert codes(project, "gpus.py") == codes(project, "gpus.py") == due
    os.unlink("main.py")
    assert codes(project, "gpus.py") == ALONE


@pytest.mark.parametrize("exclusion", [{".gitignore": "old\n"}, {"devlint.toml": 'exclude = ["old"]\n'}])
def test_an_excluded_file_is_no_caller_even_when_it_is_named(project, exclusion):
    project.write({"gpus.py": HELPER, "old/main.py": CALLER.format(module="gpus"), **exclusion})
    assert codes(project) == codes(project, "gpus.py") == codes(project, "gpus.py", "old/main.py") == ALONE


def test_an_excluded_module_is_read_when_it_is_imported(project):
    main = "import torch\nfrom old.conf import card\n\ntorch.cuda.set_device(card)\n"
    project.write({"main.py": main, "old/conf.py": "card = 3\n", ".gitignore": "old\n"})
    assert project.found() == ["main.py GPU103"]


@pytest.mark.parametrize("mark", ["pyproject.toml", "devlint.toml", ".git/HEAD"])
def test_the_root_is_found_from_any_working_directory(project, monkeypatch, mark):
    project.write({"lab/gpus.py": HELPER, "main.py": CALLER.format(module="lab.gpus")})
    monkeypatch.chdir("lab")
    assert codes(project) == ALONE
    project.write({mark: ""})
    assert codes(project) == codes(project, "gpus.py") == CALLED_LATE


def test_a_library_under_src_has_the_monorepos_callers(project):
    library = {"libs/kit/pyproject.toml": "", "libs/kit/gpus.py": HELPER}
    project.write({**library, "jobs/main.py": CALLER.format(module="gpus")})
    assert codes(project) == ALONE
    project.write({"devlint.toml": 'src = ["libs/kit"]\n'})
    assert codes(project) == codes(project, "libs/kit/gpus.py") == CALLED_LATE


def test_one_file_of_a_large_project_parses_only_what_bears_on_it(project, monkeypatch):
    unrelated = {f"other/module_{number}.py": LOAD for number in range(50)}
    bystander = {"bystander.py": "import torch\nimport gpus\n\ntorch.load(path)\n"}
    project.write({"gpus.py": HELPER, "main.py": CALLER.format(module="gpus"), **unrelated, **bystander})
    parsed, summarize, trees_of = set(), import_graph.summarize, importers.trees_of
    monkeypatch.setattr(
        import_graph, "summarize", lambda source, *rest: parsed.add(source.path.name) or summarize(source, *rest)
    )
    monkeypatch.setattr(importers, "trees_of", lambda source: parsed.add(source.path.name) or trees_of(source))
    linter = linter_for([Path("gpus.py")])
    assert [finding.code for finding in linter.lint().findings] == CALLED_LATE
    assert parsed == {"gpus.py", "main.py", "bystander.py"}
    assert linter.results[project.root / "bystander.py"].untraced_reach is not None


RUN_ON_IMPORT = {
    "gpus.py": "import torch\n\n\ndef zeros(card):\n    return torch.zeros(1, device=f'cuda:{card}')\n",
    "cards.py": "FIRST = 2\n",
    "pkg/__init__.py": "from . import table\n",
    "pkg/table.py": "import cards\nimport gpus\n\nTABLE = gpus.zeros(cards.FIRST)\n",
    "mask.py": "import os\n\nos.environ['CUDA_VISIBLE_DEVICES'] = '2'\n",
}


@pytest.mark.parametrize(
    ("main", "is_traced"),
    [
        ("import pkg\nimport torch\ntorch.ones(1)\n", False),
        ("import os\nos.environ['CUDA_VISIBLE_DEVICES'] = '2'\nimport pkg\n", True),
        ("import mask\nimport pkg\n", True),
        ("import cards\ncards.FIRST = -1\nimport pkg\n", True),
        ("import torch\ndef main():\n    torch.cuda.set_device(0)\n    import pkg\n", True),
    ],
    ids=["nothing", "a mask", "another import's mask", "a changed global", "a selected device"],
)
def test_an_importer_is_traced_for_what_runs_on_import_only_if_it_sets_the_stage(project, main, is_traced):
    project.write({**RUN_ON_IMPORT, "main.py": main})
    linter = linter_for([Path("gpus.py")])
    named = linter.lint().findings
    assert named == [each for each in linter_for([Path()]).lint().findings if each.span.path.name == "gpus.py"]
    result = linter.results.get(project.root / "main.py")
    assert bool(result and result.analysis.entry) == is_traced


def test_flake8_sees_the_caller_and_fills_the_cache(project):
    project.write({"gpus.py": HELPER, "main.py": CALLER.format(module="gpus")})
    for _ in range(2):
        rows = tool(sys.executable, "-m", "flake8", "--select=GPU", "gpus.py").out.splitlines()
        assert [row.split()[1] for row in rows] == CALLED_LATE
    assert "libcst" not in project.spawn(prelude="import atexit, sys; atexit.register(lambda: print(*sys.modules))").out


SETS_MASK = 'import os\nimport torch\n\n\ndef pick(card):\n    os.environ["CUDA_VISIBLE_DEVICES"] = card{comment}\n'


def test_what_silenced_a_finding_silences_the_one_that_a_caller_turns_it_into(project):
    project.write({"gpus.py": SETS_MASK.format(comment="")})
    assert codes(project) == ["GPU201"]
    project.run("--write-baseline", "known.json")
    project.write({"main.py": CALLER.format(module="gpus")})
    assert codes(project) == ["GPU202"]
    run = project.run("--baseline", "known.json")
    assert (run.status, "stale" in run.err) == (0, False)
    project.write({"gpus.py": SETS_MASK.format(comment="  # noqa: GPU201")})
    assert codes(project) == []


def test_a_comment_for_a_lesser_rule_does_not_hide_an_error(project):
    late = SETS_MASK.format(comment="  # noqa: GPU201") + "\n\ntorch.cuda.init()\npick('1')\n"
    project.write({"gpus.py": late})
    assert codes(project) == ["GPU202"]


def test_what_silenced_a_finding_follows_it_to_an_earlier_use(project):
    main = "import torch\nimport cards\n\ncard = 3\n{first}\ntorch.cuda.set_device(card){comment}\n"
    project.write(
        {"cards.py": "def move(batch, to):\n    return batch.cuda(to)\n", "main.py": main.format(first="", comment="")}
    )
    project.run("--write-baseline", "known.json")
    project.write({"main.py": main.format(first="cards.move(batch, card)", comment="")})
    assert project.found() == ["main.py GPU103"]
    assert project.found("--baseline", "known.json") == project.found("--baseline", "known.json", "cards.py") == []
    project.write({"main.py": main.format(first="cards.move(batch, card)", comment="  # noqa: GPU103")})
    assert project.found() == project.found("cards.py") == []


def test_ignoring_a_rule_in_a_helper_covers_the_finding_at_its_caller(project):
    helper = "import torch\n\n\ndef use(card):\n    torch.cuda.set_device(card)\n"
    project.write({"lab.py": helper, "main.py": "import lab\n\nlab.use(2)\n"})
    assert project.found() == ["main.py GPU103"]
    project.write({"devlint.toml": '[per-file-ignores]\n"lab.py" = ["GPU103"]\n'})
    assert project.found() == project.found("main.py") == []
