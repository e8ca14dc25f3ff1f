"""A budget that runs out is told, and nothing is reported that rests on what was left out."""

from devlint.tracer.python.state import DEEPEST_CALL, LONGEST_VISIT


def nested(depth):
    """The innermost function sets the mask that makes index 1 right. The load is wrong whatever it does."""
    functions = [f"def step_{number}():\n    step_{number + 1}()\n" for number in range(depth)]
    innermost = f"def step_{depth}():\n    os.environ['CUDA_VISIBLE_DEVICES'] = '4,5'\n"
    use = "step_0()\nimport torch\ntorch.cuda.set_device(1)\ntorch.cuda.set_device(2)\ntorch.load(path)\n"
    return "".join(["import os\n", *functions, innermost, use])


def test_deep_calls_are_followed(project):
    project.write({"a.py": nested(DEEPEST_CALL - 10)})
    assert project.found() == ["a.py GPU102", "a.py GPU401"]
    assert project.run().err == ""


def test_a_cut_is_named_and_hides_what_rests_on_it(project):
    project.write({"a.py": nested(DEEPEST_CALL + 10)})
    assert project.found() == ["a.py GPU401"]
    for _ in ("cold", "cached"):
        assert f"a.py:{2 * DEEPEST_CALL + 1}:5: calls were nested more than {DEEPEST_CALL} deep" in project.run().err


def test_a_cached_cut_is_told_only_for_files_that_its_launch_line_bears_on(project):
    helper = "import torch\ndef wait():\n    torch.cuda.synchronize()\n"
    script = nested(DEEPEST_CALL + 10) + "import used\nused.wait()\n"
    project.write({"a.py": script, "job.sh": "python a.py\n", "used.py": helper, "apart.py": helper})
    assert "stopped short" in project.run().err
    assert "stopped short" in project.run("used.py").err
    assert project.run("apart.py").err == project.run("--no-cache", "apart.py").err == ""


def test_calls_that_multiply_are_cut(project, monkeypatch):
    for module in ("python.state", "entry_points"):
        monkeypatch.setattr(f"devlint.tracer.{module}.STATEMENT_BUDGET", 1000)
    functions = [f"def step_{number}():\n    step_{number + 1}()\n    step_{number + 1}()\n" for number in range(60)]
    functions.append("def step_60():\n    torch.cuda.synchronize()\n")
    project.write({"a.py": "".join(["import torch\n", *functions, "step_0()\ntorch.load(path)\n"])})
    run = project.run("--output-format=concise")
    assert "GPU401" in run.out
    assert "stopped short in 1 place" in run.err


def test_any_number_of_calls_and_conditions_is_followed(project):
    reads = "".join(f"assert setting('N{number}', 1) > 0\n" for number in range(300))
    helper = "import os, torch\ndef setting(name, default):\n    return int(os.environ.get(name, default))\n"
    use = "rank = setting('LOCAL_RANK', -1)\n{guard}torch.device('cuda', rank)\n"
    project.write(
        {"a.py": helper + reads + use.format(guard=""), "b.py": helper + reads + use.format(guard="if rank >= 0: ")}
    )
    assert project.found() == ["a.py GPU301"]


def test_a_long_visit_neither_reports_nor_clears_what_lies_past_its_end(project):
    padding = "    step = 0\n" * (LONGEST_VISIT + 10)
    library = (
        f"import torch\ndef work(card):\n{padding}    torch.ones(1, device=card)\n    torch.ones(1, device='cuda:1')\n"
    )
    project.write({"library.py": library, "main.py": "import library\ndef uncalled():\n    library.work(3)\n"})
    assert project.found() == ["library.py GPU103"]
    project.write({"main.py": "import library\nlibrary.work(3)\n"})
    assert project.found() == ["library.py GPU103", "main.py GPU103"]
