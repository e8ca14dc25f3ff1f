from pathlib import Path

import pytest

from devlint.sources.source import Source
from devlint.syntax import functions, scopes
from devlint.syntax.expressions import called_name, parts
from devlint.syntax.parsing import Tree
from devlint.syntax.sites import Site


def here(program):
    """The site of the call `here()`."""
    module = Tree(Source(Path("case.py"), "python", program, program)).fragments[0]
    top = Site(module, module.module)
    return next(
        part for tree in (top, *functions.function_trees(top)) for part in parts(tree) if called_name(part) == "here"
    )


@pytest.mark.parametrize(
    ("program", "roles", "reads"),
    [
        ("x = 1\nx += x\ndel x\nhere()", "assignment update deletion", 1),
        ("a, (b, *x) = c\nfor x in a.x: f(x=1)\nhere()", "assignment loop", 0),
        ("import x.y\nfrom a import b as x\nwith a as x: here()", "import import capture", 0),
        ("x = 1\ndef f(*, x=x):\n    here(x, x)", "parameter", 2),
        ("x = 1\ndef f(x=x): return x\nhere()", "assignment", 1),
        ("def f():\n    global x\n    x = 1\ndef g():\n    here(x)", "assignment", 1),
        ("def f(x):\n    def g():\n        nonlocal x\n        x = 2\n    here()", "parameter assignment", 0),
        ("class A:\n    x = 1\n    def f(self):\n        here(x)", "", 1),
        ("class A:\n    def x(self): pass\ndef x(): pass\nhere()", "definition", 0),
        ("x = 1\nclass A:\n    x = x\nhere()", "assignment", 1),
        ("x = [x * x for x in x]\nhere()", "assignment", 1),
        ("x = [here(x) for x in x]", "loop", 1),
        ("def f():\n    [(x := y) for y in z]\n    here(lambda x: x)", "assignment", 0),
        ("match a:\n    case A(x=1): pass\n    case [x]: here('x')  # x", "capture", 0),
    ],
)
def test_a_name_is_resolved_as_python_does(program, roles, reads):
    variable = scopes.lookup(here(program + "\n"), "x")
    assert ([binding.role for binding in variable.bindings], len(variable.reads)) == (roles.split(), reads)


@pytest.mark.parametrize(
    ("program", "qualified"),
    [
        ("import numpy as np\nhere(np.ones)", "numpy.ones"),
        ("def f():\n    from os import environ as env\n    here(env.get)", "os.environ.get"),
        ("import os\ndef f(os):\n    here(os.environ)", ""),
        ("from common import *\nhere(os.environ)", "os.environ"),
    ],
)
def test_imports_are_written_out(program, qualified):
    call = here(program + "\n")
    assert scopes.qualified_name(call.at(call.node.args[0].value)) == qualified
