import io
import json
import os
import pickle
import pickletools
import random
import tracemalloc
import zipfile
from pathlib import Path

import pytest

from devlint.cli.inspect import main
from devlint.runtime.checkpoints.contents import SavedWrapper, Tag, UnreadableCheckpoint
from devlint.runtime.checkpoints.reader import read_checkpoint, read_open_checkpoint

ROUNDS = int(os.environ.get("DEVLINT_FUZZ_ROUNDS", "200"))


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


@pytest.mark.parametrize(
    ("name", "objects"),
    [("protocol1.pt", 1), ("no_checksums.pt", 1), ("several.pkl", 3), ("one_pickler.pkl", 3), ("several.pt", 3)],
)
def test_rarer_ways_of_saving(saved, name, objects):
    checkpoint = read_checkpoint(saved.folder / name)
    assert (checkpoint.tags, checkpoint.objects) == ((Tag("cpu", 1, 12), Tag("cuda:1", 2, 20)), objects)
    with pytest.raises(UnreadableCheckpoint, match="truncated"):
        read((saved.folder / name).read_bytes()[:-1])


def safetensors(header=b'{"__metadata__": {}, "a": {"dtype": "U8", "shape": [4], "data_offsets": [0, 4]}}'):
    return len(header).to_bytes(8, "little") + header + bytes(4)


def test_safetensors_names_no_device_and_must_be_whole():
    assert read(safetensors()).format == read(safetensors(b"{}")[:-4]).format == "safetensors"
    for size in range(10, len(safetensors())):
        with pytest.raises(UnreadableCheckpoint, match="truncated"):
            read(safetensors()[:size])
    for data in (safetensors() + b"x", safetensors(b'{"a": 1}'), safetensors(b'{"a')):
        with pytest.raises(UnreadableCheckpoint, match="damaged"):
            read(data)


def test_an_export_needs_the_devices_of_its_weights_inputs_and_graph(saved, plain_bench):
    weight = {"path_name": "weight_0", "tensor_meta": {"device": {"type": "cuda", "index": 0}}}
    records = {
        "archive_format": "pt2",
        "data/weights/weight_0": bytes(8),
        "data/weights/model_weights_config.json": json.dumps({"config": {"w": weight}}),
        "data/sample_inputs/model.pt": (saved.folder / "zip.pt").read_bytes(),
        "models/model.json": json.dumps({"arg": {"as_device": {"type": "cuda", "index": 2}}}),
    }
    (plain_bench.folder / "a.pt2").write_bytes(zipped({f"a/{name}": data for name, data in records.items()}))
    report = plain_bench.json("inspect", "a.pt2")
    assert [(tag["device"], tag["size"]) for tag in report["tags"]] == [("cpu", 12), ("cuda:0", 8), ("cuda:1", 20)]
    assert (report["format"], report["gpus_needed"], report["load"]) == ("export", 3, None)


@pytest.fixture
def folder(saved, plain_bench):
    top = plain_bench.folder / "step-9"
    plain_bench.write("step-9/model.safetensors.index.json", json.dumps({"weight_map": {"a": "1.safetensors"}}))
    plain_bench.write("step-9/tokens.bin", "no checkpoint")
    plain_bench.write("step-9/sharded/.metadata", "")
    (top / "1.safetensors").write_bytes(safetensors())
    (top / "optimizer.pt").write_bytes((saved.folder / "zip.pt").read_bytes())
    (top / "sharded/__0_0.distcp").write_bytes((saved.folder / "zip.pt").read_bytes() * 2)
    return top


def test_a_folder_needs_what_its_files_need(plain_bench, folder):
    report = plain_bench.json("inspect", folder.name)
    assert (report["status"], report["format"], report["gpus_needed"]) == (0, "folder", 2)
    files = [(each["format"], each["gpus_needed"]) for each in report["files"]]
    assert files == [("safetensors", 0), ("zip", 2), ("distributed", 0)]
    assert "tokens.bin: passed over" in report["stderr"]
    assert "optimizer.pt zip cpu, cuda:1" in " ".join(plain_bench.devlint("inspect", folder.name).stdout.split())


@pytest.mark.parametrize(
    ("name", "size", "complaint"),
    [
        ("1.safetensors", None, "1.safetensors: it is missing"),
        ("optimizer.pt", 100, "optimizer.pt: it is a truncated"),
        ("sharded/__0_0.distcp", 100, "distcp: it is truncated"),
        ("sharded/.metadata", None, "it has no .metadata"),
    ],
)
def test_a_folder_that_is_not_whole_is_refused(folder, capsys, name, size, complaint):
    os.truncate(folder / name, size) if size else (folder / name).unlink()
    assert main([str(folder)]) == 2
    assert complaint in capsys.readouterr().err


def test_a_folder_with_no_checkpoint_is_refused(tmp_path, capsys):
    assert main([str(tmp_path)]) == 2
    assert "holds no PyTorch checkpoint" in capsys.readouterr().err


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
            # Its checksum would hide damage to the pickle.
            if whole.startswith(b"PK") and path.stem != "no_checksums" and chance.random() < 0.7:
                with zipfile.ZipFile(path) as archive:
                    records = {name: archive.read(name) for name in archive.namelist()}
                data = zipped(
                    {name: mutated(old, chance) if "data.pkl" in name else old for name, old in records.items()}
                )
            target.write_bytes(data)
            statuses.add(main([str(target), "--output-format", chance.choice(["full", "json"])]))
            assert "\x1b" not in "".join(capsys.readouterr())
    assert statuses == {0, 2}
