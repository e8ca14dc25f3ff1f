"""Findings that a project has accepted for now, recorded so that only new ones are reported."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from devlint.engine.merge import Merged
from devlint.findings import Finding
from devlint.settings import SettingsError
from devlint.sources.excerpts import Excerpts

FORMAT_VERSION = 1


class Entry(NamedTuple):
    """One accepted finding. It holds no line number, so it outlives edits around it."""

    path: Path
    code: str
    scope: str
    text: str


def entry_for(finding: Finding, excerpts: Excerpts) -> Entry:
    span = finding.span
    return Entry(Path(os.path.realpath(span.path)), finding.code, excerpts.scope(span), excerpts.text(span))


def match(
    entries: Iterable[Entry], findings: Sequence[Finding], excerpts: Excerpts
) -> tuple[list[Finding], list[Entry]]:
    """Pairs each entry with at most one finding. Returns the findings and the entries that are left over.

    Exact matches come first, to tell a new twin from the old line. The rest may have been moved or reformatted.
    """
    unused = Counter(entries)
    unmatched: list[tuple[Finding, Entry]] = []
    for finding in findings:
        entry = entry_for(finding, excerpts)
        if unused[entry]:
            unused[entry] -= 1
        else:
            unmatched.append((finding, entry))

    loosely: dict[Entry, list[Entry]] = {}
    for entry in unused.elements():
        loosely.setdefault(_loosened(entry), []).append(entry)
    new = []
    for finding, entry in unmatched:
        if candidates := loosely.get(_loosened(entry)):
            candidates.pop()
        else:
            new.append(finding)
    return new, sorted(entry for candidates in loosely.values() for entry in candidates)


def match_merged(
    entries: Iterable[Entry], found: Sequence[Merged], excerpts: Excerpts
) -> tuple[set[Finding], list[Entry]]:
    """Returns the findings that are accepted, and the entries that are left over.

    An entry that no finding matches may be for one that has since moved, or been replaced by a more specific one.
    """
    findings = [each.finding for each in found]
    new, unused = match(entries, findings, excerpts)
    accepted = set(findings).difference(new)
    forerunners = {
        forerunner: each.finding
        for each in (found if unused else ())
        for forerunner in (*each.absorbed, *(each.finding._replace(code=code) for code in each.candidate.outranks))
    }
    unmatched, unused = match(unused, list(forerunners), excerpts)
    return accepted.union(forerunners[matched] for matched in forerunners.keys() - unmatched), unused


def _loosened(entry: Entry) -> Entry:
    """Without its scope, and without what formatters change: spaces, quotes, commas and parentheses."""
    return entry._replace(scope="", text=re.sub(r"""[\s'",()]""", "", entry.text))


def read_baseline(path: Path) -> list[Entry]:
    try:
        stored = json.loads(path.read_bytes())
        version = stored["version"]
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise SettingsError(f"{path}: the baseline has format {version}; this devlint reads {FORMAT_VERSION}")
        folder = os.path.realpath(path.parent)
        return [
            Entry(Path(os.path.normpath(os.path.join(folder, name))), *_fields_of(item))
            for name, items in stored["files"].items()
            for item in items
        ]
    except FileNotFoundError:
        raise SettingsError(f"{path}: no such baseline; create it with --write-baseline") from None
    except OSError as error:
        raise SettingsError(f"{path}: cannot read the baseline: {error.strerror}") from None
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise SettingsError(f"{path}: not a devlint baseline: {error}") from None
    except (AttributeError, KeyError, TypeError, RecursionError):
        raise SettingsError(f"{path}: not a devlint baseline") from None


def _fields_of(item: dict[str, str]) -> tuple[str, str, str]:
    fields = item["code"], item["scope"], item["text"]
    if not all(isinstance(field, str) for field in fields):
        raise TypeError(item)
    return fields


def within(entries: Iterable[Entry], paths: Iterable[Path]) -> list[Entry]:
    """The entries for these files, and for the files in these folders."""
    real = {Path(os.path.realpath(path)) for path in paths}
    return [entry for entry in entries if entry.path in real or not real.isdisjoint(entry.path.parents)]


def update_baseline(file: Path, entries: Sequence[Entry], *, replacing: Iterable[Path]) -> None:
    """Puts `entries` in place of those for the paths `replacing`. A file that is no baseline is not overwritten."""
    from devlint.sources.writing import UnwritableSource, replace_file

    old = read_baseline(file) if os.path.exists(file) and os.path.getsize(file) else []
    # The second covers files that were reached through links, and lie elsewhere.
    replaced = set(within(old, [*replacing, *(entry.path for entry in entries)]))
    try:
        replace_file(file, _formatted([*(entry for entry in old if entry not in replaced), *entries], file))
    except UnwritableSource as error:
        raise SettingsError(f"{file}: cannot write the baseline: {error}") from None


def _formatted(entries: Iterable[Entry], path: Path) -> bytes:
    """The file to be stored at `path`: JSON with one sorted line for each entry, so that its diffs read well."""
    folder = os.path.realpath(path.parent)
    named = sorted((Path(os.path.relpath(entry.path, folder)).as_posix(), entry) for entry in entries)
    blocks = []
    for name, group in groupby(named, key=lambda pair: pair[0]):
        items = [{"code": entry.code, "scope": entry.scope, "text": entry.text} for _, entry in group]
        lines = ",\n".join(f"      {_as_json(item)}" for item in items)
        blocks.append(f"\n    {_as_json(name)}: [\n{lines}\n    ]")
    files = ",".join(blocks) + ("\n  " if blocks else "")
    text = f'{{\n  "version": {FORMAT_VERSION},\n  "files": {{{files}}}\n}}\n'
    # A file name that is not valid Unicode comes out as JSON's own escape for it.
    return text.encode("utf-8", "backslashreplace")


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
