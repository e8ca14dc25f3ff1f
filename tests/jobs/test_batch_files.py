"""Slurm scripts are found by their directives, whatever their names."""

from devlint.sources.discovery import discover
from devlint.sources.kinds import kind_of

JOB = b"#SBATCH --gres=gpu:1\npython fit.py\n"


def test_a_walk_takes_files_with_directives(tmp_path):
    files = {
        "fit.job": b"#!/bin/bash -l\r\n\r\n# Fits.\r\n" + JOB,
        "submit": JOB,
        "in_python": b"#!/usr/bin/env python\n" + JOB,
        "README": b"Begin with\n" + JOB,
        "configure": b"#!/bin/sh\nmake\n",
        "slurm-1.out": JOB,
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    found = discover([tmp_path], lambda folder: []).files
    assert [(path.name, kind_of(path, path.read_bytes())) for path in found] == [
        ("fit.job", "shell"),
        ("submit", "shell"),
    ]
