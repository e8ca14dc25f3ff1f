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

There is a fix where one repair is evident. It is safe if the string goes nowhere but to calls that reject it.
A value in a launch line or a configuration file is left alone if a program that is given it has the same spelling.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from devlint.fixes import edits, layout, spelling, texts
from devlint.fixes.proposal import Proposal, propose
from devlint.fixes.safety import values
from devlint.knowledge import UNKNOWN_PART
from devlint.rules.common import callers, uses
from devlint.rules.rule import Report, rule
from devlint.syntax import contents
from devlint.syntax.nodes import string_value
from devlint.syntax.sites import Site, TextSite
from devlint.tracer.facts import DeviceUse
from devlint.tracer.logic.values import Const, Operand, Symbol, Text, integer_of
from devlint.tracer.trace import Trace


@rule("error", needs_callers=True, gives_way_to=("GPU101", "GPU301"), sees_launches=True)
def check(trace: Trace) -> Iterator[Report]:
    for use in trace.of(DeviceUse, lambda use: use.is_rejected_number and not use.when.is_protected):
        if use.spelling is not None:
            yield callers.at_faulty_call(trace, use, _number_report(use, use.spelling))
    for use in trace.of(DeviceUse, lambda use: use.rejected_text is not None):
        text = use.rejected_text
        if text is None or use.spelling is None or use.when.is_protected:
            continue
        value = use.spelling.value
        literal = value.site if isinstance(value, Const | Text) else None
        if (text == "" and use.default_of is not None) or _is_marker(trace, use, literal, text):
            continue
        is_digits = text == UNKNOWN_PART or text.isdigit()
        shown = "A string of digits" if text == UNKNOWN_PART else '"' + text.replace(UNKNOWN_PART, "...") + '"'
        here = " that this call takes" if trace.known.grammars["torch"].accepts(text) else ""
        report = Report(
            use,
            f"{shown} is not a device{here}. This raises an error on every machine"
            + (" when the default is used" if use.default_of else ""),
            "Convert it with int()." if is_digits else 'Write "cuda", "cuda:N" with one index, or "cpu".',
            "rejected here",
            [uses.origin_of(value) if isinstance(value, Const | Symbol) else (literal, "the string is built here")],
            partial(_conversion, trace, use) if is_digits else partial(_respelling, trace, use, literal, text),
            cause=literal,
        )
        if part := _wrong_part_from_outside(trace, use):
            report = replace(
                report, at=part, label="given here", evidence=[(use.site, report.label)], fix=None, cause=part
            )
            yield replace(report, help="Give one index.")
            continue
        yield callers.at_faulty_call(trace, use, report)


def _is_marker(trace: Trace, use: DeviceUse, literal: Site | None, text: str) -> bool:
    """An object keeps a word such as "disk" in a device's place, and its file spells it again, as a test would."""
    if literal is None or isinstance(literal, TextSite) or not use.when.context.is_synthetic_method:
        return False
    is_misspelling = spelling.respell_device(literal, text, trace.known.grammars[use.api.grammar]) is not None
    if is_misspelling or not text.isalpha() or literal.scope == use.site.scope:
        return False
    return contents.string_openings(literal)[text] > 1


def _wrong_part_from_outside(trace: Trace, use: DeviceUse) -> TextSite | None:
    """As `--gpu 0,1` is for `f"cuda:{gpu}"`, which is right for one number."""
    built = use.spelling.value if use.spelling else None
    if type(built) is not Text or len(built.parts) != 2 or callers.written_outside(use):
        return None
    opening, part = built.parts
    if not isinstance(opening, str) or isinstance(part, str) or type(part.value) is not Const:
        return None
    is_right_in_itself = trace.known.grammars[use.api.grammar].accepts(f"{opening}0")
    return part.value.site if is_right_in_itself and isinstance(part.value.site, TextSite) else None


def _number_report(use: DeviceUse, given: Operand) -> Report:
    value = given.value
    return Report(
        use,
        "This call takes no number for a device. It raises an error on every machine"
        + (" when the default is used" if use.default_of else ""),
        'Pass a string such as "cuda:0", or a device object.',
        "rejected here",
        [uses.origin_of(value)] if isinstance(value, Const | Symbol) else [],
        partial(_naming, given),
    )


def _naming(given: Operand) -> Proposal | None:
    value, site = given
    is_index = type(value) is Const and value.site == site and str(value.value).isdecimal()
    named = edits.replace(site, layout.quoted(f"cuda:{integer_of(value)}", site)) if is_index else None
    return propose("Name the device", named)


def _conversion(trace: Trace, use: DeviceUse) -> Proposal | None:
    if use.argument is None or use.spelling is None or use.is_whole_list or callers.written_outside(use):
        return None
    site = use.spelling.site
    if (digits := string_value(site.node) or "").isdecimal():
        proof = values.literal_proof(trace, site, _is_rejected)
        return propose("Pass a number", edits.replace(site, str(int(digits))), proof)
    if any(type(other) is DeviceUse and _is_name(other) and trace.can_happen(other) for other in trace.at(use.site)):
        return None  # `int()` fails on the "cpu" that some other caller or branch gives.
    changes, proof = edits.surround(site, "int(", ")"), values.digits_proof(trace, use)
    return propose("Convert it with int()", changes, proof, replaces_value=True, concerns=[use.site])


def _is_rejected(use: DeviceUse) -> bool:
    return use.rejected_text is not None


def _is_name(use: DeviceUse) -> bool:
    return use.is_from_device_object or (use.spelling is not None and not _is_rejected(use))


def _respelling(trace: Trace, use: DeviceUse, literal: Site | None, text: str) -> Proposal | None:
    if literal is None:
        return None
    if isinstance(literal, TextSite):
        if trace.mentions(strings=trace.known.grammars["torch"].rejected_forms(text)):
            return None  # The code compares with this spelling, or offers it as a choice.
        changes = texts.respell_device(literal, text, trace.known.grammars[use.api.grammar])
        return propose("Correct the spelling", changes, replaces_value=True, concerns=[literal])
    is_inline = use.site.node in literal.ancestors()
    if not is_inline and contents.string_openings(literal)[text.partition(UNKNOWN_PART)[0]] > 1:
        return None  # Other code compares with this spelling, or offers it as a choice.
    changes = spelling.respell_device(literal, text, trace.known.grammars[use.api.grammar])
    proof = values.literal_proof(trace, literal, _is_rejected)
    return propose("Correct the spelling", changes, proof, concerns=[] if is_inline else [literal])
