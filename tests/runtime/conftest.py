"""Runs the real command line, in a folder of its own.

DEVLINT_TEST_PYTHON names an interpreter with another torch, which the tests that use torch then run.
"""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"


class Bench:
    def __init__(self, folder):
        self.folder = folder
        self.python = None
        self.entry = ["-m", "devlint"]
        unwanted = ("CUDA_VISIBLE_DEVICES", "RANK", "LOCAL_RANK", "FORCE_COLOR", "PYTHONPATH")
        self.environment = {name: value for name, value in os.environ.items() if name not in unwanted}
        self.environment["OMP_NUM_THREADS"] = "1"

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    def start(self, command, *words):
        python = ["--python", self.python] if self.python and command in ("run", "verify", "doctor") else []
        return subprocess.Popen(
            [sys.executable, *self.entry, command, *python, *map(str, words)],
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def devlint(self, command, *words):
        process = self.start(command, *words)
        stdout, stderr = process.communicate()
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def json(self, command, *words):
        """The report, with the exit status and standard error beside it."""
        done = self.devlint(command, "--output-format", "json", *words)
        assert done.stdout, done.stderr
        return {**json.loads(done.stdout), "status": done.returncode, "stderr": done.stderr}

    def run(self, script, *flags, backend="virtual"):
        self.write("train.py", script)
        return self.json("run", "--backend", backend, *flags, "--", "train.py")


@pytest.fixture(scope="session")
def torch_python():
    if "DEVLINT_TEST_PYTHON" not in os.environ and importlib.util.find_spec("torch") is None:
        pytest.skip("needs torch, here or in DEVLINT_TEST_PYTHON")
    return os.environ.get("DEVLINT_TEST_PYTHON")


@pytest.fixture(scope="session")
def new_bench(tmp_path_factory):
    def make(python=None):
        bench = Bench(tmp_path_factory.mktemp("bench").resolve() / "home" / "project")
        bench.folder.mkdir(parents=True)
        bench.python = python
        return bench

    return make


@pytest.fixture
def bench(new_bench, torch_python):
    return new_bench(torch_python)


@pytest.fixture
def plain_bench(new_bench):
    """For what needs no framework."""
    return new_bench()


@pytest.fixture(scope="session")
def fake_driver_folder(tmp_path_factory):
    compiler = shutil.which("cc")
    if compiler is None or sys.platform != "linux":
        pytest.skip("needs Linux and a C compiler, to build a fake libcuda")
    folder = tmp_path_factory.mktemp("driver")
    subprocess.run([compiler, "-shared", "-fPIC", "-o", folder / "libcuda.so.1", PROGRAMS / "libcuda.c"], check=True)
    shutil.copy(PROGRAMS / "fake_cupy.py", folder / "cupy.py")
    return folder


@pytest.fixture
def driver_bench(plain_bench, fake_driver_folder):
    """Four "real" GPUs behind a fake driver library, and a framework other than torch on top of it."""
    plain_bench.environment |= {"LD_LIBRARY_PATH": str(fake_driver_folder), "PYTHONPATH": str(fake_driver_folder)}
    return plain_bench
