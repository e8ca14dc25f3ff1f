"""Answers "can this line run when ...?" Where it cannot tell, the answer is no, for unknown means silent."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Set
from functools import cache, lru_cache

from devlint.tracer.logic.conditions import (
    ALWAYS,
    NEVER,
    Condition,
    Junction,
    PathCondition,
    Subject,
    Test,
    all_of,
    any_of,
)

_MOST_GUESSES = 60  # That turn out wrong, in one search.
_MOST_GUESSES_IN_FULL = 1000  # A path that can be taken is nearly always found long before.
_MOST_EXPANSIONS = 24


def is_feasible(path: PathCondition) -> bool:
    if path.is_feasible is None:
        path.is_feasible = satisfiable(path.conditions)
    return path.is_feasible


@lru_cache(maxsize=4096)
def are_compatible(one: PathCondition, other: PathCondition) -> bool:
    return satisfiable([*one.conditions, *other.conditions])


def satisfiable_in_full(given: Iterable[Condition]) -> bool | None:
    """With abbreviations written out. That is slow, so it is asked only of findings. None if the search gives up."""
    conditions = list(given)[::-1]  # The latest are the likeliest to be about the finding, so they are expanded first.
    seen: set[Subject] = set()
    for condition in conditions:
        for test in condition.tests():
            full = test.subject.abbreviates
            if full is not None and test.subject not in seen and len(seen) < _MOST_EXPANSIONS:
                seen.add(test.subject)
                name = test if test.holds else test.negation
                conditions += [any_of((name.negation, full)), any_of((name, full.negation))]
    guesses = [_MOST_GUESSES_IN_FULL]
    is_found = all(_search(group, {}, guesses) for group in _independent(conditions))
    return None if not is_found and guesses[0] <= 0 else is_found


def satisfiable(conditions: Iterable[Condition]) -> bool:
    return all(_group_is_satisfiable(tuple(group)) for group in _independent(conditions))


@lru_cache(maxsize=4096)
def _group_is_satisfiable(conditions: tuple[Condition, ...]) -> bool:
    """The paths of neighbouring facts share most of their groups."""
    return _search(list(conditions), {}, [_MOST_GUESSES])


def forget() -> None:
    """Lets go of the conditions of a finished trace."""
    for cached in (are_compatible, _group_is_satisfiable, _outcome_with, _outcome_of_switches):
        cached.cache_clear()


def _independent(conditions: Iterable[Condition]) -> list[list[Condition]]:
    """Groups that share no subject. Each is solved by itself, so a wrong guess in one is not retried for the others."""
    group_of: dict[Subject, list[Condition]] = {}
    groups: dict[int, list[Condition]] = {}
    for condition in dict.fromkeys(conditions):
        linked = {id(group_of[subject]) for subject in condition.subjects if subject in group_of}
        # In the order in which they were made, which unlike that of their addresses is the same in every run.
        touched = [groups[key] for key in (filter(linked.__contains__, groups) if len(linked) > 1 else linked)]
        joined, *others = touched or [[]]
        groups[id(joined)] = joined
        for other in others:
            joined += groups.pop(id(other))
        joined.append(condition)
        for each in joined if others else (condition,):
            group_of.update(dict.fromkeys(each.subjects, joined))
    return list(groups.values())


def possible_with(conditions: Iterable[Condition], subject: Subject, value: object) -> bool:
    """Can conditions that are satisfiable hold with this value? A test of it that cannot be followed says no."""
    outcome = _outcome_with(subject, value)
    conditions = list(conditions)
    affected = [_settled(condition, outcome) for condition in conditions if subject in condition.about]
    return not affected or satisfiable([*affected, *(other for other in conditions if subject not in other.about)])


@lru_cache(maxsize=256, typed=True)
def _outcome_with(subject: Subject, value: object) -> Callable[[Test], bool | None]:
    """Kept, with the answers that it remembers: the same question is put to the same abbreviations again and again."""

    @_through_abbreviations
    def outcome(test: Test) -> bool | None:
        if test.subject is subject:
            return test.outcome_for(value) or False
        return False if subject in test.about else None

    return outcome


def holds_whatever_switches(
    given: Iterable[Condition], conditions: Iterable[Condition], names_switch: Callable[[str], object]
) -> bool:
    """Can the conditions hold along with those given, whatever the switches that those leave open are set to?

    Two flags with names such as `use_gpu` and `distributed` are often tied by code that the tracer cannot see.
    """
    given = list(given)
    outcome = _outcome_of_switches(frozenset().union(*(condition.subjects for condition in given)), names_switch)
    return satisfiable([*given, *(_settled(condition, outcome) for condition in conditions)])


@lru_cache(maxsize=256)
def _outcome_of_switches(
    decided: frozenset[Subject], names_switch: Callable[[str], object]
) -> Callable[[Test], bool | None]:
    @_through_abbreviations
    def outcome(test: Test) -> bool | None:
        return False if test.subject not in decided and _is_switch(test, names_switch) else None

    return outcome


def simplifier(outcome: Callable[[Test], bool | None]) -> Callable[[Condition], Condition]:
    """Gives what is left of a condition once the tests that `outcome` can answer are answered."""
    looking_behind = _through_abbreviations(outcome)
    return cache(lambda condition: _settled(condition, looking_behind))


def implies(given: Iterable[Condition], conditions: Iterable[Condition]) -> bool:
    return not satisfiable([*given, all_of(conditions).negation])


def _is_switch(test: Test, names_switch: Callable[[str], object]) -> bool:
    return any(names_switch(symbol.name) for symbol in (test.subject, *test.about))


def _through_abbreviations(outcome: Callable[[Test], bool | None]) -> Callable[[Test], bool | None]:
    @cache
    def looking_behind(test: Test) -> bool | None:
        full = test.subject.abbreviates
        if full is None:
            return outcome(test)
        return False if _settled(full if test.holds else full.negation, looking_behind) is NEVER else None

    return looking_behind


def _settled(
    condition: Condition, outcome: Callable[[Test], bool | None], only_of: Set[Subject] | None = None
) -> Condition:
    """With `only_of`, `outcome` has no answer for other subjects, so their parts are not searched."""
    if only_of is not None and only_of.isdisjoint(condition.subjects):
        return condition
    if isinstance(condition, Test):
        answer = outcome(condition)
        return condition if answer is None else ALWAYS if answer else NEVER
    assert isinstance(condition, Junction)
    parts = [_settled(part, outcome, only_of) for part in condition.parts]
    if tuple(parts) == condition.parts:
        return condition
    return all_of(parts) if condition.needs_all else any_of(parts)


def _search(pending: list[Condition], chosen: dict[Subject, tuple[Test, ...]], guesses: list[int]) -> bool:
    choices: list[Junction] = []
    while pending:
        condition = pending.pop()
        if isinstance(condition, Test):
            tests = chosen.get(condition.subject, ())
            if condition not in tests:
                chosen[condition.subject] = tests = (*tests, condition)
                if not _consistent(tests):
                    return False
        elif isinstance(condition, Junction) and condition.needs_all:
            pending.extend(condition.parts)
        elif isinstance(condition, Junction):
            choices.append(condition)

    @cache
    def outcome(test: Test) -> bool | None:
        tests = chosen.get(test.subject)
        return None if tests is None else True if test in tests else None if _consistent((*tests, test)) else False

    decided = set(chosen)
    settled = (_settled(choice, outcome, decided) for choice in choices)
    remaining = [condition for condition in settled if condition is not ALWAYS]
    if not remaining:
        return True
    remaining.sort(key=lambda condition: -condition.size)
    smallest = remaining.pop()
    options = smallest.parts if isinstance(smallest, Junction) and not smallest.needs_all else (smallest,)
    for option in options:
        if guesses[0] > 0 and _search([*remaining, option], dict(chosen), guesses):
            return True
        guesses[0] -= 1
    return False


def _consistent(tests: tuple[Test, ...]) -> bool:
    """Does some value pass all these tests of one subject?"""
    if tests[-1].negation in tests:
        return False
    minimum = tests[0].subject.minimum
    if len(tests) == 1 and minimum is None:
        return True
    candidates: list[object] = [0, 1, None, "", "\0"]
    for test in tests:
        operand = test.operand
        candidates += [operand - 1, operand, operand + 1] if isinstance(operand, int | float) else [operand]
    if minimum is not None:
        candidates = [value for value in candidates if isinstance(value, int) and value >= minimum]
    if any(test.relation == "is-below" for test in tests):
        candidates = [value for value in candidates if isinstance(value, int | float)]
    return any(all(test.outcome_for(value) is not False for test in tests) for value in candidates)
