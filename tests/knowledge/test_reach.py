"""What is traced follows from the tables: nothing else needs to know of an API, a framework or a rule."""

import shutil
from pathlib import Path

import pytest
from scratch_project import REPOSITORY

from devlint.engine.linter import linter_for
from devlint.knowledge import load_knowledge
from devlint.settings.layer import Layer
from devlint.settings.resolver import Resolver
from devlint.settings.selection import Selection

KNOWN = load_knowledge()
# Stand-ins for the entries that cover a method or a whole package.
SPELLED = {"torch.*": "torch.zeros", "torch.Tensor.to": "item.to", "torch.Tensor.cuda": "item.cuda"}


def spellings():
    """Each API under its own name, and under each alias of itself or of a package above it."""
    for name, api in KNOWN.apis.items():
        yield pytest.param(SPELLED.get(name, name), api, id=name)
        for alias, target in KNOWN.aliases.items():
            spelled = alias + name.removeprefix(target)
            if f"{name}.".startswith(f"{target}.") and KNOWN.canonical(spelled) == name:
                yield pytest.param(spelled, api, id=spelled)


def lint(text, **options):
    path = Path("/nowhere/program.py")
    resolver = Resolver([Layer(path.parent, Selection(select=("",)))], isolated=True)
    linter = linter_for([path], resolver, unsaved={path: text}, **options)
    return [finding.code for finding in linter.lint().findings], linter.results[path]


def imported(spelled):
    """A file that names nothing but the API, and an expression for it there."""
    module, _, name = spelled.rpartition(".")
    return ("import torch\n", spelled) if module == "item" else (f"from {module} import {name} as entry\n", "entry")


def mistake(api, function):
    """Code that misuses the API, with the rule that is due. None for one that only carries values or is a milestone."""
    index = {"torch-list": "[3]", "lightning": "[3]", "paddle": "'gpu:3'", "tensorflow": "'gpu:3'"}.get(
        api.grammar, "3"
    )
    index = "'cuda:3'" if api.grammar.endswith("map-location") else index
    if api.is_attribute:
        return (f"item.to({function})", "GPU303") if api.returns == "global-rank" else (function, None)
    if api.model == "onnx-providers":
        return f"{function}(providers=[('CUDAExecutionProvider', {{'device_id': 3}})])", "GPU103"
    if api.grammar == "mxnet":
        return f"{function}('gpu', 3)", "GPU103"
    if api.role and (api.keywords or api.position is not None):
        argument = f"{api.keywords[0]}={index}" if api.keywords else index
        return f"result = {function}({'item, ' * (api.position or 0)}{argument})", "GPU103"
    if api.returns == "devices":
        return f"result = {function}('gpu')[3]", "GPU103"
    if api.returns.endswith("available") and "()" not in function:
        return f"if {function}: pass", "GPU106"
    if api.returns == "global-rank":
        return f"item.to({function}())", "GPU303"
    if "driver" in api.reaches:
        return f"{function}()\nimport os\nos.environ['CUDA_DEVICE_ORDER'] = order", "GPU202"
    return None


@pytest.mark.parametrize(("spelled", "api"), list(spellings()))
def test_each_api_is_found_in_a_file_with_no_other_device_word(spelled, api):
    owner, _, member = spelled.rpartition(".")
    is_member = KNOWN.canonical(owner) in KNOWN.makers.values()
    header, function = imported(owner if is_member else spelled)
    function += f"().{member}" if is_member else ""
    code, due = mistake(api, function) or (f"{function}(item)", None)
    text = header + "def run(item, order):\n    " + code.replace("\n", "\n    ") + "\n"
    found, result = lint(text)
    assert found == lint(text, use_shortcuts=False)[0]
    assert due is None or due in found
    assert result.may_hold_findings or api.is_passive


FRAMEWORK = """
frameworks = ["warp"]

[[api]]
names = "warp.bind"
position = 0
grammar = "index"
role = "selects"
needs_gpu = true
reaches = ["driver"]
"""
USES_FRAMEWORK = {
    "helpers.py": "import warp\n\n\ndef attach(which):\n    print(which)\n    warp.bind(which)\n",
    "main.py": "import os\nfrom helpers import attach\n\nattach(3)\nos.environ['CUDA_DEVICE_ORDER'] = order\n",
    "other.py": "import os\nimport warp\n\nos.environ['CUDA_VISIBLE_DEVICES'] = card\n",
}


def test_one_table_adds_a_framework(project):
    project.write({**USES_FRAMEWORK, "devlint.toml": 'knowledge = ["warp.toml"]\n', "warp.toml": ""})
    assert project.found() == []
    project.write({"warp.toml": FRAMEWORK})
    assert project.found() == ["main.py GPU103", "main.py GPU202", "other.py GPU201"]


def test_a_table_describes_the_projects_own_functions(project):
    table = """
[[api]]
names = "kit.attach"
position = 0
role = "selects"

[[api]]
names = "kit.native.ok"
returns = "available"
"""
    main = "import torch\nimport kit\nfrom kit.native import ok\n\nkit.attach(3)\nif ok():\n    torch.ones(1).cuda()\n"
    fallback = "device = 'cuda' if torch.cuda.is_available() else 'cpu'\n"
    native = (
        "import _native\n\n\ndef attach(which):\n    _native.go(which)\n\n\ndef ok():\n    return _native.probe()\n"
    )
    project.write(
        {"main.py": main + fallback, "kit/__init__.py": "from .native import attach\n", "kit/native.py": native}
    )
    assert [finding["location"]["row"] for finding in project.findings("--select=GPU103,GPU105")] == [7]
    project.write({"devlint.toml": 'knowledge = ["kit.toml"]\n', "kit.toml": table})
    assert project.found("--select=GPU103") == ["main.py GPU103"]
    assert 7 not in [finding["location"]["row"] for finding in project.findings()]


def test_a_bad_table_is_named_with_its_key(project):
    project.write(
        {"a.py": "", "devlint.toml": 'knowledge = ["warp.toml"]\n', "warp.toml": FRAMEWORK.replace("role", "rol")}
    )
    run = project.run()
    assert run.status == 2
    assert "warp.toml" in run.err and "rol: unknown key" in run.err


RULE = '''"""The cache is emptied in a loop."""

from devlint.rules.rule import Report, rule


@rule("warning")
def check(trace):
    for call in trace.calls("empties-cache"):
        if call.when.loop is not None:
            yield Report(call, "This slows every pass down", "Call it once.")
'''


def test_a_rule_over_a_plain_call_takes_one_source_file(project, tmp_path):
    copy = shutil.copytree(REPOSITORY / "devlint", tmp_path / "other" / "devlint")
    (copy / "rules" / "gpu901_cache_emptied_in_loop.py").write_text(RULE)
    with (copy / "knowledge" / "torch.toml").open("a") as table:
        table.write('\n[[api]]\nnames = "torch.cuda.empty_cache"\ntags = ["empties-cache"]\n')
    header = "from torch.cuda import empty_cache as tidy\n"
    project.write({"a.py": header + "for batch in batches:\n    tidy()\n", "b.py": header + "tidy()\n"})
    run = project.spawn("--output-format=json", env={"PYTHONPATH": str(copy.parent)})
    assert [(finding["filename"], finding["code"]) for finding in run.json] == [("a.py", "GPU901")]
