"""Code that is left out for speed: long device-free calls, and the methods of an object made on import."""

import pytest

from devlint.tracer.python import functions

PADDING = "".join(
    f"    total = sum(value * {number} for value in range(9) if value != total)\n" for number in range(20)
)


@pytest.fixture
def entered(project, monkeypatch):
    """Lints in this process, and gives the findings and the names of the functions that were run."""
    from devlint import lint_paths

    names, run = set(), functions.run

    def noting(t, frame, arguments):
        names.add(frame.function.definition.name)
        return run(t, frame, arguments)

    monkeypatch.setattr(functions, "run", noting)

    def lint(files):
        project.write(files)
        return [finding.code for finding in lint_paths(project.root / "main.py")], names

    return lint


def with_helper(ending, call):
    helper = f"import os\ndef work(given):\n    total = 0\n{PADDING}    {ending}\n"
    return {"helper.py": helper, "main.py": f"import os, torch\nfrom helper import work\n{call}\n"}


def test_long_device_free_code_is_not_followed(entered):
    assert entered(with_helper("return total", "work('log.txt')\ntorch.load(path)")) == (["GPU401"], set())


@pytest.mark.parametrize(
    ("ending", "call", "code"),
    [
        ("return given", "torch.device(work('cuda:3'))", "GPU103"),
        ("return given['gpu']", "torch.cuda.set_device(work({'gpu': 3}))", "GPU103"),
        ("return given", "torch.device('cuda', work(int(os.environ.get('LOCAL_RANK', -1))))", "GPU301"),
        ("return {'gpu': 3}", "torch.cuda.set_device(work(0)['gpu'])", "GPU103"),
        ("given()", "work(lambda: torch.cuda.init())\nos.environ['CUDA_VISIBLE_DEVICES'] = '1'", "GPU202"),
        ("os.system('mkdir a')", "torch.cuda.init()\nos.environ['CUDA_VISIBLE_DEVICES'] = '1'\nwork(0)", "GPU202"),
    ],
)
def test_it_is_followed_where_a_device_may_come_of_it(entered, ending, call, code):
    codes, names = entered(with_helper(ending, call))
    assert (codes, "work" in names) == ([code], True)


@pytest.mark.parametrize(("use", "codes"), [("", ["GPU201"]), (".start()", ["GPU202"])])
def test_an_object_made_on_import_matters_only_by_the_methods_that_are_named(entered, use, codes):
    helper = "import torch\nclass Engine:\n    def __init__(self): pass\n    def start(self): torch.cuda.init()\n"
    main = "import os, helper\nos.environ['CUDA_VISIBLE_DEVICES'] = '1'\n"
    found, names = entered({"helper.py": f"{helper}engine = Engine(){use}\n", "main.py": main})
    assert (found, "__init__" in names) == (codes, bool(use))


@pytest.mark.parametrize(
    ("table", "codes", "run"),
    [("sys.modules[__name__]", ["GPU103"], set()), ("os.environ['CUDA_VISIBLE_DEVICES']", ["GPU102"], {"made"})],
)
def test_what_an_import_puts_where_nothing_reads_it_is_not_made(entered, table, codes, run):
    package = f"import os, sys\nos.environ['A'] = 'a'\ndef made():\n    return '3'\n{table} = made()\n"
    main = "import package, torch\ntorch.ones(1, device='cuda:3')\n"
    # The package's own trace is left out, since it does run the call.
    settings = "[tool.devlint]\nexclude = ['package.py']\n"
    assert entered({"package.py": package, "main.py": main, "pyproject.toml": settings}) == (codes, run)
