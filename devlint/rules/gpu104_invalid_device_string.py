"""A device string is one that the framework rejects.

PyTorch takes a lower-case type and at most one index: `"cuda"` or `"cuda:1"`. It rejects `"gpu"`, `"cuda:0,1"`,
`"cuda: 0"`, and a string of digits such as an unconverted `LOCAL_RANK`. `map_location` takes no number, and in
`torch.load` no `"cpu:0"`.

Bad:

```python
import torch

device = torch.device("gpu" if torch.cuda.is_available() else "cpu")
```

Good:

```python
import torch

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
```

There is a fix where one repair is evident. It is safe unless other code may rely on the old spelling.
"""

from __future__ import annotations

from collections.abc import Iterator

from devlint.findings import Fix
from devlint.fixes import edits, layout, spelling
from devlint.fixes.edits import fix
from devlint.knowledge import UNKNOWN_PART
from devlint.rules.common import uses
from devlint.rules.rule import Report, rule
from devlint.syntax import contents, expressions, scopes
from devlint.syntax.memo import once_per_site
from devlint.syntax.nodes import string_value
from devlint.syntax.sites import Site
from devlint.tracer.facts import DeviceUse
from devlint.tracer.logic.values import Const, Operand, Symbol, Text, Value, integer_of
from devlint.tracer.trace import Trace


@rule("error", needs_callers=True, gives_way_to=("GPU101", "GPU301"))
def check(trace: Trace) -> Iterator[Report]:
    once = uses.Once()
    for use in trace.of(DeviceUse, lambda use: use.is_rejected_number and not use.when.is_protected):
        if use.spelling is not None and once(uses.occasion(use)):
            yield _number_report(use, use.spelling)
    for use in trace.of(DeviceUse, lambda use: use.rejected_text is not None):
        text = use.rejected_text
        if text is None or use.spelling is None or use.when.is_protected:
            continue
        value = use.spelling.value
        literal = value.site if isinstance(value, Const | Text) else None
        if (text == "" and use.default_of is not None) or not once(uses.occasion(use, literal)):
            continue
        is_digits = text == UNKNOWN_PART or text.isdigit()
        shown = "A string of digits" if text == UNKNOWN_PART else '"' + text.replace(UNKNOWN_PART, "...") + '"'
        here = " that this call takes" if trace.known.grammars["torch"].accepts(text) else ""
        yield Report(
            use,
            f"{shown} is not a device{here}. This raises an error on every machine"
            + (" when the default is used" if use.default_of else ""),
            "Convert it with int()." if is_digits else 'Write "cuda", "cuda:N" with one index, or "cpu".',
            "rejected here",
            [uses.origin_of(value) if isinstance(value, Const | Symbol) else (literal, "the string is built here")],
            _conversion(use, value) if is_digits else _respelling(trace, use, literal, text),
            cause=literal,
        )


def _number_report(use: DeviceUse, given: Operand) -> Report:
    value, site = given
    is_index = type(value) is Const and value.site == site and str(value.value).isdecimal()
    named = edits.replace(site, layout.quoted(f"cuda:{integer_of(value)}", site)) if is_index else None
    return Report(
        use,
        "This call takes no number for a device. It raises an error on every machine"
        + (" when the default is used" if use.default_of else ""),
        'Pass a string such as "cuda:0", or a device object.',
        "rejected here",
        [uses.origin_of(value)] if isinstance(value, Const | Symbol) else [],
        fix("Name the device", named, is_safe=False),
    )


def _conversion(use: DeviceUse, value: Value) -> Fix | None:
    if use.argument is None or use.spelling is None or use.is_whole_list:
        return None
    site = use.spelling.site
    if (digits := string_value(site.node) or "").isdecimal():
        return fix("Pass a number", edits.replace(site, str(int(digits))), is_safe=True)
    # An option or a parameter could also be given "cuda:0", which works today.
    is_always_digits = isinstance(value, Symbol) and (value.space is not None or uses.is_local_rank(value))
    return fix("Convert it with int()", edits.surround(site, "int(", ")"), is_safe=is_always_digits)


def _respelling(trace: Trace, use: DeviceUse, literal: Site | None, text: str) -> Fix | None:
    if literal is None:
        return None
    changes = spelling.respell_device(literal, text, trace.known.grammars[use.api.grammar])
    if use.site.node in literal.ancestors():
        return fix("Correct the spelling", changes, is_safe=True)
    if contents.string_openings(literal)[text.partition(UNKNOWN_PART)[0]] > 1:
        return None  # Other code compares with this spelling, or offers it as a choice.
    holders = [*expressions.assignment_targets(literal), *contents.parameters_given(literal)]
    holders += [use.argument] if use.argument else []
    first_reads = [read for holder in holders for read in scopes.reads_of(holder)[:1]]
    return fix("Correct the spelling", changes, is_safe=not any(map(_ends_up_in_text, first_reads)))


@once_per_site
def _ends_up_in_text(variable: Site) -> bool:
    """As in `f"runs/{device}"`, where a new spelling would change a path. Functions of the same file are followed."""
    pending, seen = [variable], {variable}
    while pending:
        for read in scopes.reads_of(pending.pop()):
            if expressions.is_put_in_text(read):
                return True
            parameters = set(contents.parameters_given(read)) - seen
            seen |= parameters
            pending += parameters
    return False
