"""What a value meets further down in its function. In a program that works, both are on one device."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property

import libcst as cst

from devlint.fixes import calls, leaders
from devlint.knowledge import Knowledge
from devlint.syntax import expressions, scopes
from devlint.syntax.nodes import children, dotted_name, last_name
from devlint.syntax.sites import Site

_MOVED = "<moved>"
_BRANCHES = (cst.If, cst.IfExp, cst.BooleanOperation, cst.Match, cst.Try, cst.For, cst.While)
_EXITS = (cst.Return, cst.Break, cst.Continue, cst.Yield)
_Roots = frozenset[str]
"""Code for the devices that a value is known to share, as they were when the move ran."""


def device_met(move: Site, known: Knowledge) -> str | None:
    """Code for the device of a tensor that the moved one meets, or for the device that such a tensor is sent to."""
    function = move.scope
    if type(function.node) is not cst.FunctionDef or move.is_within(cst.BaseComp):
        return None
    flow = _Flow(move, known)
    flow.roots_of(function.at(function.node.body))
    usable = [code for code in sorted(flow.met) if _can_be_read(move, code, known)]
    usable = [code.removeprefix("?") for code in usable]
    return min(usable, key=lambda code: not scopes.lookup(move, code.partition(".")[0]).is_parameter, default=None)


def may_be_given_none(bindings: Iterable[Site]) -> bool:
    written = (each.at(each.parent) if type(each.parent) is cst.Param else each.statement for each in bindings)
    return any(dotted_name(part.node) == "None" for each in written for part in expressions.parts(each))


def _can_be_read(site: Site, code: str, known: Knowledge) -> bool:
    holder = code[1:].removesuffix(".device") if code.startswith("?") else code
    if not scopes.lookup(site, holder.partition(".")[0]).bindings or not scopes.is_available(site, holder):
        return False
    if not code.startswith("?"):  # A move to None leaves a tensor where it is.
        return not may_be_given_none(each.site for each in scopes.lookup(site, holder).bindings)
    # Arithmetic also takes a number, and a tensor with no dimensions that is on the CPU.
    is_shown = any(_shows_dimensions(read, known) for read in leaders.reads_of_value(site, holder))
    return is_shown and leaders.is_tensor_at(site, holder)


def _shows_dimensions(read: Site, known: Knowledge) -> bool:
    """Its shape is put to use. A scalar's may well be checked or printed, and an array's `size` is no method."""
    member = expressions.member_read(read)
    if member not in known.words["shape-signs"]:
        return False
    shape = read.at(read.parent or read.node)
    if expressions.is_called(shape):
        shape = shape.at(shape.parent or shape.node)
    elif member == "size":
        return False
    is_one_length = bool(expressions.arguments(shape) or expressions.subscripted(shape))
    return is_one_length or not expressions.is_checked_or_printed(shape)


class _Flow:
    """Reads the statements from the move's own onward, in the order of the source, as far as they are sure to run.

    A root that starts with `?` is the device of a variable, which has yet to be shown to be a tensor.
    """

    def __init__(self, move: Site, known: Knowledge) -> None:
        self.met: set[str] = set()
        self._move = move
        self._words = known.words
        self._assigned: dict[str, tuple[_Roots, int]] = {}
        self._around = {move.node, *move.ancestors()}
        self._may_have_left = False
        self._start = move.statement.start

    def roots_of(self, site: Site) -> _Roots:
        node = site.node
        if site == self._move:
            return frozenset([_MOVED])
        if isinstance(node, cst.FunctionDef | cst.Lambda | cst.ClassDef | cst.BaseComp):
            return frozenset()
        if self._may_have_left or (isinstance(node, cst.BaseSmallStatement) and site.start < self._start):
            return frozenset()
        if isinstance(node, _BRANCHES):
            self._read_branches(site)
            return frozenset()
        if isinstance(node, cst.Assign | cst.AugAssign):
            self._assign(site, node)
            return frozenset()
        if type(node) is cst.BinaryOperation:
            return self._meet(map(site.at, children(node)))
        if type(node) is cst.Call:
            return self._result_of(site)
        if name := dotted_name(node):
            return self._held(site, name, f"?{name}.device")
        inner = [self.roots_of(site.at(child)) for child in children(node)]
        self._may_have_left |= isinstance(node, _EXITS)
        if type(node) is not cst.Subscript:
            return frozenset()
        # One element of a tensor on the CPU can meet any other.
        has_dimensions = any(type(each.slice) is cst.Slice for each in node.slice)
        return inner[0] if has_dimensions else inner[0] & {_MOVED}

    def _read_branches(self, site: Site) -> None:
        """Only the one that holds the move is sure to run. Another may still leave the function."""
        if site.node in self._around:
            self.roots_of(next(site.at(child) for child in children(site.node) if child in self._around))
        elif site.start >= self._start:
            self._may_have_left |= any(isinstance(part.node, _EXITS) for part in expressions.parts(site))

    def _assign(self, site: Site, node: cst.Assign | cst.AugAssign) -> None:
        if isinstance(node, cst.Assign):
            roots, targets = self.roots_of(site.at(node.value)), [each.target for each in node.targets]
        else:
            roots, targets = self._meet(map(site.at, (node.target, node.value))), [node.target]
        self._assigned |= {name: (roots, site.end) for name in map(dotted_name, targets) if name}

    def _held(self, read: Site, name: str, code: str) -> _Roots:
        roots, since = self._assigned.get(name, (frozenset([code]), self._move.end))
        # The targets of the read's own statement are bound only after it.
        statement_start = read.statement.start
        value_start = max((each.end for each in expressions.assignment_targets(read)), default=statement_start)
        spans = ((since, statement_start), (value_start, read.start))
        if read.start < self._start or any(scopes.is_rebound_between(read, name, *span) for span in spans):
            return frozenset()
        moves = (at for at, is_statement in self._unseen_moves if is_statement or "." in name)
        return frozenset() if any(since < at <= read.start for at in moves) else roots

    @cached_property
    def _unseen_moves(self) -> list[tuple[int, bool]]:
        """The end of all that may move a tensor in place or replace an attribute, and whether it is a whole statement.

        A variable changes its device only if it holds a network's weight, and a call that is made for its result
        is taken to move none.
        """
        found = []
        for part in expressions.parts(self._move.scope):
            if type(part.node) is cst.Call and not self._leaves_others_alone(part):
                found.append((part.end, type(part.parent) is cst.Expr))
            elif type(part.node) is cst.AssignTarget and last_name(part.node.target) == "data":
                found.append((part.statement.end, True))
        return found

    def _leaves_others_alone(self, call: Site) -> bool:
        function = call.at(cst.ensure_type(call.node, cst.Call).func)
        topics = ("keeping", "combining", "tensor-signs", "plain-calls", "reporting-calls")
        is_known = any(expressions.called_name(call) in self._words[topic] for topic in topics)
        return is_known or scopes.qualified_name(function).startswith("torch.") or self._is_weighted_layer(function)

    def _meet(self, operands: Iterable[Site]) -> _Roots:
        roots = frozenset().union(*map(self.roots_of, operands))
        if _MOVED in roots:
            self.met |= roots - {_MOVED}
        return roots

    def _meet_receiver(self, owner: Site, given: Iterable[Site]) -> _Roots:
        """A meter or a buffer has an `add` too, so the arguments meet each other only through a tensor."""
        own, others = self.roots_of(owner), frozenset[str]().union(*map(self.roots_of, given))
        self.met |= (own | others if _MOVED in own else own if _MOVED in others else frozenset()) - {_MOVED}
        return own

    def _result_of(self, call: Site) -> _Roots:
        name, owner, given = expressions.called_name(call), expressions.receiver(call), _operands(call)
        function = call.at(cst.ensure_type(call.node, cst.Call).func)
        is_library = scopes.qualified_name(function).startswith("torch.")
        if self._is_weighted_layer(function):
            return self._meet(_items(given[:2]))
        operands = given if is_library or owner is None else [owner, *given]
        device = calls.device_argument(call) if name == "to" else expressions.argument(call, keyword="device")
        if is_library and name in self._words["meeting-operations"]:
            return self._meet(_items(given))
        if owner is not None and name in self._words["meeting-operations"]:
            return self._meet_receiver(owner, given)
        inner = [self.roots_of(each) for each in operands]
        if device is not None:
            if is_library and name in ("tensor", "as_tensor") and not (given and type(given[0].node) is cst.List):
                return frozenset()  # It may be a scalar, whose device says nothing.
            code = dotted_name(device.node) if is_library or name == "to" else ""
            return self._held(device, code, code) if code and code not in self._assigned else frozenset()
        if not (inner and (is_library or owner)) or name not in self._words["keeping"] - self._words["giving-tuples"]:
            return frozenset()
        return inner[0] & {_MOVED} if name in self._words["giving-scalars"] else inner[0]

    def _is_weighted_layer(self, callee: Site) -> bool:
        """Any other member of a network may move what it is given."""
        kinds = leaders.layer_kinds(callee)
        return bool(kinds) and kinds <= self._words["weighted-layers"]


def _operands(call: Site) -> list[Site]:
    """The arguments in their order, with a list or a tuple as one."""
    return [call.at(each.value) for each in cst.ensure_type(call.node, cst.Call).args]


def _items(values: Iterable[Site]) -> Iterator[Site]:
    for value in values:
        if isinstance(value.node, cst.List | cst.Tuple):
            yield from (value.at(each.value) for each in value.node.elements)
        else:
            yield value
