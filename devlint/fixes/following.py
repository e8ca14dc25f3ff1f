"""Edits that make a tensor follow another, from what a run saw in the variables around it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence

import libcst as cst

from devlint.fixes import calls, edits, leaders, placement
from devlint.fixes.edits import Edits
from devlint.knowledge import Knowledge
from devlint.syntax import expressions, functions, scopes
from devlint.syntax.nodes import dotted_name, variables
from devlint.syntax.sites import Site


def site_at(parts: Iterable[Site], start: int, end: int, *, is_exact: bool) -> Site | None:
    """The expression with these offsets, or else the smallest statement that touches them."""
    if is_exact:
        found = (part for part in parts if isinstance(part.node, cst.BaseExpression))
        return next((part for part in found if (part.start, part.end) == (start, end)), None)
    statements = (part for part in parts if isinstance(part.node, cst.BaseSmallStatement | cst.BaseCompoundStatement))
    touching = [part for part in statements if part.start < end and start < part.end]
    return min(touching, key=lambda part: part.end - part.start, default=None)


def device_at(site: Site, seen: Sequence[str] | None) -> str | None:
    """Code for the right device that can be evaluated at the site.

    `seen` was right later in the same function. It is None if that had returned, and then the code alone must tell.
    """
    candidates = _devices_in_code(site) if seen is None else seen
    usable = [
        code for code in candidates if _can_evaluate(site, code) and leaders.is_tensor_at(site, leaders.leader_in(code))
    ]
    # A variable that is assigned again after the site may have been elsewhere until then.
    return min(usable, key=lambda code: _is_assigned_later(site, code), default=None)


def _names_in(code: str) -> set[str]:
    return {name.value for name in variables(cst.parse_expression(code))} - {"next"}


def _can_evaluate(site: Site, code: str) -> bool:
    assigned_here = {dotted_name(target.node) for target in expressions.assignment_targets(site)}
    if any(f"{code}.".startswith(f"{name}.") for name in assigned_here if "." in name):
        return False
    return all(scopes.is_available(site, name) or name in site.loop_variables for name in _names_in(code))


def _is_assigned_later(site: Site, code: str) -> bool:
    return any(scopes.is_rebound_between(site, name, site.end, site.scope.end) for name in _names_in(code))


def _devices_in_code(site: Site) -> Iterator[str]:
    """The parameters that the function treats as tensors, those in the site's own statement first."""
    function = site.scope
    if type(function.node) is not cst.FunctionDef:
        return
    required = functions.required_parameters(function)
    for within in (site.statement, function):
        for name in map(within.at, variables(within.node)):
            if dotted_name(name.node) in required and expressions.member_read(name) in leaders.OF_TENSORS:
                yield f"{dotted_name(name.node)}.device"


def made_on(call: Site, function: str, device: str, known: Knowledge) -> Edits:
    """`function` is the framework's that made the tensor. The call may be of another, which then knows no device."""
    if type(call.node) is not cst.Call:
        return None
    name = expressions.called_name(call)
    if name != function or placement.is_bound_to_host(call, known):
        return moved(call, device)
    keyword = "map_location" if name == "load" else "device"
    given = expressions.argument(call, 1 if name == "load" else None, keyword)
    return (
        edits.replace(given, device)
        if given
        else calls.add_argument(call, f"{keyword}={device}") or moved(call, device)
    )


def moved(value: Site, device: str) -> Edits:
    return placement.moved_once_made(value, device) if isinstance(value.node, cst.BaseExpression) else None


def is_returned(site: Site) -> bool:
    """Whether the function hands back this value, or one computed from it, and nothing beside it."""
    statement = site.statement
    reads = [read for target in expressions.assignment_targets(site) for read in scopes.reads_of(target)]
    returns = [each.node for each in (statement, *(read.statement for read in reads)) if type(each.node) is cst.Return]
    return any(not isinstance(node.value, cst.Tuple | cst.List | cst.Dict) for node in returns)


def _reads(within: Site, names: Collection[str]) -> list[Site]:
    """Where the tensors themselves are used: not assigned to, nor asked for their shape."""
    if isinstance(within.node, cst.BaseCompoundStatement):
        return []
    assigned = [link for target in expressions.assignment_targets(within) for link in expressions.chain_links(target)]
    return [
        part
        for part in expressions.parts(within)
        if dotted_name(part.node) in names
        and part not in assigned
        and expressions.member_read(part) not in leaders.OF_TENSORS
        and not (type(part.parent) is cst.Arg and part.parent.keyword is part.node)
        and not (type(part.parent) is cst.Attribute and part.parent.attr is part.node)
    ]


def moved_where_read(site: Site, names: Collection[str], devices: Sequence[str]) -> Edits:
    """The site is the expression that failed, or else its whole statement, of which a part may run alone."""
    reads = _reads(site, names)
    if any(map(placement.is_written_to, reads)):
        return None
    doubtful = [] if isinstance(site.node, cst.BaseExpression) else reads
    for device in devices:
        leader = leaders.leader_in(device)
        is_tensor = all(
            leaders.is_tensor_at(read, leader) for read in doubtful if read.is_within(cst.IfExp, cst.BooleanOperation)
        )
        if is_tensor and not leaders.defaults_to_a_constant(site, leader):
            return [edit for read in reads for edit in edits.append(read, f".to({device})")]
    return None


def to_host(call: Site, names: Collection[str]) -> Edits:
    """`names` hold the GPU tensor that the call refused, which may be its receiver or an argument."""
    if expressions.called_name(call) in ("numpy", "pin_memory") and not expressions.arguments(call):
        return calls.insert_method(call, "cpu()")
    return [edit for read in _reads(call, names) for edit in edits.append(read, ".cpu()")]


def assignment_of(site: Site, attribute: str) -> Site | None:
    """The one statement that sets this attribute of `self`, in the method around the site."""
    own = functions.self_name(site.scope)
    bindings = scopes.lookup(site, f"{own}.{attribute}").bindings if own else []
    return bindings[0].site.statement if len(bindings) == 1 else None
