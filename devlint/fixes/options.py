"""Edits to a command-line option."""

from __future__ import annotations

from devlint.fixes import calls, edits, layout
from devlint.fixes.edits import Edits
from devlint.fixes.imports import spell
from devlint.syntax.expressions import argument, is_string
from devlint.syntax.nodes import dotted_name
from devlint.tracer.facts import Option


def default_from_variable(option: Option, variable: str, declared: set[str], *, is_text: bool) -> Edits:
    """Takes the default from a launcher's variable, and accepts the flag with a hyphen or an underscore.

    `is_text`: the program uses the value as a string.
    """
    site, environ = option.site, spell(option.site, "os.environ")
    if environ is None:
        return None
    default, required = argument(site, keyword="default"), argument(site, keyword="required")
    kind = argument(site, keyword="type")
    is_text |= default is not None and is_string(default)
    read = f"{environ.text}.get({layout.quoted(variable, site)}"
    changes, added = list(environ.imports), []
    if default is None:
        added.append(f"default={read})")
    elif dotted_name(default.node) == "None":
        changes += edits.replace(default, f"{read})")
    elif is_text:  # argparse converts a default that is a string as it does a given value.
        changes += edits.surround(default, f"{read}, ", ")")
    else:
        changes += edits.surround(default, f"int({read}, ", "))")
    if required is not None:
        changes += edits.replace(required, "False")
    if kind is None and not is_text:
        added.append("type=int")
    long_flag = next((flag for flag in option.flags if flag.startswith("--")), "")
    twins = {"--" + long_flag[2:].replace(one, other) for one, other in ("-_", "_-")} - {*declared, "--"}
    flags = [layout.quoted(twin, site) for twin in twins]
    apart = [(flags, len(option.flags) - 1), (added, -1)]
    for texts, after in apart if calls.has_keywords(site) else [([*flags, *added], -1)]:
        addition = calls.add_argument(site, ", ".join(texts), after=after) if texts else []
        if addition is None:
            return None
        changes += addition
    return changes
