"""What the shell reader knows, and what it declines to guess."""

import pytest

from devlint.jobs import read_shell

MASK = "CUDA_VISIBLE_DEVICES"
RUN = "torchrun --nproc_per_node=4 fit.py"


def counts(script):
    return [(launch.processes, launch.gpus) for launch in read_shell(script).launches]


def last_value(script):
    return read_shell(script).assignments[-1].value


@pytest.mark.parametrize(
    ("script", "value"),
    [
        ("A=0,1", "0,1"),
        ("A='0, 1' python x.py", "0, 1"),
        ('export A="a\\"b\\n"', 'a"b\\n'),
        ("A=a\\ b#c # comment", "a b#c"),
        ("A=0,\\\n1", "0,1"),
        ("A= python x.py", ""),
        ('B=2; A="0,$B,${B}"', "0,2,2"),
        ("B=2; A='$B'", "$B"),
        ("B=2; A=${B:-8}", "2"),
        ("B=2 A=$B python x.py", "2"),
        ("B=1; export B=2 A=$B", "1"),
        ("B=1; B=2 python x.py; A=$B", "1"),
        ("B=1; (B=2); A=$B", "1"),
        ("B=1; B=2 | cat; A=$B", "1"),
        ("B=1; { B=2; }; A=$B", "2"),
        ("B=1; source venv/bin/activate; A=$B", "1"),
        ("B=1; for i in 1 2; do A=$B; done", "1"),
        ("if true; then B=1; A=$B; fi", "1"),
        ("cd x && B=1 && A=$B", "1"),
        ("B=1\ncat <<EOF\nB=2\nEOF\nA=$B", "1"),
        ("B=1\ncat <<-'EOF' | wc\n\tB=2 don't\n\tEOF\nA=$B", "1"),
        ("B=1; C=$(case x in x) echo ')';; esac); A=$B", "1"),
        ("B=1; C=$[(1+2)*3]; (( C << 2 )); [[ $C =~ ^(a|b)$ ]]; A=$B", "1"),
        ("env A=3 python x.py", "3"),
    ],
)
def test_known_values(script, value):
    assert last_value(script) == value


@pytest.mark.parametrize(
    "script",
    [
        "A=$1",
        "A=$B",
        "A=${B:-8}",
        "A=$(pick)",
        "A=`pick`",
        "A=$((B+1))",
        "A={gpu} python x.py",
        "A=(0 1)",
        "A+=,1",
        "B=1; A=${B%1}",
        "B=1; if x; then B=2; fi; A=$B",
        "B=1; if x; then :; elif y; then B=2; fi; A=$B",
        "B=1; x && B=2; A=$B",
        "B=1; x || B=2; A=$B",
        "B=1; x || B=2 && A=$B",
        "B=1; case $1 in a|b) B=2;; *) ;; esac; A=$B",
        "B=1; for B in 2 3; do A=$B; done",
        "B=1; for ((B=0;B<2;B++)); do :; done; A=$B",
        "B=1; while x; do B=2; done; A=$B",
        "B=1; read -r B; A=$B",
        "B=1; ((B++)); A=$B",
        "B=1; : $((B=2)); A=$B",
        "B=1; let B+=1; A=$B",
        "B=1; printf -v B 2; A=$B",
        "B=1; unset B; A=$B",
        "B=1; . ./parse_options.sh; A=$B",
        'B=1; eval "$1"; A=$B',
        'B=1; export "$1"; A=$B',
        "B=1; f() { x && return; B=2; }; f; A=$B",
        "B=1; function f { A=$B; }",
        "declare -i B=1+1; A=$B",
        "A=x\n" + "A=$A$A\n" * 200,
    ],
)
def test_unknown_values(script):
    assert last_value(script) is None


def test_a_loop_sees_its_previous_round():
    script = read_shell("B=1; while x; do A=$B; B=2; done")
    assert [(each.name, each.value) for each in script.assignments] == [("B", "1"), ("A", None), ("B", "2")]


@pytest.mark.parametrize("script", ["echo A=1", "# A=1", "echo 'export A=1' >> rc", "make A=1", "cat <<X\nA=1\nX"])
def test_text_is_no_assignment(script):
    assert not read_shell(script).assignments


@pytest.mark.parametrize(
    ("script", "used", "exported"),
    [
        ("export A=1", False, True),
        ("A=1", False, False),
        ("env A=1", False, True),
        ("python x.py; export A=1", False, True),
        ("export A=1 && cd x && echo done", False, True),
        ("(export A=1); python x.py", False, True),
        ("A=1 cd x; python x.py", False, True),
        ("export A=1 && python x.py", True, True),
        ("export A=1; echo $A", True, True),
        ("export A=1; B=$(python x.py)", True, True),
        ("export A=1; python x.py | tee log", True, True),
        ("A=1 python x.py", True, True),
        ("env A=1 python x.py", True, True),
        ("A=1; python x.py", True, False),
        ("A=1; export A; python x.py", True, True),
        ("set -a; A=1; python x.py", True, True),
        ("while x; do export A=1; done", True, True),
        ("export A=1; if broken", True, True),
    ],
)
def test_use_and_export(script, used, exported):
    assignment = read_shell(script).assignments[0]
    assert (assignment.used, assignment.exported) == (used, exported)


def test_offsets():
    text = f'..........export {MASK}="0,1"\n{RUN} # why\n'
    script = read_shell(text[10:], 10)
    (mask,), (launch,) = script.assignments, script.launches
    assert text[mask.start : mask.end] == text[launch.gpus_start : launch.gpus_end] == f'{MASK}="0,1"'
    assert text[launch.start : launch.end] == RUN


@pytest.mark.parametrize(
    ("command", "launcher", "processes"),
    [
        (RUN, "torchrun", 4),
        ("/opt/bin/torchrun --standalone --nnodes 2 \\\n  --nproc-per-node 4 -m pkg.fit", "torchrun", 4),
        ("torchrun --nproc=4 fit.py", "torchrun", 4),
        ("torchrun --nproc_per_node=gpu fit.py", "torchrun", None),
        ("torchrun --standalone fit.py --nproc_per_node=4", "torchrun", 1),
        ("torchrun $OPTIONS --nproc_per_node=4", "torchrun", None),
        ('O="--master_addr=$H --nproc_per_node 4"; torchrun $O fit.py', "torchrun", 4),
        ('O=(\n--nnodes $N # nodes\n--nproc_per_node 4\n); torchrun "${O[@]}" fit.py', "torchrun", 4),
        (f'COMMAND="{RUN}"; $COMMAND', "torchrun", 4),
        (f"nohup {RUN} > log 2>&1 &", "torchrun", 4),
        (f"time timeout 5h conda run -n ml {RUN} | tee log", "torchrun", 4),
        (f"srun -l --cpu-bind none {RUN}", "torchrun", 4),
        ("python3.11 -u -W ignore -m torch.distributed.launch --nproc_per_node 4 a.py", "torch.distributed.launch", 4),
        ("$PYTHON -m torch.distributed.run --nproc_per_node 4 a.py", "torch.distributed.run", 4),
        ("accelerate launch --multi_gpu --num_processes 4 fit.py", "accelerate launch", 4),
        ("accelerate launch --num_processes=16 --num-machines=4 fit.py", "accelerate launch", 4),
        ("accelerate launch --num_processes=16 --num_machines=$N fit.py", "accelerate launch", None),
        ("accelerate launch --num_processes=16 --config_file a.yaml fit.py", "accelerate launch", None),
        ("accelerate launch --num_processes=16 $OPTIONS fit.py", "accelerate launch", None),
        ("accelerate launch --cpu --num_processes=4 fit.py", "accelerate launch", None),
        ("deepspeed --num_nodes 2 --num_gpus=4 fit.py", "deepspeed", 4),
        ("deepspeed fit.py --num_gpus=4", "deepspeed", None),
    ],
)
def test_processes_per_node(command, launcher, processes):
    assert [(each.launcher, each.processes) for each in read_shell(command).launches] == [(launcher, processes)]


@pytest.mark.parametrize(
    "command",
    [
        f"echo {RUN}",
        f"# {RUN}",
        f"ssh other {RUN}",
        "docker pull deepspeed/deepspeed",
        "command -v torchrun",
        "conda run -n deepspeed pytest",
        f"cat <<EOF\n{RUN}\nEOF",
        "pip install deepspeed",
        "uv pip install deepspeed",
        "conda install -y deepspeed",
        "accelerate config",
        "python fit.py -m torch.distributed.run",
        "python -m paddle.distributed.launch fit.py",
    ],
)
def test_no_launch(command):
    assert counts(command) == []


@pytest.mark.parametrize(
    ("before", "gpus"),
    [
        (f"{MASK}=4,5 ", 2),
        (f"env {MASK}=4,5 ", 2),
        (f"export {MASK}=0\n{MASK}=4,5\n", 2),
        (f"export {MASK}=0\n{MASK}=GPU-1a,GPU-2b ", 2),
        (f"G=4,5\n{MASK}=$G\nexport {MASK}\n", 2),
        ("export HIP_VISIBLE_DEVICES=4,5\n", 2),
        (f"{MASK}=4,5\n", None),
        (f"{MASK}=4,5 python a.py\n", None),
        (f"{MASK}=0-3 ", None),
        (f"export {MASK}=0\nunset {MASK}\n", None),
        (f"export {MASK}=0\nenv -u {MASK} ", None),
        (f"export {MASK}=0\nif x; then export {MASK}=0,1,2,3; fi\n", None),
        (f"export {MASK}=0\nsource gpus.sh\n", None),
        ("#!/bin/bash\n\n#SBATCH --gres=gpu:2 # two\n", 2),
        ("#SBATCH -N 4 --gres gpu:a100:2\nsource env.sh\nsrun ", 2),
        ("#SBATCH --gres=gpu\n", 1),
        ("#SBATCH --gres=gpu:v100:1,lscratch:9,gpu:a100:2\n", 3),
        ("#SBATCH --gres=gpu:1\n#SBATCH --gres=gpu:2\n", 2),
        ("#SBATCH --gpus-per-node=h100:2\n", 2),
        ("#SBATCH -G2\n", 2),
        ("#SBATCH --gpus=8\n#SBATCH --nodes=4\n", 2),
        ("#SBATCH --gpus-per-task=1\n#SBATCH --ntasks-per-node=4\n", 4),
        ("#SBATCH --gpus-per-task=2 -n 4 -N 2\n", 4),
        ("#SBATCH --gres=gpu:8\nsrun --gres=gpu:2 ", 2),
        (f"#SBATCH --gres=gpu:8\n{MASK}=0,1 ", 2),
        (f"#SBATCH --gres=gpu:2\n{MASK}=$1 ", 2),
        ("#SBATCH --gres=gpu:2\n#SBATCH --exclusive\n", None),
        ("#SBATCH --gres=gpu:2\n#SBATCH hetjob\n#SBATCH --gres=gpu:1\n", None),
        ("#SBATCH --gres=gpu:$N\n", None),
        ("#SBATCH --gres=gpu:NUM_GPUS\n", None),
        ("#SBATCH --gres=lscratch:2\n", None),
        ("##SBATCH --gres=gpu:2\n", None),
        ("date\n#SBATCH --gres=gpu:2\n", None),
    ],
)
def test_gpus_per_node(before, gpus):
    assert counts(before + RUN) == [(4, gpus)]


@pytest.mark.parametrize("mask", ["", "-1"])
def test_a_run_on_the_cpu_has_no_counts(mask):
    assert counts(f"#SBATCH -G 1\n{MASK}={mask} {RUN}") == [(None, None)]


def test_a_launcher_may_choose_its_own_gpus():
    assert counts(f"{MASK}=0 accelerate launch --gpu_ids 1,2 --num_processes 2 a.py") == [(2, 2)]
    assert counts(f"{MASK}=0 deepspeed --include localhost:1,2 a.py") == [(2, 2)]


def test_accelerate_counts_processes_over_all_of_a_jobs_nodes():
    assert counts("#SBATCH -N 2 --gres=gpu:4\naccelerate launch --num_processes 8 a.py") == [(None, 4)]


def test_commands_before_a_syntax_error_are_read():
    assert counts(f"{MASK}=0 {RUN}\necho 'unclosed\n{RUN}") == [(4, 1)]
    assert counts(f"{MASK}=0 {RUN}\n'\n") == [(4, 1)]


@pytest.mark.parametrize("opener", ["( ", "{ ", "$(", "${", '"$(', "if a; then ", "while a; do ", "a=(", "f() "])
def test_deep_nesting_ends(opener):
    assert last_value("A=1\necho\n" + opener * 5000) == "1"
