import argparse
import inspect
import sys
from pathlib import Path

import libcst as cst
import pytest
from libcst.metadata import MetadataWrapper, PositionProvider

from devlint.sources.document import document_from_text
from devlint.syntax import offsets, recorder
from devlint.syntax.fragments import Fragment
from devlint.syntax.nodes import descendants
from devlint.syntax.parsing import Tree, syntax_errors
from devlint.syntax.sites import Site

LOCATED = (cst.BaseExpression, cst.Arg, cst.BaseSmallStatement, cst.BaseCompoundStatement)


def source_of(text):
    return document_from_text(Path("/project/example.py"), text).source


def calls_in(text):
    tree = Tree(source_of(text))
    sites = [Site(fragment, fragment.module) for fragment in tree.fragments] + [each.site for each in tree.deferred]
    return sorted(site.at(node).text for site in sites for node in descendants(site.node) if type(node) is cst.Call)


def test_offsets_agree_with_libcsts_own_positions():
    source = source_of(inspect.getsource(argparse))
    fragment = Fragment(Tree(source), [(0, source.python)], indented=False)
    positions = MetadataWrapper(fragment.module, unsafe_skip_copy=True).resolve(PositionProvider)
    nodes = [node for node in positions if isinstance(node, LOCATED)]
    assert len(nodes) > 5000
    for node in nodes:
        span, theirs = Site(fragment, node).span, positions[node]
        assert (span.start.row, span.start.column - 1) == (theirs.start.line, theirs.start.column)
        assert (span.end.row, span.end.column - 1) == (theirs.end.line, theirs.end.column)


@pytest.mark.parametrize(
    "text",
    [
        "try:\n    pass\nexcept OSError :\n    pass\nload(1)\n",
        "\x0cx = 1\nload(1)",
        "class A:\n\t@property\n\tdef f(self):\n# note\n\t\treturn 'é', load(1)\nx = 1\n",
        "def f(): pass\n\n\nasync def g():\n    '''\ntext'''\n    await load(1)",
        "assert'text'\nload(1)\n",
        "def f[T](x: T): return load(1)\n",
        "if x:\n    def f():\n        pass\nelse:\n    load(1)\n",
    ],
)
def test_a_node_is_found_in_the_original_text(text, monkeypatch):
    assert calls_in(text) == ["load(1)"]
    monkeypatch.setattr(offsets, "_generate", offsets._by_metadata)
    assert calls_in(text) == ["load(1)"]


@pytest.mark.parametrize(
    "line",
    [
        'assert"if(a)"',
        "assert-1",
        "1if a else 2",
        "a if 1.else.5",
        "[0x1for-1for a in-b if~c]",
        "[1jfor*a,b in c]",
        "1or-1e5and~a",
        "1in-a is-1not in...",
        "return-1",
        "yield-1",
        "yield from-a",
        'raise"a"from"b"',
        "await...",
        "not-a",
        "lambda*a:0",
        "from.import*",
        "with'a'as[b]:pass",
        "while-1:pass",
        "f'if{1if a else-1}'",
    ],
)
def test_a_keyword_may_touch_its_neighbour(line):
    call = "load(1if'or'else-1)"
    assert calls_in(f"{line}  # if(a)\ndef f():\n    {line}\n    {call}\n{call}\n") == [call, call]


@pytest.mark.parametrize("drift", ["import", "call", "hook"])
def test_a_change_in_libcsts_private_parts_changes_no_layout(drift, monkeypatch):
    text = inspect.getsource(offsets) + "try:\n    pass\nexcept OSError :\n    f'{a!r:>{b}}'\n"
    module = cst.parse_module(text)
    offsets._recorder_agrees.cache_clear()
    assert offsets._recorder_agrees()
    fast = offsets.Layout(module, text)
    if drift == "import":
        monkeypatch.setitem(sys.modules, recorder.__name__, None)
    elif drift == "call":
        monkeypatch.setattr(recorder.Recorder, "before_codegen", lambda self: None)
    else:
        monkeypatch.delattr(recorder.Recorder, "record_syntactic_position")
    monkeypatch.setattr(offsets, "_recorder_agrees", offsets._recorder_agrees.__wrapped__)
    public = offsets.Layout(module, text)
    assert public.parents == fast.parents
    nodes = [node for node in fast.parents if isinstance(node, LOCATED)]
    assert list(map(public.extent, nodes)) == list(map(fast.extent, nodes))


def test_a_function_is_parsed_only_when_it_is_asked_for():
    tree = Tree(source_of("def f():\n    return load(1)\n"))
    assert "load" not in tree.fragments[0].module.code
    assert tree.deferred[0].site.text == "def f():\n    return load(1)"


def test_an_error_inside_a_function_is_found_without_asking_for_it():
    source = source_of("x = 1\ndef f():\n    return load(1))\n")
    assert [source.span(error.offset, error.offset).start.row for error in syntax_errors(source)] == [3]
