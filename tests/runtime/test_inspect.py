import io
import os
import pickle
import pickletools
import random
import tracemalloc
import zipfile
from pathlib import Path

import pytest

from devlint.cli.inspect import main
from devlint.runtime.checkpoints.reader import (
    SavedWrapper,
    Tag,
    UnreadableCheckpoint,
    read_checkpoint,
    read_open_checkpoint,
)

ROUNDS = int(os.environ.get("DEVLINT_FUZZ_ROUNDS", "300"))


@pytest.fixture(scope="module")
def saved(new_bench, torch_python):
    bench = new_bench(torch_python)
    program = Path(__file__).parent / "programs" / "save_checkpoints.py"
    done = bench.devlint("run", "--backend", "virtual", "--gpus", 2, "--", program)
    assert done.returncode == 0, done.stderr
    return bench


def read(data):
    return read_open_checkpoint(io.BytesIO(data), len(data))


def zipped(records):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in records.items():
            archive.writestr(name, data)
    return file.getvalue()


@pytest.mark.parametrize("name", ["zip.pt", "protocol5.pt", "legacy.pt", "plain2.pkl", "plain4.pkl"])
def test_tags_are_read_without_unpickling(saved, name):
    report = saved.json("inspect", name)
    assert report["tags"] == [
        {"device": "cpu", "storages": 1, "size": 12},
        {"device": "cuda:1", "storages": 2, "size": 20},
    ]
    assert (report["status"], report["gpus_needed"]) == (0, 2)
    assert not (saved.folder / "unpickled").exists()


def test_wrappers_prefixes_and_torchscript(saved):
    assert read_checkpoint(saved.folder / "legacy_wrapper.pt").wrappers == (SavedWrapper("DataParallel", (0, 1)),)
    assert read_checkpoint(saved.folder / "ddp.pt").wrappers == (SavedWrapper("DistributedDataParallel", (1,)),)
    prefixed, script = (read_checkpoint(saved.folder / name) for name in ("prefixed.pt", "script.pt"))
    assert (prefixed.has_prefixed_keys, prefixed.wrappers, prefixed.has_whole_model) == (True, (), False)
    assert (script.format, script.tags) == ("torchscript", (Tag("cuda:1", 2, 12),))


def test_it_says_how_to_load_a_wrapper(saved):
    text = saved.devlint("inspect", "wrapper.pt").stdout
    assert "needs 2 visible GPUs" in text
    assert "DataParallel wrapper with device_ids=[0, 1]" in text
    assert "`.module`" in text
    assert 'torch.load("wrapper.pt", map_location="cpu", weights_only=False)' in text


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (b"", "it is empty"),
        (b"epoch,loss\n", "not a PyTorch checkpoint"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (zipped({"weights.npy": b""}), "it has no data.pkl"),
        (b"\x80\x04\x8e" + (1 << 60).to_bytes(8, "little"), "ends too soon"),
        (None, "no such file"),
    ],
)
def test_a_foreign_file_gets_a_clear_error(plain_bench, data, complaint):
    if data is not None:
        (plain_bench.folder / "model.pt").write_bytes(data)
    done = plain_bench.devlint("inspect", "model.pt")
    assert (done.returncode, done.stdout) == (2, "")
    assert complaint in done.stderr


def test_safetensors_names_no_device():
    assert read((2).to_bytes(8, "little") + b"{}").format == "safetensors"


def test_long_data_is_not_read_into_memory(tmp_path):
    (tmp_path / "big.pkl").write_bytes(pickle.dumps({"array": bytes(20_000_000)}))
    tracemalloc.start()
    try:
        read_checkpoint(tmp_path / "big.pkl")
        assert tracemalloc.get_traced_memory()[1] < 2_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", ["zip.pt", "legacy.pt", "plain4.pkl"])
def test_every_truncation_is_refused(saved, name):
    data = (saved.folder / name).read_bytes()
    for size in range(4, len(data)):
        with pytest.raises(UnreadableCheckpoint, match="truncated"):
            read(data[:size])


def mutated(data, chance):
    data = bytearray(data)
    for _ in range(chance.randint(1, 4)):
        at, other = chance.randrange(len(data)), chance.randrange(len(data))
        opcode = chance.choice(pickletools.opcodes).code.encode("latin-1")
        piece = chance.choice(
            [b"", opcode, chance.randbytes(chance.randint(1, 8)), b"\xff" * 8, data[other : other + 20]]
        )
        data[at : at + chance.choice([0, 1, len(piece)])] = piece
    return bytes(data)


def test_a_damaged_file_is_read_or_refused_and_never_crashes(saved, tmp_path, capsys):
    chance = random.Random(0)
    target = tmp_path / "damaged.pt"
    statuses = set()
    for path in sorted(saved.folder.iterdir()):
        whole = path.read_bytes()
        for _ in range(ROUNDS):
            data = mutated(whole, chance)
            if whole.startswith(b"PK") and chance.random() < 0.7:  # Its checksum would hide damage to the pickle.
                with zipfile.ZipFile(path) as archive:
                    records = {name: archive.read(name) for name in archive.namelist()}
                data = zipped(
                    {name: mutated(old, chance) if "data.pkl" in name else old for name, old in records.items()}
                )
            target.write_bytes(data)
            statuses.add(main([str(target), "--output-format", chance.choice(["full", "json"])]))
            assert "\x1b" not in "".join(capsys.readouterr())
    assert statuses == {0, 2}
