"""What must be true for a line to run, as formulas over unknown values.

A *test* asks one thing of one unknown value, its *subject*. A *junction* is an `and` or an `or` of conditions.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Literal

Relation = Literal["is-true", "equals", "is-below"]


class Subject:
    """What conditions need to know of an unknown value."""

    name: str
    minimum: int | None = None
    abbreviates: Condition | None = None
    """The long condition for which its truth stands."""

    @property
    def inputs(self) -> frozenset[Subject]:
        """Of itself and what it was computed from, the values that matter to devices."""
        raise NotImplementedError


_NOTHING: frozenset[Subject] = frozenset()


class Condition:
    """Conditions are compared by identity: a symbol hands out one object for each test of it."""

    __slots__ = ("_negation", "_subjects", "about", "size")
    _negation: Condition | None
    about: frozenset[Subject]
    """The values that matter to devices on which its outcome depends."""
    size: int
    _subjects: frozenset[Subject] | None

    @property
    def negation(self) -> Condition:
        if self._negation is None:
            self._negation = self._negate()
            self._negation._negation = self
        return self._negation

    @property
    def subjects(self) -> frozenset[Subject]:
        if self._subjects is None:
            self._subjects = self._find_subjects()
        return self._subjects

    def __and__(self, other: Condition) -> Condition:
        return all_of((self, other))

    def _negate(self) -> Condition:
        raise NotImplementedError

    def _find_subjects(self) -> frozenset[Subject]:
        raise NotImplementedError

    def tests(self) -> Iterator[Test]:
        raise NotImplementedError


class Test(Condition):
    """`subject` stands in `relation` to `operand`, a constant or another symbol; or, unless `holds`, it does not."""

    __slots__ = ("holds", "operand", "relation", "subject")

    def __init__(self, subject: Subject, relation: Relation, operand: object, holds: bool = True) -> None:
        self.subject = subject
        self.relation = relation
        self.operand = operand
        self.holds = holds
        self._negation = self._subjects = None
        self.size = 1
        self.about = subject.inputs | operand.inputs if isinstance(operand, Subject) else subject.inputs

    def _negate(self) -> Condition:
        return Test(self.subject, self.relation, self.operand, not self.holds)

    def _find_subjects(self) -> frozenset[Subject]:
        return frozenset((self.subject,))

    def tests(self) -> Iterator[Test]:
        yield self

    def outcome_for(self, value: object) -> bool | None:
        """Its outcome when the subject has this value."""
        if self.relation == "is-true":
            return bool(value) == self.holds
        if not isinstance(self.operand, int | float | str | None):
            floor = getattr(self.operand, "minimum", None)
            is_under_floor = isinstance(value, int) and floor is not None and value < floor
            return (self.relation == "is-below") == self.holds if is_under_floor else None
        if isinstance(value, str) and isinstance(self.operand, int) and value.removeprefix("-").isdecimal():
            value = int(value)  # `int(text)` is tested as `text` itself.
        if self.relation == "equals":
            return (value == self.operand) == self.holds
        if isinstance(value, int | float) and isinstance(self.operand, int | float):
            return (value < self.operand) == self.holds
        return None


class Junction(Condition):
    __slots__ = ("needs_all", "parts")

    def __init__(self, parts: tuple[Condition, ...], needs_all: bool) -> None:
        self.parts = parts
        self.needs_all = needs_all
        self._negation = self._subjects = None
        size, about = 0, _NOTHING
        for part in parts:
            size += part.size
            if not part.about <= about:
                about = about | part.about if about else part.about
        self.size, self.about = size, about

    def _negate(self) -> Condition:
        return Junction(tuple(part.negation for part in self.parts), not self.needs_all)

    def _find_subjects(self) -> frozenset[Subject]:
        return _NOTHING.union(*[part.subjects for part in self.parts])

    def tests(self) -> Iterator[Test]:
        for part in self.parts:
            yield from part.tests()


ALWAYS: Condition = Junction((), needs_all=True)
NEVER = ALWAYS.negation


def all_of(conditions: Iterable[Condition]) -> Condition:
    return _joined(conditions, needs_all=True)


def any_of(conditions: Iterable[Condition]) -> Condition:
    return _joined(conditions, needs_all=False)


def _joined(conditions: Iterable[Condition], needs_all: bool) -> Condition:
    decisive = NEVER if needs_all else ALWAYS
    parts: dict[Condition, None] = {}
    for condition in conditions:
        if condition is decisive or condition._negation in parts:
            return decisive
        if type(condition) is Junction and condition.needs_all == needs_all:
            for part in condition.parts:
                if part._negation in parts:
                    return decisive
                parts[part] = None
        else:
            parts[condition] = None
    if len(parts) == 1:
        return next(iter(parts))
    return Junction(tuple(parts), needs_all) if parts else decisive.negation


class PathCondition:
    """The conditions in force at one point of a program."""

    __slots__ = ("_decided", "_known", "_values", "conditions", "is_feasible")

    def __init__(self) -> None:
        self.conditions: tuple[Condition, ...] = ()
        self.is_feasible: bool | None = None  # The solver's note.
        self._known: set[Condition] = set()
        self._values: dict[Subject, object] = {}
        self._decided: dict[Condition, bool | None] = {}

    def assuming(self, condition: Condition) -> PathCondition:
        if condition is ALWAYS or condition in self._known:
            return self
        parts = condition.parts if type(condition) is Junction and condition.needs_all else (condition,)
        path = PathCondition()
        path.conditions = (*self.conditions, condition)
        path._known = {*self._known, condition, *parts}
        path._values = self._values
        for part in parts:
            is_equality = type(part) is Test and part.relation == "equals" and part.holds
            if is_equality and type(part) is Test and isinstance(part.operand, int | str | None):
                path._values = {**path._values, part.subject: part.operand}
        return path

    def since(self, earlier: PathCondition) -> tuple[Condition, ...]:
        return self.conditions[len(earlier.conditions) :]

    def decide(self, condition: Condition) -> bool | None:
        """A quick answer, good enough to prune branches. The solver gives the thorough one."""
        if condition in self._known:
            return True
        if condition._negation in self._known:
            return False
        if type(condition) is Test:
            return condition.outcome_for(self._values[condition.subject]) if condition.subject in self._values else None
        if condition not in self._decided:
            assert type(condition) is Junction
            self._decided[condition] = self._decide_parts(condition)
        return self._decided[condition]

    def _decide_parts(self, junction: Junction) -> bool | None:
        answer: bool | None = junction.needs_all
        for part in junction.parts:
            outcome = self.decide(part)
            if outcome is None:
                answer = None
            elif outcome != junction.needs_all:
                return outcome
        return answer
