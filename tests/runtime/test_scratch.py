"""What a scratch copy takes, and which folders are guarded."""

import os

import pytest

from devlint.runtime.verify import scratch as scratch_module
from devlint.runtime.verify.scratch import Scratch
from devlint.runtime.verify.territory import link_targets, territory_of


@pytest.fixture
def project(plain_bench, monkeypatch):
    monkeypatch.setattr(scratch_module, "_MOST_ENTRIES", 20)
    monkeypatch.setattr(scratch_module, "_MOST_BYTES", 50_000)
    names = ["train.py", "data/loader.py", "logs/run.log", ".git/HEAD", "env/pyvenv.cfg", "../store/a.txt"]
    for name in [*names, *(f"images/{number}.png" for number in range(21))]:
        plain_bench.write(name, "x")
    plain_bench.write("data/shard.bin", "x" * 70_000)
    os.mkfifo(plain_bench.folder / "pipe")
    for name, target in {
        "loop": ".",
        "up": "..",
        "store": "../store",
        "null": "/dev/null",
        "lost": "/no/where",
    }.items():
        (plain_bench.folder / name).symlink_to(target)
    return plain_bench.folder


def test_a_lean_copy_links_what_is_large(project, tmp_path):
    scratch = Scratch(project, tmp_path.resolve())
    copied = {
        os.path.relpath(os.path.join(folder, name), scratch.copy)
        for folder, _, names in os.walk(scratch.copy)
        for name in names
        if not os.path.islink(os.path.join(folder, name))
    }
    assert copied == {"train.py", "data/loader.py", "logs/run.log"}
    assert (scratch.copy / "images/7.png").read_text() == (scratch.copy / "store/a.txt").read_text() == "x"
    assert (scratch.copy / "loop").resolve() == scratch.copy


def test_a_full_copy_links_only_installations_and_what_is_past_its_budget(project, tmp_path, monkeypatch):
    monkeypatch.setattr(scratch_module, "_FULL_BUDGET", (100_000, 50_000))
    scratch = Scratch(project, tmp_path.resolve(), is_full=True)
    linked = {os.path.relpath(path, project) for path in scratch.linked if path.exists()}
    assert linked == {"env", "data/shard.bin", ".."}
    assert (scratch.copy / "store/a.txt").resolve().is_relative_to(scratch.root)
    assert (scratch.copy / "null").is_char_device()


def test_the_territory_has_neighbours_and_link_targets_but_no_caches(tmp_path, monkeypatch):
    top = tmp_path.resolve()
    project = top / "users/me/project"
    for name in ("users/me/project/.hidden", "users/me/.cache/linked", "users/you", "far/set/images", "further/raw"):
        (top / name).mkdir(parents=True)
    (project / "images").symlink_to(top / "far/set/images")
    (project / "cache").symlink_to("../.cache/linked")
    (top / "far/set/images/raw").symlink_to(top / "further/raw")
    monkeypatch.setenv("HOME", str(project.parent))
    guarded = ["users/me/project/.hidden", "users/me/out", "users/me/.cache/linked", "far/set/images", "further/raw"]
    free = ["users/me/.cache/hub", "users/you", "far/set/labels", "elsewhere"]
    territory = territory_of(project, link_targets(project), is_refusing=True)
    assert [name for name in guarded + free if territory.guards(top / name)] == guarded
    assert [path for path in territory.complement() if path.is_relative_to(top)] == [top / "users/you"]
    assert territory_of(project, link_targets(project), is_refusing=False).guards(top / "far/set/labels")


def test_the_territory_reaches_up_to_the_repository(tmp_path):
    top = tmp_path.resolve()
    example = top / "repository/examples/vision/mnist"
    example.mkdir(parents=True)
    assert not territory_of(example, [], is_refusing=True).guards(top / "repository/weights")
    (top / "repository/.git").mkdir()
    assert territory_of(example, [], is_refusing=True).guards(top / "repository/weights")
