"""`verify` leaves the user's files alone, and does not copy what is large."""

import os

from devlint.runtime.verify.scratch import scratch_copy

LARGE = 40 << 20


def large_file(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(b"precious")
        file.truncate(LARGE)


def versions(folder):
    return {path: (path.lstat().st_size, path.lstat().st_mtime_ns) for path in folder.rglob("*")}


def verify(bench, script, *arguments):
    bench.write("train.py", script)
    before = versions(bench.folder.parent)
    done = bench.devlint("verify", "--backend", "virtual", "--gpus", 1, "--", "train.py", *arguments)
    assert versions(bench.folder.parent) == before
    return done


def test_large_data_is_linked_and_the_rest_is_copied(plain_bench):
    project = plain_bench.folder
    large_file(project / "data" / "shard.bin")
    for name in ["train.py", "data/loader.py", "logs/run.log", ".git/HEAD", *(f"images/{n}.png" for n in range(2001))]:
        plain_bench.write(name, "x")
    os.mkfifo(project / "pipe")
    (project / "loop").symlink_to(".")
    with scratch_copy(project) as scratch:
        copied = {
            os.path.relpath(os.path.join(folder, name), scratch.copy)
            for folder, _, names in os.walk(scratch.copy)
            for name in names
            if not os.path.islink(os.path.join(folder, name))
        }
        assert copied == {"train.py", "data/loader.py", "logs/run.log"}
        assert (scratch.copy / "images" / "7.png").read_text() == "x"
        assert (scratch.copy / "loop").resolve() == scratch.copy
    assert not scratch.root.exists()
    assert len(os.listdir(project / "images")) == 2001


def test_writes_through_links_stay_in_the_copy(bench):
    for name in ("runs/last.pt", "runs/events.log", "runs/old.pt", "../shared/cache.bin"):
        large_file(bench.folder / name)
    for name in ["train.log", "../outputs/result.txt", *(f"images/{number}.png" for number in range(2001))]:
        bench.write(name, "x")
    (bench.folder / "outputs").symlink_to("../outputs")
    script = """
        import os, pathlib, shutil, sys, torch
        torch.save(torch.ones(1), "runs/last.pt")
        for name in ("runs/events.log", "train.log", "outputs/result.txt", "../shared/cache.bin", sys.argv[1][6:]):
            size = os.path.getsize(name)
            with open(name, "a") as file:
                file.write("more")
            assert os.path.getsize(name) == size + 4
        os.replace("runs/old.pt", "images/0.png")
        pathlib.Path("images/labels.cache").write_text("new")
        os.makedirs("images/small/a")
        os.remove("images/1.png")
        shutil.rmtree("images")
        """
    done = verify(bench, script, f"--log={bench.folder}/train.log")
    assert done.returncode == 0, done.stdout


def test_a_write_by_absolute_path_is_stopped(bench):
    log = bench.write("train.log", "x")
    done = verify(bench, f"open({str(log)!r}, 'w')")
    assert done.returncode == 3
    assert "in the project itself" in done.stdout


def test_the_copy_is_imported_even_by_absolute_path(bench):
    bench.write("src/package/__init__.py", "")
    script = f"""
        import os, sys
        sys.path.insert(0, {str(bench.folder / "src")!r})
        import package
        assert package.__file__.startswith(os.getcwd())
        """
    assert verify(bench, script).returncode == 0


def test_the_temporary_folder_may_lie_in_the_project(bench):
    (bench.folder / "tmp").mkdir()
    bench.environment["TMPDIR"] = str(bench.folder / "tmp")
    bench.write("train.py", "import tempfile\ntempfile.mkstemp()")
    assert bench.devlint("verify", "--backend", "virtual", "--gpus", 1, "--", "train.py").returncode == 0
    assert os.listdir(bench.folder / "tmp") == []


def test_a_change_that_the_probe_cannot_see_is_told(bench):
    large_file(bench.folder / "logs" / "big.log")
    bench.write("train.py", "import os\nos.system('echo more >> logs/big.log')")
    done = bench.devlint("verify", "--backend", "virtual", "--gpus", 1, "--", "train.py")
    assert "warning: logs/big.log changed during a run" in done.stderr
