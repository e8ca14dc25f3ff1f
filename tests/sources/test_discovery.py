"""Which files a run takes."""

import os
import shutil
import subprocess

import pytest

from devlint.sources.discovery import DEFAULT_EXCLUDES, Exclusions, discover


def make(root, *names, **contents):
    for name, text in {**dict.fromkeys(names, ""), **contents}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def found(root, *paths, **options):
    discovery = discover([root / path for path in paths or ["."]], lambda _: [Exclusions(root, **options)])
    return [file.relative_to(root).as_posix() for file in discovery.files]


def test_sources_are_taken_by_suffix(tmp_path):
    sources = ["a b.py", "b.ipynb", "c.sh", "d.sbatch", "e.slurm", "x.py/inner.py", "训练.py"]
    make(tmp_path, *sources, "notes.md", "stub.pyi", "._a.py", ".ipynb_checkpoints/b.ipynb")
    assert found(tmp_path) == sources
    assert found(tmp_path, "notes.md", "missing.py") == ["missing.py", "notes.md"]


def test_environments_are_skipped_whatever_their_name(tmp_path):
    make(tmp_path, "a.py", "tools/pyvenv.cfg", "tools/b.py", "ml/conda-meta/history", "ml/c.py", ".venv/d.py")
    assert found(tmp_path) == ["a.py"]


def test_excludes_apply_only_below_the_root(tmp_path):
    root = tmp_path / "dist" / "checkout"
    make(root, "a.py", "dist/b.py")
    assert found(root) == found(root, "a.py", "dist/b.py", force=True) == ["a.py"]


def test_naming_a_path_overrides_its_exclusion_unless_forced(tmp_path):
    make(tmp_path, "old/a.py", "old/a_pb2.py", "src/old/b.py")
    patterns = (*DEFAULT_EXCLUDES, "./old", "*_pb2.py")
    assert found(tmp_path, patterns=patterns) == ["src/old/b.py"]
    assert found(tmp_path, "old", patterns=patterns) == ["old/a.py"]
    assert found(tmp_path, "old/a_pb2.py", patterns=patterns) == ["old/a_pb2.py"]
    assert found(tmp_path, "old", "old/a.py", patterns=patterns, force=True) == []


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_ignore_files_are_read_as_git_reads_them(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    folders = ["", "out/", "src/", "src/out/", "src/deep/", "data/", "data/keep/", "only/", "only/in/"]
    folders += ["data/keep/out/", "src/deep/er/", "src/deep/er/still/"]
    make(tmp_path, *(folder + name for folder in folders for name in ["a.py", "gen_a.py", "top.py", "mine.py"]))
    ignores = {
        ".gitignore": "# comment\r\nout/\r\n/top.py\ngen_*.py\ndata/*\n!data/keep\n!out/a.py\n[\n\\\n!\n./a.py\n",
        "src/.gitignore": "!gen_a.py\ndeep/a.py\n**/er/top.py\ndeep/**/still/a.py\n",
        "only/.gitignore": "*\n!*/\n!a.py\n",
        ".git/info/exclude": "mine.py\n",
    }
    make(tmp_path, **ignores)
    command = ["git", "-c", f"core.excludesFile={os.devnull}", "ls-files", "-o", "--exclude-standard", "*.py"]
    expected = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout.split()
    assert found(tmp_path) == sorted(expected)
    assert found(tmp_path, "src") == sorted(name for name in expected if name.startswith("src/"))
    assert found(tmp_path, "out") == ["out/a.py", "out/top.py"]
    assert len(found(tmp_path, respect_gitignore=False)) == 4 * len(folders)


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize(
    "pattern", ["/**/", "src/**/", "**/in/**/", "[[:digit:]]*", "[![:lower:]].py", "[[:upper:][:punct:]].py"]
)
def test_rarer_patterns_are_read_as_git_reads_them(tmp_path, pattern):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    make(
        tmp_path, "1.py", "a.py", "B.py", "_.py", "src/a.py", "src/in/a.py", "src/in/c/a.py", **{".gitignore": pattern}
    )
    command = ["git", "-c", f"core.excludesFile={os.devnull}", "ls-files", "-o", "--exclude-standard", "*.py"]
    assert found(tmp_path) == sorted(subprocess.check_output(command, cwd=tmp_path, text=True).split())


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_tracked_files_are_not_ignored(tmp_path, monkeypatch):
    tracked = ["gen_a.py", "src/models/deep/net.py"]
    make(tmp_path, *tracked, "gen_b.py", "src/models/deep/b.py", "src/models/b.py", **{".gitignore": "models/\ngen_*"})
    for command in (["init", "-q"], ["add", "-f", *tracked], ["config", "core.fsmonitor", "touch ran"]):
        subprocess.run(["git", *command], cwd=tmp_path, check=True)
    assert found(tmp_path) == tracked
    assert found(tmp_path, "src") == tracked[1:]
    assert not (tmp_path / "ran").exists()
    monkeypatch.setenv("PATH", "")
    assert found(tmp_path) == []


def test_an_outer_repository_does_not_ignore_files_of_an_inner_one(tmp_path):
    make(tmp_path, ".git/HEAD", "inner/.git/HEAD", "inner/src/a.py", **{".gitignore": "*.py"})
    assert found(tmp_path) == found(tmp_path, "inner") == found(tmp_path, "inner/src") == ["inner/src/a.py"]


def test_links_neither_loop_nor_repeat(tmp_path):
    make(tmp_path, "src/real.py")
    (tmp_path / "src/loop").symlink_to(tmp_path)
    (tmp_path / "folder.py").symlink_to("src")
    (tmp_path / "alias.py").symlink_to("src/real.py")
    assert found(tmp_path, ".", "src", "src/real.py") == ["src/real.py"]
    assert found(tmp_path, "folder.py") == ["folder.py/real.py"]


def test_a_folder_that_cannot_be_listed_is_reported(tmp_path, monkeypatch):
    make(tmp_path, "a.py", "private/b.py")
    scandir = os.scandir

    def guarded(folder):
        if folder.name == "private":
            raise PermissionError(13, "Permission denied")
        return scandir(folder)

    monkeypatch.setattr(os, "scandir", guarded)
    discovery = discover([tmp_path], lambda _: [])
    assert discovery.files == (tmp_path / "a.py",)
    assert discovery.unlisted == ((tmp_path / "private", "permission denied"),)
