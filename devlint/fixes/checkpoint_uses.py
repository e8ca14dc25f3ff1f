"""Whether a program could notice that its checkpoint is loaded to the CPU instead of a GPU.

This follows the loaded value through the tree instead of the trace, so that it covers every branch. A use is *harmless*
if it works the same on any device, as `net.load_state_dict(saved)` does. A use that is not listed here is not harmless.
"""

from __future__ import annotations

import libcst as cst

from devlint.fixes import calls
from devlint.knowledge import Knowledge, guesses
from devlint.syntax import expressions, scopes
from devlint.syntax.memo import once_per_site
from devlint.syntax.nodes import dotted_name, is_same_code, last_name, string_value
from devlint.syntax.sites import Site

_INSPECTORS = {"len", "isinstance", "type", "hasattr", "print", "int", "float", "bool", "str"}
_CONTAINERS = {"dict", "list", "OrderedDict", "deepcopy", "copy", "tuple", "sorted"}
_CPU_RESULTS = {
    "keys",
    "shape",
    "size",
    "dim",
    "ndim",
    "dtype",
    "numel",
    "cpu",
    "numpy",
    "item",
    "tolist",
    "startswith",
}
_SAME_DATA = {
    "get",
    "pop",
    "items",
    "values",
    "copy",
    "state_dict",
    "float",
    "half",
    "detach",
    "clone",
    "data",
    "module",
}
_TENSOR_SIGNS = {
    "shape",
    "size",
    "view",
    "reshape",
    "unsqueeze",
    "squeeze",
    "permute",
    "mean",
    "sum",
    "T",
    "t",
    "expand",
}
_LOGGERS = {"format", "info", "debug", "warning", "log"}


def is_indifferent_to_device(load: Site, known: Knowledge) -> bool:
    uses = _Uses(load, known)
    is_harmless = uses.is_harmless(load.node)
    if is_harmless:
        _verdicts(load.scope).update(dict.fromkeys(uses.followed, True))
    return is_harmless


def generator_restorers(known: Knowledge) -> set[str]:
    """The last names of the functions that restore a random-number generator's state."""
    return {api.name.rpartition(".")[2] for api in known.apis.values() if api.model == "restore-rng"}


@once_per_site
def _verdicts(scope: Site) -> dict[scopes.Identifier, bool]:
    """Whether each variable's uses are harmless, so that many loads into one variable do not each follow them all."""
    return {}


class _Uses:
    def __init__(self, load: Site, known: Knowledge) -> None:
        self._load = load
        self._restorers = {"load_state_dict", "_load_state_dict", *generator_restorers(known)}
        self._scope = load.scope
        self.followed: set[scopes.Identifier] = set()

    def _parent(self, node: cst.CSTNode) -> cst.CSTNode | None:
        return self._load.at(node).parent

    def is_harmless(self, node: cst.CSTNode) -> bool:
        """`node` evaluates to the checkpoint, a part of it, or a container of its parts."""
        parent = self._parent(node)
        if type(parent) is cst.Arg:
            return self._is_harmless_argument(parent)
        if type(parent) is cst.Subscript:
            return self._is_harmless_entry(parent, getattr(parent.slice[0].slice, "value", parent))
        if type(parent) is cst.Attribute:
            return self._is_harmless_attribute(parent)
        if type(parent) is cst.Assign:
            return all(self._is_harmless_target(target.target) for target in parent.targets)
        if type(parent) is cst.AnnAssign:
            return self._is_harmless_target(parent.target)
        if isinstance(parent, cst.For | cst.CompFor) and parent.iter is node:
            return self._is_harmless_loop(parent, node)
        if isinstance(parent, cst.IfExp) and parent.test is node:
            return True
        if isinstance(parent, cst.IfExp | cst.BooleanOperation | cst.BaseSimpleComp | cst.DictComp):
            return self.is_harmless(parent)
        if isinstance(parent, cst.Element | cst.DictElement | cst.StarredDictElement):
            display = self._parent(parent)
            return display is not None and self.is_harmless(display)
        if isinstance(parent, cst.Comparison | cst.ComparisonTarget):
            tests = parent.comparisons if isinstance(parent, cst.Comparison) else [parent]
            return all(isinstance(test.operator, cst.Is | cst.IsNot | cst.In | cst.NotIn) for test in tests)
        harmless = (cst.Expr, cst.Del, cst.If, cst.Assert, cst.AssignTarget, cst.FormattedStringExpression)
        return isinstance(parent, harmless) or (type(parent) is cst.UnaryOperation and type(parent.operator) is cst.Not)

    def _is_harmless_entry(self, entry: cst.CSTNode, key: cst.CSTNode) -> bool:
        is_plain = guesses.PLAIN_ENTRY.ends((string_value(key) or "").rstrip("0123456789"))
        return (is_plain and not self._is_used_as_object(entry)) or self.is_harmless(entry)

    def _is_used_as_object(self, entry: cst.CSTNode) -> bool:
        """Whatever its key suggests, an entry that is called, reshaped or multiplied as a matrix is no plain value."""
        parent = self._parent(entry)
        is_matrix = type(getattr(parent, "operator", None)) is cst.MatrixMultiply
        return type(parent) is cst.Call or is_matrix or expressions.member_read(self._load.at(entry)) in _TENSOR_SIGNS

    def _is_harmless_argument(self, argument: cst.Arg) -> bool:
        call = self._parent(argument)
        if type(call) is not cst.Call:
            return False
        name = last_name(call.func)
        if name in self._restorers:
            assigns = [
                arg for n, arg in enumerate(call.args) if n > 1 or arg.star or dotted_name(arg.keyword) == "assign"
            ]
            return all(dotted_name(arg.value) == "False" for arg in assigns)
        if name in ("update", "append", "copy_") and type(call.func) is cst.Attribute:
            return name == "copy_" or self._is_harmless_target(call.func.value)
        if name in _CONTAINERS:
            return self.is_harmless(call)
        return name in (_INSPECTORS if type(call.func) is cst.Name else _LOGGERS - {"log"})

    def _is_harmless_attribute(self, attribute: cst.Attribute) -> bool:
        name, parent = attribute.attr.value, self._parent(attribute)
        result = parent if type(parent) is cst.Call else attribute
        if name in ("get", "pop") and type(result) is cst.Call and result.args:
            return self._is_harmless_entry(result, result.args[0].value)
        if name in ("to", "cuda") and type(result) is cst.Call:
            # A tensor's move makes up for the load. A network's does not: its plain tensor attributes stay behind.
            is_move = name == "cuda" or calls.device_argument(self._load.at(result)) is not None
            return (is_move and self._is_tensor(result)) or self.is_harmless(result)
        if name in _SAME_DATA:
            return self.is_harmless(result)
        return name in _CPU_RESULTS or name == "update"

    def _is_tensor(self, node: cst.CSTNode) -> bool:
        parent = self._parent(node)
        if type(parent) is cst.Assign and type(name := parent.targets[0].target) is cst.Name:
            reads = scopes.lookup(self._load.at(name), name.value).reads
            return any(self._shows_tensor(read.node) for read in reads if read.scope == self._scope)
        return self._shows_tensor(node)

    def _shows_tensor(self, node: cst.CSTNode) -> bool:
        parent = self._parent(node)
        is_sign = type(parent) is cst.Attribute and parent.attr.value in _TENSOR_SIGNS
        return is_sign or type(parent) is cst.BinaryOperation

    def _is_harmless_loop(self, loop: cst.For | cst.CompFor, iterable: cst.CSTNode) -> bool:
        is_items = type(iterable) is cst.Call and last_name(iterable.func) == "items"
        if is_items and type(loop.target) is cst.Tuple and len(loop.target.elements) == 2:
            return self._is_harmless_target(loop.target.elements[1].value)
        return self._is_key(loop) or self._is_harmless_target(loop.target)

    def _is_key(self, loop: cst.For | cst.CompFor) -> bool:
        """Whether the loop goes over a dictionary's keys, as in `for name in state: ... state[name]`."""
        for read in scopes.reads_of(self._load.at(loop.target)):
            entry = read.enclosing(cst.Subscript) if type(read.parent) is cst.Index else None
            if entry is not None and is_same_code(entry.value, loop.iter):
                return True
        return False

    def _is_harmless_target(self, target: cst.CSTNode) -> bool:
        while type(target) is cst.Subscript:
            target = target.value
        if type(target) is not cst.Name:
            return False
        variable, verdicts = scopes.lookup(self._load.at(target), target.value), _verdicts(self._scope)
        if variable in verdicts or variable in self.followed:
            return verdicts.get(variable, True)
        self.followed.add(variable)
        if self._is_private(variable, target.value) and all(self.is_harmless(read.node) for read in variable.reads):
            return True
        verdicts[variable] = False
        return False

    def _is_private(self, variable: scopes.Identifier, name: str) -> bool:
        """Whether only the code that loads the checkpoint can see what the variable holds."""
        if variable.scope is None:
            is_here = type(self._scope.node) is cst.Module and all(read.scope == self._scope for read in variable.reads)
            is_own = is_here and not guesses.is_constant(name)
        elif isinstance(variable.scope.node, cst.BaseComp):
            is_own = True
        else:
            is_own = variable.scope == self._scope and type(self._scope.node) is cst.FunctionDef
        return is_own and bool(variable.roles) and variable.roles <= {"assignment", "loop", "deletion"}
