"""Drives the real flake8."""

import sys

import pytest
from samples import CLEAN, INDEX, LATE_MASK, LOAD, MASKS, NO_MASKS, TRAIN, WRAPPED_STATE
from scratch_project import tool

from devlint.flake8_plugin import Plugin
from devlint.settings.flake8 import Flake8Settings


def flake8(*arguments, prelude="", stdin=None):
    script = f"{prelude}\nimport sys\nfrom flake8.main.cli import main\nsys.exit(main())"
    run = tool(sys.executable, *(("-c", script) if prelude else ("-m", "flake8")), *arguments, stdin=stdin)
    assert run.err == ""
    return [row.removeprefix("./") for row in run.out.splitlines()]


def codes(rows):
    return [f"{row.partition(':')[0]} {row.split()[1]}" for row in rows]


def test_findings_and_positions_are_those_of_the_command_line(project):
    project.write(
        {
            "a.py": "\ufeff" + LOAD.replace("    net.", "    '模型'; net.").replace("\n", "\r\n"),
            "b.py": f"# coding: latin-1\n{INDEX}# é\n".encode("latin-1"),
            "c.py": LOAD.rstrip() + "  # devlint: ignore[GPU401]\n",
            "d.py": WRAPPED_STATE,
            "e.py": "",
            "train.py": TRAIN,
            "masks.py": MASKS,
        }
    )
    expected = [
        "{filename}:{location[row]}:{location[column]}: {code} {message}".format(**each) for each in project.findings()
    ]
    assert len(expected) == 3
    assert flake8("--select", "GPU", "--jobs", "2") == expected


@pytest.mark.parametrize(
    ("arguments", "settings", "reported"),
    [
        ("--ignore E501", "", False),
        ("--extend-select GPU403", "", True),
        ("", 'extend-select = ["GPU403"]', True),
    ],
)
def test_opt_in_rules_are_off_until_asked(project, arguments, settings, reported):
    project.write({"a.py": WRAPPED_STATE, "devlint.toml": settings})
    assert codes(flake8(*arguments.split())) == (["a.py GPU403"] if reported else [])


def test_an_unused_code_is_reported_beside_a_used_one(project):
    project.write({"a.py": LOAD.replace("(path))", "(path))  # noqa: GPU401, GPU101")})
    assert codes(flake8("--extend-select", "GPU002")) == ["a.py GPU002"]


def test_standard_input_is_read_from_flake8_and_not_from_disk(project):
    project.write({"a.py": CLEAN})
    assert codes(flake8("--stdin-display-name", "a.py", "-", stdin=LOAD)) == ["a.py GPU401"]


def test_a_process_that_outlives_an_edit_reads_the_project_again(project, monkeypatch):
    def asked(name):
        lines = project.read(name).splitlines(keepends=True)
        return [message.split()[0] for _, _, message, _ in Plugin(None, lines, name).run()]

    monkeypatch.setattr(Plugin, "_run", None)
    project.write({"one.py": TRAIN, "two.py": TRAIN, "masks.py": MASKS})
    assert asked("one.py") == ["GPU101"]
    project.write({"masks.py": NO_MASKS})
    assert (asked("masks.py"), asked("two.py")) == ([], [])


def test_devlint_settings_are_honoured(project):
    settings = {
        "ignored": 'ignore = ["GPU401"]',
        "per_file": 'per-file-ignores = { "a.py" = ["GPU4"] }',
        "excluded": 'exclude = ["a.py"]',
        "lax": 'fail-on = "error"',
        "adopted": 'baseline = "known.json"',
        "plain": "",
    }
    for folder, text in settings.items():
        project.write({f"{folder}/devlint.toml": text, f"{folder}/a.py": LOAD})
    project.run("--write-baseline", "adopted/known.json", "adopted")
    project.write({"wrong/devlint.toml": "selct = []", "wrong/a.py": LOAD})
    rows = flake8()
    assert codes(rows) == ["plain/a.py GPU401", "wrong/a.py GPU001"]
    assert "Did you mean 'select'?" in rows[1]


@pytest.mark.parametrize("victim", ["engine.analyzer.Analyzer.analyze", "engine.linter.Linter.lint"])
def test_a_bug_in_devlint_does_not_take_flake8_down(project, victim):
    project.write({"a.py": LOAD, "b.py": "import os\n"})
    module = victim.rsplit(".", 2)[0]
    rows = flake8("--jobs", "1", prelude=f"import devlint.{module}\ndevlint.{victim} = lambda *arguments: 1 / 0")
    assert {"a.py GPU001", "b.py F401"} <= set(codes(rows))


def test_a_hoist_leaves_flake8_content(project):
    project.write({"a.py": LATE_MASK, "setup.cfg": "[flake8]\nmax-line-length = 100\n"})
    assert codes(flake8()) == ["a.py GPU201"]
    project.run("--fix")
    assert flake8() == []


SECTIONS = [
    "",
    "ignore = E402",
    "ignore = W503, E501",
    "extend_ignore =\n  E203\n  # why\n  E4",
    "select = F,W",
    "select = E,F",
    "select = F\nextend-select = E40",
    "select = E402\nignore = E4",
    "select = E4\nignore = E402",
    "select = E402\nignore = E402",
    "exclude = src",
    "extend-exclude = ./src/a.py",
    "exclude = other,*.pyi",
    "per-file-ignores = a.py:E402",
    "per-file-ignores =\n  b.py, src/*.py: F401, E402\n  c.py: E501",
    "per-file-ignores =\n  *.py: E402\n  src/a.py: F401",
    "per-file-ignores = __init__.py:E402 a.py:F401",
]


@pytest.mark.parametrize("section", SECTIONS)
def test_e402_is_predicted_as_flake8_decides_it(project, section):
    from flake8.main.application import Application

    project.write(
        {"tox.ini": f"[flake8]\n{section}\n", "setup.cfg": "[metadata]\n", "src/a.py": "print()\nimport os\n"}
    )
    Application().run(["--jobs", "1", "--output-file", "report"])
    reported = "E402" in project.read("report")
    assert Flake8Settings().reports_e402(project.root / "src/a.py") == reported


def test_e402_settings_in_pyproject_and_their_absence(project):
    project.write({".git/HEAD": "", "on/pyproject.toml": "[tool.flake8]\nmax-line-length = 99\n", "bad/.flake8": "]["})
    project.write({"off/pyproject.toml": '[tool.flake8]\nextend-ignore = ["E402"]\n', "../.flake8": "[flake8]\n"})
    answers = [Flake8Settings().reports_e402(project.root / name / "a.py") for name in ("on", "off", "bad", "none")]
    assert answers == [True, False, False, False]
