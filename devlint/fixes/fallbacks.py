"""The variable in which a test for a GPU leaves the device, and whether a later move can read it."""

from __future__ import annotations

import libcst as cst

from devlint.fixes import families
from devlint.syntax import functions, scopes
from devlint.syntax.nodes import descendants, dotted_name, last_name, string_value
from devlint.syntax.sites import Site
from devlint.tracer.facts import DeviceUse, Fallback
from devlint.tracer.libraries.objects import Device
from devlint.tracer.logic import solver
from devlint.tracer.logic.values import Value, integer_of, string_of
from devlint.tracer.trace import Trace, precedes


def variable_for(trace: Trace, fallback: Fallback, use: DeviceUse) -> str | None:
    """It is set whenever the use runs, and not to another card than the first."""
    statement = fallback.site.statement
    assignments = [node for node in descendants(statement.node) if type(node) is cst.Assign]
    names = {dotted_name(node.targets[0].target) for node in assignments if _may_be_cpu_device(node.value)} - {""}
    if len(names) != 1 or any(_is_later_card(trace, value) for value in fallback.with_gpu):
        return None
    if not precedes(fallback, use) or not solver.implies(use.when.path.conditions, fallback.when.path.conditions):
        return None
    name = names.pop()
    head, _, attribute = name.partition(".")
    if statement.scope == use.site.scope:
        return name if _is_local_kept(statement, name, use.site) else None
    if type(use.site.scope.node) is not cst.FunctionDef:
        return None
    if attribute and head == functions.self_name(statement.scope):
        return _own_attribute(statement.scope, attribute, use.site.scope)
    return name if _is_global_kept(statement, name, use.site) and not _is_compiled(trace, use.site.scope) else None


def _is_later_card(trace: Trace, value: Value) -> bool:
    if type(value) is Device:
        return value.index is not None and bool(integer_of(value.index.value))
    named = trace.known.grammars["torch"].gpu.fullmatch(string_of(value) or "")
    return named is not None and named[0].partition(":")[2] not in ("", "0")


def _is_local_kept(statement: Site, name: str, wanted_at: Site) -> bool:
    is_same = statement.end <= wanted_at.start and scopes.is_same_variable(statement, wanted_at, name)
    return is_same and not scopes.is_rebound_between(wanted_at, name, statement.end, wanted_at.start)


def _is_global_kept(statement: Site, name: str, wanted_at: Site) -> bool:
    is_global = any(node in statement.fragment.body for node in (statement.node, statement.parent))
    is_shadowed = scopes.lookup(wanted_at, name.partition(".")[0]).scope is not None
    if not is_global or type(statement.scope.node) is not cst.Module or is_shadowed:
        return False
    return not scopes.is_rebound_between(statement, name, statement.end, len(statement.source.text))


def _own_attribute(setter: Site, attribute: str, method: Site) -> str | None:
    own = functions.self_name(method)
    is_inherited = bool(own) and families.class_of(setter) in families.lineage(method)
    return f"{own}.{attribute}" if is_inherited and not families.may_be_skipped(setter) else None


def _is_compiled(trace: Trace, function: Site) -> bool:
    """TorchScript reads no global."""
    marks = trace.known.words["compilers"] | trace.known.words["compiler-marks"]
    return any(last_name(each.decorator) in marks for each in getattr(function.node, "decorators", ()))


def _may_be_cpu_device(node: cst.CSTNode) -> bool:
    """The device itself, and not a network or a tensor that is sent there."""
    if type(node) is cst.IfExp:
        return _may_be_cpu_device(node.body) or _may_be_cpu_device(node.orelse)
    if type(node) is cst.BooleanOperation:
        return _may_be_cpu_device(node.left) or _may_be_cpu_device(node.right)
    if type(node) is cst.Call and last_name(node.func) == "device":
        return bool(node.args) and _may_be_cpu_device(node.args[0].value)
    return string_value(node) == "cpu"
