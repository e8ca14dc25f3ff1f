"""`landlock.py LIST COMMAND...` runs a command that can write only at and below the paths in a JSON list."""

from __future__ import annotations

import ctypes
import json
import os
import stat
import struct
import sys

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_PATH_BENEATH = 1
_NO_NEW_PRIVILEGES = 38
# Writing and truncating. A kernel before 6.2 knows no right to truncate, and refuses the whole set.
_FILE_RIGHTS = 1 << 1 | 1 << 14
# Also removing, making and moving every kind of entry.
_FOLDER_RIGHTS = _FILE_RIGHTS | sum(1 << bit for bit in range(4, 14))
_LIBC = ctypes.CDLL(None, use_errno=True)


def _call(function: str, *arguments: int | bytes) -> int:
    result: int = getattr(_LIBC, function)(
        *(ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
    )
    if result < 0:
        raise OSError(ctypes.get_errno(), f"Landlock: {os.strerror(ctypes.get_errno())}")
    return result


def restrict(writable: list[str]) -> None:
    ruleset = _call("syscall", _CREATE_RULESET, struct.pack("=Q", _FOLDER_RIGHTS), 8, 0)
    for path in writable:
        try:
            handle = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        except OSError:
            continue  # It has gone, or is out of this user's reach anyway.
        rights = _FOLDER_RIGHTS if stat.S_ISDIR(os.fstat(handle).st_mode) else _FILE_RIGHTS
        _call("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, handle), 0)
        os.close(handle)
    _call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    _call("syscall", _RESTRICT_SELF, ruleset, 0)


if __name__ == "__main__":
    with open(sys.argv[1]) as file:
        restrict(json.load(file))
    os.execv(sys.argv[2], sys.argv[2:])
