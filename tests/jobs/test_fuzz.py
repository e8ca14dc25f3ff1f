"""Seeded random scripts: the reader never fails, and every value that it claims is the one that bash computes."""

import random
import shutil
import subprocess

import pytest

from devlint.jobs import read_shell
from devlint.jobs.lexer import shell_marks

FRAGMENTS = [
    *" \n\t;&|()<>{}[]'\"\\$`#=!*\0é",
    *["if ", "then ", "elif ", "else ", "fi", "for ", " in ", "do ", "done", "while ", "case ", ";;", "esac"],
    *["function ", "f()", "[[ ", " ]]", "((", "))", "$(", "${", "$[", "$'", "<<", "<<-", "EOF", "&&", "||", "\\\n"],
    *["A=", "A+=", "A[0]=", "A=(", "$A", "${A[@]}", "${A:-", "export ", "declare -x ", "env ", "unset ", "set -a "],
    *["CUDA_VISIBLE_DEVICES=", "0,1", "4", "#SBATCH ", "--gres=gpu:", "--gpus=", "--nodes=", "--gpus-per-task="],
    *["torchrun ", "--nproc_per_node=", "python -m ", "torch.distributed.run ", "accelerate launch ", "srun "],
    *["--num_processes ", "--num_machines ", "deepspeed ", "--include ", "source ", "; ", " ", "\n"],
    *[
        "bash -c ",
        "eval ",
        "tmux send-keys ",
        "docker run -e ",
        "cd ",
        "python a.py ",
        "$1",
        "$@",
        "shift",
        "f ",
        "for A in ",
    ],
    *["$(dirname ", "$(seq ", "${A[", "sbatch --wrap ", "IFS=", "vllm serve -tp ", "local ", "break", "popd", "[ "],
]


def test_any_text_gives_records_inside_it():
    chance = random.Random(1)
    for _ in range(6000):
        text = "".join(chance.choices(FRAGMENTS, k=chance.randint(1, 30)))
        script = read_shell(text, 7)
        for each in script.assignments:
            assert 7 <= each.start < each.end <= len(text) + 7, text
            assert text.startswith(each.name, each.start - 7), text
        for launch in script.launches:
            assert 7 <= launch.start < launch.end <= len(text) + 7, text
            assert 7 <= launch.gpus_start < launch.gpus_end <= len(text) + 7, text
        for job in script.jobs:
            for each in (job, job.program, *job.arguments, *dict(job.environment).values()):
                assert 7 <= each.start <= each.end <= len(text) + 7, text
        assert all(text[start] in "#\n" for _, start, _ in shell_marks(text)), text


TESTS = ["true", "false", "$(echo true)", "$(echo false)", '[ "$A" = 5 ]', "[[ -z $B ]]", '[ "$C" != c ]']


def random_block(chance, depth=0):
    """Each `PROBE=value; echo` prints what bash assigned, after a number that says which one it was."""

    def value():
        pieces = [
            "1",
            "x,y",
            "'p q'",
            '"$A"',
            "$B",
            "${C}",
            "${A:-d}",
            "\\;",
            '"#"',
            "''",
            "$(echo z)",
            "a\\\nb",
            '"$1"',
        ]
        return "".join(chance.choices(pieces, k=chance.randint(1, 2)))

    def statement():
        name, test, probe = chance.choice("ABC"), chance.choice(TESTS), f"P{chance.getrandbits(48)}"
        if depth < 3 and chance.random() < 0.3:
            body, other = random_block(chance, depth + 1), random_block(chance, depth + 1)
            return chance.choice(
                [
                    f"if {test}; then\n{body}\nelse\n{other}\nfi",
                    f"for {name} in 5 6; do\n{body}\ndone",
                    f"for {name} in 5 6; do\n{body}\n{test} && {chance.choice(['break', 'continue'])}\n{other}\ndone",
                    f"for {name} in $(echo 5 6); do\n{body}\ndone",
                    f"g{depth}() {{\nlocal {name}=l\n{body}\n{test} || return\n{other}\n}}\ng{depth} 1\ng{depth} 2",
                    f"case ${name} in 5|a)\n{body}\n;; *)\n{other}\n;; esac",
                    f"{test} && {{\n{body}\n}} || {{\n{other}\n}}",
                    f"(\n{body}\n)",
                    f"f{depth}() {{\n{body}\n}}\n{other}\nf{depth}",
                ]
            )
        return chance.choice(
            [
                *[f'{probe}={value()}; echo "{probe}=${probe}"'] * 4,
                *[f"{name}={value()} # {name}=no"] * 2,
                f"export {name}={value()} B={value()}",
                f"{name}={value()} true",
                f"{test} && {name}={value()}",
                f"read {name} <<EOF\n{name}=7\nEOF",
                f"unset {name}",
            ]
        )

    return "\n".join(statement() for _ in range(chance.randint(1, 5)))


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_known_values_agree_with_bash():
    chance, compared = random.Random(2), 0
    for _ in range(120):
        text = "A=a B=b C=c\n" + random_block(chance)
        claimed = {each.name: each.value for each in read_shell(text).assignments}
        printed = subprocess.run([shutil.which("bash"), "-c", text], capture_output=True, text=True, env={}).stdout
        for name, _, value in (line.partition("=") for line in printed.splitlines()):
            assert claimed[name] in (value, None), text
            compared += claimed[name] is not None
    assert compared > 100
