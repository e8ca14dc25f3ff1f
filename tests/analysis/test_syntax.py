import argparse
import inspect
from pathlib import Path

import libcst as cst
import pytest
from libcst.metadata import MetadataWrapper, PositionProvider

from devlint.sources.document import document_from_text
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
def test_a_node_is_found_in_the_original_text(text):
    assert calls_in(text) == ["load(1)"]


def test_a_function_is_parsed_only_when_it_is_asked_for():
    tree = Tree(source_of("def f():\n    return load(1)\n"))
    assert "load" not in tree.fragments[0].module.code
    assert tree.deferred[0].site.text == "def f():\n    return load(1)"


def test_an_error_inside_a_function_is_found_without_asking_for_it():
    source = source_of("x = 1\ndef f():\n    return load(1))\n")
    assert [source.span(error.offset, error.offset).start.row for error in syntax_errors(source)] == [3]
