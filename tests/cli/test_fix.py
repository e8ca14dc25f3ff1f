import os

import pytest
from samples import CLEAN, INDEX, LATE_MASK, LOAD, LOAD_FIXED, UNSAFE_LOAD, notebook
from scratch_project import git, needs_linux

from devlint.engine import fixing
from devlint.engine.analyzer import Analyzer
from devlint.findings import Edit, Fix, Span


def test_only_safe_fixes_are_made_unless_asked(project):
    project.write({"a.py": LOAD, "b.py": UNSAFE_LOAD})
    assert project.run("--unsafe-fixes").status == 1
    assert project.read("a.py") == LOAD

    run = project.run("--fix")
    assert (run.status, project.read("a.py"), project.read("b.py")) == (1, LOAD_FIXED, UNSAFE_LOAD)
    assert "Fixed 1 finding.\nStill found 1 warning" in run.out

    assert project.run("--fix", "--unsafe-fixes").status == 0
    assert "map_location" in project.read("b.py")


def test_json_lists_what_is_left_at_its_new_place(project):
    project.write(
        {"a.py": UNSAFE_LOAD.replace("def ", "def bind(args):\n    torch.cuda.set_device(args.local_rank)\n\n\ndef ")}
    )
    _, before = project.findings()
    left = project.findings("--fix")
    assert [each["code"] for each in left] == ["GPU401"]
    assert left[0]["location"]["row"] > before["location"]["row"]
    assert left == project.findings("--no-cache")


def test_unselected_rules_are_not_fixed_and_clean_files_are_not_touched(project):
    project.write({"a.py": LOAD, "b.py": INDEX})
    before = (project.root / "b.py").stat()
    project.run("--fix", "--select", "GPU401")
    after = (project.root / "b.py").stat()
    assert project.read("a.py") == LOAD_FIXED
    assert (before.st_ino, before.st_mtime_ns) == (after.st_ino, after.st_mtime_ns)


def test_fixes_that_meet_are_made_in_turn(project):
    project.write({"a.py": LATE_MASK.replace('"2"\n', '"2"\nos.environ["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"\n')})
    assert project.run("--fix").status == 0
    fixed = project.read("a.py")
    assert fixed.index("CUDA_VISIBLE_DEVICES") < fixed.index("CUDA_DEVICE_ORDER") < fixed.index("import torch")
    assert fixed.count("import os") == 1


def test_a_fix_in_one_file_makes_its_importers_be_traced_again(project):
    gains_lines = "def bind(args):\n    import torch\n    torch.cuda.set_device(args.local_rank)\n"
    project.write(
        {
            "setup_gpu.py": f"import os\n{gains_lines}os.environ['CUDA_VISIBLE_DEVICES'] = '2'\n",
            "train.py": "import setup_gpu\nimport torch\n\ntorch.ones(1, device='cuda:5')\n",
        }
    )
    (before,) = project.findings("train.py")
    (left,) = project.findings("--fix")
    assert left["code"] == before["code"] == "GPU102"
    assert left["related"] != before["related"]
    assert [left] == project.findings("--no-cache")


@pytest.mark.parametrize(
    ("settings", "wanted"), [(None, False), ("[flake8]\n", True), ("[flake8]\nignore = E4\n", False)]
)
def test_a_hoist_adds_noqa_where_flake8_would_complain(project, settings, wanted):
    project.write({"a.py": LATE_MASK})
    project.run()  # The cache must not keep the fix from before the settings existed.
    if settings:
        project.write({".flake8": settings})
    assert project.run("--fix").status == 0
    assert ("import torch  # noqa: E402" in project.read("a.py")) == wanted


def test_diff_changes_nothing_and_applies_to_the_same_bytes_as_fix(project):
    files = {
        "crlf.py": LOAD.replace("\n", "\r\n"),
        "no newline.py": LOAD.rstrip(),
        'dir/训练 "1".py': LATE_MASK,
        "latin.py": f"# coding: latin-1\n{LOAD}# café\n".encode("latin-1"),
        "a.ipynb": notebook(LOAD),
    }
    project.write(files)

    def contents():
        return {name: (project.root / name).read_bytes() for name in files}

    original, run = contents(), project.run("--diff")
    assert (run.status, contents()) == (1, original)
    assert "Would fix 5 findings in 5 files" in run.err
    project.write({"fixes.patch": run.raw})
    git("apply", "fixes.patch")
    patched = contents()
    project.write(files)
    project.run("--fix")
    assert patched == contents() != original


def test_an_empty_diff_exits_0_unless_a_file_was_unreadable(project):
    project.write({"a.py": UNSAFE_LOAD})
    run = project.run("--diff")
    assert (run.status, run.out) == (0, "")
    assert "1 unsafe fix" in run.err
    assert project.run("--diff", "a.py", "gone.py").status == 1


@pytest.mark.parametrize(
    ("given", "returned", "status"),
    [
        (LOAD, LOAD_FIXED, 0),
        ("\ufeff" + LOAD.replace("\n", "\r\n"), "\ufeff" + LOAD_FIXED.replace("\n", "\r\n"), 0),
        (UNSAFE_LOAD, UNSAFE_LOAD, 1),
        (CLEAN, CLEAN, 0),
        ("import torch\ntorch.load(", "import torch\ntorch.load(", 1),
    ],
)
def test_fixing_standard_input_prints_the_source_and_nothing_else(project, given, returned, status):
    project.write({"a.py": INDEX})
    run = project.run("--fix", "--stdin-filename", "a.py", stdin=given)
    assert (run.status, run.out) == (status, returned)
    assert project.read("a.py") == INDEX


def test_excluded_standard_input_is_passed_through(project):
    run = project.run("--fix", "--force-exclude", "--exclude", "a.py", "--stdin-filename", "a.py", stdin=LOAD)
    assert (run.status, run.out) == (0, LOAD)


def sabotage(monkeypatch, code, content):
    """Makes a rule's fix insert `content` before the finding instead."""
    analyze = Analyzer.analyze

    def spoiled(finding):
        span = finding.span
        edit = Edit(Span(span.path, span.cell, span.start, span.start), content)
        return finding._replace(fix=Fix("safe", "spoil it", (edit,))) if finding.code == code else finding

    def analyze_badly(self, source):
        analysis = analyze(self, source)
        return analysis._replace(
            candidates=tuple(each._replace(finding=spoiled(each.finding)) for each in analysis.candidates)
        )

    monkeypatch.setattr(Analyzer, "analyze", analyze_badly)


@needs_linux
def test_a_fix_that_parses_but_does_not_compile_is_discarded(project, monkeypatch):
    sabotage(monkeypatch, "GPU401", "return ")
    text = 'import torch\n\ntorch.load("net.pt")\n'
    project.write({"a.py": text})
    assert "was discarded: the result would not compile" in project.run("--fix").err
    assert project.read("a.py") == text


@needs_linux
def test_a_fix_that_does_not_parse_is_discarded_and_the_others_are_made(project, monkeypatch):
    sabotage(monkeypatch, "GPU401", "((")
    project.write({"a.py": INDEX + LOAD.removeprefix("import torch\n")})
    run = project.run("--fix", "--output-format", "json")
    assert [(each["code"], each["fix"]) for each in run.json] == [("GPU401", None)]
    assert "a.py: the fix of GPU401 on line 13 was discarded: the result would not parse" in run.err
    assert project.read("a.py").endswith("    net.load_state_dict(torch.load(path))\n")
    assert "{card}" not in project.read("a.py")


@needs_linux
def test_fixes_that_never_settle_are_abandoned(project, monkeypatch):
    sabotage(monkeypatch, "GPU401", " ")
    monkeypatch.setattr(fixing, "_MOST_ROUNDS", 3)
    project.write({"a.py": LOAD, "b.py": INDEX})
    run = project.run("--fix")
    assert (run.status, project.read("a.py")) == (1, LOAD)
    assert "a.py: not fixed: its fixes had not settled" in run.err
    assert project.read("b.py") != INDEX


def test_a_read_only_file_is_reported_as_it_is(project):
    project.write({"a.py": LOAD, "b.py": LOAD})
    os.chmod("a.py", 0o444)
    run = project.run("--fix")
    assert (run.status, project.read("a.py"), project.read("b.py")) == (1, LOAD, LOAD_FIXED)
    assert "a.py: not fixed: it is read-only" in run.err
    assert "a.py:5:25: GPU401" in run.out
    assert "Fixed 1 finding." in run.out


@needs_linux
def test_a_file_edited_during_the_run_keeps_the_edit(project, monkeypatch):
    analyze, edited = Analyzer.analyze, "# Saved meanwhile.\n" + LOAD

    def analyze_while_the_user_saves(self, source):
        project.write({"a.py": edited})
        return analyze(self, source)

    monkeypatch.setattr(Analyzer, "analyze", analyze_while_the_user_saves)
    project.write({"a.py": LOAD})
    run = project.run("--fix")
    assert (run.status, project.read("a.py")) == (1, edited)
    assert "it changed while it was being checked" in run.err
    assert "a.py:6:25: GPU401" in run.out


@needs_linux
def test_a_full_disk_loses_nothing(project):
    big = LOAD + "# padding\n" * 1000
    project.write({"big.py": big, "small.py": LOAD})
    run = project.spawn("--fix", prelude="import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))")
    assert (run.status, project.read("big.py"), project.read("small.py")) == (1, big, LOAD_FIXED)
    assert "big.py: not fixed" in run.err
    assert sorted(os.listdir()) == [".devlint_cache", "big.py", "small.py"]


@needs_linux
def test_modes_and_links_survive(project):
    project.write({"real/a.py": LOAD})
    os.chmod("real/a.py", 0o751)
    os.symlink("real/a.py", "link.py")
    assert project.run("--fix", "link.py").status == 0
    assert (os.readlink("link.py"), project.read("real/a.py")) == ("real/a.py", LOAD_FIXED)
    assert os.stat("real/a.py").st_mode & 0o777 == 0o751


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r\n", 2).encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("    ", "\t").rstrip().encode(),
        lambda text: f"# coding: gbk\n# 模型\n{text}".encode("gbk"),
        lambda text: f"{text}\n\ntype Pair[T] = tuple[T, T]\n".encode(),
        lambda text: (
            f"# Databricks notebook source\n# MAGIC %pip install torch\n\n# COMMAND ----------\n\n{text}".encode()
        ),
    ],
    ids=["crlf", "mixed", "bom", "tabs", "gbk", "newer syntax", "databricks"],
)
def test_a_fix_changes_no_other_byte(project, saved):
    project.write({"x.py/a b.py": saved(LOAD)})
    assert project.run("--fix").status == 0
    assert (project.root / "x.py/a b.py").read_bytes() == saved(LOAD_FIXED)


@pytest.mark.parametrize("layout", [{"indent": 1}, {"indent": 2, "sort_keys": True}, {"separators": (",", ":")}])
def test_a_notebook_keeps_its_layout_and_its_broken_cell(project, layout):
    project.write({"a.ipynb": notebook("torch.load(", LOAD, **layout)})
    assert project.found("--fix") == ["a.ipynb GPU001"]
    assert project.read("a.ipynb") == notebook("torch.load(", LOAD_FIXED, **layout)
