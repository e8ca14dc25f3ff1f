"""Runs one program before and after its fixes, and compares."""

import difflib
from dataclasses import dataclass
from functools import cache

from fixing import Fixed, fix
from program import Launch, Program
from runner import Behaviour


@dataclass(frozen=True)
class Harm:
    program: Program
    fix_command: str
    fixed: Fixed
    launch: Launch
    before: Behaviour
    after: Behaviour

    @property
    def diff(self):
        return "".join(
            line
            for name, text in self.program.files.items()
            for line in difflib.unified_diff(
                text.splitlines(True), self.fixed.files[name].splitlines(True), f"a/{name}", f"b/{name}"
            )
        )

    def __str__(self):
        return (
            f"fix:    devlint --fix {self.fix_command}\nrun:    {self.launch}\n"
            f"before: {self.before}\nafter:  {self.after}\n\n{self.diff}"
        )


@dataclass(frozen=True)
class Outcome:
    """`reported` and `fixed` are rule codes. `crashed` is about devlint."""

    works: bool
    reported: frozenset
    fixed: frozenset
    crashed: bool
    harm: Harm | None


def try_fixes(runner, program, fix=fix):
    @cache
    def before(launch):
        return runner.run(program.files | program.outside, launch)

    results = {command: fix(program.files, command) for command in program.fix_commands}
    harm = next(_harms(runner, program, results, before), None)
    fixed = frozenset().union(*(result.codes for result in results.values()))
    return Outcome(
        # One working launch is all that an unchanged program has to show.
        works=any(before(launch).works for launch in program.launches),
        reported=fixed.union(*(result.left for result in results.values())),
        fixed=fixed,
        crashed=any(result.crashed for result in results.values()),
        harm=harm,
    )


def _harms(runner, program, results, before):
    compared = [program.files]
    for command, fixed in results.items():
        if fixed.files in compared:
            continue
        compared.append(fixed.files)
        for launch in program.launches:
            if before(launch).works and (after := runner.run(fixed.files | program.outside, launch)) != before(launch):
                yield Harm(program, command, fixed, launch, before(launch), after)
