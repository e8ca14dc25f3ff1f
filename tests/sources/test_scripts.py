"""Decoding scripts, and editing them without touching another byte."""

import codecs
import os
import random
from pathlib import Path

import pytest

from devlint.findings import Edit
from devlint.sources.document import (
    UneditableSource,
    UnreadableSource,
    document_from_bytes,
    document_from_text,
    read_document,
)

PATH = Path("/project/train.py")


def replaced(data, old, new):
    document = document_from_bytes(PATH, data)
    start = document.source.text.index(old)
    return document.edited([Edit(document.source.span(start, start + len(old)), new)]).data


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"a\nf(x)\n", b"a\ng\nf(x, y)\n"),
        (b"a\r\nf(x)", b"a\r\ng\r\nf(x, y)"),
        (b"a\rf(x)\r", b"a\rg\rf(x, y)\r"),
        (b"a\nf(x)\r\nb\n", b"a\ng\r\nf(x, y)\r\nb\n"),
        (codecs.BOM_UTF8 + b"f(x)", codecs.BOM_UTF8 + b"g\nf(x, y)"),
        ("'é😀\u2028\x85';f(x)".encode(), "'é😀\u2028\x85';g\nf(x, y)".encode()),
        (b"# coding: latin-1-unix\n'\xe9';f(x)", b"# coding: latin-1-unix\n'\xe9';g\nf(x, y)"),
        (b"#!python\r\n# coding=gbk\r\n'\xd6\xd0';f(x)", b"#!python\r\n# coding=gbk\r\n'\xd6\xd0';g\r\nf(x, y)"),
        # cp932 would encode this character as 81 e0.
        (b"# coding: cp932\n'\x87\x90';f(x)", b"# coding: cp932\n'\x87\x90';g\nf(x, y)"),
    ],
)
def test_an_edit_changes_only_its_own_bytes(before, after):
    assert replaced(before, "f(x)", "g\nf(x, y)") == after


def test_lines_that_an_edit_repeats_keep_their_ends():
    assert replaced(b"f(\r\n a,\n b)\r\n", "f(\n a,\n b)", "f(\n a,\n b, c)") == b"f(\r\n a,\n b, c)\r\n"


def test_random_edits_give_the_edited_text():
    chance = random.Random(3)
    for _ in range(1000):
        data = "".join(chance.choices(["a", "é", "😀", "\n", "\r\n", "\t", "\f"], k=chance.randint(0, 20))).encode()
        document = document_from_bytes(PATH, data)
        text = document.source.text
        a, b, c, d = sorted(chance.choices(range(len(text) + 1), k=4))
        edits = [Edit(document.source.span(a, b), "x\n"), Edit(document.source.span(c, d), "é")]
        assert document.edited(edits).source.text == f"{text[:a]}x\n{text[b:c]}é{text[d:]}"


def test_edits_that_cannot_be_made_are_refused():
    with pytest.raises(UneditableSource, match="ascii"):
        replaced(b"# coding: ascii\nx\n", "x", "é")
    document = document_from_bytes(PATH, b"abcd")
    with pytest.raises(UneditableSource, match="overlap"):
        document.edited([Edit(document.source.span(0, 2), ""), Edit(document.source.span(1, 3), "")])


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"a\n# \xe9\n", "line 2 is not valid utf-8"),
        (codecs.BOM_UTF8 + b"a\n\n\xe9", "line 3 is not valid utf-8;"),
        (b"# \xe9\n", "first two lines cannot be decoded"),
        (codecs.BOM_UTF8 + b"# coding: gbk\n", "encoding problem"),
        (b"a\n# coding: latin-1\n'\xe9'", "line 3 is not valid utf-8"),
        (b"# coding: klingon\n", "unknown encoding: klingon"),
        (b"# coding: hex\n", "hex, which is no text encoding"),
        (b"a\r\nb\0", "line 2 holds a NUL"),
        ("a".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_undecodable_files_say_why(data, reason):
    with pytest.raises(UnreadableSource, match=reason):
        document_from_bytes(PATH, data)


def test_a_coding_comment_ends_with_its_line():
    assert document_from_bytes(PATH, b"# a\rb\ropen(c, encoding=d)\r").encoding == "utf-8"


def test_a_shell_script_may_hold_any_bytes_and_keeps_them():
    document = document_from_bytes(Path("/a.sh"), b"echo caf\xe9 \xc3\xa9; A=1 b\r\n")
    start = document.source.text.index("A=1")
    edited = document.edited([Edit(document.source.span(start, start + 1), "B")])
    assert edited.data == b"echo caf\xe9 \xc3\xa9; B=1 b\r\n"
    with pytest.raises(UnreadableSource, match="save it as UTF-8"):
        document_from_bytes(Path("/a.sh"), "A=1 b".encode("utf-16"))


def test_text_is_not_decoded_twice():
    assert document_from_text(PATH, "\ufeff# coding: gbk\r\n'中'").source.text == "# coding: gbk\n'中'"


def test_a_pipe_is_not_opened(tmp_path):
    os.mkfifo(tmp_path / "pipe.py")
    with pytest.raises(UnreadableSource, match="not a regular file"):
        read_document(tmp_path / "pipe.py")


@pytest.mark.parametrize(
    ("name", "data"), [("a.sh", b"# \xe9\n"), ("a.SLURM", b"a"), ("job", b"#!/usr/bin/env bash\n")]
)
def test_shell_scripts_are_recognised(name, data):
    source = document_from_bytes(Path(name), data).source
    assert (source.kind, source.python) == ("shell", "")
    assert [source.shell_text(block) for block in source.shell_blocks] == [source.text]


def test_form_feeds_do_not_shift_offsets():
    libcst = pytest.importorskip("libcst")
    source = document_from_text(PATH, "\fa = 1\n\f\nif a:\n\f    b = \\\n\f 2\n").source
    assert len(source.python) == len(source.text)
    assert libcst.parse_module(source.python).code == source.python


def test_a_percent_script_may_hold_magics():
    text = "# %%\n!pip install a\nb = (1\n% 2)\n%env A=1\n# %% next\n%%bash\nls\n# %%\nc = 1"
    source = document_from_text(PATH, text).source
    assert source.python.split() == "# %% 0 b = (1 % 2) 0 # %% next 0 # %% c = 1".split()  # noqa: SIM905
    assert [source.shell_text(block) for block in source.shell_blocks] == ["pip install a", "ls\n"]
    assert [(magic.name, magic.value) for magic in source.env_magics] == [("A", "1")]


def test_a_plain_script_may_not():
    assert document_from_text(PATH, "!ls\n").source.python == "!ls\n"


def test_a_marker_inside_a_string_starts_no_cell():
    text = 'TEMPLATE = """\n# %%\n!ls\n%s"""\n'
    assert document_from_text(PATH, text).source.python == text


def test_databricks_magics():
    cells = ["# MAGIC %env A=1", "# MAGIC %md\n# MAGIC %env B=1", "# MAGIC %sh\n# MAGIC a \\\n# MAGIC b", "!ls"]
    text = "# Databricks notebook source\n" + "\n\n# COMMAND ----------\n\n".join(cells)
    source = document_from_text(PATH, text).source
    (magic,) = source.env_magics
    assert (magic.name, magic.value, source.python[magic.start]) == ("A", "1", "0")
    commands = [source.shell_text(block).split() for block in source.shell_blocks]
    assert commands == [["a", "\\", "b"], ["ls"]]
    compile(source.python, "", "exec")
