"""`src` and `knowledge`: lists of paths."""

import pytest

from devlint.settings.layer import read_layer
from devlint.settings.resolver import Resolver


def test_paths_are_relative_to_the_settings_file(project):
    settings = 'src = ["../libs", "pkgs/*/src", "odd[1]", "../libs/"]\nknowledge = ["apis.toml"]\n'
    files = ["libs/a.py", "app/pkgs/b/src/b.py", "app/pkgs/a/src/a.py", "app/pkgs/c/src", "app/odd[1]/a.py"]
    project.write({"app/devlint.toml": settings, "app/apis.toml": "", **dict.fromkeys(files, "")})
    found = Resolver().for_folder(project.root / "app" / "pkgs")
    assert found.src == tuple(
        project.root / name for name in ("libs", "app/pkgs/a/src", "app/pkgs/b/src", "app/odd[1]")
    )
    assert found.knowledge == (project.root / "app" / "apis.toml",)


def test_the_last_layer_that_sets_a_list_wins(project):
    project.write({"devlint.toml": 'src = ["a"]\nknowledge = ["k.toml"]\n', "k.toml": "", "a/a.py": "", "b/b.py": ""})
    overrides = [read_layer(table, project.root, str) for table in ({"src": ["b"]}, {"knowledge": []}, {})]
    found = Resolver(overrides).for_folder(project.root)
    assert (found.src, found.knowledge) == ((project.root / "b",), ())


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ('src = ["gone"]', "src: no folder matches 'gone'"),
        ('src = ["*.py"]', "src: no folder matches '*.py'"),
        (r'src = ["\u0000/*"]', "src: no folder matches"),
        ('src = "."', "src: expected a list of strings"),
        ('knowledge = ["gone.toml"]', "knowledge: 'gone.toml' is not a file"),
    ],
)
def test_a_bad_path_names_its_setting(project, setting, message):
    project.write({"a.py": ""})
    run = project.run("--config", setting)
    assert (run.status, f"--config {message}" in run.err) == (2, True)
    project.write({"devlint.toml": setting})
    run = project.run()
    assert (run.status, f"devlint.toml: {message}" in run.err) == (2, True)
