"""Whether a variable holds a tensor, and can be asked for its device however a line is reached."""

from __future__ import annotations

import libcst as cst

from devlint.knowledge import Knowledge
from devlint.syntax import expressions, functions, scopes
from devlint.syntax.nodes import dotted_name, last_name
from devlint.syntax.sites import Site

OF_TENSORS = ("device", "dtype", "shape", "size")
_EXITS = (cst.Return, cst.Raise, cst.Break, cst.Continue)
_BRANCHES = (cst.If, cst.IfExp, cst.BooleanOperation, cst.Try, cst.Match, cst.Lambda)
_METHOD_TOPICS = ("tensor-signs", "combining", "keeping", "array-methods", "tensor-only-methods")
_TYPE_TESTS = ("getattr", "hasattr", "is_tensor", "isinstance", "type")


def leader_in(device: str) -> str:
    """The `x` of `x.device` and of `next(x.parameters()).device`. Empty for a variable that holds the device itself."""
    holder = device.removesuffix(".device").removeprefix("next(").removesuffix(".parameters())")
    return "" if holder == device else holder


def is_tensor_at(site: Site, leader: str) -> bool:
    """The code has relied on it already, or goes on to do so whatever happens."""
    if leader in ("", functions.self_name(site.scope)):
        return True
    start, around = site.statement.start, {site.node, *site.ancestors()}
    reads = [read for read in scopes.lookup(site, leader).reads if read.scope == site.scope]
    certain = [read for read in reads if not _may_be_skipped(read, around)]
    if any(
        read.start < site.end
        and expressions.member_read(read) in OF_TENSORS
        and not scopes.is_rebound_between(site, leader, read.end, start)
        for read in certain
    ):
        return True
    guards = {outer.test for outer in around if isinstance(outer, cst.If | cst.IfExp)}
    later = [read for read in reads if read.start >= start and guards.isdisjoint([read.node, *read.ancestors()])]
    use = next((read for read in later if read in certain), None)
    if use is None or any(map(_is_type_test, later)) or defaults_to_a_constant(site, leader):
        return False
    # As in `x = torch.as_tensor(x)`, which takes more than tensors.
    until = use.statement.start if expressions.member_read(use) else use.end
    exits = (part for part in expressions.parts(site.scope) if isinstance(part.node, _EXITS))
    return not scopes.is_rebound_between(site, leader, site.end, until) and not any(
        site.end <= each.start and each.end <= use.start and each.scope == site.scope for each in exits
    )


def reads_of_value(site: Site, name: str) -> list[Site]:
    """The reads in the site's function that no assignment parts from the site."""

    def is_parted(read: Site) -> bool:
        first, last = sorted((read, site), key=lambda each: each.start)
        # An assignment takes effect after its own value is worked out.
        start = first.statement.start if type(first.statement.node) is cst.Assign else first.start
        return scopes.is_rebound_between(site, name, start, last.statement.start)

    return [read for read in scopes.lookup(site, name).reads if read.scope == site.scope and not is_parted(read)]


def is_used_as_tensor(site: Site, name: str, known: Knowledge) -> bool:
    """For a variable that no run has seen: the code shows it to be no number, list, array or set of options."""
    variable, reads = scopes.lookup(site, name), reads_of_value(site, name)
    if any(_is_taken_as_data(read, known) for read in reads):
        return False
    given = variable.bindings_between(0, site.statement.start)
    is_sure = bool(given) and (given[-1].role == "parameter" or given[-1].site.block.node in site.ancestors())
    if is_sure and _is_given_tensor(given[-1].site, known):
        return True
    around = {site.node, *site.ancestors()}
    return any(_shows_tensor(read, known) and not _may_be_skipped(read, around) for read in reads)


def is_more_than_a_flag(site: Site, name: str, known: Knowledge) -> bool:
    """For a variable whose `is_cuda` has been tested, here or by a caller: it is a tensor, and no set of options."""
    variable = scopes.lookup(site, name)
    reads = [read for read in variable.reads if read.scope == site.scope]
    return (
        all(expressions.member_read(read) != "is_cuda" for read in reads)
        or any(_shows_tensor(read, known) or type(read.parent) is cst.BinaryOperation for read in reads)
        or any(_is_given_tensor(each.site, known) for each in variable.bindings)
    )


def is_sure_to_run(site: Site, after: Site) -> bool:
    """Once `after` has run: an earlier place in the same function, or the function itself."""
    exits = (part for part in expressions.parts(site.scope) if isinstance(part.node, _EXITS))
    return not _may_be_skipped(site, {after.node, *after.ancestors()}) and not any(
        after.start < each.start and each.end <= site.start and type(each.node) is not cst.Raise for each in exits
    )


def _is_given_tensor(target: Site, known: Knowledge) -> bool:
    if type(target.parent) is cst.Param:
        annotation = target.parent.annotation
        return annotation is not None and last_name(annotation.annotation).endswith("Tensor")
    value = expressions.assigned_value(target)
    return value is not None and _takes_only_tensors(value, known)


def _shows_tensor(read: Site, known: Knowledge) -> bool:
    member, call = expressions.member_read(read), expressions.call_given(read)
    if member:
        signs = frozenset[str]().union(*(known.words[topic] for topic in _METHOD_TOPICS))
        is_called = expressions.is_called(read.at(read.parent or read.node))
        return member in ("shape", "ndim", "device") or (is_called and member in (*signs, "cpu"))
    if call is not None:
        return read == expressions.argument(call, 0) and _takes_only_tensors(call, known)
    return type(getattr(read.parent, "operator", None)) is cst.MatrixMultiply or _is_residual(read, known)


def _is_residual(read: Site, known: Knowledge) -> bool:
    """The first input of `forward` is added to a tensor. Another input may well be a number there."""
    total, function = read.parent, read.scope
    is_first = functions.function_name(function) == "forward" and functions.required_parameters(function)[:1] == [
        read.text
    ]
    if not is_first or type(total) is not cst.BinaryOperation or type(total.operator) is not cst.Add:
        return False
    other = read.at(total.right if total.left is read.node else total.left)
    return _takes_only_tensors(other, known) or any(_is_given_tensor(each, known) for each in scopes.bindings_of(other))


def _takes_only_tensors(call: Site, known: Knowledge) -> bool:
    """As its first argument."""
    if type(call.node) is not cst.Call:
        return False
    callee, name = call.at(call.node.func), expressions.called_name(call)
    if scopes.qualified_name(callee).startswith("torch."):
        others = known.words["giving-tuples"] | known.words["taking-lists"] | known.words["taking-numbers"]
        return name in (known.words["keeping"] | known.words["combining"]) - others
    kinds = layer_kinds(callee)
    return bool(kinds) and kinds <= known.words["weighted-layers"] - known.words["taking-packed-sequences"]


def is_recurrent_input(value: Site, known: Knowledge) -> bool:
    """It is the input of a recurrent layer, which also takes a packed sequence. That has no `device`."""
    call = expressions.call_given(value)
    if call is None or value != expressions.argument(call, 0):
        return False
    kinds = layer_kinds(call.at(cst.ensure_type(call.node, cst.Call).func))
    return not kinds.isdisjoint(known.words["taking-packed-sequences"])


def _is_taken_as_data(read: Site, known: Knowledge) -> bool:
    call = expressions.call_given(read)
    return call is not None and expressions.called_name(call) in known.words["cpu-factories"]


def layer_kinds(callee: Site) -> set[str]:
    """The classes whose objects the methods assign to this attribute of `self`. Empty names stand for other values."""
    owner, _, member = dotted_name(callee.node).partition(".")
    if not member or owner != functions.self_name(callee.scope):
        return set()
    methods = functions.methods_beside(callee.scope)
    bodies = (each.at(cst.ensure_type(each.node, cst.FunctionDef).body) for each in methods)
    values = (
        expressions.assigned_value(binding.site)
        for body in bodies
        for binding in scopes.lookup(body, f"{functions.self_name(body.scope)}.{member}").bindings
    )
    return set(map(_first_layer, values))


def _first_layer(built: Site | None) -> str:
    """The one that is given the input."""
    while built is not None and expressions.called_name(built) == "Sequential":
        built = expressions.argument(built, 0)
    return expressions.called_name(built) if built else ""


def defaults_to_a_constant(site: Site, leader: str) -> bool:
    """As `scale=1.0` does, which arithmetic takes as well as a tensor."""
    bindings = scopes.lookup(site, leader).bindings if leader else []
    parameter = bindings[0].site.parent if len(bindings) == 1 else None
    default = parameter.default if type(parameter) is cst.Param else None
    is_number = isinstance(default, cst.BaseNumber | cst.UnaryOperation)
    return is_number or (default is not None and dotted_name(default) in ("True", "False"))


def _may_be_skipped(read: Site, around: set[cst.CSTNode]) -> bool:
    """On a path through the nodes `around`."""
    inner = read.node
    for outer in read.ancestors():
        if inner in around:
            break
        if isinstance(outer, _BRANCHES) and inner is not getattr(outer, "test", getattr(outer, "left", None)):
            return True
        inner = outer
    return False


def _is_type_test(read: Site) -> bool:
    parent = read.parent
    if type(parent) is cst.Arg:
        return expressions.called_name(read.at(read.at(parent).parent or parent)) in _TYPE_TESTS
    if type(parent) is cst.Comparison:
        return any(dotted_name(each.comparator) == "None" for each in parent.comparisons)
    if type(parent) is cst.UnaryOperation:
        return type(parent.operator) is cst.Not
    return isinstance(parent, cst.BooleanOperation | cst.Match) or getattr(parent, "test", None) is read.node
