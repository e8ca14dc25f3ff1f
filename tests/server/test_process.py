"""Starting and ending, plainer editors, and an engine that is slow or dies."""

import asyncio
import signal
import subprocess
import sys
from pathlib import Path

import psutil
from editor import RESOLVING, Editor
from lsprotocol import types
from samples import INDEX, LOAD, LOAD_FIXED
from scratch_project import needs_linux

from devlint.server.process import EngineProcess


def engine_of(editor):
    (child,) = psutil.Process(editor.process.pid).children()
    return child


def test_without_pygls_the_error_says_what_to_install(project):
    run = project.spawn("server", prelude="import sys; sys.modules['pygls'] = sys.modules['lsprotocol'] = None")
    assert (run.status, run.out) == (2, "")
    assert run.err.startswith("devlint: the language server needs pygls")


def test_a_folder_named_server_is_still_linted(project):
    project.write({"server/a.py": LOAD})
    assert "GPU401" in project.run("server", "--select", "GPU4").out
    assert "GPU401" in project.spawn("server", stdin=subprocess.DEVNULL).out


def test_an_editor_that_can_do_little(project):
    trap = "open('imported', 'w')"
    project.write({"server/a.py": LOAD, "pickle.py": trap, "libcst.py": trap})
    capabilities = {"general": {"positionEncodings": ["utf-8"]}}
    command = [str(Path(sys.executable).with_name("devlint")), "server"]
    editor = Editor(project.root, capabilities, command=command, initializationOptions={"ignore": ["GPU401"]})
    editor.open("a.py", "import torch; 'é😀'; torch.load(p)\n")
    editor.open("b.py", LOAD)
    assert editor.codes("a.py") == []
    editor.notify(types.WORKSPACE_DID_CHANGE_CONFIGURATION, {"settings": {"devlint": {}}})
    assert editor.diagnostics("a.py")[0].range.start.character == len("import torch; 'é😀'; ".encode())
    actions = editor.actions("b.py", 4)
    assert all(action.edit.changes for action in actions)
    assert editor.apply("b.py", actions[-1]) == LOAD_FIXED
    assert (editor.registrations, editor.messages, (project.root / "imported").exists()) == ([], [], False)
    editor.process.stdin.close()  # The editor has died.
    assert editor.wait_for_exit() == (1, "")


def test_an_editor_that_checks_no_versions_gets_its_edits_late(project):
    editor = Editor(project.root, {"textDocument": RESOLVING})
    editor.open("a.py", LOAD)
    editor.diagnostics("a.py")
    fix, *others = editor.actions("a.py", 4)
    assert editor.apply("a.py", fix) == LOAD_FIXED
    for stale in others:
        assert (stale.edit, editor.resolve(stale).edit) == (None, None)
        assert "has changed" in editor.messages.pop()
    assert editor.quit() == (0, "")


@needs_linux
def test_the_server_answers_while_the_engine_is_busy_and_drops_what_is_stale(editor):
    editor.open("a.py", INDEX)
    editor.diagnostics("a.py")
    editor.published.clear()
    engine = engine_of(editor)
    engine.send_signal(signal.SIGSTOP)
    try:
        editor.change("a.py", LOAD)
        assert editor.actions("a.py", 4) == []
        editor.change("a.py", "\n" + LOAD)
        editor.actions("a.py", only=["refactor"])  # By its answer, the server has the edit.
    finally:
        engine.send_signal(signal.SIGCONT)
    editor.pushed("a.py")
    assert [each.diagnostics[0].range.start.line for each in editor.published] == [5]


def test_a_dead_engine_is_replaced(editor):
    editor.open("a.py", INDEX)
    editor.diagnostics("a.py")
    engine_of(editor).kill()
    editor.change("a.py", LOAD)
    assert editor.codes("a.py") == ["GPU401"]


def test_a_call_under_way_starts_no_engine_after_the_end():
    async def close_during_a_call():
        engine, me = EngineProcess(), psutil.Process()
        before = set(me.children())
        call = asyncio.ensure_future(engine.rule_pages())
        while engine._process is None:
            await asyncio.sleep(0)
        await engine.close()
        await asyncio.wait([call])
        return set(me.children()) - before

    assert asyncio.run(close_during_a_call()) == set()


def test_workers_check_many_callers_with_the_unsaved_buffers_and_then_end(editor, project):
    helper = "import os\n\n\ndef hide():\n    os.environ['CUDA_VISIBLE_DEVICES'] = '1'\n"
    caller = "import torch\nfrom gpus import hide\n\n{}hide()\n"
    project.write({"gpus.py": helper, **{f"job_{number}.py": caller.format("") for number in range(20)}})
    editor.open("job_7.py", caller.format("torch.cuda.init()\n"))
    editor.open("gpus.py")
    assert editor.codes("gpus.py") == ["GPU202"]
    editor.close("job_7.py")
    editor.pushed("gpus.py", lambda diagnostics: "GPU202" not in [each.code for each in diagnostics])
    assert [each for each in engine_of(editor).children() if "resource_tracker" not in str(each.cmdline())] == []
