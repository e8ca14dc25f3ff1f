"""Proofs from the order of events: what may start the driver, or read a variable, between two lines."""

from __future__ import annotations

from collections.abc import Sequence

import libcst as cst

from devlint.fixes.hoist import Hoist, is_environment, uses_unnamed_variable, variables_written
from devlint.fixes.imports import bindings, small_statements
from devlint.fixes.proposal import Proof
from devlint.syntax import expressions, functions, scopes
from devlint.syntax.nodes import children, descendants, dotted_name, last_name, string_value
from devlint.syntax.sites import Site
from devlint.tracer.facts import DeviceUse, EnvRead, EnvWrite, Fact, Fork, Milestone, UncalledTest, UnseenCode
from devlint.tracer.logic import solver
from devlint.tracer.trace import Trace, precedes


def is_mask_untouched(trace: Trace, since: EnvWrite | EnvRead, use: DeviceUse) -> bool:
    """Unknown code may start the driver before a write, or write another mask before the use."""
    if any(trace.after(since, EnvRead, lambda read: read.is_removal and read.name == since.name)):
        return False
    if any(trace.after(since, UnseenCode, lambda code: code.when.order < use.when.order and not code.is_library)):
        return False
    return isinstance(since, EnvRead) or (since.when.context.root is None and not any(trace.before(since, UnseenCode)))


def is_mask_written_after(trace: Trace, fact: Fact) -> bool:
    masks = (write for write in trace.including_unreachable(EnvWrite) if trace.known.is_mask(write.name))
    return any(precedes(fact, write) for write in masks)


def would_freeze_mask(trace: Trace, fact: Fact) -> bool:
    """If the driver started here, a write that takes effect today would be ignored."""
    later = trace.after(fact, EnvWrite, lambda write: trace.known.is_mask(write.name))
    return any(trace.milestone_before(write, ["driver"]) is None for write in later)


def fails_without_gpu(use: DeviceUse) -> bool:
    is_forcing = use.api.role == "places" and use.api.model != "wrapper" and not use.follows_tensor
    return use.kind == "gpu" and is_forcing and not use.when.is_caught


def calling_test_proof(trace: Trace, test: UncalledTest) -> Proof | None:
    """Calling `is_available` changes the branch that is taken with no GPU, and starts the driver.

    Neither matters if that branch goes straight on to use the GPU: it fails today without one, and starts the driver.
    """
    given = [*test.when.path.conditions, trace.has_gpu]

    def is_certain_use(use: DeviceUse) -> bool:
        is_chosen_by_test = fails_without_gpu(use) and not trace.can_run_with(use, gpus=0)
        return is_chosen_by_test and solver.implies(given, use.when.path.conditions)

    use = next(trace.after(test, DeviceUse, is_certain_use), None)
    if use is None or test.api.returns != "available":
        return None
    # The tracer carries on as if the test were called, so it cannot tell this one's branches from a real one's.
    if trace.mentions("device_count") or any(trace.before(use, Milestone, lambda passed: passed.name == "driver")):
        return None
    between = (
        fact for kind in (EnvWrite, Fork) for fact in trace.after(test, kind) if fact.when.order < use.when.order
    )
    return None if any(between) or any(trace.before(use, UnseenCode)) else Proof.FOR_ANY_CONTEXT


def hoist_proof(trace: Trace, hoist: Hoist, variable: str) -> Proof | None:
    """The write gives the same value further up, and nothing that it passes can tell that it has moved."""
    if hoist.is_nested or variable in trace.known.words["peeked-variables"]:
        return None
    written = {variable, *variables_written(hoist.moved)}
    is_harmless = _has_same_value(hoist) and all(_is_inert(trace, line, written) for line in hoist.passed)
    return Proof.FOR_ANY_CONTEXT if is_harmless else None


def _has_same_value(hoist: Hoist) -> bool:
    """Whether it is made of constants, or else reads nothing that the passed lines can change."""
    names = [each for each in expressions.parts(hoist.moved) if _is_variable(each)]
    calls = [each for each in expressions.parts(hoist.moved) if type(each.node) is cst.Call]
    if not all(map(_only_computes, calls)):
        return False
    is_constant = all(is_environment(name) or scopes.qualified_name(name) == "os" for name in names) and not any(
        expressions.called_name(call) in ("get", "getenv") for call in calls
    )
    return is_constant or all(map(_changes_no_object, hoist.passed))


def _is_variable(part: Site) -> bool:
    parent = part.parent
    is_label = getattr(parent, "attr", None) is part.node or getattr(parent, "keyword", None) is part.node
    return type(part.node) is cst.Name and not is_label and not part.is_within(cst.Import, cst.ImportFrom)


def _only_computes(call: Site) -> bool:
    function = call.at(cst.ensure_type(call.node, cst.Call).func)
    qualified = scopes.qualified_name(function)
    is_string_method = type(function.node) is cst.Attribute and hasattr(str, last_name(function.node))
    is_builtin = qualified in ("str", "int", "map", "list", "range", "len", "os.getenv")
    return is_builtin or is_string_method or any(map(is_environment, expressions.chain_links(function)))


def _changes_no_object(line: Site) -> bool:
    """An import of names, a definition, a new variable, or a write of a variable that the hoist knows to differ."""
    if variables_written(line) or type(functions.parsed(line).node) is cst.FunctionDef:
        return True
    if imported := list(bindings(line.node)):
        return all(name != "*" for name, _ in imported)
    statements = [line.at(each) for each in small_statements(line.node)]
    targets = [target for each in statements for target in expressions.assignment_targets(each)]
    may_change = any(isinstance(node, cst.Call | cst.Del | cst.AugAssign) for node in descendants(line.node))
    return not may_change and all(type(target.node) is cst.Name for target in targets)


def _is_inert(trace: Trace, line: Site, written: set[str]) -> bool:
    """Whether a line is known neither to touch the GPU nor to read the variables."""
    statements = small_statements(line.node)
    if imported := list(bindings(line.node)):
        if not all(isinstance(each, cst.Import | cst.ImportFrom) for each in statements):
            return False
        is_library = all(trace.known.is_inert(target) for _, target in imported)
        return is_library or all(map(trace.is_inert_import, statements))
    if type(function := functions.parsed(line).node) is cst.FunctionDef:
        header = [node for part in children(function) if part is not function.body for node in descendants(part)]
        return not any(isinstance(node, cst.Decorator | cst.Call | cst.Subscript) for node in _defaults(header))
    is_magic = line.text != line.source.python[line.start : line.end]
    if not statements or is_magic:
        return False
    if variables_written(line):
        calls = (each for each in expressions.parts(line) if type(each.node) is cst.Call)
        return all(map(_only_computes, calls)) and not _mentions(line, written) and not uses_unnamed_variable(line)
    parts = list(expressions.parts(line))
    return not _mentions(line, written) and all(_is_inert_part(trace, part) for part in parts)


def _defaults(header: Sequence[cst.CSTNode]) -> list[cst.CSTNode]:
    """The nodes of a function's header, without those of its annotations."""
    annotations = {inner for node in header if type(node) is cst.Annotation for inner in descendants(node)}
    return [node for node in header if node not in annotations]


def _mentions(line: Site, variables: set[str]) -> bool:
    nodes = descendants(line.node)
    texts = (
        each.value if isinstance(each, cst.Name | cst.FormattedStringText) else string_value(each) for each in nodes
    )
    return any(variable in text for text in texts if text for variable in variables)


def _is_inert_part(trace: Trace, part: Site) -> bool:
    if is_environment(part):
        return _reads_named_variable(part)
    if type(part.node) is not cst.Call:
        return True
    function = part.at(part.node.func)
    qualified, name = scopes.qualified_name(function), last_name(function.node)
    if qualified in ("os.getenv", "os.environ.get"):
        return any(expressions.is_literal(key) for key in filter(None, [expressions.argument(part, 0)]))
    if name not in trace.known.words["inert-calls"]:
        return False
    head = list(expressions.chain_links(function))[-1]
    origin = scopes.qualified_name(head)
    # A method of a variable that this file made could be the project's own, except for a parser's.
    is_builtin = dotted_name(function.node) == qualified and "." not in qualified
    return is_builtin or name == "add_argument" or (bool(origin) and trace.known.is_inert(qualified or origin))


def _reads_named_variable(environ: Site) -> bool:
    entry = expressions.subscripted(environ)
    if entry is None:
        return expressions.member_read(environ) == "get"
    key = cst.ensure_type(entry.node, cst.Subscript).slice[0].slice
    return type(key) is cst.Index and string_value(key.value) is not None
