"""Whether a program could notice that its checkpoint is loaded to the CPU instead of a GPU.

The loaded value is followed through the tree, so that every branch is covered, and into the functions that the tracer
saw it passed to. A use is *harmless* if it works the same on any device, as `net.load_state_dict(saved)` does. A use
that is not listed here is not harmless, and neither is storing the value where other code can find it.
"""

from __future__ import annotations

from functools import cache

import libcst as cst

from devlint.fixes.proposal import Proof
from devlint.fixes.safety import order
from devlint.knowledge import guesses
from devlint.syntax import contents, expressions, functions, scopes
from devlint.syntax.nodes import descendants, dotted_name, is_same_code, last_name, string_value, variables
from devlint.syntax.sites import Site
from devlint.tracer.facts import DeviceUse, SavedEntry, UnmappedLoad
from devlint.tracer.libraries.objects import Network, Tensor
from devlint.tracer.logic.items import Items, latest
from devlint.tracer.logic.values import Symbol, Value, alternatives
from devlint.tracer.python.objects import Mapping
from devlint.tracer.trace import Trace

_DEEPEST_CONTAINER = 4
_LOCAL_ROLES = {"assignment", "loop", "deletion", "parameter"}
_MAKING_CONTAINERS = {"dict", "list", "OrderedDict", "defaultdict", "copy", "deepcopy", "load", "state_dict"}
_HARMLESS_STATEMENTS = (cst.Expr, cst.Del, cst.If, cst.Assert, cst.AssignTarget)


class CheckpointUses:
    """Keep one for a trace: it remembers each variable's verdict, so that many loads do not each follow all uses."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._words = trace.known.words
        self.generator_restorers = {
            api.name.rpartition(".")[2] for api in trace.known.apis.values() if api.model == "restore-rng"
        }
        saved = trace.including_unreachable(SavedEntry)
        self._tensor_keys = {entry.key for entry in saved if _holds_tensor(entry.value, _DEEPEST_CONTAINER)}
        self._verdicts: dict[scopes.Identifier, bool] = {}
        self._restorers_are_harmless: dict[str, bool] = {}
        self._following: set[scopes.Identifier] = set()
        self._is_read_as_tensor = cache(self._find_tensor_read)
        self._is_read_in_computation = cache(self._find_computation)
        self._is_own_container = cache(_is_own_container)

    def proof(self, load: UnmappedLoad, *, is_forwarded: bool) -> Proof | None:
        """`is_forwarded`: the location will be a caller's, which may be a GPU."""
        if is_forwarded and not contents.called_names(load.site.scope).isdisjoint(self.needing_cpu):
            return None
        # Restoring to a GPU starts the driver. Without that, a write that is ignored today would take effect.
        if order.is_mask_written_after(self._trace, load):
            return None
        self._following = set()
        if not self._is_harmless(load.site):
            return None
        self._verdicts |= dict.fromkeys(self._following, True)
        return Proof.FOR_ANY_CONTEXT

    @property
    def needing_cpu(self) -> set[str]:
        """The last names of the calls that fail on a GPU's tensor."""
        return {"numpy", *self.generator_restorers}

    def _is_harmless(self, value: Site) -> bool:
        """`value` is the checkpoint, a part of it, or a container of its parts."""
        parent = value.parent
        if parent is None:
            return False
        outer = value.at(parent)
        if type(parent) is cst.Arg:
            return self._is_harmless_argument(value, parent)
        if type(parent) is cst.Subscript:
            key = getattr(parent.slice[0].slice, "value", parent)
            return self._has_plain_index(outer, parent) and self._is_harmless_entry(outer, key)
        if type(parent) is cst.Attribute:
            return self._is_harmless_attribute(outer, parent.attr.value)
        if isinstance(parent, cst.Assign | cst.AnnAssign):
            return all(map(self._is_harmless_target, expressions.assignment_targets(value)))
        if isinstance(parent, cst.For | cst.CompFor) and parent.iter is value.node:
            return self._is_harmless_loop(value, parent)
        if isinstance(parent, cst.IfExp) and parent.test is value.node:
            return True
        if isinstance(parent, cst.IfExp | cst.BooleanOperation | cst.BaseSimpleComp | cst.DictComp):
            return self._is_harmless(outer)
        if isinstance(parent, cst.Element | cst.DictElement | cst.StarredDictElement):
            return outer.parent is not None and self._is_harmless(value.at(outer.parent))
        if isinstance(parent, cst.Comparison | cst.ComparisonTarget):
            tests = parent.comparisons if isinstance(parent, cst.Comparison) else [parent]
            return all(isinstance(test.operator, cst.Is | cst.IsNot | cst.In | cst.NotIn) for test in tests)
        if type(parent) is cst.FormattedStringExpression:
            return bool(parent.format_spec)  # That takes a number. A tensor's own text names its device.
        is_negated = type(parent) is cst.UnaryOperation and type(parent.operator) is cst.Not
        return is_negated or isinstance(parent, _HARMLESS_STATEMENTS)

    def _has_plain_index(self, entry: Site, node: cst.Subscript) -> bool:
        """A GPU's tensor cannot index one on the CPU. What yields a state, or is assigned to, is no tensor."""
        call = entry.at(entry.parent).parent if type(entry.parent) is cst.Arg else None
        is_state = call is not None and expressions.called_name(entry.at(call)) in self._words["weight-restorers"]
        indices = (entry.at(each.slice.value) for each in node.slice if type(each.slice) is cst.Index)
        return is_state or isinstance(entry.parent, cst.AssignTarget | cst.Del) or all(map(_is_no_tensor, indices))

    def _is_harmless_entry(self, entry: Site, key: cst.CSTNode) -> bool:
        return self._is_plain(entry, key) or self._is_harmless(entry)

    def is_plain_entry(self, entry: Site) -> bool:
        """Such as `saved["epoch"]`, which holds no tensor."""
        node = entry.node
        return type(node) is cst.Subscript and self._is_plain(entry, getattr(node.slice[0].slice, "value", node))

    def _is_plain(self, entry: Site, key: cst.CSTNode) -> bool:
        name = string_value(key) or ""
        stem = name.rstrip("0123456789")
        is_plain = (
            guesses.PLAIN_ENTRY.ends(stem) or guesses.PLAIN_KEY.is_whole(stem)
        ) and name not in self._tensor_keys
        return is_plain and not self._is_used_as_tensor(entry)

    def _is_used_as_tensor(self, value: Site) -> bool:
        """Itself, or through the variable that it is assigned to."""
        return self._shows_tensor(value) or any(self._is_read_as_tensor(each) for each in _assigned_to(value))

    def _find_tensor_read(self, variable: scopes.Identifier) -> bool:
        return any(map(self._shows_tensor, variable.reads))

    def _shows_tensor(self, value: Site) -> bool:
        is_matrix = type(getattr(value.parent, "operator", None)) is cst.MatrixMultiply
        is_input = any(map(_takes_tensors, _calls_given(value)))
        has_member = expressions.member_read(value) in self._words["tensor-uses"]
        return is_matrix or is_input or has_member or expressions.is_called(value)

    def _is_harmless_argument(self, value: Site, argument: cst.Arg) -> bool:
        call = value.at(argument).parent
        if type(call) is not cst.Call:
            return False
        if parameters := self._trace.parameters_given.get(value):
            return all(map(self._is_harmless_target, parameters))
        name, owner = last_name(call.func), expressions.receiver(value.at(call))
        if name in self.generator_restorers:
            return True
        if name in self._words["weight-restorers"]:
            return _copies_weights(call) and self._are_own_restorers_harmless(value.at(call), name)
        if name in ("update", "append", "copy_") and owner is not None:
            return name == "copy_" or self._is_harmless_target(owner)
        function = scopes.qualified_name(value.at(call.func))
        if function in self._words["container-makers"]:
            return self._is_harmless(value.at(call))
        asks_for_gpu = any(last_name(node) == "cuda" for node in descendants(call))  # `torch.cuda.FloatTensor`
        return function in self._words["inspectors"] and not asks_for_gpu

    def _are_own_restorers_harmless(self, call: Site, name: str) -> bool:
        """A receiver that is not known may be of any class with such a method, here or in an imported file."""
        if call in self._trace.calls_on_known_objects:
            return True
        if name not in self._restorers_are_harmless:
            self._restorers_are_harmless[name] = True  # They usually end in calling their base class's.
            states = (functions.parameter(method, 1) for method in self._trace.methods_named(name))
            self._restorers_are_harmless[name] = all(state and self._is_harmless_target(state) for state in states)
        return self._restorers_are_harmless[name]

    def _is_harmless_attribute(self, attribute: Site, name: str) -> bool:
        result = attribute.at(attribute.parent) if attribute.parent and expressions.is_called(attribute) else attribute
        if name in ("get", "pop") and (key := expressions.argument(result, 0)):
            return self._is_harmless_entry(result, key.node)
        if name in ("to", "cuda") and result != attribute:
            # A tensor's move makes up for the load. A network's does not: its plain tensor attributes stay behind.
            kinds = {use.kind for use in self._trace.at(result) if type(use) is DeviceUse}
            is_move = name == "cuda" or bool(kinds - {None})
            return (is_move and self._is_tensor(result)) or self._is_harmless(result)
        if name in self._words["same-data"]:
            return self._is_harmless(result)
        return name in self._words["device-blind"]

    def _is_tensor(self, value: Site) -> bool:
        """As opposed to a network, which is called and has no arithmetic."""
        return self._is_computed_with(value) or any(self._is_read_in_computation(each) for each in _assigned_to(value))

    def _find_computation(self, variable: scopes.Identifier) -> bool:
        return any(map(self._is_computed_with, variable.reads))

    def _is_computed_with(self, value: Site) -> bool:
        return type(value.parent) is cst.BinaryOperation or expressions.member_read(value) in self._words["tensor-uses"]

    def _is_harmless_loop(self, iterable: Site, loop: cst.For | cst.CompFor) -> bool:
        target = iterable.at(loop.target)
        if expressions.called_name(iterable) == "items" and type(loop.target) is cst.Tuple:
            return len(loop.target.elements) == 2 and self._is_harmless_target(target.at(loop.target.elements[1].value))
        return _is_key(target, loop.iter) or self._is_harmless_target(target)

    def _is_harmless_target(self, target: Site) -> bool:
        node = target.node
        while type(node) is cst.Subscript:
            node = node.value
        if type(node) is not cst.Name:
            return False
        variable = scopes.lookup(target.at(node), node.value)
        is_container = node is not target.node or type(target.parent) is cst.Attribute
        if is_container and not self._is_own_container(variable):
            return False
        if variable in self._verdicts or variable in self._following:
            return self._verdicts.get(variable, True)
        self._following.add(variable)
        if self._is_private(variable, target.at(node)) and all(map(self._is_harmless, variable.reads)):
            return True
        self._verdicts[variable] = False
        return False

    def _is_private(self, variable: scopes.Identifier, name: Site) -> bool:
        """Whether its reads in this file are all that it has. An entry point that imports a global tells otherwise."""
        if not variable.roles or not variable.roles <= _LOCAL_ROLES:
            return False
        if variable.scope is not None:
            return type(variable.scope.node) is not cst.ClassDef
        path = name.source.path
        return path == self._trace.source.path or not self._trace.refers_to(path, dotted_name(name.node))


def _assigned_to(value: Site) -> list[scopes.Identifier]:
    targets = expressions.assignment_targets(value) if isinstance(value.parent, cst.Assign | cst.AnnAssign) else []
    return [scopes.lookup(target, dotted_name(target.node)) for target in targets if dotted_name(target.node)]


def _copies_weights(call: cst.Call) -> bool:
    """With `assign=True` the network keeps the very tensors."""
    assigns = (arg for at, arg in enumerate(call.args) if at > 1 or arg.star or dotted_name(arg.keyword) == "assign")
    return all(dotted_name(arg.value) == "False" for arg in assigns)


def _is_key(target: Site, iterable: cst.CSTNode) -> bool:
    """Whether a loop goes over a dictionary's keys, as in `for name in state: ... state[name]`."""
    entries = (read.enclosing(cst.Subscript) for read in scopes.reads_of(target) if type(read.parent) is cst.Index)
    return any(entry is not None and is_same_code(entry.value, iterable) for entry in entries)


def _is_own_container(variable: scopes.Identifier, seen: frozenset[scopes.Identifier] = frozenset()) -> bool:
    """What is put into a parameter, or into another name for some object, can be read where that object came from."""
    values = [expressions.assigned_value(each.site) for each in variable.bindings if each.role != "deletion"]
    return variable in seen or (bool(values) and all(each and _is_new(each, seen | {variable}) for each in values))


def _is_new(value: Site, seen: frozenset[scopes.Identifier]) -> bool:
    """Whether this expression makes the container, or takes it from one that its function made."""
    node, name, owner = value.node, expressions.called_name(value), expressions.receiver(value)
    if type(node) is cst.Name:
        return _is_own_container(scopes.lookup(value, node.value), seen)
    if type(node) is cst.IfExp:
        return _is_new(value.at(node.body), seen) and _is_new(value.at(node.orelse), seen)
    if type(node) is cst.Subscript:
        return _is_new(value.at(node.value), seen)
    if owner is not None and name in ("get", "pop"):
        return _is_new(owner, seen)
    return isinstance(node, cst.Dict | cst.List | cst.BaseComp) or name in _MAKING_CONTAINERS


def _is_no_tensor(index: Site) -> bool:
    """A literal, something built with a string, or the variable of a loop over keys or numbers."""
    if any(map(expressions.is_string, expressions.parts(index))) and type(index.node) is not cst.Subscript:
        return type(index.node) is not cst.Call or hasattr(str, expressions.called_name(index))
    names = [index.at(name) for name in variables(index.node)]
    return all(_is_key_or_number(name) for name in names if dotted_name(name.node) not in ("None", "len"))


def _is_key_or_number(name: Site) -> bool:
    bindings = scopes.lookup(name, dotted_name(name.node)).bindings
    return bool(bindings) and all(each.role == "loop" and _goes_over_keys_or_numbers(each.site) for each in bindings)


def _goes_over_keys_or_numbers(target: Site) -> bool:
    loop = next(node for node in target.ancestors() if isinstance(node, cst.For | cst.CompFor))
    calls = {last_name(node.func) for node in descendants(loop.iter) if type(node) is cst.Call}
    is_listed = isinstance(loop.iter, cst.List | cst.Tuple) or _is_key(target, loop.iter)
    return is_listed or not calls.isdisjoint(("keys", "items", "range", "state_dict", "named_parameters"))


def _calls_given(value: Site) -> list[Site]:
    """The call of which it is a positional argument, alone or in a list."""
    node = value.parent
    if type(node) is cst.Element and (display := value.at(node).parent) is not None:
        node = value.at(display).parent
    call = value.at(node).parent if type(node) is cst.Arg and node.keyword is None else None
    return [value.at(call)] if type(call) is cst.Call else []


def _takes_tensors(call: Site) -> bool:
    """One of torch's functions, or a variable that is called, as a network is."""
    function = call.at(cst.ensure_type(call.node, cst.Call).func)
    roles = scopes.lookup(function, dotted_name(function.node)).roles if dotted_name(function.node) else frozenset()
    package, _, name = scopes.qualified_name(function).partition(".")
    return (package == "torch" and name.islower() and "optim" not in name) or bool(roles & {"assignment", "parameter"})


def _holds_tensor(value: Value, depth: int) -> bool:
    for _, option in alternatives(latest(value)):
        if isinstance(option, Tensor | Network) or (isinstance(option, Symbol) and option.is_tensor):
            return True
        inner = [item.value for item in option.known] if type(option) is Items else []
        inner += option.fields.values() if type(option) is Mapping else ()
        if depth and any(_holds_tensor(each, depth - 1) for each in inner):
            return True
    return False
