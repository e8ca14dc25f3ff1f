"""Runs the small projects in tests/cases. Each file there holds many, in this form:

    === what the case shows
    --- train.py
    torch.load(path)  # expect: GPU401 fix
    --- train.py fixed
    torch.load(path, map_location="cpu")  # expect: GPU401 fix

Every finding needs a mark on one of its lines. `fix` says that a safe fix clears it, and `keep` that safe fixes leave
its line alone. The optional `fixed` section is the file after all fixes, unsafe ones too. In a notebook, `# %%` lines
divide the cells. An opt-in rule is on in the file that is named for it.

    ids = [0, 3]  # reveal: [0, 3]

asserts the value of an assignment or an expression, as `devlint debug --values` writes it.
"""

import json
import re
from pathlib import Path

import pytest
from pyflakes.api import check
from pyflakes.messages import UndefinedName
from pyflakes.reporter import Reporter

from devlint.engine.explanation import explain
from devlint.engine.linter import linter_for
from devlint.settings.layer import Layer
from devlint.settings.resolver import Resolver
from devlint.settings.selection import Selection
from devlint.sources.document import read_document
from devlint.syntax.parsing import syntax_errors

MARK = re.compile(r"# expect: ((?:GPU\d+,? ?)+)(fix|keep)?")
REVEAL = re.compile(r"# reveal: (.*)")


def cases():
    for path in sorted(Path(__file__).parents[1].glob("cases/*.txt")):
        for case in re.split(r"^=== ", path.read_text(encoding="utf-8"), flags=re.MULTILINE)[1:]:
            title, *sections = re.split(r"^--- ", case, flags=re.MULTILINE)
            files = {name: text.rstrip("\n") + "\n" for name, _, text in (part.partition("\n") for part in sections)}
            yield pytest.param(re.findall(r"GPU\d+", path.stem), files, id=f"{path.stem}: {title.strip()}")


def cells_of(text):
    return [cell.removesuffix("\n") for cell in text.split("# %%\n")]


def write(root, name, text):
    if name.endswith(".ipynb"):
        cells = [
            {"cell_type": "code", "metadata": {}, "outputs": [], "source": cell.splitlines(keepends=True)}
            for cell in cells_of(text)
        ]
        text = json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}, indent=1)
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    (root / name).write_text(text, encoding="utf-8")


def read(root, name):
    text = (root / name).read_text(encoding="utf-8")
    if name.endswith(".ipynb"):
        return "# %%\n".join("".join(cell["source"]).rstrip("\n") + "\n" for cell in json.loads(text)["cells"])
    return text


def marks_in(name, text):
    parts = enumerate(cells_of(text), 1) if name.endswith(".ipynb") else [(None, text)]
    for cell, part in parts:
        for row, line in enumerate(part.split("\n"), 1):
            if mark := MARK.search(line):
                yield from ((name, cell, row, code, mark[2], line) for code in re.findall(r"GPU\d+", mark[1]))


def covers(finding, mark):
    name, cell, row, code = mark[:4]
    is_within = finding["location"]["row"] <= row <= finding["end_location"]["row"]
    return is_within and (finding["filename"], finding["cell"], finding["code"]) == (name, cell, code)


class UndefinedNames(Reporter):
    def __init__(self, text):
        self.names = set()
        check(text, "case.py", self)

    def syntaxError(self, *details):
        pass

    def flake(self, message):
        if isinstance(message, UndefinedName):
            self.names.add(message.message_args[0])


@pytest.mark.parametrize(("extra_rules", "sections"), list(cases()))
def test_case(project, extra_rules, sections):
    files = write_case(project, sections)
    selection = [word for code in extra_rules for word in ("--extend-select", code)]

    def lint(*flags):
        return json.loads(
            project.run("check", "--no-cache", "--jobs=1", "--output-format=json", *selection, *flags).out
        )

    findings, marks = lint(), [mark for name, text in files.items() for mark in marks_in(name, text)]
    missed = [mark[:4] for mark in marks if not any(covers(finding, mark) for finding in findings)]
    unmarked = [finding for finding in findings if not any(covers(finding, mark) for mark in marks)]
    alarms = [(finding["filename"], finding["location"]["row"], finding["code"]) for finding in unmarked]
    assert (missed, alarms) == ([], [])
    if not findings:
        return

    remaining = lint("--fix")
    for name, _, _, code, verdict, line in marks:
        if verdict == "keep":
            assert line in read(project.root, name).split("\n")
        if verdict == "fix":
            allowed = sum(mark[0] == name and mark[3] == code and mark[4] != "fix" for mark in marks)
            assert sum((left["filename"], left["code"]) == (name, code) for left in remaining) <= allowed

    lint("--fix", "--unsafe-fixes")
    fixed = {name: read(project.root, name) for name in files}
    for name, text in fixed.items():
        assert text == sections.get(f"{name} fixed", text)
        assert len(MARK.findall(text)) == len(MARK.findall(files[name]))
        if name.endswith(".py") and "GPU001" not in files[name]:
            assert not syntax_errors(read_document(project.root / name).source)
            assert UndefinedNames(text).names <= UndefinedNames(files[name]).names
    lint("--fix", "--unsafe-fixes")
    assert {name: read(project.root, name) for name in files} == fixed


def revealed(path):
    values = {}
    for seen in explain(linter_for([path]), path).entry_points:
        for remark in seen.values:
            values.setdefault(remark.span.end.row, set()).add(remark.message)
    return {row: " | ".join(sorted(found)) for row, found in values.items()}


def write_case(project, sections):
    files = {name: text for name, text in sections.items() if not name.endswith(" fixed")}
    for name, text in files.items():
        write(project.root, name, text)
    return files


@pytest.mark.parametrize(
    "sections",
    [pytest.param(case.values[1], id=case.id) for case in cases() if any(map(REVEAL.search, case.values[1].values()))],
)
def test_values(project, sections):
    for name, text in write_case(project, sections).items():
        due = {row: mark[1] for row, line in enumerate(text.split("\n"), 1) if (mark := REVEAL.search(line))}
        values = revealed(project.root / name) if due else {}
        assert {row: values.get(row) for row in due} == due


@pytest.mark.parametrize("sections", [pytest.param(case.values[1], id=case.id) for case in cases()])
def test_no_shortcut_and_no_choice_of_files_changes_the_findings(project, sections):
    files = write_case(project, sections)
    resolver = Resolver([Layer(project.root, Selection(select=("",)))])

    def lint(path, **options):
        result = linter_for([path], resolver, **options).lint()
        assert result.cuts == []  # A fix that cannot be built would be told here.
        return result.findings

    whole = lint(project.root)
    assert lint(project.root, use_shortcuts=False) == whole
    if len(files) > 1:
        assert [finding for name in sorted(map(Path, files)) for finding in lint(project.root / name)] == whole
