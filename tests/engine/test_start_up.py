"""Start-up time is import time, so the quick paths are held to what they may import."""

import pytest
from samples import CLEAN, LOAD

LIST_MODULES = "import atexit, sys; atexit.register(lambda: open('modules', 'w').write(' '.join(sys.modules)))"
HEAVY = ("libcst", "rich", "torch", "multiprocessing", "devlint.tracer", "devlint.runtime", "devlint.fixes")


def imported(project, *arguments):
    run = project.spawn(*arguments, prelude=LIST_MODULES)
    assert run.status in (0, 1), run.err
    return set(project.read("modules").split())


def test_a_file_without_device_code_loads_little(project):
    project.write({"a.py": CLEAN, "pyproject.toml": "[project]\nname = 'a'\n"})
    assert not imported(project, "a.py") & {*HEAVY, "argparse", "pathspec"}


@pytest.mark.parametrize("name", ["full", "json"])
def test_a_cached_run_loads_no_parser_and_no_rule(project, name):
    project.write({"a.py": LOAD, "b.py": CLEAN, "devlint.toml": 'ignore = ["GPU101"]\n'})
    project.run()
    modules = imported(project, "--output-format", name)
    assert not modules & {*HEAVY, "devlint.index", "devlint.syntax"}
    assert not [module for module in modules if module.startswith("devlint.rules.")]


def test_a_run_without_the_cache_does_not_load_it(project):
    project.write({"a.py": "import helper\n" + LOAD, "helper.py": CLEAN})
    assert not imported(project, "--no-cache") & {"devlint.engine.cache", "devlint.engine.records"}


def test_linting_imports_neither_torch_nor_the_code(project):
    project.write({"a.py": "import helper\n" + LOAD, "helper.py": "open('ran', 'w')\n"})
    modules = imported(project)
    assert "libcst" in modules
    assert not modules & {"torch", "helper"}
    assert not (project.root / "ran").exists()
