"""What one comment asks to have silenced, and what is wrong with how it asks."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from devlint.errors import suggestion

_NOQA = re.compile(r"#\s*noqa(?![\w-])(?:\s*:([^#]*))?", re.IGNORECASE)
_NATIVE = re.compile(r"#\s*devlint\s*:\s*(file-)?ignore(?:\s*\[([^\]#]*)\]|(?![\w-]|\s*[\[(:=]))", re.IGNORECASE)
# Another tool's spelling, or a slip, as against prose about devlint.
_ATTEMPT = re.compile(r"#\s*devlint(?:\s*:\s*(?:ig|file|disable|noqa|skip|off\b)|\W*[\w-]*[\s\[(:=]+GPU\d{3})", re.I)
_SELECTOR = re.compile(r"[A-Za-z]+\d+|GPU|[a-z]+(?:-[a-z]+)+")
_WORD = re.compile(r"(?i)(?:GPU (?=\d{3}\b))?[^\s,]+")
_MEANT_AS_CODE = re.compile(r"(?i)GPU[ _-]?([\dOIL]{3})(?!\d)")
_LOOKALIKES = str.maketrans("OIL", "011")
_EVERY_RULE = "GPU"


class Directive(NamedTuple):
    kind: Literal["noqa", "ignore", "file-ignore"]
    selectors: set[str]
    mistakes: list[str]


def directives_in(comment: str, rules: Mapping[str, str]) -> Iterator[Directive]:
    """`rules` has each rule's name, by its code."""
    for found in _NOQA.finditer(comment):
        yield _directive("noqa", found[1], comment[found.end() :], rules)
    for found in _NATIVE.finditer(comment):
        yield _directive("file-ignore" if found[1] else "ignore", found[2], comment[found.end() :], rules)
    if any(not _NATIVE.match(comment, found.start()) for found in _ATTEMPT.finditer(comment)):
        yield Directive("ignore", set(), ["it silences nothing; the form is `# devlint: ignore[GPU101]`"])


def _directive(
    kind: Literal["noqa", "ignore", "file-ignore"], listed: str | None, rest: str, rules: Mapping[str, str]
) -> Directive:
    if listed is not None:
        return Directive(kind, *_read_list(listed, rules, is_shared=kind == "noqa"))
    first = _WORD.match(rest.lstrip())
    if not first or not (_MEANT_AS_CODE.match(first[0]) or first[0] in rules.values()):
        return Directive(kind, {_EVERY_RULE}, [])
    selectors, mistakes = _read_list(rest.partition("#")[0], rules, is_shared=True)
    names = ", ".join(sorted(selectors)) or first[0]
    form = f"noqa: {names}" if kind == "noqa" else f"devlint: {kind}[{names}]"
    return Directive(kind, selectors, [*mistakes, f"it is read as `# {form}`; write it so"])


def _read_list(listed: str, rules: Mapping[str, str], *, is_shared: bool) -> tuple[set[str], list[str]]:
    """The list ends where the reason begins. A shared one may hold other tools' codes."""
    selectors, mistakes = set(), []
    for found in _WORD.finditer(listed):
        word, start = found[0], _SELECTOR.match(found[0])
        # Punctuation may follow a selector, but `GPU4O1` is not the prefix `GPU4`.
        name = start[0] if start and not re.match(r"[_ -]?[^\W_]", word[start.end() :]) else ""
        meant = _MEANT_AS_CODE.match(word)
        code = meant and _EVERY_RULE + meant[1].upper().translate(_LOOKALIKES)
        if name and (name in rules.values() or any(each.startswith(name.upper()) for each in rules)):
            selectors.add(name)
        elif code and code in rules:
            selectors.add(code)
            mistakes.append(f"{word!r} is read as {code}; write it so")
        elif start and start[0] in rules.values():
            selectors.add(start[0])
        else:
            is_listed = not found.start() or (start and listed[: found.start()].rstrip()[-1:] in ("", ","))
            if re.match(r"(?i)GPU[_-]?\d", word) or (is_listed and not is_shared):
                mistakes.append(
                    f"{word!r} is no rule, and silences nothing.{suggestion(word, [*rules, *rules.values()])}"
                )
            if not start:
                break
    if not (selectors or mistakes or is_shared):
        mistakes.append("it names no rule, and silences nothing")
    return selectors, mistakes
