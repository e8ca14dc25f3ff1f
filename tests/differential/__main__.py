"""Runs generated programs before and after `devlint --fix`. Exits 1 if a fix harms one, or devlint crashes."""

import argparse
import itertools
import sys
import tempfile
import time
from pathlib import Path

from campaign import Campaign, distinct_programs
from fresh_process import disagreement
from program import write_files
from recipes import RECIPES, generate
from runner import Runner
from trial import try_fixes

LEGEND = """
worked    distinct programs that ran to their end on at least one machine, before any fix
reported  of those, the ones with a finding of their rule
changed   of those that worked, the ones that a safe fix of any rule changed: only they were run again and compared
harmed    of those changed, the ones whose verdict, output or physical cards differ
crashed   programs on which devlint had an internal error
broken    programs that worked on no machine; they prove nothing, and are not counted as worked
"""


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python tests/differential", description=__doc__)
    parser.add_argument("--programs", type=int, default=120, help="how many distinct working programs to try")
    parser.add_argument("--rules", nargs="+", choices=RECIPES, default=list(RECIPES), metavar="RULE")
    parser.add_argument("--seed", type=int, default=0, help="the number of each rule's first program")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for harmed programs; by default a new one")
    parser.add_argument("--reduce", action="store_true", help="sort the harm into kinds, each with a minimal program")
    parser.add_argument("--show", metavar="NAME", help="print and try one program, such as GPU401-17")
    parser.add_argument("--check-forks", type=int, metavar="N", help="compare N forked runs with `devlint run`'s")
    return parser.parse_args()


def listing(program):
    files = [*program.files.items(), *((f"{name} (unseen by devlint)", text) for name, text in program.outside.items())]
    return "\n".join(f"# ---- {name}\n{text}" for name, text in files)


def show(runner, name):
    program = generate(name)
    print(listing(program))
    for launch in program.launches:
        print(f"{launch}\n    {runner.run(program.files | program.outside, launch)}")
    outcome = try_fixes(runner, program)
    print(f"\ntraits: {program.traits}\nreported: {sorted(outcome.reported)}\nfixed: {sorted(outcome.fixed)}")
    print(outcome.harm or "no harm")
    return bool(outcome.harm or outcome.crashed)


def check_forks(runner, options):
    programs = itertools.islice(distinct_programs(options.rules, options.seed), options.check_forks)
    found = [
        disagreement(runner, program, program.launches[number % len(program.launches)])
        for number, (_, program) in enumerate(programs)
    ]
    print(*filter(None, found), f"{found.count(None)} of {len(found)} forked runs agree with `devlint run`", sep="\n")
    return any(found)


def keep(harm, folder):
    write_files(folder / harm.program.name, {**harm.program.files, **harm.program.outside, "harm.txt": str(harm)})
    if harm.program.outside:
        settings = f"[tool.devlint]\nextend-exclude = {list(harm.program.outside)}\n"
        write_files(folder / harm.program.name, {"pyproject.toml": settings})


def describe_kinds(kinds):
    return "\n".join(
        f"## {kind.rule}: {kind}\n\nHarmed: {', '.join(kind.names)}\n\n"
        f"```python\n{listing(kind.example.program)}```\n\n```\n{kind.example}```\n"
        for kind in kinds
    )


def run_campaign(runner, options):
    began = time.monotonic()
    campaign = Campaign(runner)
    for rule, program in distinct_programs(options.rules, options.seed):
        if max(campaign.total("worked"), campaign.total("broken")) >= options.programs:
            break
        campaign.try_program(rule, program)
        if sys.stderr.isatty():
            print(f"{campaign.total('worked')} worked, {campaign.total('harmed')} harmed", end="\r", file=sys.stderr)
    print(f"{campaign.table()}\n{LEGEND}\n{runner.runs} runs in {time.monotonic() - began:.0f} s")
    for title, names in (("broken", campaign.broken), ("crashed", campaign.crashed)):
        if names:
            print(f"{title}: {' '.join(names[:20])}{' ...' if names[20:] else ''}")
    if campaign.harms:
        folder = options.keep or Path(tempfile.mkdtemp(prefix="devlint-harmed-"))
        for _, harm in campaign.harms:
            keep(harm, folder)
        print(f"The harmed programs are in {folder}", flush=True)
        if options.reduce:
            kinds = campaign.kinds_of_harm()
            (folder / "kinds.md").write_text(describe_kinds(kinds))
            print(*(f"{kind.rule} {len(kind.names):>4}  {kind}" for kind in kinds), sep="\n")
    if is_short := campaign.total("worked") < options.programs:
        print(f"Fewer than {options.programs} distinct working programs could be made")
    return bool(campaign.harms or campaign.crashed or is_short)


if __name__ == "__main__":
    options = parse_arguments()
    with Runner() as runner:
        if options.show:
            sys.exit(show(runner, options.show))
        sys.exit(check_forks(runner, options) if options.check_forks else run_campaign(runner, options))
