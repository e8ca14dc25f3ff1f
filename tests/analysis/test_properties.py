"""Properties of generated programs, which mix device code with arbitrary control flow."""

import ast
import re
import textwrap
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import devlint
from devlint.engine.linter import linter_for
from devlint.settings.layer import Layer
from devlint.settings.resolver import Resolver
from devlint.settings.selection import Selection

HEADER = """\
import argparse
import os

import torch

cli = argparse.ArgumentParser()
cli.add_argument("--card", type=int, default=-1)
cli.add_argument("--cards", default="0,1")
cli.add_argument("--local_rank", type=int, default=-1)
alpha = cli.parse_args()
beta, gamma = torch.zeros(2), torch.nn.Linear(2, 2)
"""
VARIABLES = ("alpha", "beta", "gamma", "work", "spare", "held", "item")
# Each holds, as a part of a word, something that a guess looks for.
AWKWARD_NAMES = [
    "downsample",
    "magnet",
    "yield_rate",
    "prototype",
    "timestamp",
    "distill",
    "frank",
    "cabinet",
    "worldly",
    "amplitude",
    "advice",
    "lens",
    "initials",
]
ATOMS = [
    *VARIABLES[:3],
    *("alpha.card", "alpha.cards", "alpha.local_rank", "alpha.cards.split(',')", "None", "-1", "0", "2", "[]", "{}"),
    *("'cuda'", "'cuda:1'", "'gpu'", "'cpu'", "'0,1'", "torch.cuda.is_available()", "torch.cuda.is_available"),
    *("torch.cuda.device_count()", "torch.distributed.get_rank()", "os.environ.get('LOCAL_RANK', -1)"),
    *("os.environ['CUDA_VISIBLE_DEVICES']", "torch.load('last.pt')", "torch.randn(2, 2)"),
]
MOVABLE = [atom for atom in ATOMS if not atom.startswith(VARIABLES) and atom not in ("[]", "{}", "0", "2", "-1")]
SHAPES = [
    *("int({0})", "str({0})", "len({0})", "range({0})", "list(map(int, {0}))", "({0})[{1}]", "({0})[1:]", "[{0}, {1}]"),
    *("{{'key': {0}}}", "({0} + {1})", "({0} % {1})", "({0} == {1})", "({0} < {1})", "({0} in {1})", "(not {0})"),
    *("({0} and {1})", "({0} or {1})", "({0} if {1} else 'cpu')", "'cuda:{{}}'.format({0})", "','.join({0})"),
    *("[torch.device(item) for item in {0}]", "(lambda: {0})()", "torch.device({0})", "torch.device('cuda', {0})"),
    *("({0}).to({1})", "({0}).cuda()", "({0}).cuda({1})", "({0}).numpy()", "({0})({1})", "isinstance({0}, {1})"),
    *(
        "torch.nn.DataParallel({0}, device_ids={1})",
        "torch.nn.Parameter({0})",
        "torch.cat([{0}, {1}])",
        "dict(*{0}, **{1})",
    ),
]
STATEMENTS = [
    *("{0}", "beta = {0}", "gamma = {0}", "beta, gamma = {0}", "beta += {0}", "alpha.card = {0}", "beta[{0}] = {1}"),
    *("assert {0}", "raise SystemExit({0})", "beta.append({0})", "os.environ['CUDA_VISIBLE_DEVICES'] = {0}"),
    *(
        "torch.cuda.set_device({0})",
        "torch.cuda.device({0})",
        "torch.save({0}, 'last.pt')",
        "gamma.load_state_dict({0})",
    ),
    *("torch.distributed.init_process_group('nccl')", "torch.set_rng_state({0})", "os.system({0})"),
]
BLOCKS = [
    "if {0}:\n{1}",
    "if {0}:\n{1}\nelse:\n{2}",
    "for beta in {0}:\n{1}\n    continue",
    "while {0}:\n{1}\n    break\nelse:\n{2}",
    "with {0}:\n{1}",
    "try:\n{1}\nexcept KeyError:\n{2}",
    "def work(beta={0}):\n{1}\n    return beta\ngamma = work()",
    "def spare(beta, gamma):\n{1}\n    spare(gamma, {0})",
    "class Net(torch.nn.Module):\n  def __init__(self):\n    self.held = {0}\n"
    "  def forward(self, beta):\n{1}\n    return beta * self.held",
]


def filled(templates, *parts):
    return st.builds(lambda template, *chosen: template.format(*chosen), st.sampled_from(templates), *parts)


def suites(statements):
    return st.lists(statements, min_size=1, max_size=3).map(lambda lines: textwrap.indent("\n".join(lines), "    "))


expressions = st.recursive(st.sampled_from(ATOMS), lambda inner: filled(SHAPES, inner, inner), max_leaves=4)
simple = filled(STATEMENTS, expressions, expressions).map(lambda line: f"{line}  # note")
statements = st.recursive(simple, lambda inner: filled(BLOCKS, expressions, suites(inner), suites(inner)), max_leaves=5)
programs = st.lists(statements, min_size=2, max_size=6).map(lambda lines: HEADER + "\n".join(lines) + "\n")
seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)


def findings_in(text, *, others=(), use_shortcuts=True):
    files = {Path("/nowhere", name): code for name, code in [("program.py", text), *others]}
    resolver = Resolver([Layer(Path("/nowhere"), Selection(select=("",)))], isolated=True)
    return linter_for(files, resolver, unsaved=files, use_shortcuts=use_shortcuts).lint().findings


def codes(text, **options):
    return sorted(finding.code for finding in findings_in(text, **options))


def rows_and_codes(text, **options):
    return sorted((finding.span.start.row, finding.code) for finding in findings_in(text, **options))


@seeded
@given(programs)
def test_any_program_lints(text):
    assert "GPU001" not in [finding.code for finding in findings_in(text)]


@seeded
@given(programs, st.permutations(AWKWARD_NAMES))
def test_renaming_variables_keeps_the_findings(text, names):
    new_names = dict(zip(VARIABLES, names, strict=False))
    renamed = re.sub(rf"\b({'|'.join(VARIABLES)})\b", lambda name: new_names[name[0]], text)
    assert rows_and_codes(renamed) == rows_and_codes(text)


@seeded
@given(programs, st.sets(st.sampled_from(MOVABLE), min_size=3), st.booleans())
def test_moving_expressions_into_helpers_keeps_the_findings(text, moved, is_other_module):
    """Each use gets a helper of its own, since two uses of one literal are one finding."""
    helpers = []

    def call_of_helper(expression):
        helpers.append(f"def helper_{len(helpers)}():\n    return {expression[0]}\n")
        return f"helper_{len(helpers) - 1}()"

    pattern = "|".join(rf"(?<![\w.]){re.escape(expression)}(?![\w(]| = )" for expression in sorted(moved))
    body = re.sub(pattern, call_of_helper, text.removeprefix(HEADER))
    if is_other_module:
        module = ("helpers.py", "import os\nimport torch\n" + "".join(helpers))
        assert codes(f"{HEADER}from helpers import *\n{body}", others=[module]) == codes(text)
    else:
        assert codes(HEADER + "".join(helpers) + body) == codes(text)


@seeded
@given(programs)
def test_no_shortcut_changes_the_findings(text):
    assert findings_in(text, use_shortcuts=False) == findings_in(text)


@seeded
@given(programs)
def test_aliasing_imports_keeps_the_findings(text):
    aliased = text.replace("torch.", "th.").replace("import torch", "import torch as th")
    aliased = aliased.replace("import os", "from os import environ as env, system").replace("os.environ", "env")
    assert rows_and_codes(aliased.replace("os.system", "system")) == rows_and_codes(text)


@seeded
@given(programs)
def test_reformatting_keeps_the_findings(text):
    assert codes(ast.unparse(ast.parse(text))) == codes(text)


@seeded
@given(programs)
def test_fixing_is_idempotent_keeps_comments_and_compiles(text):
    def fixed(program):
        return devlint.fix_source(program, "/nowhere/program.py", unsafe=True, select=["ALL"], isolated=True)

    once = fixed(text)
    ast.parse(once)
    assert once.count("# note") == text.count("# note")
    assert fixed(once) == once
