"""YAML, JSON, TOML and `.env` files as sources."""

from pathlib import Path

import pytest

from devlint.engine.linter import linter_for
from devlint.findings import Edit, Finding
from devlint.rules import names
from devlint.sources.configurations import may_hold_device
from devlint.sources.discovery import Exclusions, discover
from devlint.sources.document import UnreadableSource, document_from_bytes
from devlint.sources.suppression import unsuppressed
from devlint.tracer.libraries.configuration import contents

LOADER = "import json\nimport torch\n\ncfg = json.load(open('a.json'))\n{use}\n"


def test_they_are_listed_apart_under_the_same_exclusions(project):
    listed = [".env", ".env.local", "a.JSON", "conf/b.yml", "gpu.env", "x.toml"]
    project.write(dict.fromkeys([*listed, ".env.sh", "a.py", "dist/c.yaml", "old.yaml", "yaml"], ""))
    project.write({".gitignore": "old.yaml\n"})
    discovery = discover([project.root], lambda _: [Exclusions(project.root)])
    assert discovery.files == (project.root / ".env.sh", project.root / "a.py")
    assert discovery.configurations == tuple(project.root / name for name in listed)


def test_naming_one_is_no_mistake_unless_it_is_missing(project):
    project.write({"conf.yaml": "gpu: [3\n", "a.py": ""})
    assert project.run("conf.yaml", "a.py").out == "No findings in 1 file.\n"
    assert project.found("missing.yaml") == ["missing.yaml GPU001"]


def test_a_named_shell_script_stays_one(project):
    project.write({"gpu.env": "#!/bin/bash\nexport CUDA_VISIBLE_DEVICE=1\n"})
    assert project.found("gpu.env") == ["gpu.env GPU204"]


def test_an_edit_keeps_every_other_byte():
    document = document_from_bytes(Path("a.yaml"), b"\xef\xbb\xbf# caf\xe9\r\ngpu:   3  # \xc3\xa9\nlr: 1")
    start = document.source.text.index("3")
    edited = document.edited([Edit(document.source.span(start, start + 1), "0")])
    assert edited.data == document.data.replace(b"3 ", b"0 ")
    assert edited.source.kind == "configuration"


def test_a_huge_one_is_not_decoded():
    with pytest.raises(UnreadableSource, match="500 kB"):
        document_from_bytes(Path("a.json"), b" " * 500_001)


@pytest.mark.parametrize(
    ("name", "text", "is_silenced"),
    [
        ("a.yaml", "gpu: HERE  # noqa: GPU101", True),
        ("a.yaml", "a: it's\n# devlint: ignore\ngpu: HERE\n", True),
        ("a.yaml", "# devlint: file-ignore[GPU101]\na: 1\ngpu: HERE\n", True),
        ("a.yaml", "a: 1  # noqa\ngpu: HERE\nb: 2  # noqa", False),
        ("a.yaml", "gpu: [HERE, ' # noqa']", False),
        ("a.yaml", "gpu: HERE#noqa", False),
        ("a.toml", "gpu = HERE#noqa", True),
        (".env", "GPU='HERE' # noqa", True),
        (".env", 'GPU="HERE # noqa"', False),
        ("a.json", '{"gpu": HERE} # noqa', False),
    ],
)
def test_comments_silence(name, text, is_silenced):
    source = document_from_bytes(Path(name), text.encode()).source
    start = text.index("HERE")
    finding = Finding("GPU101", "name", "error", "", "", source.span(start, start + 4))
    assert unsuppressed(source, [finding], names()) == ([] if is_silenced else [finding])


def test_the_cache_notices_a_file_that_appears_or_changes(project):
    project.write({"a.py": LOADER.format(use='torch.device(cfg["device"])')})
    assert project.found() == []
    project.write({"a.json": '{"device": "cuda:3"}'})
    assert project.found() == project.found("a.json") == ["a.json GPU103"]
    project.write({"a.json": '{"device": "cuda:0"}'})
    assert project.found() == []


@pytest.mark.parametrize(
    ("content", "use", "is_parsed"),
    [
        ('{"gpu": 0}', "cfg['gpu']", True),
        ('{"gpu": 0}', "print(cfg)", False),
        ('{"gpu": 0}', "def start():\n    torch.cuda.set_device(0)", False),
        ('{"gpu": 0}', "def start():\n    torch.cuda.set_device(cfg['gpu'])", True),
        ('{"label": 0}', "cfg['label']", False),
    ],
)
def test_data_is_not_parsed(project, monkeypatch, content, use, is_parsed):
    texts = []
    monkeypatch.setattr(contents, "read_configuration", lambda text, language: texts.append(text))
    project.write({"a.py": LOADER.format(use=use) + "torch.cuda.init()\n", "a.json": content})
    linter_for([project.root]).lint()
    assert bool(texts) == is_parsed


@pytest.mark.parametrize(
    ("name", "unset", "given"),
    [
        ("a.json", '{"device": null, "lr": 1}', '{"device": "nullish", "lr": 1}'),
        ("a.json", '{"device": ""}', '{"#": "", "on": "cuda:3"}'),
        ("a.toml", 'gpu = ""  # or "cuda"', 'gpu = """\n3"""'),
        ("a.yaml", "device:  # such as cuda\n\nlr: 1\n", "device:  # such as cuda\n\n  index: 1\n"),
        ("a.yaml", "run:\r\n  gpus:\r\nlr: 1", "run:\r\n  gpus:\r\n  - 3"),
        ("a.yaml", "lr: 1\ngpu:", "lr: 1\ngpu: 3"),
        ("a.yaml", "on: a # cuda", "on: 'a # cuda'"),
    ],
)
def test_a_comment_or_an_unset_key_holds_no_device(name, unset, given):
    sources = (document_from_bytes(Path(name), text.encode()).source for text in (unset, given))
    assert list(map(may_hold_device, sources)) == [False, True]


def test_a_function_gets_a_device_from_a_file_that_module_code_loads(project):
    project.write({"a.py": LOADER.format(use="def start():\n    torch.cuda.set_device(cfg['gpu'])")})
    project.write({"a.json": '{"gpu": 3}'})
    assert project.found() == ["a.json GPU103"]
    project.write({"a.json": '{"gpu": 0}'})
    assert project.found() == []


def test_a_list_of_indices_is_one_finding(project):
    use = 'torch.nn.DataParallel(net, device_ids=cfg["gpus"])'
    project.write({"a.py": LOADER.format(use=use), "a.json": '{"gpus": [0, 1, 2, 3]}'})
    assert project.found() == ["a.json GPU103"]
