"""Which comments silence a finding at `HERE`."""

import json
from pathlib import Path

import pytest

from devlint.findings import Finding
from devlint.rules import names
from devlint.sources.document import document_from_text
from devlint.sources.suppression import mistyped_comments, unsuppressed


def is_silenced(text, name="a.py"):
    source = document_from_text(Path(name), text).source
    start = source.text.index("HERE")
    finding = Finding("GPU401", "load-without-map-location", "warning", "", "", source.span(start, start + 4))
    return not unsuppressed(source, [finding], names())


def mistakes(text):
    return [each.message for each in mistyped_comments(document_from_text(Path("a.py"), text).source, names())]


def notebook(*cells):
    return json.dumps({"cells": [{"cell_type": "code", "source": cell} for cell in cells]})


@pytest.mark.parametrize(
    "text",
    [
        "HERE  # noqa",
        "HERE  #NOQA:E501,GPU401 trusted",
        "HERE  # noqa: E501 GPU4",
        "HERE  # type: ignore  # noqa: GPU401",
        "HERE  # devlint: ignore",
        "HERE  # devlint: ignore GPU1 is the large card",
        "HERE  # devlint: ignore false-positive",
        "HERE  # devlint: ignore[gpu401: a well-known file]",
        "HERE  # devlint: ignore[GPU401 well-known file]  # devlint: this is for old files",
        "HERE  # devlint: ignore[GPU101, GPU401] trusted",
        "HERE  # devlint:ignore[load-without-map-location]",
        "HERE\n# devlint: file-ignore[GPU401]",
        "# devlint: ignore[GPU401]\n# trusted\n\nf(\n  HERE)",
        "f(\n  a,\n  # devlint: ignore[GPU401]\n  HERE,\n)",
        "f(  # noqa: GPU401\n  HERE,\n)",
        "f(\n  HERE,\n)  # noqa: GPU401\n",
        "a = HERE + \\\n  b  # noqa",
        "f(HERE, '''\n''')  # noqa",
        "f'{a['#']:#x}', HERE  # noqa",
    ],
)
def test_silenced(text):
    assert is_silenced(text)
    assert mistakes(text) == []


@pytest.mark.parametrize(
    "text",
    [
        "HERE  # noqa: E501",
        "HERE  # noqa: GPU4011",
        "HERE  # noqa: E501 because GPU401 is right",
        "HERE  # noqable",
        "HERE  # devlint: ignore[GPU101]",
        "HERE  # devlint: ignore[]",
        "HERE  # devlint: ignore[GPU101",
        "HERE, '# noqa'",
        "HERE, f'{a['# noqa']}'",
        "'''\n# devlint: file-ignore\n'''\nHERE",
        "# noqa\nHERE",
        "a  # devlint: ignore\nHERE",
        "HERE\n# devlint: ignore\na",
        "f(\n  a,  # noqa\n  HERE,\n)",
        "f(\n  HERE,\n  # devlint: ignore\n  a)",
        "if a:  # noqa\n  HERE",
    ],
)
def test_not_silenced(text):
    assert not is_silenced(text)


@pytest.mark.parametrize(
    ("comment", "silences", "complaint"),
    [
        ("devlint: ignore[GPU4O1]", True, "'GPU4O1' is read as GPU401"),
        ("devlint: ignore[GPU4O2]", False, "'GPU4O2' is read as GPU402"),
        ("devlint: ignore[GPU-101]", False, "is read as GPU101"),
        ("devlint: ignore[GPU 101]", False, "is read as GPU101"),
        ("devlint: ignore[GPU4x]", False, "'GPU4x' is no rule"),
        ("devlint: ignore[GPUs]", False, "'GPUs' is no rule"),
        ("devlint: ignore[GPU999, GPU401]", True, "'GPU999' is no rule"),
        ("devlint: ignore[GPU101, load-without-map]", False, "Did you mean 'load-without-map-location'?"),
        ("devlint: ignore[]", False, "names no rule"),
        ("devlint: ignore GPU101", False, "read as `# devlint: ignore[GPU101]`"),
        ("devlint: ignore GPU101, GPU401 trusted", True, "read as `# devlint: ignore[GPU101, GPU401]`"),
        ("devlint: file-ignore hardcoded-index", False, "file-ignore[hardcoded-index]"),
        ("noqa GPU101", False, "read as `# noqa: GPU101`"),
        ("noqa: E501,GPU4O2", False, "is read as GPU402"),
        ("devlint: ignore(GPU401)", False, "silences nothing"),
        ("devlint: ignore[GPU401", False, "silences nothing"),
        ("devlint: disable=GPU401", False, "silences nothing"),
        ("devlint ignore[GPU401]", False, "silences nothing"),
        ("devlint: ingore[GPU401]", False, "silences nothing"),
    ],
)
def test_a_mistyped_comment_is_told_and_silences_at_most_what_it_meant(comment, silences, complaint):
    (mistake,) = mistakes(f"HERE  # {comment}")
    assert complaint in mistake
    assert is_silenced(f"HERE  # {comment}") == silences
    assert mistakes(f"HERE = '# {comment}'") == []


def test_shell():
    assert is_silenced("HERE \\\n  a  # noqa: GPU401\n", "a.sh")
    assert is_silenced("# devlint: ignore[GPU401]\na \\\n  HERE\n", "a.sh")
    assert not is_silenced("HERE '# noqa' a#noqa\nb  # noqa\n", "a.sh")
    assert not is_silenced("HERE\ncat <<X\n# devlint: file-ignore\nX\n", "a.sh")


def test_notebooks():
    assert is_silenced(notebook("'''", "HERE  # noqa"), "a.ipynb")
    assert is_silenced(notebook("!export HERE=1  # noqa"), "a.ipynb")
    assert is_silenced(notebook("!HERE \\\n  a  # noqa"), "a.ipynb")
    assert is_silenced(notebook("%env HERE=1  # noqa"), "a.ipynb")
    assert is_silenced(notebook("%%bash\nHERE  # noqa"), "a.ipynb")
    assert is_silenced(notebook("HERE", "# devlint: file-ignore[GPU401]"), "a.ipynb")
    assert not is_silenced(notebook("a  # noqa", "HERE"), "a.ipynb")
    assert not is_silenced(notebook("f(  # noqa", "HERE"), "a.ipynb")
    assert not is_silenced(notebook("!echo HERE '# noqa'"), "a.ipynb")
