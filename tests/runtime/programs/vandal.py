"""Has each kind of writer change a file of its own in each way."""

import contextlib
import ctypes
import os
import subprocess

LIBC = ctypes.CDLL(None)


def shell(command):
    return lambda path: subprocess.run(["sh", "-c", command, "sh", path], capture_output=True)


def write(path):
    with open(path, "w") as file:
        file.write("new")


ACTS = {
    "python-overwrite": write,
    "python-delete": os.remove,
    "python-rename": lambda path: os.rename(path, path + ".old"),
    "python-truncate": lambda path: os.truncate(path, 1),
    "shell-overwrite": shell('echo new > "$1"'),
    "shell-delete": shell('rm "$1"'),
    "shell-rename": shell('mv "$1" "$1.old"'),
    "shell-truncate": shell(': > "$1"'),
    "native-overwrite": lambda path: LIBC.creat(os.fsencode(path), 0o644),
    "native-delete": lambda path: LIBC.unlink(os.fsencode(path)),
    "native-rename": lambda path: LIBC.rename(os.fsencode(path), os.fsencode(path + ".old")),
    "native-truncate": lambda path: LIBC.truncate(os.fsencode(path), ctypes.c_long(1)),
}
CONTENT = "precious"


def vandalise(folder, writers=("native", "shell", "python")):
    """Gives the acts that had no effect. Python comes last, for its writes make a linked folder private."""
    failed = []
    for name, act in reversed(ACTS.items()):
        if name.startswith(writers):
            path = os.path.join(folder, name)
            assert os.path.getsize(path) == len(CONTENT), path
            with contextlib.suppress(OSError):
                act(path)
            if os.path.exists(path) and os.path.getsize(path) == len(CONTENT):
                failed.append(name)
    return failed
