"""Reads the tables in `forms/`: for each dimension of variation, the forms that a piece of a program can take.

`== name` starts a dimension and `-- name` one of its forms; the first is the plainest. `$name` is filled in by the
recipe. A form's lines are statements, until a directive says otherwise:

    @top                 what follows is defined at the top level of the file that uses it
    @above               what follows stands above the script's import of torch
    @file NAME           what follows is added to another file of the project
    @outside NAME        the same, for a file that devlint does not see
    @gives EXPRESSION    the form's value
    @set-by WORDS        how a launch sets this option, with {} for the value
    @required            the option has no default
    @also-with WORDS     the program is also launched with these variables
    @also-run SCRIPT     this script is launched too
    @first-run SCRIPT    this script runs before every launch
"""

import re
import textwrap
from pathlib import Path
from string import Template

_DIRECTIVE = re.compile(
    r"^@(top|above|file|outside|gives|set-by|required|also-with|also-run|first-run)\b ?(.*)\n", re.MULTILINE
)


def sections(text, marker):
    """The text under each line that starts with the marker, by the rest of that line."""
    _, *parts = re.split(rf"^{marker} (.+)\n", text, flags=re.MULTILINE)
    found = dict(zip(parts[::2], parts[1::2], strict=True))
    assert len(found) * 2 == len(parts), f"a name is used twice among {parts[::2]}"
    return found


def filled(form, bindings):
    """A placeholder that is alone on its line takes a block, at that line's depth."""

    def block(match):
        return textwrap.indent(bindings[match[2]].strip("\n"), match[1]).replace("$", "$$")

    return Template(re.sub(r"^( *)\$(\w+)$", block, form, flags=re.MULTILINE)).substitute(bindings)


def split_at_directives(form):
    """The statements, and then each directive as its name, its argument and the text under it."""
    statements, *parts = _DIRECTIVE.split(form)
    return statements.strip("\n"), list(zip(parts[::3], parts[1::3], parts[2::3], strict=True))


_TABLES = "".join(path.read_text() for path in sorted(Path(__file__).with_name("forms").glob("*.txt")))
DIMENSIONS = {
    name: sections(text, "--")
    for name, text in sections(re.sub(r"^## .*\n", "", _TABLES, flags=re.MULTILINE), "==").items()
}
