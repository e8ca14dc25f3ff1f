"""Configuration files as trees of values with offsets."""

import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from devlint.jobs.configuration.defaults_list import GroupFile, parts_of
from devlint.jobs.configuration.reader import read_configuration
from devlint.jobs.configuration.tree import MOST_VALUES, Scalar

TREES = st.recursive(
    st.none() | st.booleans() | st.integers(-(10**9), 10**9) | st.text(max_size=6),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab :\"'#", max_size=3), inner, max_size=3),
)


def plain(node):
    if isinstance(node, Scalar):
        return node.value
    if isinstance(node, dict):
        return {key: plain(child) for key, child in node.items()}
    return ... if node is None else list(map(plain, node))


@given(TREES)
def test_values_are_those_of_the_usual_loaders(tree):
    assert plain(read_configuration(json.dumps(tree, indent="\t"), "json")) == tree
    assert plain(read_configuration(yaml.safe_dump(tree), "yaml")) == tree


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("yaml", "note: 训练 🙂 cuda:3\ngpu: cuda:3  # cuda:3"),
        ("yaml", "gpu: cuda:0\nnote: cuda:3\ngpu: &card !!str 'cuda:3'"),
        ("yaml", "a: &a {gpu: cuda:0}\nb: &b {note: cuda:3, gpu: cuda:3}\n<<: [*b, *a]"),
        ("json", '{"a": ["cuda:3", {"gpu": "\\"x\\": 1"}], "gpu" :\n"cuda:3"}'),
        (
            "toml",
            'a = [[1], {b.c = 1979-05-27 07:32:00}] # x = "\nn = """\ngpu = "cuda:3""""\n"gpu" = \'cuda:3\'\n1 = 2',
        ),
        ("env", "# gpu=0\n\nnote='a\ncuda:3'\nnot a line\nexport gpu = \"cuda:3\" # cuda:3\n"),
    ],
)
def test_offsets_are_of_the_value_without_its_quotes(language, text):
    value, start, end = read_configuration(text, language)["gpu"]
    assert value == text[start:end] == "cuda:3"
    assert text[:start].count("cuda:3") == 1


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("yaml", "a: [1"),
        ("yaml", "a: 1\n---\na: 2"),
        ("yaml", "a: \0"),
        ("yaml", "[" * 100_000),
        ("yaml", "- 1\n" * (MOST_VALUES + 1)),
        ("json", '{"a": 1,}'),
        ("json", "[" * 100_000 + "]" * 100_000),
        ("json", "1" * 10_000 + "x"),
        ("json", json.dumps([0] * (MOST_VALUES + 1))),
        ("toml", "a = 1\na = 2"),
        ("toml", "a = " + "[" * 100_000),
        ("toml", "a." * 100_000 + "a = 1"),
    ],
    ids=lambda value: value[:12],
)
def test_a_malformed_or_huge_text_is_unknown(language, text):
    assert read_configuration(text, language) is None


def test_aliases_stand_for_a_bounded_number_of_values():
    rows = (f"k{n}: &k{n} [{', '.join([f'*k{n - 1}'] * 9)}]" for n in range(1, 30))
    tree = read_configuration("\n".join(["k0: &k0 [1]", *rows, "own: &own [*own]", "gpu: 3"]), "yaml")
    assert plain(tree["k1"]) == [[1]] * 9
    assert (plain(tree["gpu"]), plain(tree["own"])) == (3, [...])
    assert repr(plain(tree)).count("1") < 2 * MOST_VALUES


def test_a_defaults_list_that_includes_itself_ends_in_an_unknown():
    text = "defaults: [_self_, a, a]"
    parts = parts_of("a", lambda name: GroupFile(text, read_configuration(text, "yaml")), {}, {})
    assert len(parts) < 1000
    assert parts[-1].content is None
