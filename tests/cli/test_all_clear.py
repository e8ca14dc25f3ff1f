"""What was not checked, or not silenced, is never passed off as clean; and nothing of the project is run."""

import json

import pytest
from samples import CLEAN, LOAD, notebook

SHADOWS = ("libcst", "rich", "json", "random", "pickle", "signal", "typing", "selectors", "pathspec", "_winapi")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("slurm-123.out", "Epoch 1 of 3\n    import torch\n"),
        ("conf.ini", "lr: 0.1\ngpu: 3\n"),
        ("README.md", "Use it so:\n\nimport tool\n"),
        ("Dockerfile", "FROM python\nENV CUDA_VISIBLE_DEVICES=3\n"),
        ("kernel.cu", "int main() { return 0; }\n"),
        ("model.pt", b"PK\x03\x04\0\xff"),
    ],
)
def test_a_file_of_another_kind_is_named(project, name, content):
    project.write({name: content, "a.py": CLEAN})
    (finding,) = project.findings(name, "a.py")
    assert (finding["filename"], finding["code"]) == (name, "GPU001")
    assert "is not Python, a notebook or a shell script" in finding["message"]
    assert project.found() == []


def test_python_is_checked_whatever_its_name(project):
    files = {"train": LOAD, "train.txt": LOAD, "a.pyi": "x: int\n", "old": "#!/usr/bin/python\nprint 1\n", "none": ""}
    project.write(files)
    assert project.found(*files) == ["train GPU401", "train.txt GPU401"]
    assert project.found("-", stdin="if x") == []


def test_a_notebook_in_another_language_is_named_and_not_counted(project):
    in_r = json.loads(notebook("x <- 1")) | {"metadata": {"kernelspec": {"language": "R"}}}
    project.write({"stats.ipynb": json.dumps(in_r), "a.ipynb": notebook(CLEAN), "empty.ipynb": notebook()})
    for _ in ("fresh", "cached"):
        run = project.run()
        assert (run.status, run.out) == (0, "No findings in 2 files.\n")
        assert run.err == "devlint: not checked: 1 notebook in a language other than Python\n  stats.ipynb\n"
    assert project.run("stats.ipynb").out == "No file was checked.\n"


def test_a_mistyped_suppression_is_told_even_in_a_clean_file(project):
    project.write({"a.py": "x = 1  # devlint: ignore[GPU4O1]\n", "b.ipynb": notebook("x\ny  # noqa GPU101")})
    for _ in ("fresh", "cached"):
        run = project.run()
        assert run.status == 0
        assert "a.py:1:8: 'GPU4O1' is read as GPU401" in run.err
        assert "b.ipynb:cell 2:2:4: it is read as `# noqa: GPU101`" in run.err


def write_shadows(project):
    project.write({f"{name}.py": "open('ran', 'w')\nraise SystemExit(9)\n" for name in SHADOWS} | {"a.py": LOAD})


def test_python_m_imports_nothing_from_the_working_directory(project):
    write_shadows(project)
    run = project.spawn("--output-format", "concise")
    assert (run.status, "GPU401" in run.out, (project.root / "ran").exists()) == (1, True, False), run.err


def test_nor_does_a_spawned_worker(project):
    write_shadows(project)
    prelude = "import sys; del sys.path[0]; from devlint.engine import workers; workers.START_METHOD = 'spawn'"
    run = project.spawn("--output-format", "concise", prelude=prelude)
    assert (run.status, "GPU401" in run.out, (project.root / "ran").exists()) == (1, True, False), run.err
