"""Settings files, the editor's own settings, and workspace folders."""

from lsprotocol import types
from samples import INDEX, LOAD, WRAPPED_STATE


def write_and_tell(editor, project, name, text):
    project.write({name: text})
    editor.notify(types.WORKSPACE_DID_CHANGE_WATCHED_FILES, {"changes": [{"uri": editor.uri(name), "type": 2}]})


def configure(editor, folder, settings):
    editor.settings[folder.as_uri()] = settings
    editor.notify(types.WORKSPACE_DID_CHANGE_CONFIGURATION, {"settings": {}})


def test_a_settings_file_is_watched_and_followed(editor, project):
    editor.open("a.py", LOAD)
    assert editor.codes("a.py") == ["GPU401"]
    (registration,) = editor.registrations
    assert "toml" in registration.register_options["watchers"][0]["globPattern"]
    write_and_tell(editor, project, "pyproject.toml", '[tool.devlint]\nignore = ["GPU401"]\n')
    editor.pushed("a.py", lambda diagnostics: not diagnostics)


def test_settings_that_change_the_analysis_are_followed(editor, project):
    editor.open("a.py", "import torch\n\ntorch.ones(1).to('cuda:1')\n")
    editor.open("devlint.toml", "gpus-per-node = 4\n", "toml")
    assert editor.codes("a.py") == ["GPU103"]
    editor.save("devlint.toml")
    assert editor.codes("a.py") == []


def test_a_table_that_is_open_applies_once_it_is_saved(editor, project):
    project.write({"devlint.toml": 'knowledge = ["lab.toml"]\n', "lab.toml": ""})
    editor.open("a.py", "import lab\n\nlab.use(3)\n")
    editor.open("lab.toml", '[[api]]\nnames = "lab.use"\nposition = 0\nrole = "selects"\n', "toml")
    assert editor.codes("a.py") == []
    editor.save("lab.toml")
    assert editor.codes("a.py") == ["GPU103"]


def test_bad_settings_are_told_once_and_stop_only_their_own_project(editor, project):
    project.write({"bad/devlint.toml": "selct = []\n", "good/devlint.toml": ""})
    editor.open("bad/a.py", LOAD)
    editor.open("good/a.py", LOAD)
    assert (editor.codes("bad/a.py"), editor.codes("good/a.py")) == (["GPU001"], ["GPU401"])
    editor.change("bad/a.py", INDEX)
    assert "Did you mean 'select'?" in editor.diagnostics("bad/a.py")[0].message
    assert "bad/devlint.toml: selct" in editor.messages.pop()
    write_and_tell(editor, project, "bad/devlint.toml", "")
    editor.pushed("bad/a.py", lambda diagnostics: diagnostics[0].code == "GPU101")


def test_the_editors_settings_apply_after_the_files(editor, project):
    project.write({"devlint.toml": 'ignore = ["GPU401"]\n'})
    editor.open("a.py", WRAPPED_STATE + LOAD)
    assert editor.codes("a.py") == []
    configure(editor, project.root, {"extend-select": ["GPU403"], "select": None})
    assert editor.codes("a.py") == ["GPU403"]
    configure(editor, project.root, {"ignore": "GPU403"})
    assert editor.codes("a.py") == ["GPU001"]
    assert "the editor's settings: ignore: expected a list" in editor.messages.pop()
    configure(editor, project.root, "GPU403")
    assert editor.codes("a.py") == []
    assert "expected a table" in editor.messages.pop()


def test_excluded_files_and_the_baseline_are_honoured(editor, project):
    project.write({"old.py": LOAD})
    project.run("--write-baseline", "known.json")
    project.write({"devlint.toml": 'extend-exclude = ["vendor"]\nbaseline = "known.json"\n'})
    names = ["old.py", "vendor/a.py", ".venv/lib/a.py", "../elsewhere/site-packages/lib/a.py", "../elsewhere/a.py"]
    for name in names:
        editor.open(name, LOAD)
    assert list(map(editor.codes, names)) == [[], [], [], [], ["GPU401"]]


def test_each_workspace_folder_has_its_own_settings(editor, project):
    other = project.root.parent / "link"
    (project.root.parent / "other").mkdir()
    other.symlink_to("other")
    folder = {"uri": other.as_uri(), "name": "other"}
    names = ["a.py", (other / "a.py").as_uri(), (other / "old" / "a.py").as_uri()]
    editor.settings[other.as_uri()] = {"ignore": ["GPU401"], "extend-exclude": ["/old"]}
    editor.notify(types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS, {"event": {"added": [folder], "removed": []}})
    for name in names:
        editor.open(name, INDEX + LOAD)
    assert list(map(editor.codes, names)) == [["GPU101", "GPU401"], ["GPU101"], []]
    editor.notify(types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS, {"event": {"added": [], "removed": [folder]}})
    assert list(map(editor.codes, names)) == [["GPU101", "GPU401"]] * 3
