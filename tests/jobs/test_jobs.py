"""The Python jobs that a script starts."""

import pytest

from devlint.jobs import read_shell
from devlint.jobs.records import Unknown

MASK = "CUDA_VISIBLE_DEVICES"


def shown(word):
    return "".join(part if isinstance(part, str) else "?" for part in word.parts)


def lines(script):
    return [" ".join(map(shown, (job.program, *job.arguments))) for job in read_shell(script).jobs]


def only_job(script):
    (job,) = read_shell(script).jobs
    return job


@pytest.mark.parametrize(
    "script",
    [
        "python3 -u -W ignore fit.py --gpu 2 > log 2>&1 &",
        "$PYTHON -u fit.py --gpu 2",
        "${PYTHON:-python} fit.py --gpu 2",
        "fit.py --gpu 2",
        'O="--gpu 2"; python fit.py $O',
        'O=(--gpu); O+=(2); python fit.py "${O[@]}"',
        "G=(1 2); i=0; python fit.py --gpu ${G[$((i + 1))]}",
        'run() { local s=$1; shift; python $s "$@"; }; run fit.py --gpu 2',
        "M=b; case $M in a) G=1;; b|c) G=2;; esac; python fit.py --gpu $G",
        "G=2; if x; then G=3; exit 1; fi; python fit.py --gpu $G",
        "G=2; f() { local G=3; }; f; python fit.py --gpu $G",
        'C="python fit.py"; C="$C --gpu 2"; eval $C',
        "export G=2; srun -N 1 --mpi pmix bash -lc 'python fit.py --gpu $G'",
        "sh -c 'python fit.py --gpu $1' sh 2",
        "tmux send-keys -t a \"G=2\" C-m; tmux send-keys -t a 'python fit.py --gpu $G' Enter",
        'tmux new-session -d -s a "python fit.py --gpu 2"',
        'sbatch -G 1 --wrap "python fit.py --gpu 2"',
        "nohup env -u X A=1 timeout 5h taskset -c 0-3 uv run --with vllm python fit.py --gpu 2",
        "conda run -n deepspeed --no-capture-output python fit.py --gpu 2",
        "docker run --rm -it -v a:b --name torchrun deepspeed/deepspeed python fit.py --gpu 2",
        "docker run $OPTIONS image python fit.py --gpu 2",
        "srun $OPTIONS apptainer exec --nv -B /data image.sif python fit.py --gpu 2",
        "torchrun $OPTIONS --standalone fit.py --gpu 2",
        "deepspeed --elastic_training fit.py --gpu 2",
        "foreach x (a b)\npython fit.py --gpu 2\nend",
        "if x; then\n  echo (a\n  python fit.py --gpu 2\nfi",
    ],
)
def test_the_same_job(script):
    assert lines(script) == ["fit.py --gpu 2"]


@pytest.mark.parametrize(
    "script",
    ["python -c 'import fit'", "python - <<E\nE", "echo python fit.py", "$CP a b", "ssh a python fit.py", "python"],
)
def test_no_job(script):
    assert lines(script) == []


@pytest.mark.parametrize(
    ("loop", "values"),
    [
        ("for g in 0 1", "01"),
        ("for g in {1..3}", "123"),
        ("for g in $(seq 0 2 4)", "024"),
        ("for g in {1..99}", "?"),
        ("for g in *.txt", "?"),
        ("for g in $1", "?"),
        ("while read g", "?"),
    ],
)
def test_loops(loop, values):
    assert lines(f"{loop}; do python a.py $g; done") == [f"a.py {value}" for value in values]


@pytest.mark.parametrize(
    "script",
    [
        "for a in {1..16}; do " * 8 + "python a.py $a;" + " done;" * 8,
        "f0() { python a.py $1; }\n" + "".join(f"f{n + 1}() {{ f{n} a$1; f{n} b$1; }}\n" for n in range(20)) + "f20",
        'C=\'python a.py $RANDOM; eval "$C"; eval "$C"; eval "$C"\'; eval "$C"',
    ],
    ids=["loops", "calls", "eval"],
)
def test_repetition_is_bounded(script):
    assert 0 < len(lines(script)) < 12_000


def test_an_unknown_is_the_same_wherever_it_goes():
    job = only_job(f'G=${{1:-2}}; bash -c "{MASK}=$G python a.py cuda:$G $2"')
    (given,) = dict(job.environment)[MASK].parts
    assert given == Unknown("1", 2, "2")
    assert job.arguments[0].parts == ("cuda:", given)
    assert job.arguments[1].parts != (given,)


def test_a_changed_unknown_is_another():
    job = only_job(f"G=$(pick); export {MASK}=$G; x && G=0; python a.py $G")
    assert job.arguments[0].parts != dict(job.environment)[MASK].parts


def test_offsets_point_into_the_file():
    text = f'.....O="--gpu 3"\nsrun bash -c "cd \\"a b\\" && {MASK}=1 python -m a.b $O cuda:2"'
    (job,) = read_shell(text[5:], 5).jobs
    words = (job.program, *job.arguments, dict(job.environment)[MASK])
    assert [text[word.start : word.end] for word in words] == ["a.b", "--gpu", "3", "cuda:2", "1"]
    assert (job.is_module, job.folder.text) == (True, "a b")


@pytest.mark.parametrize(
    ("before", "folder"),
    [
        ("cd a || exit; cd b", "a/b"),
        ('cd "$(dirname "$0")/.."', "$0/../.."),
        ('R="$(cd "$(dirname "${BASH_SOURCE[0]}")" >/dev/null && pwd)"; cd $R/src', "$0/../src"),
        ("cd a; pushd b; popd", "a"),
        ("cd a; (cd b)", "a"),
        ("cd $HOME/a", "?/a"),
        ("x && cd a", "?"),
    ],
)
def test_folder(before, folder):
    assert shown(only_job(f"{before}\npython a.py").folder) == folder


@pytest.mark.parametrize(
    ("arguments", "has_more"), [('--a "$@"', True), ("--a 1 $REST", True), ("--a $1", False), ("a=$1", False)]
)
def test_more_arguments(arguments, has_more):
    assert only_job(f"python a.py {arguments}").has_more_arguments == has_more


@pytest.mark.parametrize(
    ("command", "mask", "gpus"),
    [
        ("python", "4,5", 2),
        ("srun -G 3 python", None, 3),
        ("sudo python", None, None),
        ("env -i python", None, None),
        (f"docker run --gpus 2 -e {MASK}=1 image python", "1", 1),
        ("apptainer exec image python", "4,5", 2),
        (f"APPTAINERENV_{MASK}=1 apptainer exec --cleanenv image python", "1", 1),
        ("deepspeed --num_gpus 4", None, 4),
        ("accelerate launch --gpu_ids 1", None, 1),
    ],
)
def test_the_mask_in_force(command, mask, gpus):
    job = only_job(f"export {MASK}=4,5\n{command} a.py")
    passed = dict(job.environment).get(MASK)
    assert (passed and passed.text, job.allocation and job.allocation.gpus) == (mask, gpus)


@pytest.mark.parametrize(
    ("launcher", "flag"),
    [
        ("torchrun", None),
        ("python -m torch.distributed.launch", "--local-rank"),
        ("python -m torch.distributed.launch --use-env", None),
        ("python -m torch.distributed.launch $OPTIONS", None),
        ("deepspeed", "--local_rank"),
        ("deepspeed --no_local_rank", None),
    ],
)
def test_how_the_rank_is_passed(launcher, flag):
    job = only_job(f"{launcher} a.py")
    assert (job.sets_local_rank, job.rank_flag) == (True, flag)


def test_the_mask_outlasts_any_number_of_exports():
    job = only_job(f"export {MASK}=1\n" + "".join(f"export V{n}=1\n" for n in range(300)) + "python a.py")
    assert {MASK, "V299"} <= dict(job.environment).keys()
    assert len(job.environment) <= 100
