from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st
from samples import CLEAN, INDEX, LATE_MASK, LOAD, MASKS, TRAIN

from devlint.engine import workers
from devlint.engine.schedule import Schedule

FILES = {
    f"{folder}/{name}": text
    for folder in "xy"
    for name, text in {"a.py": CLEAN, "b.py": LOAD, "c.py": INDEX, "train.py": TRAIN, "masks.py": MASKS}.items()
}


def test_findings_do_not_depend_on_order_or_jobs(project):
    project.write(FILES)
    expected = project.findings("-n", "--jobs", 1)
    assert len(expected) == 6
    assert project.findings("-n", "--jobs", 4) == expected
    assert project.findings("-n", "--jobs", 2, *reversed(FILES), "x") == expected


def test_spawned_workers_see_unsaved_fixes(project, monkeypatch):
    project.write({"a.py": LATE_MASK})
    expected = project.run("-n", "--diff")
    monkeypatch.setattr(workers, "START_METHOD", "spawn")
    assert project.run("-n", "--diff") == expected


def test_each_worker_starts_on_its_own_neighbours_and_then_helps():
    schedule = Schedule([Path(folder, name) for name in "1234" for folder in "ab"], 2)
    assert [str(schedule.take(1)) for _ in range(5)] == ["b/1", "b/2", "b/3", "b/4", "a/3"]
    assert [str(schedule.take(0)) for _ in range(4)] == ["a/1", "a/2", "a/4", "None"]


@settings(derandomize=True, deadline=None, database=None)
@given(st.integers(0, 30), st.lists(st.integers(0, 3), min_size=30))
def test_every_file_is_handed_out_once_whoever_asks(count, askers):
    paths = [Path(f"{number % 4}/{number}.py") for number in range(count)]
    schedule = Schedule(paths, 4)
    assert sorted(schedule.take(worker) for worker in askers[:count]) == sorted(paths)
    assert schedule.take(0) is None
