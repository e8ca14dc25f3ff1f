"""The `match` statement."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import libcst as cst

from devlint.tracer.logic.conditions import ALWAYS, NEVER, Condition, all_of, any_of
from devlint.tracer.logic.items import Items
from devlint.tracer.logic.values import Const, Operand, Symbol, Value, bounded, for_each, string_of
from devlint.tracer.python import builtins, members, operators, sequences
from devlint.tracer.python.hooks import Key
from devlint.tracer.python.objects import Class, External, Mapping
from devlint.tracer.python.state import State


def run_match(t: State, node: cst.Match) -> None:
    subject = t.operand(node.subject)

    def from_case(position: int) -> None:
        if position == len(node.cases):
            return
        case, matcher = node.cases[position], _Matcher(t)
        matches = bounded(matcher.match(case.pattern, subject.value))
        # As in Python, the names are bound before the guard is tested.
        for name, value in matcher.captures:
            members.assign(t, name, Operand(value, subject.site), t.site(node))
        if case.guard is not None:
            path, t.path = t.path, t.path.assuming(matches)
            matches &= operators.test(t, case.guard)
            t.path = path
        if t.path.decide(matches) is False:
            t.execute_unreachable(case.body.body)
        elif t.path.decide(matches):
            for later in node.cases[position + 1 :]:
                t.execute_unreachable(later.body.body)
        t.branch([(matches, lambda: t.execute(case.body.body)), (matches.negation, lambda: from_case(position + 1))])

    from_case(0)


@dataclass
class _Matcher:
    t: State
    captures: list[tuple[cst.Name, Value]] = field(default_factory=list)

    def match(self, pattern: cst.CSTNode, value: Value) -> Condition:
        if isinstance(pattern, cst.MatchValue | cst.MatchSingleton):
            return operators.equals(self.t, value, self.t.evaluate(pattern.value))
        if isinstance(pattern, cst.MatchAs):
            self._capture(pattern.name, value)
            return ALWAYS if pattern.pattern is None else self.match(pattern.pattern, value)
        if isinstance(pattern, cst.MatchOr):
            return any_of([self.match(option.pattern, value) for option in pattern.patterns])
        if isinstance(pattern, cst.MatchClass):
            return self._match_class(pattern, value)
        if isinstance(pattern, cst.MatchList | cst.MatchTuple):
            return self._match_sequence(pattern.patterns, value)
        assert isinstance(pattern, cst.MatchMapping)
        return self._match_mapping(pattern, value)

    def _capture(self, name: cst.Name | None, value: Value) -> None:
        if name is not None:
            self.captures.append((name, value))

    def _match_class(self, pattern: cst.MatchClass, value: Value) -> Condition:
        t, of = self.t, self.t.evaluate(pattern.cls)
        conditions = [builtins.is_instance(t, value, of)]
        fields = of.positional_fields if isinstance(of, Class) else []
        if isinstance(of, Class) and type(listed := of.lookup("__match_args__")) is Items:
            fields = [string_of(item.value) or "" for item in listed.known]
        for position, part in enumerate(pattern.patterns):
            if type(of) is External and of.qualified.startswith("builtins."):
                member = value  # `int(rank)` captures the number itself.
            else:
                member = members.attribute(t, value, fields[position]) if position < len(fields) else Symbol()
            conditions.append(self.match(part.value, member))
        conditions += [self.match(part.pattern, members.attribute(t, value, part.key.value)) for part in pattern.kwds]
        return all_of(conditions)

    def _match_sequence(self, parts: Sequence[cst.MatchSequenceElement | cst.MatchStar], value: Value) -> Condition:
        star = next((n for n, part in enumerate(parts) if isinstance(part, cst.MatchStar)), len(parts))

        def fits(option: Value) -> Condition:
            if type(option) is Items and option.is_exact and option.known:
                is_fit = len(option.known) == len(parts) if star == len(parts) else len(option.known) >= len(parts) - 1
                return ALWAYS if is_fit else NEVER
            return NEVER if type(option) is Const else operators.unknown_test(option)

        conditions = [operators.holds_for(value, fits)]
        for number, part in enumerate(parts):
            if isinstance(part, cst.MatchStar):
                self._capture(part.name, Symbol())
            else:
                position = Const(number if number < star else number - len(parts))
                item = for_each(value, lambda option, at=position: sequences.item_at(option, at))  # type: ignore[misc]
                conditions.append(self.match(part.value, item))
        return all_of(conditions)

    def _match_mapping(self, pattern: cst.MatchMapping, value: Value) -> Condition:
        t, conditions = self.t, []
        self._capture(pattern.rest, Symbol())
        for element in pattern.elements:
            key = t.operand(element.key)
            if isinstance(value, Mapping):
                conditions.append(operators.contains(t, value, key.value, key.site))
                item = members.entry(t, value, Key(key), key.site)
            else:
                conditions.append(operators.unknown_test(value))
                item = Symbol()
            conditions.append(self.match(element.pattern, item))
        return all_of(conditions)
