"""List, set and dictionary comprehensions, and generator expressions."""

from __future__ import annotations

from collections.abc import Sequence

import libcst as cst

from devlint.tracer.logic.conditions import ALWAYS
from devlint.tracer.logic.items import Items
from devlint.tracer.logic.values import Operand, Value, for_each
from devlint.tracer.python import loops, mappings, members, operators, sequences
from devlint.tracer.python.objects import ANY_KEY, Mapping, Scope, presence
from devlint.tracer.python.state import State

Comprehension = cst.ListComp | cst.SetComp | cst.GeneratorExp | cst.DictComp


def evaluate(t: State, node: Comprehension) -> Value:
    frame, outer = t.frame, t.frame.scope
    first = t.operand(node.for_in.iter)
    frame.scope = Scope(outer, t.store.birth())
    frame.loops.append(None)
    is_plain = not node.for_in.ifs and node.for_in.inner_for_in is None
    if is_plain and not t.is_unrolling and (items := _known_items(first.value)):
        t.is_unrolling = True
        result = _unrolled(t, node, items)
        t.is_unrolling = False
    else:
        with t.isolated(), loops.repeating(t):
            t.path = t.path.assuming(sequences.has_elements(t, first))
            sample = _produce(t, node, Operand(sequences.element(t, first.value), first.site))
        result = _collected(t, node, sample, sequences.length(t, first.value) if is_plain else None)
    frame.loops.pop()
    frame.scope = outer
    return result


def _known_items(iterable: Value) -> Sequence[Operand]:
    if type(iterable) is Items and iterable.is_exact and sequences.is_constant(iterable):
        return iterable.known
    rows = sequences.rows_of(iterable) or ()
    return rows if all(presence(row.value)[0] is ALWAYS for row in rows) else ()


def _unrolled(t: State, node: Comprehension, items: Sequence[Operand]) -> Value:
    if not isinstance(node, cst.DictComp):
        made = [_produce(t, node, item) for item in items]
        return Items([item for item in made if item is not None], is_exact=True, born=t.store.birth())
    mapping = Mapping(t.store.birth())
    for item in items:
        value = _produce(t, node, item)
        mappings.set_entry(t, mapping, t.evaluate(node.key), value)
    return mapping


def _produce(t: State, node: Comprehension, item: Operand) -> Operand | None:
    clause: cst.CompFor | None = node.for_in
    while clause is not None:
        if clause is not node.for_in:
            item = Operand(sequences.element(t, t.evaluate(clause.iter)), t.site(clause.iter))
        members.assign(t, clause.target, item, t.site(clause))
        for check in clause.ifs:
            condition = operators.test(t, check.test)
            if t.path.decide(condition) is False:
                return None
            t.path = t.path.assuming(condition)
        clause = clause.inner_for_in
    return t.operand(node.value if isinstance(node, cst.DictComp) else node.elt)


def _collected(t: State, node: Comprehension, sample: Operand | None, length: Value | None) -> Value:
    if type(node) is cst.DictComp:
        return Mapping(t.store.birth(), {ANY_KEY: sample} if sample else None, is_open=True)
    if sample is None:
        return Items([], is_exact=False, born=t.store.birth())
    drops_only_blanks = all(type(check.test) is not cst.Comparison for check in node.for_in.ifs)
    if type(node) is cst.SetComp or not drops_only_blanks:
        sample = Operand(for_each(sample.value, sequences.reordered), sample.site)
    return Items([sample], is_exact=False, length=length, born=t.store.birth())
