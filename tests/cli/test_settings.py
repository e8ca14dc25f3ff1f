import pytest
from samples import INDEX, LOAD, WRAPPED_STATE


def test_each_file_has_its_nearest_settings(project):
    project.write(
        {
            "pyproject.toml": '[tool.devlint]\nignore = ["GPU401"]\n',
            "a.py": LOAD,
            "plain/pyproject.toml": '[project]\nname = "plain"\ndependencies = ["devlint"]\n',
            "plain/b.py": LOAD,
            "own/devlint.toml": 'extend-select = ["GPU403"]\n',
            "own/pyproject.toml": '[tool.devlint]\nignore = ["ALL"]\n',
            "own/deep/c.py": LOAD,
            "own/deep/d.py": WRAPPED_STATE,
        }
    )
    assert project.found() == ["own/deep/c.py GPU401", "own/deep/d.py GPU403"]
    assert project.found("--isolated") == ["a.py GPU401", "own/deep/c.py GPU401", "plain/b.py GPU401"]
    assert project.found("--config", "pyproject.toml") == []


def test_settings_above_the_working_directory_apply(project, monkeypatch):
    project.write({"devlint.toml": 'exclude = ["sub/old"]\n', "sub/old/a.py": LOAD, "sub/b.py": LOAD})
    monkeypatch.chdir("sub")
    assert project.found() == ["b.py GPU401"]


@pytest.mark.parametrize(
    ("arguments", "codes"),
    [
        ((), ["GPU101"]),
        (("--select", "GPU4"), ["GPU401"]),
        (("--extend-select", "GPU401"), ["GPU101", "GPU401"]),
        (("--ignore", "GPU1"), []),
        (("--config", 'select = ["GPU401"]'), ["GPU401"]),
    ],
)
def test_flags_override_settings(project, arguments, codes):
    project.write({"devlint.toml": 'ignore = ["GPU401"]\n', "a.py": INDEX, "b.py": LOAD})
    assert [each["code"] for each in project.findings(*arguments)] == codes


@pytest.mark.parametrize(
    ("pattern", "left"),
    [
        ("a.py", "src/b tests/deep/c"),
        ("tests", "a src/b"),
        ("tests/*", "a src/b"),
        ("tests/**/*.py", "a src/b"),
        ("**/{tests,src}/*", "a"),
        ("!src/**", "src/b"),
    ],
)
def test_per_file_ignores(project, pattern, left):
    project.write(dict.fromkeys(["a.py", "src/b.py", "tests/a.py", "tests/deep/c.py"], LOAD))
    project.write({"devlint.toml": f'[per-file-ignores]\n"{pattern}" = ["GPU4"]\n"*.py" = ["GPU101"]\n'})
    assert project.found() == [f"{name}.py GPU401" for name in left.split()]


def test_fail_on_is_per_project(project):
    project.write({"lax/devlint.toml": 'fail-on = "error"\n', "lax/a.py": LOAD, "strict/a.py": LOAD})
    assert project.run("lax").status == 0
    assert project.run("lax", "--fail-on", "warning").status == 1
    assert project.run().status == 1


@pytest.mark.parametrize(
    ("settings", "arguments", "left"),
    [
        ("", "", "a new/c old/b"),
        ('extend-exclude = ["old"]', "", "a new/c"),
        ('exclude = ["old"]', "", "a dist/d new/c"),
        ('exclude = ["old"]', "--exclude new,dist", "a old/b"),
        ('exclude = ["old"]', "--extend-exclude {new,dist}", "a"),
        ('exclude = ["old"]', "old/b.py", "old/b"),
        ('exclude = ["old"]', "--force-exclude old/b.py a.py", "a"),
        ("", "--no-respect-gitignore", "a ignored/e new/c old/b"),
    ],
)
def test_excludes(project, settings, arguments, left):
    names = ["a.py", "old/b.py", "new/c.py", "dist/d.py", "ignored/e.py", ".venv/f.py", "myenv/g.py"]
    project.write(dict.fromkeys(names, LOAD))
    project.write({"devlint.toml": settings, ".gitignore": "ignored/\n", "myenv/pyvenv.cfg": ""})
    assert project.run("--show-files", *arguments.split()).out.split() == [f"{name}.py" for name in left.split()]


def test_a_hook_skips_an_excluded_project_that_has_its_own_settings(project):
    project.write({"devlint.toml": 'exclude = ["vendor"]\n', "vendor/lib/devlint.toml": "", "vendor/lib/a.py": LOAD})
    run = project.run("--force-exclude", "vendor/lib/a.py")
    assert (run.status, run.err) == (0, "")


def test_a_checkout_inside_an_excluded_name_is_linted(project, monkeypatch):
    project.write({"dist/checkout/a.py": LOAD})
    monkeypatch.chdir("dist/checkout")
    assert project.found() == project.found("--force-exclude", "a.py") == ["a.py GPU401"]


def test_excludes_apply_outside_the_working_directory(project, monkeypatch):
    project.write({"here/x.txt": "", **dict.fromkeys(["far/a.py", "far/old/b.py", "far/node_modules/c.py"], LOAD)})
    monkeypatch.chdir("here")
    for pattern in ("old", "../far/old", project.root / "far/old"):
        assert project.run("--show-files", "../far", "--extend-exclude", pattern).out == "../far/a.py\n"


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ('selct = ["ALL"]', "selct: unknown setting. Did you mean 'select'?"),
        ("per_file_ignores = {}", "Did you mean 'per-file-ignores'?"),
        ('lint.select = ["ALL"]', "one level up"),
        ("zzz = 1", "The settings are select,"),
        ('ignore = ["GPU4011"]', "ignore: unknown rule 'GPU4011'. Did you mean 'GPU401'?"),
        ('select = "GPU401"', "expected a list of strings"),
        ('per-file-ignores = { "a.py" = ["GPU999"] }', "unknown rule 'GPU999'"),
        ('per-file-ignores = ["a.py"]', "expected a table"),
        ('fail-on = "never"', "expected 'warning' or 'error'"),
        ("gpus-per-node = 0", "expected a whole number"),
        ("gpus-per-node = true", "expected a whole number"),
        ('scheduler = "pbs"', "expected 'slurm'"),
        ("baseline = 3", "expected the name of a file"),
        ("select = [", "not valid TOML"),
    ],
)
def test_bad_settings_exit_2_before_anything_is_fixed(project, table, said):
    project.write({"a.py": LOAD, "sub/b.py": LOAD, "sub/pyproject.toml": f"[tool.devlint]\n{table}\n"})
    run = project.run("--fix")
    assert (run.status, run.out) == (2, "")
    assert said in run.err
    assert "pyproject.toml" in run.err
    assert project.read("a.py") == LOAD


def test_another_tools_broken_pyproject_is_left_alone(project):
    project.write({"template/pyproject.toml": "{% if docs %}\n[project]\n", "template/a.py": LOAD})
    assert project.found() == ["template/a.py GPU401"]


def test_settings_saved_on_windows_are_read(project):
    project.write({"devlint.toml": '\ufeffignore = [\r\n  "GPU401",\r\n]\r\n', "a.py": LOAD})
    assert project.found() == []
