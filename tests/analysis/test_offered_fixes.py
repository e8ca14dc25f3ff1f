import pytest

import devlint

REASSIGNED = """\
import torch

device = "cuda" if torch.cuda.is_available() else "cpu"
device = "cuda"
torch.ones(1).to(device)
"""


def test_no_fix_is_offered_that_would_change_nothing(project):
    assert [(found.code, found.fix) for found in devlint.lint_source(REASSIGNED, isolated=True)] == [("GPU105", None)]


SHIFTED = """\
import torch


class Positions(torch.nn.Module):
    def forward(self, batch):
        start = batch["start"]
        return torch.arange({size}) + start
"""


@pytest.mark.parametrize(("size", "applicability"), [("4", "unsafe"), ("start.shape[0]", "safe")])
def test_reading_an_entrys_device_is_safe_only_once_it_is_known_to_be_a_tensor(project, size, applicability):
    (found,) = devlint.lint_source(SHIFTED.format(size=size), isolated=True)
    assert (found.code, found.fix.applicability) == ("GPU503", applicability)


RESPELLED = """\
import torch


def folder(kind):
    return {folder}


def main(device="gpu"):
    print(folder(device))
    torch.ones(1).to(device)


main()
"""


@pytest.mark.parametrize(("folder", "applicability"), [('"runs/" + kind', "unsafe"), ('"runs"', "safe")])
def test_respelling_a_device_is_unsafe_where_it_goes_into_other_text(project, folder, applicability):
    (found,) = devlint.lint_source(RESPELLED.format(folder=folder), isolated=True)
    assert (found.code, found.fix.applicability) == ("GPU104", applicability)


def test_a_fix_that_cannot_be_built_costs_that_fix_alone(project, monkeypatch):
    monkeypatch.setattr("devlint.fixes.spelling.respell_device", lambda *arguments: 1 / 0)
    project.write({"a.py": 'import torch\n\ntorch.device("gpu")\nnet.load_state_dict(torch.load(path))\n'})
    run = project.run("--fix", "--no-cache", "--jobs=1", "--output-format=concise")
    assert run.status == 1
    assert "a.py:3:1: GPU104" in run.out
    assert "kept it from building a fix of GPU104 (ZeroDivisionError" in " ".join(run.err.split())
    assert 'map_location="cpu"' in project.read("a.py")
