"""Tries many generated programs, counts what became of them, and sorts the harm into kinds."""

import itertools
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from recipes import generate
from trial import Harm, try_fixes

COLUMNS = ("worked", "reported", "changed", "harmed", "crashed", "broken")
# A rule is left once this many of its seeds in a row give nothing new.
MOST_REPEATS = 500
# These have the most forms, so they get more programs in each round.
SHARES = {"GPU101": 3, "GPU201": 2, "GPU401": 4}


def distinct_programs(rules, seed=0):
    """Takes the rules in turn."""
    shapes = set()
    repeats = Counter()
    numbers = {rule: itertools.count(seed) for rule in rules}
    while remaining := [rule for rule in rules if repeats[rule] < MOST_REPEATS for _ in range(SHARES.get(rule, 1))]:
        for rule in remaining:
            program = generate(f"{rule}-{next(numbers[rule])}")
            repeats[rule] += 1
            if program.shape not in shapes:
                shapes.add(program.shape)
                repeats[rule] = 0
                yield rule, program


def reduced(runner, harm):
    """Makes each choice the plainest in turn, and keeps it so if the same rules' fixes still do harm."""
    for label in list(harm.program.traits):
        traits = {each: choice for each, choice in harm.program.traits.items() if each != label}
        simpler = try_fixes(runner, generate(harm.program.name, traits)).harm
        if simpler and simpler.fixed.codes <= harm.fixed.codes:
            harm = simpler
    return harm


@dataclass
class Kind:
    """The harmed programs of one rule that have all the traits of `example`."""

    rule: str
    example: Harm
    names: list = field(default_factory=list)

    def __str__(self):
        traits = "; ".join(f"{label}: {choice}" for label, choice in self.example.program.traits.items())
        return f"fix of {', '.join(sorted(self.example.fixed.codes))}, with {traits or 'the plainest program'}"


class Campaign:
    def __init__(self, runner):
        self.runner = runner
        self.counts = defaultdict(Counter)
        self.harms = []
        self.crashed = []
        self.broken = []

    def total(self, column):
        return sum(counts[column] for counts in self.counts.values())

    def try_program(self, rule, program):
        outcome = try_fixes(self.runner, program)
        counts = self.counts[rule]
        if outcome.crashed:
            counts["crashed"] += 1
            self.crashed.append(program.name)
        if not outcome.works:
            counts["broken"] += 1
            self.broken.append(program.name)
            return outcome
        counts.update(
            worked=1, reported=rule in outcome.reported, changed=bool(outcome.fixed), harmed=bool(outcome.harm)
        )
        if outcome.harm:
            self.harms.append((rule, outcome.harm))
        return outcome

    def kinds_of_harm(self):
        kinds = []
        for rule, harm in sorted(self.harms, key=lambda each: len(each[1].program.traits)):
            kind = _kind_of(rule, harm, kinds)
            if kind is None:
                example = reduced(self.runner, harm)
                kind = _kind_of(rule, example, kinds) or Kind(rule, example)
                if not kind.names:
                    kinds.append(kind)
            kind.names.append(harm.program.name)
        return sorted(kinds, key=lambda kind: (kind.rule, -len(kind.names)))

    def table(self):
        rows = [("rule", *COLUMNS)]
        rows += [(rule, *(counts[column] for column in COLUMNS)) for rule, counts in sorted(self.counts.items())]
        rows.append(("all", *map(self.total, COLUMNS)))
        return "\n".join(f"{name:<6}" + "".join(f"{cell:>10}" for cell in cells) for name, *cells in rows)


def _kind_of(rule, harm, kinds):
    traits = harm.program.traits.items()
    return next((kind for kind in kinds if kind.rule == rule and kind.example.program.traits.items() <= traits), None)
