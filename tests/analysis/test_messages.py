import pytest

import devlint

RANK_OPTION = """\
import argparse
import os

import torch

parser = argparse.ArgumentParser()
parser.add_argument("--local_rank", type=int, default={default})
device = torch.device("cuda", parser.parse_args().local_rank)
"""


@pytest.mark.parametrize(
    ("default", "occasion"),
    [
        ("-1", "unless --local_rank is passed, and torchrun does not pass it."),
        ('os.getenv("LOCAL_RANK", -1)', "unless --local_rank is passed or LOCAL_RANK is set."),
        ('int(os.environ.get("LOCAL_RANK", "-1"))', "unless --local_rank is passed or LOCAL_RANK is set."),
    ],
)
def test_a_sentinel_is_reported_with_the_runs_that_keep_it(project, default, occasion):
    findings = devlint.lint_source(RANK_OPTION.format(default=default), isolated=True)
    (message,) = [found.message for found in findings if found.code == "GPU301"]
    assert occasion in message


def test_a_sentinel_names_its_other_uses(project):
    text = RANK_OPTION.format(default="-1").replace(
        "parser.parse_args().local_rank", "rank := parser.parse_args().local_rank"
    )
    text += "torch.ones(1).to(rank)\ntorch.ones(1).cuda(rank)\ntorch.ones(2).to(rank)\n"
    (found,) = [found for found in devlint.lint_source(text, isolated=True) if found.code == "GPU301"]
    assert [step.span.start.row for step in found.related if step.message == "it is also used here"] == [9, 10, 11]
