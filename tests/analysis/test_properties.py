"""Properties of generated programs, which mix device code with arbitrary control flow."""

import ast
import re
import textwrap
from pathlib import Path

from devlint.preconditions import may_have_findings
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import devlint
from devlint.engine.analyzer import Analyzer
from devlint.engine.merge import merge
from devlint.sources.document import document_from_text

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
VARIABLES = {"alpha": "first", "beta": "second", "gamma": "third"}
ATOMS = [
    *VARIABLES,
    *("alpha.card", "alpha.cards", "alpha.local_rank", "alpha.cards.split(',')", "None", "-1", "0", "2", "[]", "{}"),
    *("'cuda'", "'cuda:1'", "'gpu'", "'cpu'", "'0,1'", "torch.cuda.is_available()", "torch.cuda.is_available"),
    *("torch.cuda.device_count()", "torch.distributed.get_rank()", "os.environ.get('LOCAL_RANK', -1)"),
    *("os.environ['CUDA_VISIBLE_DEVICES']", "torch.load('last.pt')", "torch.randn(2, 2)"),
]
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


def findings_in(text, *, use_preconditions=True):
    source = document_from_text(Path("/nowhere/program.py"), text).source
    analyzer = Analyzer(lambda path: None, lambda path: False, use_preconditions=use_preconditions)
    return merge([analyzer.analyze(source)]) if may_have_findings(source) or not use_preconditions else []


def rows_and_codes(text, **options):
    return sorted((finding.span.start.row, finding.code) for finding in findings_in(text, **options))


@seeded
@given(programs)
def test_any_program_lints(text):
    assert "GPU001" not in [finding.code for finding in findings_in(text)]


@seeded
@given(programs)
def test_renaming_variables_keeps_the_findings(text):
    renamed = re.sub(r"\b(alpha|beta|gamma)\b", lambda name: VARIABLES[name[0]], text)
    assert rows_and_codes(renamed) == rows_and_codes(text)


@seeded
@given(programs)
def test_aliasing_imports_keeps_the_findings(text):
    aliased = text.replace("torch.", "th.").replace("import torch", "import torch as th")
    aliased = aliased.replace("import os", "from os import environ as env, system").replace("os.environ", "env")
    assert rows_and_codes(aliased.replace("os.system", "system")) == rows_and_codes(text)


@seeded
@given(programs)
def test_reformatting_keeps_the_findings(text):
    def codes(program):
        return sorted(finding.code for finding in findings_in(program))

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
