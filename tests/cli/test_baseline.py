import json

import pytest
from samples import CLEAN, INDEX, LOAD, LOAD_FIXED, notebook

TWIN = "\n\ndef restart(net, path):\n    net.load_state_dict(torch.load(path))\n"


@pytest.fixture
def adopted(project):
    project.write({"devlint.toml": 'baseline = "known.json"\n', "src/a.py": LOAD, "b.py": INDEX})
    assert project.run("--write-baseline", "known.json").status == 0
    return project


def test_the_file_is_versioned_and_sorted_with_a_line_for_each_finding(adopted):
    assert adopted.read("known.json") == (
        "{\n"
        '  "version": 1,\n'
        '  "files": {\n'
        '    "b.py": [\n'
        '      {"code": "GPU101", "scope": "", "text": "device = torch.device(f\\"cuda:{card}\\")"}\n'
        "    ],\n"
        '    "src/a.py": [\n'
        '      {"code": "GPU401", "scope": "resume", "text": "net.load_state_dict(torch.load(path))"}\n'
        "    ]\n"
        "  }\n"
        "}\n"
    )


def test_old_findings_are_neither_reported_nor_fixed(adopted):
    run = adopted.run("--fix")
    assert (run.status, run.err) == (0, "")
    assert "The baseline accepts 2 older findings" in run.out
    assert adopted.read("src/a.py") == LOAD
    assert adopted.run("--fix", "--no-baseline").status == 0
    assert adopted.read("src/a.py") == LOAD_FIXED


def test_it_survives_moving_indenting_and_renaming_the_function(adopted):
    moved = "# A licence.\n\n" + LOAD.replace("resume", "restore").replace("    net.", "    if path:\n        net.")
    adopted.write({"src/a.py": moved.replace("\n", "\r\n")})
    run = adopted.run()
    assert (run.status, run.err) == (0, "")


def test_it_survives_a_formatter_and_a_comment_but_not_an_edit(project):
    project.write({"a.py": LOAD.replace("load(path)", "load( path+' #1.pt' )")})
    assert "name it in the `baseline` setting" in project.run("--write-baseline", "known.json").err
    formatted = LOAD.replace("load(path))", 'load(\n        path + " #1.pt",  # it\'s old\n    ))  # noqa: E501')
    project.write({"a.py": formatted})
    assert project.found("--baseline", "known.json") == []
    project.write({"a.py": formatted.replace("#1", "#2")})
    assert project.found("--baseline", "known.json") == ["a.py GPU401"]


@pytest.mark.parametrize(
    ("text", "row"),
    [
        (LOAD + TWIN, 9),
        (LOAD.replace("import torch\n", "import torch\n" + TWIN), 5),
        (LOAD + "    net.load_state_dict(torch.load(path))\n", 6),
    ],
)
def test_a_new_twin_is_reported(adopted, text, row):
    adopted.write({"src/a.py": text})
    assert [each["location"]["row"] for each in adopted.findings()] == [row]


def test_the_same_line_in_another_file_is_new(adopted):
    adopted.write({"src/copy.py": LOAD})
    assert adopted.found() == ["src/copy.py GPU401"]


def test_stale_entries_are_told_and_rewriting_drops_them(adopted):
    adopted.write({"src/a.py": LOAD_FIXED})
    (adopted.root / "b.py").unlink()
    run = adopted.run("--output-format", "json")
    assert (run.status, run.json) == (0, [])
    assert "2 stale entries" in run.err
    assert "src/a.py: GPU401 net.load_state_dict(torch.load(path))" in run.err
    adopted.run("--write-baseline", "known.json")
    assert json.loads(adopted.read("known.json")) == {"version": 1, "files": {}}


@pytest.mark.parametrize("arguments", ["src", "b.py", "--select GPU101", "--exclude src"])
def test_what_a_run_did_not_look_for_is_not_stale(adopted, arguments):
    run = adopted.run(*arguments.split())
    assert (run.status, run.err) == (0, "")


def test_writing_for_some_paths_keeps_the_other_entries(adopted):
    adopted.write({"src/a.py": CLEAN, "src/c.py": LOAD})
    adopted.run("--write-baseline", "known.json", "src")
    assert list(json.loads(adopted.read("known.json"))["files"]) == ["b.py", "src/c.py"]


def test_it_works_from_any_folder_and_in_a_moved_checkout(adopted, monkeypatch):
    moved = adopted.root.rename(adopted.root.with_name("moved"))
    monkeypatch.chdir(moved / "src")
    assert adopted.found() == adopted.found("--isolated", "--baseline", "../known.json", "..") == []


def test_notebooks_unreadable_files_and_odd_names_can_be_recorded(project):
    project.write({"a.ipynb": notebook(LOAD), "old.py": "import torch\nprint torch.load(p)\n", '训练 "1".py': LOAD})
    project.run("--write-baseline", "known.json")
    project.write({"a.ipynb": notebook(CLEAN, LOAD)})
    assert len(project.found()) == 3
    assert project.found("--baseline", "known.json") == []


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("<<<<<<< HEAD\n", "not a devlint baseline"),
        ("[]", "not a devlint baseline"),
        ('{"version": 1, "files": {"a.py": [{"code": 1, "scope": "", "text": ""}]}}', "not a devlint baseline"),
        ('{"version": 2, "files": {}}', "format 2"),
        (LOAD, "not a devlint baseline"),
    ],
)
@pytest.mark.parametrize("flag", ["--baseline", "--write-baseline"])
def test_a_file_that_is_no_baseline_is_refused_and_kept(project, flag, content, said):
    project.write({"a.py": LOAD, "known": content})
    run = project.run(flag, "known")
    assert run.status == 2
    assert said in run.err
    assert project.read("known") == content


def test_missing_files_are_explained(project):
    project.write({"a.py": LOAD})
    assert "create it with --write-baseline" in project.run("--baseline", "known.json").err
    assert project.run("--write-baseline", "known.json", "typo").status == 2
    assert project.run("--write-baseline", "no/folder.json").status == 2
    assert not (project.root / "known.json").exists()
