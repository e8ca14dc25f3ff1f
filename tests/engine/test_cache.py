import os
import shutil
from pathlib import Path

import pytest
from samples import CLEAN, INDEX, LAUNCH, LOAD, LOAD_FIXED, MASKS, NO_MASKS, TRAIN, WRAPPED_STATE, notebook
from scratch_project import REPOSITORY, finish, git, needs_linux

from devlint.engine.file_checker import FileChecker
from devlint.engine.linter import linter_for

FILES = {"a.py": LOAD, "b.py": CLEAN, "c.ipynb": notebook(INDEX), "d.sh": LAUNCH, "train.py": TRAIN, "masks.py": MASKS}


@pytest.fixture
def traced(project, monkeypatch):
    """Gives the names of the files that were not answered from the cache since it was last called."""
    log, screen = project.root.parent / "log", FileChecker._check

    def screen_and_log(self, task, **options):
        with log.open("a") as file:
            print(task.path.name, file=file)
        return screen(self, task, **options)

    def names():
        logged = set(log.read_text().split())
        log.write_text("")
        return logged

    monkeypatch.setattr(FileChecker, "_check", screen_and_log)
    return names


def shards(project):
    return [file for file in project.root.glob(".devlint_cache/*/*") if file.name not in (".gitignore", "versions")]


@needs_linux
def test_only_what_an_edit_can_affect_is_traced_again(project, traced):
    project.write(FILES)
    cold = project.findings()
    assert traced() == set(FILES)
    assert project.findings() == cold
    assert traced() == set()
    project.write({"masks.py": NO_MASKS})
    assert "train.py GPU101" not in project.found()
    assert traced() == {"masks.py", "train.py", "d.sh"}  # That script starts train.py.


def test_every_field_survives_the_cache(project):
    project.write(FILES)
    assert project.run().out == project.run().out == project.run("--no-cache").out


def test_a_module_that_appears_or_goes_is_noticed(project):
    project.write({"train.py": TRAIN})
    assert project.found("train.py") == []
    project.write({"masks.py": MASKS})
    assert project.found("train.py") == ["train.py GPU101"]
    os.unlink("masks.py")
    assert project.found("train.py") == []


def test_a_package_that_appears_is_noticed(project):
    project.write({"train.py": TRAIN.replace("from masks", "from tools.gpu.masks")})
    for name, found in [("tools/a.txt", []), ("tools/gpu/a.txt", []), ("tools/gpu/masks.py", ["train.py GPU101"])]:
        project.write({name: MASKS})
        assert project.found("train.py") == found


def test_a_project_root_that_appears_or_goes_is_noticed(project):
    project.write({"masks.py": MASKS, "app/train.py": TRAIN})
    assert project.spawn("app").status == 1
    project.write({"app/setup.py": ""})
    assert project.spawn("app").status == 0
    os.unlink("app/setup.py")
    assert project.spawn("app").status == 1


def test_an_edit_that_keeps_the_size_and_the_time_is_noticed(project):
    project.write({"a.py": LOAD, "b.py": CLEAN})
    before = os.stat("a.py")
    assert project.found() == ["a.py GPU401"]
    project.write({"a.py": LOAD.replace("torch.load", "torch.rand")})
    os.utime("a.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert project.found() == []


def test_settings_apply_to_cached_results(project):
    project.write({"a.py": LOAD, "b.py": WRAPPED_STATE})
    assert project.found() == project.found() == ["a.py GPU401"]
    project.write({"devlint.toml": 'select = ["GPU403"]\n'})
    assert project.found() == ["b.py GPU403"]


def test_unsaved_fixes_do_not_reach_the_cache(project):
    project.write({"a.py": LOAD, "b.py": CLEAN})
    project.run("--diff")
    project.run("--stdin-filename", "a.py", stdin=LOAD_FIXED)
    assert project.found() == ["a.py GPU401"]


@pytest.mark.parametrize("module", ["helper", "tools.helper"])
def test_a_module_that_is_not_on_disk_has_its_cached_importers_traced_again(project, module):
    """As when an editor pipes a new file to flake8."""

    def codes(text):
        path = project.root / f"{module.replace('.', '/')}.py"
        linter = linter_for([path], unsaved={path: text}, cache_folder=project.root / ".devlint_cache")
        return [finding.code for finding in linter.lint().findings]

    project.write({"train.py": f"import torch, {module}\nif torch.cuda.device_count() > 1:\n    {module}.second()\n"})
    helper = "import torch\ndef second():\n    return torch.ones(1).to('cuda:1')\n"
    assert project.found() == []
    assert codes(helper) == []
    assert codes(helper.replace("second", "uncalled")) == ["GPU103"]


def test_a_changed_devlint_of_the_same_version_starts_afresh(project, tmp_path):
    copy = shutil.copytree(REPOSITORY / "devlint", tmp_path / "other" / "devlint")
    project.write({"a.py": CLEAN, "b.py": CLEAN})
    builds = []
    for edit in ("", "", "# edited\n"):
        if edit:
            with (copy / "findings.py").open("a") as file:
                file.write(edit)
        assert project.spawn(env={"PYTHONPATH": str(copy.parent)}).status == 0
        builds.append(len(shards(project)))
    assert builds == [1, 1, 2]


def test_old_builds_are_removed(project):
    project.write({"a.py": LOAD, **{f".devlint_cache/build-{number:032}/shard": "" for number in range(9)}})
    project.run()
    assert len(list(project.root.glob(".devlint_cache/build-*"))) == 4


@pytest.mark.parametrize(
    "damage",
    [
        lambda file: file.write_bytes(b""),
        lambda file: file.write_bytes(file.read_bytes()[:-20]),
        lambda file: file.write_bytes(file.read_bytes().replace(b"GPU401", b"GPU402")),
        lambda file: file.write_bytes(b"\xff" * 100),
        lambda file: (file.unlink(), file.mkdir()),
    ],
    ids=["emptied", "cut", "altered", "noise", "a folder"],
)
def test_a_damaged_cache_is_harmless(project, damage):
    project.write({"a.py": LOAD})
    expected = project.run()
    (shard,) = shards(project)
    damage(shard)
    assert project.run() == project.run() == expected


def test_a_cache_that_cannot_be_written_is_harmless(project):
    project.write({"a.py": LOAD, ".devlint_cache": "a file in the way"})
    assert project.run() == project.run("--no-cache")


def test_git_ignores_the_cache_but_not_a_folder_that_it_shares(project):
    project.write({"a.py": LOAD, "mine/notes.txt": ""})
    git("init", "--quiet")
    project.run()
    project.run("--cache-dir", "mine")
    assert shards(project)
    assert git("status", "--porcelain", "--untracked-files=all") == "?? a.py\n?? mine/notes.txt\n"


def test_no_cache_writes_nothing(project):
    project.write({"a.py": LOAD})
    project.run("--no-cache")
    assert os.listdir() == ["a.py"]


def test_concurrent_runs_agree(project):
    project.write(FILES)
    expected = project.run("--no-cache")
    runs = [project.start() for _ in range(3)]
    assert [finish(run) for run in runs] == [expected] * 3
    assert project.run() == expected
    assert [Path(shard).suffix for shard in shards(project)] == [""]


def test_a_port_follows_a_change_in_a_file_that_is_not_imported(project):
    def offers_mps():
        return "mps" in project.run("check", "--select=GPU110", "--diff", "--unsafe-fixes", "layers.py").out

    (project.root / "layers.py").write_text("import torch\n\n\ndef ones():\n    return torch.ones(1).cuda()\n")
    assert [offers_mps(), offers_mps()] == [True, True]
    (project.root / "exact.py").write_text("import torch\n\nPRECISION = torch.float64\n")
    assert not offers_mps()
