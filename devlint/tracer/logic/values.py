"""What an expression can evaluate to.

A *symbol* is an unknown value that keeps its history: where it came from, what it counts, and which list of GPU IDs it
was cut from. A *choice* is one of several *alternatives*, each with a *guard*: the condition under which it is the one.
An *operand* is a value with the expression that gave it. A *default* is a constant that a caller or a user can replace.
To *widen* a value is to forget details that would cost too much to keep; what is unknown causes no finding.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import Literal, NamedTuple

from devlint.knowledge import guesses
from devlint.syntax.sites import Site
from devlint.tracer.logic.conditions import ALWAYS, NEVER, Condition, Relation, Subject, Test, all_of, any_of

Form = Literal["int", "str", "list"]
OriginKind = Literal[
    "option", "variable", "mask", "call", "parameter", "input", "checkpoint", "gpu-table", "loader", "launch"
]
_MOST_ALTERNATIVES = 16
_LARGEST_GUARD = 24


class Space(Enum):
    """What a number counts."""

    PHYSICAL = "a physical GPU ID"
    LOGICAL = "a logical index"
    LOCAL_RANK = "the local rank"
    GLOBAL_RANK = "the global rank"
    SUBGROUP_RANK = "the rank within a subgroup"
    WORKER = "a spawned worker's index"


# By the word that the tables in `knowledge` use for what a call returns or a variable holds.
SPACES = {
    "logical-index": Space.LOGICAL,
    "logical-indices": Space.LOGICAL,
    "physical-ids": Space.PHYSICAL,
    "local-rank": Space.LOCAL_RANK,
    "global-rank": Space.GLOBAL_RANK,
}


@dataclass(frozen=True)
class Origin:
    """Where an unknown value entered the program. `name` is the option's, the variable's or the function's."""

    kind: OriginKind
    name: str
    site: Site
    fallback: Value | None = None
    """What a variable reads as when it is not set."""
    on_gpu: Condition = NEVER
    """When a checkpoint is mapped to a GPU."""


class Value:
    __slots__ = ()

    def as_default(self) -> Value:
        return self

    def passed_on(self) -> Value | None:
        """The `anchor` that an unknown gets if it is computed from this value."""
        return None


class Operand(NamedTuple):
    """A value and the expression that gave it."""

    value: Value
    site: Site


class Const(Value):
    """`site` is the literal, however the value has been converted since. A default is one that callers can change."""

    __slots__ = ("is_default", "site", "value")

    def __init__(self, value: object, site: Site | None = None, is_default: bool = False) -> None:
        self.value = value
        self.site = site
        self.is_default = is_default

    def converted(self, value: object) -> Const:
        return Const(value, self.site, self.is_default)

    def as_default(self) -> Value:
        return Const(self.value, self.site, is_default=True)


NONE = Const(None)


class Holder(Value):
    """A value with attributes or entries that a program can change. Changes go through the store."""

    born = 0  # On the store's clock.
    can_escape = True  # A function can return it, which is not so of its local variables.

    def __init__(self, born: int = 0) -> None:
        self.fields: dict[Hashable, Value] = {}
        self.born = born

    def copy(self) -> Holder:
        twin = Holder(self.born)
        twin.fields = dict(self.fields)
        return twin

    def unassigned(self, key: Hashable) -> Value | None:
        """What reading this field gives on a path that never assigned it."""
        return None


class Symbol(Holder, Subject):
    """An unknown value. Reading the same attribute or making the same test of it twice gives the same object."""

    origin: Origin | None = None
    space: Space | None = None
    form: Form | None = None
    default: Value | None = None
    """For an option or a parameter: what it is when nothing is passed."""
    depends: frozenset[Subject] = frozenset()
    """Of what it was computed from, the values that matter to devices."""
    is_setting = False
    """It is a member of a configuration object."""
    is_tensor = False
    is_array = False
    """NumPy made it, or it is plain numbers."""
    has_shape = False
    """It is used as only a tensor or an array can be."""
    seems_tensor = False
    """It is used or annotated as one, but may be an array or a number."""
    is_read_from_unknown = False
    """It is the `device` of something that may be any tensor."""
    holds_tensors = False
    """Its annotation says so."""
    anchor: Value | None = None
    """For an argument of a synthetic call, or what comes of one: where any tensors in it are."""
    is_computed = False
    """Unknown code made it from an anchored value, and may have put it elsewhere."""
    counts: Space | None = None
    """For a count: what the numbers below it are, such as those of `range(count)` and `rank % count`."""
    counts_from_zero = False
    # GPU IDs keep their identity through splitting, joining, indexing and conversion.
    whole: Symbol | None = None
    """The value that it is a part or another form of."""
    picks: tuple[int, ...] = ()
    """The positions at which it was taken from that: `(1,)` for `ids.split(",")[1]`."""
    splits = 0
    """How often an item was itself split into a list on the way: once for `sys.argv[1].split(",")`."""
    is_entry = False
    """It is one item of a list."""
    is_reordered = False
    is_joined = False
    is_number_in_device = False
    """It is the `2` of a string such as "cuda:2"."""
    entry_form: Form | None = None
    _converted_from: Symbol | None = None

    def __init__(self, name: str = "") -> None:
        self.fields = {}
        self.name = name
        self.derived: dict[Hashable, Symbol] = {}
        self._tests: dict[Hashable, Test] = {}

    def passed_on(self) -> Value | None:
        return self.anchor

    @property
    def subject(self) -> Symbol:
        """What a test of this value tells about: `int(rank) >= 0` is a test of `rank`."""
        return self._converted_from or self

    @property
    def inputs(self) -> frozenset[Subject]:
        if self.depends:
            return self.depends
        is_known = self.origin is not None and self.origin.kind not in ("parameter", "input", "loader", "checkpoint")
        matters = self.space is not None or self.default is not None or is_known
        return (
            frozenset((self.subject,)) if matters or (self.name and guesses.DEVICE_RELATED(self.name)) else self.depends
        )

    @property
    def is_tested(self) -> bool:
        return bool(self.subject._tests)

    @property
    def is_blank(self) -> bool:
        """Nothing is known of it and nothing has been asked of it, so any other such value would do as well."""
        is_used = self.fields or self.derived or self._tests or self.whole or self.origin or self.abbreviates
        return not (is_used or self.form or self.has_shape or self.is_array or self.is_setting or self.inputs)

    def test(self, relation: Relation, operand: object = None) -> Condition:
        subject = self.subject
        operand = operand.subject if isinstance(operand, Symbol) else operand
        if subject.minimum is not None:
            if relation == "is-true":
                return subject.test("is-below", 1).negation
            if relation == "equals" and operand == subject.minimum:
                return subject.test("is-below", subject.minimum + 1)
            is_under = isinstance(operand, int) and operand < subject.minimum + (relation == "is-below")
            if is_under or operand is None:
                return NEVER
        if (relation, operand) not in subject._tests:
            subject._tests[relation, operand] = Test(subject, relation, operand)
        return subject._tests[relation, operand]

    def unassigned(self, key: Hashable) -> Symbol:
        if key not in self.derived:
            member = self.derived[key] = Symbol(key if isinstance(key, str) else "")
            member.is_setting = guesses.CONFIGURATION.is_whole(self.name)
            if self.origin is not None and self.origin.kind == "checkpoint":
                member.origin = self.origin
            elif key in ("type", "index"):
                member.depends = self.inputs
                member.space = Space.LOGICAL if key == "index" and guesses.DEVICE(self.name) else None
        return self.derived[key]

    def computed(self, how: Hashable, *others: Value) -> Symbol:
        """The unknown result of an operation on it."""
        if how not in self.derived:
            self.derived[how] = depending_on([self, *others])
        return self.derived[how]

    def converted(self, form: Form) -> Symbol:
        if form == self.form:
            return self
        if ("as", form) not in self.derived:
            twin = self.derived["as", form] = self._same_ids(form)
            twin._converted_from = self.subject
        return self.derived["as", form]

    def read_at(self, site: Site) -> Symbol:
        """The same value, with another place to point at."""
        twin = self._same_ids(self.form)
        twin._converted_from = self.subject
        twin.origin = self.origin and replace(self.origin, site=site)
        return twin

    def without_default(self) -> Symbol:
        twin = self._same_ids(self.form)
        twin._converted_from, twin.entry_form = self.subject, self.entry_form
        return twin

    def reshaped(self, form: Form, *, is_reordered: bool = False) -> Symbol:
        """The same IDs, split into a list or joined into a string."""
        if ("reshaped", form, is_reordered) not in self.derived:
            twin = self.derived["reshaped", form, is_reordered] = self._same_ids(form)
            twin.is_entry, twin.entry_form = False, self.entry_form if form == "list" else None
            twin.is_reordered |= is_reordered
            twin.splits += self.is_entry and form == "list"
        return self.derived["reshaped", form, is_reordered]

    def entry(self, position: int | None = None, form: Form | None = None) -> Symbol:
        """One of its items: at this position, or at any."""
        form = form or self.entry_form
        if ("entry", position, form) not in self.derived:
            twin = self.derived["entry", position, form] = self._same_ids(form)
            twin.picks = self.picks if position is None else (*self.picks, position)
            twin.is_entry = True
        return self.derived["entry", position, form]

    def number_in_device(self) -> Symbol:
        """What is left of a device string without its "cuda:"."""
        if "number in device" not in self.derived:
            twin = self.derived["number in device"] = self._same_ids("str")
            twin.is_number_in_device = True
        return self.derived["number in device"]

    def shares_ids_with(self, other: Symbol) -> bool:
        common = min(len(self.picks), len(other.picks))
        return (self.whole or self) is (other.whole or other) and self.picks[:common] == other.picks[:common]

    def _same_ids(self, form: Form | None) -> Symbol:
        twin = Symbol(self.name)
        twin.origin, twin.space, twin.form, twin.whole = self.origin, self.space, form, self.whole or self
        twin.anchor, twin.is_computed = self.anchor, self.is_computed
        twin.picks, twin.is_entry, twin.is_reordered = self.picks, self.is_entry, self.is_reordered
        twin.depends, twin.is_number_in_device, twin.splits = self.inputs, self.is_number_in_device, self.splits
        return twin


class Forgotten(Symbol):
    """Stands where unseen code may have replaced a value. No other branch brings that value back."""


class Flag(Value):
    """A boolean that is true when its condition holds."""

    __slots__ = ("condition",)

    def __init__(self, condition: Condition) -> None:
        self.condition = condition


class Text(Value):
    """A string built from literal parts and the values put between them."""

    __slots__ = ("parts", "site")

    def __init__(self, parts: Sequence[str | Operand], site: Site) -> None:
        self.parts = parts
        self.site = site


class Choice(Value):
    """One of several values, each with the condition under which it is the one."""

    __slots__ = ("options",)

    def __init__(self, options: Sequence[tuple[Condition, Value]]) -> None:
        self.options = options

    def as_default(self) -> Value:
        return for_each(self, lambda option: option.as_default())


def alternatives(value: Value) -> Sequence[tuple[Condition, Value]]:
    return value.options if type(value) is Choice else ((ALWAYS, value),)


def is_always_constant(value: Value | None) -> bool:
    return value is not None and all(type(option) is Const for _, option in alternatives(value))


def choose(options: Iterable[tuple[Condition, Value]]) -> Value:
    options = list(options)
    for _, value in options:
        if value is not options[0][1]:
            break
    else:
        return options[0][1] if options else Symbol()
    guards: dict[Hashable, tuple[list[Condition], Value]] = {}
    for outer, option in options:
        for inner, value in alternatives(option):
            guard = outer if inner is ALWAYS else inner if outer is ALWAYS else all_of((outer, inner))
            if guard is not NEVER:
                guards.setdefault(_identity(value), ([], value))[0].append(guard)
    if len(guards) == 1:
        return next(iter(guards.values()))[1]
    merged = [(bounded(any_of(each) if each[1:] else each[0]), value) for each, value in guards.values()]
    return Choice(merged) if 0 < len(merged) <= _MOST_ALTERNATIVES else depending_on([Choice(merged)])


def _identity(value: Value) -> Hashable:
    """Alternatives with the same one are joined."""
    if type(value) is Const:
        return type(value.value), value.value, value.is_default
    return None if type(value) is Symbol and not value.name and value.is_blank else id(value)


def one_of(values: Sequence[Value]) -> Value:
    """Any of the values, with nothing known about which."""
    if len(values) > _MOST_ALTERNATIVES:
        return Symbol()
    which = Symbol()
    return choose((which.test("equals", position), value) for position, value in enumerate(values))


def for_each(value: Value, operation: Callable[[Value], Value]) -> Value:
    if type(value) is Choice:
        return choose((guard, operation(option)) for guard, option in value.options)
    return operation(value)


def maybe() -> Condition:
    return Symbol().test("is-true")


def bounded(condition: Condition) -> Condition:
    """An overgrown condition gets a short name, which the solver looks behind only when it must."""
    if condition.size <= _LARGEST_GUARD:
        return condition
    summary = Symbol()
    summary.depends, summary.abbreviates = condition.about, condition
    return summary.test("is-true")


def depending_on(values: Iterable[Value], name: str = "") -> Symbol:
    """An unknown that was computed from these values."""
    result = Symbol(name)
    for value in values:
        options = alternatives(value)
        # `1 if has_gpu else 0` tells of its guard. A choice between two unknown paths or objects tells nothing.
        guards_matter = type(value) is Choice and any(not isinstance(option, Symbol | Text) for _, option in options)
        for guard, option in options:
            if result.anchor is None and (anchor := option.passed_on()) is not None:
                result.anchor, result.is_computed = anchor, True
            inputs = (
                option.inputs if isinstance(option, Symbol) else option.condition.about if type(option) is Flag else ()
            )
            if inputs or (guards_matter and guard.about):
                result.depends = result.depends.union(inputs, guard.about if guards_matter else ())
    return result


def constant(value: Value) -> Const | None:
    """The value as a constant, if it is one or is a string built from constants."""
    if type(value) is Const:
        return value
    if type(value) is not Text:
        return None
    words, is_default = [], False
    for part in value.parts:
        known = Const(part) if isinstance(part, str) else constant(part.value)
        if known is None:
            return None
        words.append(str(known.value))
        is_default |= known.is_default
    return Const("".join(words), value.site, is_default)


def string_of(value: Value | None) -> str | None:
    known = None if value is None else constant(value)
    return known.value if known is not None and isinstance(known.value, str) else None


def integer_of(value: Value | None) -> int | None:
    return value.value if type(value) is Const and type(value.value) is int else None
