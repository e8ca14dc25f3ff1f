"""Reading notebooks as one module, and editing their JSON in place."""

import json
import random
from pathlib import Path

import pytest

from devlint.findings import Edit, Position
from devlint.sources.document import UneditableSource, UnreadableSource, document_from_bytes

PATH = Path("/project/train.ipynb")


def notebook(*cells, as_lines=True, **metadata):
    return {
        "cells": [
            {
                "cell_type": "code",
                "outputs": [{"source": ["decoy é\n"], "n": 1.10}],
                "source": cell.splitlines(keepends=True) if as_lines else cell,
            }
            if isinstance(cell, str)
            else cell
            for cell in cells
        ],
        "metadata": metadata,
        "nbformat": 4,
    }


def source_of(*cells, **metadata):
    return document_from_bytes(PATH, json.dumps(notebook(*cells, **metadata)).encode()).source


def edited(data, old, new):
    document = document_from_bytes(PATH, data)
    start = document.source.text.index(old)
    return document.edited([Edit(document.source.span(start, start + len(old)), new)]).data


def test_cells_are_joined_and_numbered():
    source = source_of({"cell_type": "markdown", "source": "# Title"}, "a\r\nb", "", "c\n")
    assert source.text == "a\nb\nc\n"
    span = source.span(4, 5)
    assert (span.cell, span.start, source.offsets(span)) == (4, Position(1, 1), (4, 5))


@pytest.mark.parametrize(
    ("cell", "python"),
    [
        ("!echo don't\na", "0\na"),
        ("if a:\n    %cd b", "if a:\n    0"),
        ("!a \\\n  b\nc", "0\n\nc"),
        ("a = !ls\nb, c = %who", "a = __\nb, c = __"),
        ("a?\n??b\nc.d??", "0\n0\n0"),
        ("%time a = b()", "0;    a = b()"),
        ("%time for a in b: c", "0"),
        ("%env A=1  # why", "0         # why"),
        ("pip install torch", "0"),
        ("%%time\na", "\na"),
        ("%%capture\n%%bash\nls", "\n0\n"),
        ("#@title Set-up\n%%writefile a.py\nb", "#@title Set-up\n0\n"),
        (" a\n if b:\n   c", "\na\n\nif b:\n\n  c"),
    ],
)
def test_magics_are_masked(cell, python):
    source = source_of(cell)
    assert len(source.python) == len(source.text)
    assert "\n".join(line.rstrip() for line in source.python[:-1].split("\n")) == python


@pytest.mark.parametrize(
    "cell",
    [
        "a = (b\n  % c\n  != d)",
        "a = b \\\n  % c",
        "'''\n!a\n%b\n'''",
        "a = '=%d' % b",
        "f(a='%s')",
        "a = b # why?",
        "run = 1",
        "ls (1)",
        "cat .append(1)",
        'f"{a["#"]}{b:#x}(" + """\n!c"""',
    ],
)
def test_python_is_not_masked(cell):
    assert source_of(cell).python == cell + "\n"


def test_a_broken_cell_does_not_spoil_the_next():
    assert source_of("a = ('''", "!ls").python == "a = ('''\n0  \n"


@pytest.mark.parametrize(
    ("line", "values"),
    [
        ("%env A=0,1", ["0,1"]),
        ("%env A 0,1", ["0,1"]),
        ("%set_env A = 1  # why", ["1"]),
        ("env A=1", ["1"]),
        ('%env A="1"', ['"1"']),
        ("%env A=", [""]),
        ("%env A=$gpu", [None]),
        ("%env A={gpu}", [None]),
        ("%env A", []),
        ("%env A # show it", []),
        ("%env", []),
    ],
)
def test_env_magics(line, values):
    assert [(magic.name, magic.value) for magic in source_of(line).env_magics] == [("A", each) for each in values]


def test_shell_blocks():
    source = source_of("!a\nb = !c\n%sx d", "%%bash -e\ne\nf", "%%script /bin/sh\ng", "%%html\nh")
    assert [source.shell_text(block) for block in source.shell_blocks] == ["a", "c", "d", "e\nf\n", "g\n"]


def test_other_languages_are_passed_over():
    assert source_of("a <- 1", kernelspec={"language": "R"}).text == ""
    sql = {"cell_type": "code", "metadata": {"vscode": {"languageId": "sql"}}, "source": "select 1"}
    assert source_of(sql, "a").text == "a\n"


@pytest.mark.parametrize(
    ("kernel", "recorded", "is_read"),
    [
        (None, {"name": "plaintext"}, True),
        ("text", {"name": "unknown", "file_extension": ".txt"}, True),
        ("my-env", {}, True),
        ("pyspark", {"name": "scala"}, True),
        ("Python 3", {"name": "R", "file_extension": ".r"}, True),
        ("plaintext", {"name": "R"}, False),
        ("julia 1.9", {}, False),
        ("C++17", {}, False),
        (None, {"name": "nim", "file_extension": ".nim"}, False),
    ],
)
def test_only_a_real_language_counts_against_python(kernel, recorded, is_read):
    assert bool(source_of("a", kernelspec={"language": kernel}, language_info=recorded).text) == is_read


def test_a_plaintext_cell_is_read():
    assert source_of({"cell_type": "code", "metadata": {"vscode": {"languageId": "plaintext"}}, "source": "a"}).text


def test_format_3():
    data = b'{"worksheets": [{"cells": [{"cell_type": "code", "input": ["a"]}]}]}'
    assert edited(data, "a", "b") == data.replace(b'"a"', b'"b"')


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "not valid JSON"),
        (b'{"cells": [\n<<<<<<< HEAD', "at line 2, column 1"),
        (b"[]", "no list of cells"),
        (b'{"cells": [1]}', "cell 1"),
        (b'{"cells": [{"cell_type": "code", "source": [1]}]}', "cell 1"),
        (b"version https://git-lfs.github.com/spec/v1\n", "LFS"),
        pytest.param(b"[" * 200_000, "nested deeper", id="deep"),
    ],
)
def test_broken_notebooks_say_why(data, reason):
    with pytest.raises(UnreadableSource, match=reason):
        document_from_bytes(PATH, data)


def test_escapes_outside_an_edit_survive():
    before = rb'{"cells":[{"source":["a\u003c\/\ud83d\ude00;f(x)\r\n","b"],"cell_type":"code"}]}'
    assert edited(before, "x", '"y",\nz') == before.replace(b"(x)", rb'(\"y\",\r\n","z)')


def test_a_cell_magic_stays_first():
    data = json.dumps(notebook("%%time\na", "%%bash\nb")).encode()
    document = document_from_bytes(PATH, data)
    timed, shell = ([Edit(document.source.span(cell.start, cell.start), "c\n")] for cell in document.source.cells)
    assert document.edited(timed).source.text.startswith("%%time\nc\na\n")
    with pytest.raises(UneditableSource, match="%%bash"):
        document.edited(shell)


LAYOUTS = [
    lambda value: json.dumps(value, indent=1, ensure_ascii=False) + "\n",
    lambda value: json.dumps(value, indent=2).replace("\n", "\r\n"),
    lambda value: "\ufeff" + json.dumps(value, indent="\t", sort_keys=True, ensure_ascii=False),
    lambda value: json.dumps(value, separators=(",", ":")),
]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("as_lines", [True, False])
def test_random_edits_give_what_the_editor_would_have_saved(layout, as_lines):
    chance = random.Random(4)

    def code():
        return "".join(chance.choices('ab"\\é😀\t\n\n ', k=chance.randint(0, 8)))

    for _ in range(150):
        cells = [f"{code()}z" for _ in range(3)]
        document = document_from_bytes(PATH, layout(notebook(*cells, as_lines=as_lines)).encode())
        edits = []
        for index in chance.sample(range(3), 2):
            start, end = sorted(chance.choices(range(len(cells[index]) + 1), k=2))
            offset, content = document.source.cells[index].start, code()
            edits.append(Edit(document.source.span(offset + start, offset + end), content))
            cells[index] = cells[index][:start] + content + cells[index][end:]
        assert document.edited(edits).data == layout(notebook(*cells, as_lines=as_lines)).encode()


def test_deleting_a_cells_last_line_leaves_no_blank_one():
    assert edited(json.dumps(notebook("a\nb")).encode(), "b\n", "") == json.dumps(notebook("a")).encode()


def test_random_cells_keep_their_offsets():
    fragments = [
        *"!%?#'\"\\(){}=: \t\n\n\r\f\0a\ud800",
        "%%",
        "bash",
        "time ",
        "%env ",
        "A",
        "f'",
        '"""',
        "cd ",
        "%sx ",
    ]
    chance = random.Random(5)
    for _ in range(3000):
        cells = ["".join(chance.choices(fragments, k=chance.randint(0, 14))) for _ in range(2)]
        script = ("# %%\n" + "\n# COMMAND ----------\n# MAGIC ".join(cells)).replace("\0", "").encode(errors="replace")
        for source in (source_of(*cells), document_from_bytes(Path("a.py"), script).source):
            assert len(source.python) == len(source.text), cells
            assert all(source.python[magic.start] == "0" for magic in source.env_magics), cells
            assert all(block.start <= block.end <= len(source.text) for block in source.shell_blocks), cells
            assert all(source.python[cell.end - 1] == "\n" for cell in source.cells), cells


def test_damaged_json_is_refused_or_still_editable():
    chance, original = random.Random(6), json.dumps(notebook("a\n!b", "c", language_info={"name": "python"})).encode()
    pieces = [b"", b"null", b"[]", b'""', b"{}", b",", b'"",', b"\\", b"\xff", b'"source":"d",', b"\\r", b"1e999"]
    read = 0
    for _ in range(4000):
        start = chance.randrange(len(original))
        data = original[:start] + chance.choice(pieces) + original[start + chance.choice([0, 0, 1, 3, 5]) :]
        try:
            document = document_from_bytes(PATH, data)
        except UnreadableSource:
            continue
        for cell in document.source.cells:
            after = document.edited([Edit(document.source.span(cell.start, cell.start), "new\n")]).source.text
            assert after == f"{document.source.text[: cell.start]}new\n{document.source.text[cell.start :]}", data
            read += 1
    assert read > 500
