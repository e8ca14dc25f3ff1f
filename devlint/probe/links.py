"""Copy on write for a scratch folder, in which large files and folders are links to the user's own."""

from __future__ import annotations

import os
import shutil

_MOST_LINKS = 40


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def make_private(path: str, scratch: str, *, last: str = "copy") -> None:
    """Replaces each link on the way to the absolute `path` that leads out of `scratch`, so that it is ours.

    `last` says what becomes of a link at `path` itself: `copy` its file, leave it `empty`, or `keep` the link.
    """
    if is_within(os.path.realpath(path), scratch):
        return
    import fcntl  # Windows lacks it, and must get as far as being refused.

    lock = os.open(scratch, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Ranks write at the same moment.
        # Part by part, as the system does it: where `..` leads depends on the links before it.
        current, parts, links = os.sep, _parts(path), 0
        while parts and links < _MOST_LINKS:
            current = os.path.normpath(os.path.join(current, parts.pop(0)))
            action = "copy" if parts else last
            if action == "keep" or not os.path.islink(current):
                continue
            target = os.path.join(os.path.dirname(current), os.readlink(current))
            leads_out = is_within(current, scratch) and not is_within(os.path.normpath(target), scratch)
            if not (leads_out and _replace_link(current, with_content=action == "copy")):
                current, parts, links = os.sep, _parts(target) + parts, links + 1
    finally:
        os.close(lock)


def _parts(path: str) -> list[str]:
    return [part for part in path.split(os.sep) if part not in ("", ".")]


def _replace_link(path: str, *, with_content: bool) -> bool:
    target = os.path.realpath(path)
    if os.path.exists(target) and not (os.path.isdir(target) or os.path.isfile(target)):
        return False  # Such as a link to /dev/null.
    os.unlink(path)
    if os.path.isdir(target):
        os.mkdir(path)
        for name in os.listdir(target):
            os.symlink(os.path.join(target, name), os.path.join(path, name))
    elif os.path.isfile(target) and with_content:
        shutil.copy2(target, path)
    elif os.path.isfile(target):
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o666))
    return True
