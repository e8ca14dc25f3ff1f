from samples import CLEAN, LOAD

HELPER = (
    "import torch\nimport scheduler\n\n\ndef bind(card):\n    scheduler.claim(card)\n    torch.cuda.set_device(card)\n"
)


def test_it_shows_the_entry_points_the_facts_and_what_was_not_followed(project):
    project.write({"gpus.py": HELPER, "main.py": "from gpus import bind\n\nbind(3)\n", "other.py": LOAD})
    run = project.run("debug", "gpus.py")
    own, callers = run.out.split("Entry point main.py")
    assert "index=<card> [synthetic call of bind]" in own
    assert "gpus.py:7:5: DeviceUse api=torch.cuda.set_device kind=gpu index=3" in callers
    assert "gpus.py:6:5: `scheduler.claim` is neither in the project nor in the tables" in callers
    assert "gpus.py:7:5: GPU103" in callers
    assert (run.status, "other.py" in run.out) == (0, False)


def test_it_says_why_a_file_was_passed_over(project):
    project.write({"a.py": CLEAN})
    assert "Nothing in a.py touches a device" in project.run("debug", "a.py").out


def test_a_missing_file_is_an_error(project):
    run = project.run("debug", "a.py")
    assert (run.status, "a.py: no such file" in run.err) == (2, True)


def test_a_folder_named_debug_is_still_linted(project):
    project.write({"debug/a.py": LOAD})
    assert "GPU401" in project.run("debug", "--output-format=json").out
    assert project.run("debug").status == 1
    assert "Entry point" in project.run("debug", "debug/a.py").out
