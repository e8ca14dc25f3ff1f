"""Whether anything that becomes of a loaded checkpoint could depend on the device that it is loaded to.

This reads the tree instead of the trace, so that it covers every branch. Any use that it does not know counts against.
"""

from __future__ import annotations

import re

import libcst as cst

from devlint.syntax.nodes import descendants, dotted_name, last_name, string_value, variables
from devlint.syntax.sites import Site

_PLAIN_KEY = re.compile(
    r"(?i)(?:^|[_ ])(?:epochs?|steps?|iter|iters|iterations?|args|opts?|config|cfg|hparams|arch|version|name|names|lr"
    r"|learning_rate|acc\d?|prec\d?|accuracy|score|fitness|pred|map|m?iou|best|date|classes|num|perf|session|mode|id|hyp)$|^best_(?!model|state|w)"
)
_RESTORERS = re.compile(r"_?load_state_dict|set_rng_state(?:_all)?")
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


def is_indifferent_to_device(load: Site) -> bool:
    return _Uses(load).is_harmless(load.node)


class _Uses:
    def __init__(self, load: Site) -> None:
        self._load = load
        self._followed: set[str] = set()
        self._scope = load.scope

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
        is_plain = _PLAIN_KEY.search(string_value(key) or "") is not None
        return (is_plain and not self._is_used_as_object(entry)) or self.is_harmless(entry)

    def _is_used_as_object(self, entry: cst.CSTNode) -> bool:
        """An entry with a plain name that is called or multiplied as a matrix is no plain value."""
        parent = self._parent(entry)
        return type(parent) is cst.Call or type(getattr(parent, "operator", None)) is cst.MatrixMultiply

    def _is_harmless_argument(self, argument: cst.Arg) -> bool:
        call = self._parent(argument)
        if type(call) is not cst.Call:
            return False
        name = last_name(call.func)
        if _RESTORERS.fullmatch(name):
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
            # A whole network would leave its plain tensor attributes behind.
            return self.is_harmless(result) or (_names_device(result) and self._is_tensor(result))
        if name in _SAME_DATA:
            return self.is_harmless(result)
        return name in _CPU_RESULTS or name == "update"

    def _is_tensor(self, node: cst.CSTNode) -> bool:
        parent = self._parent(node)
        if type(parent) is cst.Assign and type(name := parent.targets[0].target) is cst.Name:
            reads = [read for read in variables(self._scope.node) if read.value == name.value and read is not name]
            return any(self._shows_tensor(read) for read in reads)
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
        """`for name in state: ... state[name]`."""
        container, key = self._load.at(loop.iter).text, dotted_name(loop.target)
        return bool(key) and f"{container}[{key}]" in self._scope.text

    def _is_harmless_target(self, target: cst.CSTNode) -> bool:
        while type(target) is cst.Subscript:
            target = target.value
        if type(target) is not cst.Name:
            return False
        if target.value in self._followed:
            return True
        self._followed.add(target.value)
        reads = [name for name in variables(self._scope.node) if name.value == target.value]
        return not self._is_visible_elsewhere(target.value) and all(map(self._is_harmless_read, reads))

    def _is_harmless_read(self, name: cst.Name) -> bool:
        ancestors = self._load.at(name).ancestors()
        holder = next(node for node in ancestors if not isinstance(node, cst.Element | cst.Tuple))
        is_bound_here = isinstance(holder, cst.For | cst.CompFor) and name in descendants(holder.target)
        return is_bound_here or isinstance(holder, cst.AssignTarget | cst.Del) or self.is_harmless(name)

    def _is_visible_elsewhere(self, name: str) -> bool:
        """As a global that is read by functions or by other cells, which are not in this tree."""
        if type(self._scope.node) is cst.FunctionDef:
            return False  # A parameter or a `global` is among the reads, and is no harmless one.
        if name.isupper():
            return True  # A constant is there to be imported.
        outside = "\n".join(_outside(self._scope))
        return type(self._scope.node) is not cst.Module or re.search(rf"(?<![\w./\"']){name}\b", outside) is not None


def _outside(module: Site) -> list[str]:
    """The text of the functions and cells that may read a module's variable."""
    others = [
        Site(fragment, fragment.module)
        for fragment in module.fragment.file.fragments
        if fragment is not module.fragment
    ]
    functions = [module.at(node) for node in descendants(module.node) if type(node) is cst.FunctionDef]
    return [site.text for site in (*others, *functions)]


def _names_device(move: cst.Call) -> bool:
    if last_name(move.func) == "cuda":
        return True
    words = [last_name(arg.value) or string_value(arg.value) or "" for arg in move.args[:1]]
    return any(re.search(r"(?i)dev|cuda|cpu|gpu|rank", word) for word in words)
