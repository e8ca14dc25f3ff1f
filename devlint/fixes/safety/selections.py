"""Proofs for a check in front of a call that selects a GPU. It raises only where that call would."""

from __future__ import annotations

import libcst as cst

from devlint.fixes.proposal import Proof
from devlint.syntax import expressions, scopes
from devlint.syntax.nodes import dotted_name
from devlint.syntax.sites import Site
from devlint.tracer.facts import DeviceUse
from devlint.tracer.logic.values import Const, Form, Symbol
from devlint.tracer.trace import Trace


def always_takes_index(trace: Trace, use: DeviceUse) -> bool:
    """Whether the expression that would be checked is the one that picks the GPU, whenever the call runs."""
    if use.index is None or use.argument is None:
        return False
    index = use.index.site
    if index == use.argument:
        return True
    if any(other.index is None or other.index.site != index for other in _uses(trace, use) if not _is_sentinel(other)):
        return False
    if index.is_within(cst.IfExp, cst.BooleanOperation):
        return False
    name = dotted_name(use.argument.node)
    return not name or _is_last_assignment(index.statement, name, use.argument)


def _is_last_assignment(statement: Site, name: str, read: Site) -> bool:
    """It is the variable's only one, or stands above the read in the same block, with no other in between."""
    if len(scopes.lookup(read, name).bindings) == 1:
        return True
    assigns_it = name in (dotted_name(target.node) for target in expressions.assignment_targets(statement))
    is_above = statement.block == read.block and statement.end < read.start
    return assigns_it and is_above and not scopes.is_rebound_between(read, name, statement.end, read.start)


def form_of_index(trace: Trace, use: DeviceUse) -> Form | None:
    """Whether the call's indices are all integers, or all strings of digits such as LOCAL_RANK. Else None."""
    forms = {_form(other, use) for other in _uses(trace, use) if not _is_sentinel(other)}
    return forms.pop() if len(forms) == 1 else None


def guard_proof(use: DeviceUse, form: Form | None) -> Proof:
    """A check that tests the type first suits any caller, and so does one whose index is converted in plain sight."""
    assert use.index is not None
    index = use.index.site
    variable = scopes.lookup(index, dotted_name(index.node)) if type(index.node) is cst.Name else None
    sources = [expressions.assigned_value(each.site) for each in variable.bindings] if variable else [index]
    is_converted = bool(sources) and all(source and expressions.called_name(source) == "int" for source in sources)
    return Proof.FOR_ANY_CONTEXT if form is None or is_converted else Proof.FOR_THIS_CONTEXT


def _uses(trace: Trace, use: DeviceUse) -> list[DeviceUse]:
    return [other for other in trace.at(use.site) if type(other) is DeviceUse and other.api is use.api]


def _is_sentinel(use: DeviceUse) -> bool:
    """None, which the call rejects. A device object that was made with a sentinel has no index at all."""
    return use.index is not None and type(use.index.value) is Const and use.index.value.value is None


def _form(other: DeviceUse, use: DeviceUse) -> Form | None:
    if other.index is None or use.index is None or other.index.site != use.index.site:
        return None
    value = other.index.value
    if isinstance(value, Symbol):
        return value.form if value.form == "int" or value.space else None
    return "int" if type(value) is Const and type(value.value) is int else None
