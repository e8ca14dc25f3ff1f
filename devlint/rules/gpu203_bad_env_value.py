"""A device variable is given a value that does not mean what it seems to.

`os.environ` takes only strings. A mask is a list of IDs between commas: `"[0, 1]"`, `"cuda:0"` and `"0,0"` hide every
GPU, and `"0-3"` or `"0 1"` leave only the first. An allocator option is `name:value`; a name that
devlint does not know is reported only if it is close to one that it does.

Bad:

```python
import os

cards = [0, 1]
os.environ["CUDA_VISIBLE_DEVICES"] = str(cards)
```

Good:

```python
import os

cards = [0, 1]
os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(map(str, cards))
```

Converting a number with `str()` is safe. Joining a list is unsafe, since GPUs appear that were hidden.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from difflib import get_close_matches
from functools import partial

from devlint.fixes import edits, spelling
from devlint.fixes.proposal import Proposal, propose
from devlint.fixes.safety import values
from devlint.knowledge import UNKNOWN_PART, Knowledge, Variable
from devlint.rules.common import uses, writes
from devlint.rules.rule import Report, rule
from devlint.syntax.sites import Site, TextSite
from devlint.tracer.facts import EnvWrite, ShellAssignment
from devlint.tracer.logic.items import Items
from devlint.tracer.logic.values import Const, Flag, Symbol, Text, Value, string_of
from devlint.tracer.python.strings import outline
from devlint.tracer.trace import Trace

_HIDES_ON_PURPOSE = re.compile(r"(?i)\s*(?:cpu|none|no|null|void|nodevfiles)\s*")
_UUIDS = ("GPU-", "MIG-")
_LIST_HELP = 'Join the IDs with commas, as in "0,1".'


@rule("error", needs_callers=True)
def check(trace: Trace) -> Iterator[Report]:
    for write in trace.of(EnvWrite):
        if (variable := trace.known.variable(write.name)) is not None and not write.when.is_protected:
            yield from _check_write(trace, write, variable)
    for assignment in trace.of(ShellAssignment):
        variable = trace.known.variable(assignment.name)
        if variable and assignment.value is not None and (fault := _fault(trace.known, variable, assignment.value)):
            yield Report(assignment, f"{assignment.name} {fault[0]}", fault[1], "set here")


def _check_write(trace: Trace, write: EnvWrite, variable: Variable) -> Iterator[Report]:
    value, at = write.value, write.value_at if isinstance(write.value_at, Site) else None
    evidence = [uses.origin_of(part) for part in writes.ingredients(value)][:1]
    when = " when the default is used" if write.default_of else ""
    joined = partial(_joining, trace, write, at) if at and variable.is_mask else None
    if (
        _is_list(value)
        or type(value) is Flag
        or getattr(value, "form", None) == "int"
        or (type(value) is Const and not isinstance(value.value, str))
    ):
        is_none = _is_none(value)
        converted = partial(_converting, at) if at and not is_none else None
        message = f"{write.name} is given a value that is not a string, which raises a TypeError{when}"
        advice = (
            _LIST_HELP
            if _is_list(value)
            else "Set it only when there is a value."
            if is_none
            else "Convert it with str()."
        )
        yield Report(write, message, advice, "set here", evidence, joined if _is_list(value) else converted)
    elif variable.is_mask and _is_text_of_list(value):
        message = f"{write.name} is given a list's text, brackets and all, which hides every GPU"
        yield Report(write, message, _LIST_HELP, "set here", evidence, joined)
    elif variable.is_mask and write.default_of and string_of(value) == "None":
        message = f'{write.name} is set to "None" when the default is used, which hides every GPU'
        yield Report(write, message, "Set it only when there is a value.", "set here", evidence)
    elif isinstance(value, Const | Text) and (fault := _fault(trace.known, variable, outline(value))):
        listed = value.site if isinstance(value.site, TextSite) else None
        evidence = [(write.site, "the file is loaded here")] if listed else evidence
        yield Report(write, f"{write.name} {fault[0]}{when}", fault[1], "set here", evidence, at=listed)


def _joining(trace: Trace, write: EnvWrite, value: Site) -> Proposal | None:
    written = [each.value for each in trace.of(EnvWrite) if each.value_at == write.value_at]
    written += [part.default for part in writes.ingredients(write.value) if isinstance(part, Symbol) and part.default]
    if not all(_is_list(each) or _is_text_of_list(each) or _is_none(each) for each in written):
        return None  # The same line also writes a number or a string, which cannot be joined.
    return propose("Join the IDs", spelling.join_ids(value))


def _converting(value: Site) -> Proposal | None:
    return propose("Convert it with str()", edits.surround(value, "str(", ")"), values.conversion_proof())


def _is_list(value: Value) -> bool:
    return type(value) is Items or (isinstance(value, Symbol) and value.form == "list")


def _is_text_of_list(value: Value) -> bool:
    inner = value.parts[0] if type(value) is Text and len(value.parts) == 1 else ""
    return not isinstance(inner, str) and _is_list(inner.value)


def _is_none(value: Value) -> bool:
    return type(value) is Const and value.value is None


def _is_misspelled(name: str, options: tuple[str, ...]) -> bool:
    """Releases add options, so a name that is like no other may be a new one."""
    return name not in options and (not name.isidentifier() or bool(get_close_matches(name.lower(), options, 1, 0.75)))


def _fault(known: Knowledge, variable: Variable, text: str) -> tuple[str, str] | None:
    shown = text.replace(UNKNOWN_PART, "...")
    if variable.options and text.strip() and UNKNOWN_PART not in text:
        for option in re.sub(r"\[.*?\]", "", text).split(","):
            name, colon, setting = (part.strip() for part in option.partition(":"))
            is_bad_flag = name in known.words["flag-options"] and setting not in ("True", "False")
            if option.strip() and (not colon or is_bad_flag or _is_misspelled(name, variable.options)):
                return (
                    f'holds "{option}", which the allocator rejects',
                    'Write options as in "expandable_segments:True".',
                )
    if not variable.is_mask or _HIDES_ON_PURPOSE.fullmatch(text) or text.startswith((*_UUIDS, UNKNOWN_PART)):
        return None
    entries = [entry.strip() for entry in text.rstrip(", ").split(",")] if text.strip() else []
    for position, entry in enumerate(entries):
        if entry in entries[:position] and entry.isdigit():
            return f'is "{shown}": a repeated ID hides every GPU', "List each ID once."
        if not entry.startswith(_UUIDS) and not re.fullmatch(rf"[-+]?[0-9{UNKNOWN_PART}]+", entry):
            effect = (
                f'is not read past "{entry.replace(UNKNOWN_PART, "...")}"'
                if position or (entry[:1] in "0123456789" and entry)
                else "hides every GPU"
            )
            return f'is "{shown}", which {effect}', _LIST_HELP
    return None
