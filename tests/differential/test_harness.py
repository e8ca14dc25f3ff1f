"""The harness notices each way in which an edit can do harm, and its forks behave as fresh processes do."""

import itertools

import pytest
from campaign import Campaign, distinct_programs
from fixing import Fixed, fix
from fresh_process import disagreement
from program import Launch, Program
from recipes import RECIPES, generate
from trial import try_fixes

SCRIPT = """\
import os
import torch
os.environ["CUDA_VISIBLE_DEVICES"] = "1,2"
print(torch.cuda.is_available())
total = torch.ones(1, device="cuda:0") + torch.ones(1).cuda()
print(total.item())
"""


def edit(old, new):
    return lambda files, command: Fixed({"main.py": files["main.py"].replace(old, new)}, frozenset({"GPU000"}))


def program(script=SCRIPT, *launches):
    return Program("by-hand", {"main.py": script}, launches or (Launch(4),))


@pytest.mark.parametrize(
    ("old", "new", "differences"),
    [
        ('"1,2"', '"2,1"', {"cards"}),
        ("total.item()", "total.item() + 1", {"output"}),
        ("item())", "item()); total + torch.ones(1)", {"verdict", "finished"}),
        ("item())", "item()); raise SystemExit(1)", {"verdict", "finished"}),
        ("import torch", "import torch; torch.cuda.is_available()", {"verdict", "cards"}),
    ],
)
def test_a_harmful_edit_is_noticed(runner, old, new, differences):
    harm = try_fixes(runner, program(), edit(old, new)).harm
    aspects = ("verdict", "finished", "cards", "output")
    assert {each for each in aspects if getattr(harm.before, each) != getattr(harm.after, each)} == differences
    assert new in harm.diff


def test_a_harmless_edit_is_not_blamed(runner):
    outcome = try_fixes(runner, program(), edit(".cuda()", '.to("cuda")'))
    assert (outcome.works, outcome.harm) == (True, None)


def test_only_machines_where_it_worked_are_compared(runner):
    script = 'import torch\nprint(torch.ones(1, device="cuda:1").item())\n'
    cure = edit('"cuda:1"', "min(1, torch.cuda.device_count() - 1)")
    outcome = try_fixes(runner, program(script, Launch(1), Launch(2)), cure)
    assert (outcome.works, outcome.harm) == (True, None)
    assert try_fixes(runner, program(script, Launch(1), Launch(2)), edit("cuda:1", "cuda:0")).harm.launch == Launch(2)


def test_a_program_that_never_worked_is_counted_apart(runner):
    campaign = Campaign(runner)
    campaign.try_program("GPU201", program(SCRIPT, Launch(0)))
    assert (campaign.total("worked"), campaign.total("changed"), campaign.broken) == (0, 0, ["by-hand"])


def test_one_file_can_be_fixed_alone():
    text = 'import torch\ntorch.nn.Linear(1, 1).load_state_dict(torch.load("last.pt"))\n'
    fixed = fix({"one.py": text, "other.py": text}, "one.py")
    assert ("map_location" in fixed.files["one.py"], fixed.files["other.py"], fixed.codes) == (True, text, {"GPU401"})


def test_a_fork_agrees_with_devlint_run(runner):
    late = SCRIPT.replace("import torch", "import torch; print(torch.cuda.is_available(), os.environ['RANK'])")
    runner.run({"main.py": SCRIPT}, Launch(3, mask="0"))  # Nothing of an earlier run may linger.
    assert disagreement(runner, program(late), Launch(4, "RANK=1 main.py", mask="3,0")) is None


def test_a_name_and_its_traits_give_the_same_program():
    for rule, number in itertools.product(RECIPES, range(5)):
        made = generate(f"{rule}-{number}")
        assert made == generate(made.name) == generate(made.name, made.traits)


def test_programs_are_distinct_and_compile():
    programs = [made for _, made in itertools.islice(distinct_programs(list(RECIPES)), 300)]
    assert len({made.shape for made in programs}) == 300
    for made in programs:
        for name, text in (made.files | made.outside).items():
            if name.endswith(".py"):
                compile(text, f"{made.name}/{name}", "exec")
