"""What differs between two lists of findings, in `devlint check`'s JSON form."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Finding = dict[str, Any]


def differences(before: list[Finding], after: list[Finding], folder: Path) -> Iterator[str]:
    """`-` is lost, `+` is new, and `~` has another message, fix or trail of evidence."""
    old, new = ({_key(finding): finding for finding in findings} for findings in (before, after))
    for key in sorted(old.keys() | new.keys()):
        one, other = old.get(key), new.get(key)
        if one is None or other is None:
            finding = one or other
            yield f"{'-' if one else '+'} {_place(finding)} {finding['code']}  {_line(finding, folder)}"
            yield from (f"      {_place(step)} {step['message']}" for step in finding["related"])
        elif changed := [aspect for aspect in _ASPECTS if aspect(one) != aspect(other)]:
            yield f"~ {_place(other)} {other['code']}  {_line(other, folder)}"
            yield from (f"      {aspect(one)}  ->  {aspect(other)}" for aspect in changed)


def differences_in_number(before: list[Finding], after: list[Finding]) -> Iterator[str]:
    """For code that was reformatted, where places cannot be compared."""
    old, new = (Counter(map(_wording, findings)) for findings in (before, after))
    for sign, surplus in (("-", old - new), ("+", new - old)):
        yield from (f"{sign} {count} x {wording}" for wording, count in sorted(surplus.items()))


def _key(finding: Finding) -> tuple[object, ...]:
    start, end = finding["location"], finding["end_location"]
    return finding["filename"], finding["cell"] or 0, *start.values(), *end.values(), finding["code"]


def _place(finding: Finding) -> str:
    cell = f":cell {finding['cell']}" if finding.get("cell") else ""
    return f"{finding['filename']}{cell}:{finding['location']['row']}"


def _line(finding: Finding, folder: Path) -> str:
    if finding["cell"]:
        return ""
    lines = (folder / finding["filename"]).read_text(encoding="utf-8", errors="replace").split("\n")
    return lines[finding["location"]["row"] - 1].strip()[:120]


def _wording(finding: Finding) -> str:
    return f"{finding['filename']} {finding['code']} {finding['message']}"


def _message(finding: Finding) -> str:
    return f"{finding['severity']}: {finding['message']}"


def _fix(finding: Finding) -> str:
    fix = finding["fix"]
    return f"{fix['applicability']} fix {[edit['content'] for edit in fix['edits']]}" if fix else "no fix"


def _evidence(finding: Finding) -> str:
    return f"evidence {[_place(step) for step in finding['related']]}"


_ASPECTS = (_message, _fix, _evidence)
