"""One failure, however it was written down, leads to one line."""

import gzip
import io
import random
import tracemalloc

import pytest
from job_logs import (
    CAUSE,
    DESERIALIZE,
    FORMS,
    LAUNCHER_ECHO,
    LOG,
    ORDINAL,
    PROJECT,
    TIMEOUT,
    load_failure,
    prefixed,
    traceback,
)

from devlint.runtime.explain.errors import errors_in
from devlint.runtime.explain.excerpts import CHUNK, stretches
from devlint.runtime.explain.failure import failure_among

NOISE = b"epoch 3 step 1207 loss 0.4312 error rate 0.0312\n"
KEY_ERROR = traceback(("train.py", 5, "main", "state = restore('last.pt')"), error="KeyError: 'lr'")


def failure_in(log):
    return failure_among(list(errors_in(stretches(io.BytesIO(log.encode() if isinstance(log, str) else log)))))


def test_every_form_gives_the_cause(project, causes):
    project.write(PROJECT)
    assert {name: found for name, log in FORMS.items() if (found := causes(log)) != [CAUSE]} == {}


def test_a_gzipped_file_is_read(project):
    project.write({**PROJECT, "job.gz": gzip.compress(LOG.encode()), "cut.gz": gzip.compress(LOG.encode())[:40]})
    assert "lab/weights.py:9:12: GPU401" in project.run("explain", "job.gz").out
    assert project.run("explain", "cut.gz").err.startswith("devlint: cut.gz: cannot read it: ")


def test_an_abort_is_tied_to_the_script_that_the_launcher_names(project, causes):
    project.write({**PROJECT, "train.py": PROJECT["second.py"]})
    abort = "terminate called after throwing 'c10::Error'\n  what():  CUDA error: invalid device ordinal\n"
    assert causes(abort + LAUNCHER_ECHO) == ["train.py:3 GPU103"]
    assert causes(abort) == ["second.py:3 GPU103", "train.py:3 GPU103"]


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (prefixed("[rank0]: ", KEY_ERROR) + TIMEOUT, "KeyError"),
        (TIMEOUT + KEY_ERROR, "Watchdog"),
        ("UserWarning: CUDA initialization: Found no NVIDIA driver\n" + KEY_ERROR, "KeyError"),
        ("failed call to cuInit: CUDA_ERROR_NO_DEVICE\n" + "step\n" * 200 + KEY_ERROR, "KeyError"),
        (traceback(("a.py", 1, "f", "check('invalid device ordinal')"), error="KeyError: 1"), "KeyError"),
        (f"could not start: {ORDINAL}\n{LAUNCHER_ECHO}", "ordinal"),
    ],
    ids=["crash, then wait", "wait, then crash", "warning", "probe", "quoted in code", "printed"],
)
def test_the_error_that_ended_the_job_is_chosen(log, message):
    assert message in failure_in(log).error.text


MEMORY = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB."
MAIN = ("train.py", 8, "<module>", "main()")
CRASH = traceback(MAIN, ("train.py", 5, "main", "step()"), error="KeyError: 'lr'")
CAUGHT = traceback(("train.py", 5, "main", "step()"), error=MEMORY)
MENTIONS = [
    "If you run into CUDA out of memory errors, lower --batch-size.\n",
    f"Tip: on `{MEMORY}` use a smaller model\n",
    "Common causes are a bad path, CUDA out of memory and a full disk\n",
    "Caught RuntimeError: CUDA out of memory, halving the batch\n",
    "In case of 'No CUDA GPUs are available', ask for --gres=gpu:1\n",
]


@pytest.mark.parametrize("mention", MENTIONS)
@pytest.mark.parametrize(
    ("ending", "message"), [(CRASH, "KeyError: 'lr'"), (LOG, DESERIALIZE)], ids=["plain", "device"]
)
def test_words_about_an_error_are_not_the_error(mention, ending, message):
    above, _, last = ending.rstrip().rpartition("\n")
    for log in (mention + ending, ending + mention, *([] if "Error:" in mention else [f"{above}\n{mention}{last}"])):
        assert failure_in(log).error.text == message, log
    assert failure_in(mention).error.known


@pytest.mark.parametrize(
    "survived",
    [
        MEMORY.partition(": ")[2] + "\n",
        f"batch 64 failed: {MEMORY}\n",
        "train.py:9: UserWarning: too large\n  warn('CUDA out of memory at this size')\n",
        CAUGHT + "batch 32\n",
        traceback(MAIN, error=MEMORY) + "step\n" * 200,
    ],
    ids=["printed", "quoted", "a warning's code", "caught in a function", "caught long before"],
)
def test_a_lack_of_memory_that_the_job_outlived_is_only_noted(survived):
    for ending, message in ((CRASH, "KeyError: 'lr'"), (load_failure(root=""), DESERIALIZE)):
        failure = failure_in(survived + ending)
        assert (failure.error.text, [each.known.kind for each in failure.others]) == (message, ["out-of-memory"])


@pytest.mark.parametrize(
    "log",
    [
        MENTIONS[0] + traceback(MAIN, error=MEMORY) + MENTIONS[0] + LAUNCHER_ECHO,
        traceback(MAIN, error=f"RuntimeError: the worker failed\n{MEMORY.partition(': ')[2]}"),
        CRASH + "step\n" * 9 + f"giving up: {MEMORY}\n",
        f"giving up: {MEMORY}\n{TIMEOUT}",
        f"[rank1]: giving up: {MEMORY}\n" + prefixed("[rank0]: ", CRASH),
        f"{CAUGHT}\nDuring handling of the above exception, another exception occurred:\n\n{CRASH}",
        traceback(("engine.py", 3, "serve", "load()"), error=MEMORY) + "closing\n" * 200 + CRASH,
        CAUGHT + traceback(MAIN, error=MEMORY),
    ],
    ids=["amid advice", "second line", "last words", "waited for", "another rank", "chained", "a child", "again"],
)
def test_a_lack_of_memory_that_ended_the_job_is_chosen(log):
    assert "Tried to allocate" in failure_in(log).error.text


@pytest.mark.parametrize("offset", [-600, -300, -50, 0])
def test_an_error_across_the_edge_of_a_chunk_keeps_its_frames_and_line(offset):
    rows = (CHUNK + offset) // len(NOISE)
    failure = failure_in(NOISE * rows + LOG.encode() + NOISE * 30_000)
    assert (failure.error.text[: len(DESERIALIZE)], len(failure.stack)) == (DESERIALIZE, 4)
    assert failure.error.line.row == rows + LOG.count("\n")


@pytest.mark.parametrize("noise", [NOISE, NOISE.replace(b"\n", b"\r")], ids=["lines", "one line"])
def test_a_long_log_is_not_held_in_memory(tmp_path, noise):
    with (tmp_path / "log").open("w+b") as log:
        log.writelines([noise * 200_000, LOG.encode(), noise * 200_000])
        log.seek(0)
        tracemalloc.start()
        kept = list(stretches(log))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 12 * CHUNK
    assert any(LOG in stretch.text for stretch in kept)


def test_a_flood_of_other_errors_does_not_hide_the_device_error():
    names = (b"".join(bytes([97 + int(digit)]) for digit in str(number)) for number in range(5000))
    flood = b"".join(b"error reading %s.jpg\n" % name for name in names)
    assert ORDINAL in failure_in(flood + NOISE * 4000 + f"{ORDINAL}\n".encode() + NOISE * 8000).error.text


def test_a_mangled_log_is_no_crash(project):
    project.write(PROJECT)
    chance = random.Random(0)
    texts = [log for log in FORMS.values() if isinstance(log, str)]
    for _ in range(25):
        log = "".join(text[(start := chance.randrange(len(text))) : start + 300] for text in chance.sample(texts, 6))
        run = project.run("explain", stdin=log)
        assert (run.status in (0, 1), run.err) == (True, ""), log
