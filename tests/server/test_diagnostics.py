"""What the server pushes, for buffers that differ from their files."""

import shutil
from pathlib import Path

import pytest
from lsprotocol import types
from pygls.uris import to_fs_path
from samples import CLEAN, INDEX, LAUNCH, LOAD, LOAD_FIXED, MASKS, NO_MASKS, TRAIN, notebook
from scratch_project import REPOSITORY

CONFIGURED = "import torch, yaml\n\nsettings = yaml.safe_load(open('run.yaml'))\ntorch.device(settings['device'])\n"


def test_an_unsaved_buffer_is_checked_and_nothing_is_written(editor, project):
    project.write({"a.py": CLEAN})
    editor.open("a.py", LOAD)
    (found,) = editor.pushed("a.py")
    assert (found.code, found.source, found.severity) == ("GPU401", "devlint", types.DiagnosticSeverity.Warning)
    assert editor.text_in("a.py", found.range) == "torch.load(path)"
    assert "map_location" in Path(to_fs_path(found.code_description.href)).read_text()[:2000]
    editor.change("a.py", LOAD_FIXED)
    assert editor.pushed("a.py") == []
    assert ([path.name for path in project.root.iterdir()], project.read("a.py")) == (["a.py"], CLEAN)


def test_the_findings_are_those_of_the_command_line(editor, project):
    shutil.copytree(REPOSITORY / "examples" / "classifier", project.root, dirs_exist_ok=True)
    project.write({"job.sh": LAUNCH, "configured.py": CONFIGURED, "run.yaml": "device: gpu\n"})
    expected = project.findings("--no-cache")
    names = sorted({each["filename"] for each in expected})
    assert {".py", ".sh", ".yaml"} <= {Path(name).suffix for name in names}

    def place(start):
        return {"row": start.line + 1, "column": start.character + 1}

    for name in names:  # Each by itself, as the only open file.
        editor.open(name)
        found = [
            (
                each.code,
                each.message,
                place(each.range.start),
                [step.message for step in each.related_information or ()],
            )
            for each in editor.diagnostics(name)
        ]
        assert found == [
            (
                each["code"],
                f"{each['message']}\n{each['help']}",
                each["location"],
                [s["message"] for s in each["related"]],
            )
            for each in expected
            if each["filename"] == name
        ]
        editor.close(name)


def test_an_edit_in_one_buffer_refreshes_another(editor, project):
    project.write({"masks.py": NO_MASKS, "train.py": TRAIN})
    editor.open("train.py")
    editor.open("masks.py")
    assert editor.codes("train.py") == []
    editor.change("masks.py", "\n\n" + MASKS)
    (found,) = editor.pushed("train.py", bool)
    steps = [step.location for step in found.related_information if step.location.uri == editor.uri("masks.py")]
    assert any("CUDA_VISIBLE_DEVICES" in editor.text_in("masks.py", step.range) for step in steps)
    editor.close("masks.py")  # Without saving.
    editor.pushed("train.py", lambda diagnostics: not diagnostics)


def test_closing_clears_the_diagnostics(editor):
    editor.open("a.py", LOAD)
    editor.open("b.py", CLEAN)
    assert editor.codes("a.py") == ["GPU401"]
    editor.close("a.py")
    editor.diagnostics("b.py")
    assert not [each for each in editor.published if each.uri == editor.uri("a.py")][-1].diagnostics


def test_a_module_that_was_never_saved_can_be_imported(editor, project):
    project.write({"train.py": TRAIN})
    editor.open("train.py")
    assert editor.codes("train.py") == []
    editor.open("masks.py", MASKS)
    assert editor.codes("train.py") == ["GPU101"]
    editor.close("masks.py")
    assert editor.codes("train.py") == []


def test_a_caller_that_was_never_saved_counts_and_an_untitled_one_does_not(editor, project):
    project.write({"lib.py": "import torch\n\n\ndef second():\n    return torch.ones(1).to('cuda:1')\n"})
    guarded = "import torch\nimport lib\n\nif torch.cuda.device_count() > 1:\n    lib.second()\n"
    editor.open("lib.py")
    editor.open("untitled:Untitled-1", guarded)
    assert editor.codes("lib.py") == ["GPU103"]
    editor.open("main.py", guarded)
    assert editor.codes("lib.py") == []


def test_changes_on_disk_are_seen_with_or_without_an_event(editor, project):
    project.write({"train.py": TRAIN})
    editor.open("train.py")
    assert editor.codes("train.py") == []
    project.write({"masks.py": MASKS})
    editor.notify(types.WORKSPACE_DID_CHANGE_WATCHED_FILES, {"changes": [{"uri": editor.uri("masks.py"), "type": 1}]})
    editor.pushed("train.py", bool)
    project.write({"masks.py": NO_MASKS})
    editor.change("train.py", TRAIN + "\n")
    assert editor.codes("train.py") == []


def test_a_notebook_that_calls_the_buffer_is_read_anew_when_only_its_cells_change(editor, project):
    call = "import os\nos.environ['CUDA_VISIBLE_DEVICES'] = '2'\nimport helper\nhelper.pin()"
    broken = "def unfinished(:"
    project.write({"caller.ipynb": notebook(f"{call}\n{broken}")})
    editor.open("helper.py", "import torch\n\n\ndef pin():\n    torch.cuda.set_device(2)\n")
    assert editor.codes("helper.py") == ["GPU103"]
    project.write({"caller.ipynb": notebook(call, broken)})
    editor.change("helper.py", editor.texts["helper.py"] + "\n")
    assert editor.codes("helper.py") == ["GPU102"]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("start", ["\ufeff", "\x0c\n# \u2028 \x85\n", "# coding: latin-1\n"])
def test_positions_count_as_the_editor_does(editor, start, line_end):
    text = start + "import torch; é = '😀😀'; net.load_state_dict(torch.load('😀'))\n"
    editor.open("a b#ü.py", text.replace("\n", line_end))
    (found,) = editor.diagnostics("a b#ü.py")
    assert editor.text_in("a b#ü.py", found.range) == "torch.load('😀')"
    fixed = editor.apply("a b#ü.py", editor.actions("a b#ü.py", found.range.start.line)[0])
    assert fixed == text.replace("'😀')", "'😀', map_location='cpu')").replace("\n", line_end)


@pytest.mark.parametrize(
    ("name", "language", "text", "codes"),
    [
        ("untitled:Untitled-1", "python", INDEX, ["GPU101"]),
        ("file://", "python", INDEX, ["GPU101"]),
        ("untitled:Untitled-1", "shellscript", LAUNCH, ["GPU306"]),
        ("untitled:Untitled-1", "markdown", INDEX, []),
        ("train", "python", "#!/usr/bin/env python\n" + INDEX, ["GPU101"]),
        ("job.sbatch", "sh", LAUNCH, ["GPU306"]),
        ("notes.md", "markdown", "Use torch.load( with care", []),
        ("a.ipynb", "json", notebook(LOAD), []),
        ("vscode-notebook-cell:/a.ipynb#1", "python", LOAD, []),
        ("new.yaml", "yaml", "device: [", []),
        ("a.py", "python", "", []),
        ("a.py", "python", LOAD + "\0", ["GPU001"]),
    ],
)
def test_kinds_of_buffer(editor, name, language, text, codes):
    editor.open(name, text, language)
    assert editor.codes(name) == codes


def test_an_unsaved_configuration_file_is_checked_through_its_code(editor, project):
    project.write({"configured.py": CONFIGURED, "run.yaml": "device: cuda\n"})
    editor.open("run.yaml", language="yaml")
    assert editor.codes("run.yaml") == []
    editor.change("run.yaml", "device: gpu\n")
    assert [editor.text_in("run.yaml", each.range) for each in editor.diagnostics("run.yaml")] == ["gpu"]


def test_a_mistyped_suppression_comment_is_pointed_out(editor):
    editor.open("a.py", LOAD.replace("))", "))  # devlint: disable=GPU401"))
    finding, comment = editor.diagnostics("a.py")
    assert (finding.code, editor.text_in("a.py", comment.range)) == ("GPU401", "# devlint: disable=GPU401")


def test_hover_shows_the_evidence_and_the_page_of_the_rule(editor, project):
    editor.open("a.py", INDEX + "# See GPU401.\n")
    (found,) = editor.diagnostics("a.py")
    shown = editor.hover("a.py", found.range.start.line, found.range.start.character + 1)
    assert "`a.py:5`" in shown
    assert shown.endswith(project.run("rule", "GPU101").out)
    assert editor.hover("a.py", 9, 8) == project.run("rule", "GPU401").out
    assert [editor.hover("a.py", *place) for place in ((0, 3), (9, 2), (500, 0))] == [None] * 3


def test_half_typed_code_keeps_its_findings_and_those_of_its_importers(editor, project):
    project.write({"masks.py": NO_MASKS, "train.py": TRAIN})
    editor.open("train.py")
    editor.open("masks.py", MASKS + LOAD)
    before = editor.diagnostics("masks.py")[-1]
    editor.change("masks.py", "def new(\n\n" + MASKS + LOAD)
    after = editor.diagnostics("masks.py")[-1]
    assert (after.code, after.range.start.line) == (before.code, before.range.start.line + 2)
    assert editor.actions("masks.py", after.range.start.line) == []
    (found,) = editor.diagnostics("train.py")
    steps = [step.location for step in found.related_information if step.location.uri == editor.uri("masks.py")]
    assert any("CUDA_VISIBLE_DEVICES" in editor.text_in("masks.py", step.range) for step in steps)
    editor.change("masks.py", MASKS + LOAD.replace("path))", "path, map_l"))
    assert (before.code, "GPU401" in editor.codes("masks.py")) == ("GPU401", False)


def test_a_syntax_error_is_reported_once_it_is_saved(editor, project):
    project.write({"a.py": LOAD})
    editor.open("a.py", LOAD + "def new(")
    assert editor.codes("a.py") == ["GPU401"]
    editor.save("a.py")
    assert editor.codes("a.py") == ["GPU001"]
    editor.change("a.py", LOAD + "def new(): pass")
    assert editor.codes("a.py") == ["GPU401"]


def test_typing_a_file_letter_by_letter_gives_no_flood(editor):
    editor.open("a.py", "")
    for length in range(0, len(INDEX), 3):
        editor.change("a.py", INDEX[:length])
        assert set(editor.codes("a.py")) <= {"GPU101"}
    editor.change("a.py", INDEX)
    assert editor.codes("a.py") == ["GPU101"]


def test_a_burst_of_edits_is_checked_at_its_end(editor):
    editor.open("a.py", LOAD)
    editor.diagnostics("a.py")
    first, editor.published[:] = editor.versions["a.py"], []
    for lines in range(1, 201):
        editor.change("a.py", "\n" * lines + LOAD)
    editor.pushed("a.py")
    assert len(editor.published) < 20
    assert all(each.diagnostics[0].range.start.line == 4 + each.version - first for each in editor.published)
