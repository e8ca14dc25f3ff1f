"""Edits that put a tensor or a layer on the right device."""

from __future__ import annotations

import libcst as cst

from devlint.fixes import calls, edits, layout
from devlint.fixes.edits import Edits
from devlint.fixes.imports import spell
from devlint.knowledge import Knowledge
from devlint.syntax import expressions, functions, scopes
from devlint.syntax.nodes import descendants, dotted_name, last_name, string_value, variables
from devlint.syntax.sites import Site
from devlint.tracer.facts import DeviceUse

_SHAPE_MEMBERS = ("shape", "size", "dtype")


def redirect(use: DeviceUse, device: str) -> Edits:
    """Makes a call such as `x.cuda()` or `x.to("cuda")` use this device instead."""
    if use.api.role != "places" or use.api.model == "wrapper":
        return None
    if use.api.needs_gpu:
        return calls.replace_method(use.site, "to", device) if use.api.name.endswith(".cuda") else None
    if use.argument is None or dotted_name(use.argument.node) == device:
        return None  # The variable is already used here, but has been given another value.
    return edits.replace(use.argument, device)


def fall_back(use: DeviceUse) -> Edits:
    """Makes a call use the device of the network's input, or else the CPU where there is no GPU."""
    leader = _forward_input(use.site)
    moves_leader = any(dotted_name(link.node) == leader for link in expressions.chain_links(use.site))
    if leader is not None and use.index is None and not moves_leader:
        return redirect(use, f"{leader}.device")
    available = spell(use.site, "torch.cuda.is_available")
    if available is None or use.index is not None or use.is_from_device_object:
        return None
    choice = f"{layout.quoted('cuda', use.site)} if {available.text}() else {layout.quoted('cpu', use.site)}"
    redirected = redirect(use, choice)
    return redirected and [*available.imports, *redirected]


def tensor_tested_for_gpu(site: Site) -> str | None:
    """The `x` of an `if x.is_cuda` around this code."""
    inner = site.node
    for outer in site.ancestors():
        if isinstance(outer, cst.If | cst.IfExp) and outer.body is inner and last_name(outer.test) == "is_cuda":
            return dotted_name(outer.test).removesuffix(".is_cuda") if "." in dotted_name(outer.test) else None
        inner = outer
    return None


def fallback_variable(test: Site, wanted_at: Site) -> str | None:
    """The variable in which a test for a GPU leaves the device, if it can be read from here."""
    statement = test.statement
    assignments = [node for node in descendants(statement.node) if type(node) is cst.Assign]
    names = {dotted_name(node.targets[0].target) for node in assignments if _may_be_cpu_device(node.value)} - {""}
    if len(names) != 1:
        return None
    name, home = names.pop(), statement.scope
    if home == wanted_at.scope:
        return name if statement.end <= wanted_at.start and wanted_at.statement != statement else None
    function = wanted_at.scope
    if type(function.node) is not cst.FunctionDef:
        return None
    head, _, attribute = name.partition(".")
    if attribute and head == functions.self_name(home):
        own = functions.self_name(function)
        return f"{own}.{attribute}" if own else None
    is_global = any(node in statement.fragment.body for node in (statement.node, statement.parent))
    is_shadowed = scopes.lookup(wanted_at, head).scope is not None
    return name if is_global and type(home.node) is cst.Module and not is_shadowed else None


def _may_be_cpu_device(node: cst.CSTNode) -> bool:
    """The device itself, and not a network or a tensor that is sent there."""
    if type(node) is cst.IfExp:
        return _may_be_cpu_device(node.body) or _may_be_cpu_device(node.orelse)
    if type(node) is cst.BooleanOperation:
        return _may_be_cpu_device(node.left) or _may_be_cpu_device(node.right)
    if type(node) is cst.Call and last_name(node.func) == "device":
        return bool(node.args) and _may_be_cpu_device(node.args[0].value)
    return string_value(node) == "cpu"


def follow(made: Site, leader: str, known: Knowledge) -> Edits:
    """Makes a CPU tensor on the device of another."""
    if type(made.node) is not cst.Call:
        return None
    if last_name(made.node.func) in known.words["cpu-factories"]:
        return edits.append(made, f".to({leader}.device)")
    return calls.add_argument(made, f"device={leader}.device")


def leader_of(made: Site, partner: Site) -> str | None:
    """An expression for the partner's device that can be read where the CPU tensor is made, or a likely stand-in."""
    function = made.scope
    if type(function.node) is not cst.FunctionDef:
        return None
    required, is_same_statement = functions.required_parameters(function), made.statement == partner.statement
    if partner.scope == function:
        if _is_plain(partner) and is_same_statement and not made.is_within(cst.BaseComp):
            return layout.on_one_line(partner)
        name = expressions.receiver_name(partner)
        if name in required and not scopes.is_rebound_between(partner, name, made.statement.start, partner.start):
            return name
    measured = {name.value for name in variables(made.node) if expressions.member_read(made.at(name)) in _SHAPE_MEMBERS}
    leader = next((name for name in required if name in measured), None) or _forward_input(made)
    if leader := leader or (_matrix_factor(partner) if is_same_statement else None):
        return leader
    first = _first_input(function)
    is_container = first is not None and any(map(expressions.subscripted, scopes.lookup(made, first).reads))
    return None if is_container else first


def _is_plain(partner: Site) -> bool:
    """A variable, an attribute or an entry that can be read twice, and is no layer."""
    is_reference = isinstance(partner.node, cst.Name | cst.Attribute | cst.Subscript)
    has_call = any(type(node) is cst.Call for node in descendants(partner.node))
    return is_reference and not has_call and not expressions.is_called(partner)


def _matrix_factor(product: Site) -> str | None:
    """The `self.weight` of `self.weight @ x + ...`. Unlike the operand of `*`, that of `@` cannot be a number."""
    node, own = product.node, functions.self_name(product.scope)
    while type(node) is cst.BinaryOperation:
        is_own = type(node.left) is cst.Attribute and own and dotted_name(node.left.value) == own
        if is_own and type(node.operator) is cst.MatrixMultiply:
            return dotted_name(node.left)
        node = node.left
    return None


def _first_input(function: Site) -> str | None:
    is_forward = functions.function_name(function) == "forward"
    return next(iter(functions.required_parameters(function)), None) if is_forward else None


def _forward_input(site: Site) -> str | None:
    """The first argument of the enclosing `forward`, if the code down to here shows that it is still a tensor."""
    function = site.scope
    name = _first_input(function)
    if name is None:
        return None
    given = scopes.lookup(site, name)
    members = map(expressions.member_read, given.reads_between(function.start, site.end))
    is_rebound = any(each.role not in ("parameter", "update") for each in given.bindings_between(0, site.end))
    is_shown = given.is_parameter and any(member in (*_SHAPE_MEMBERS, "device") for member in members)
    return name if is_shown and not is_rebound else None


def register_buffer(assignment: Site) -> Edits:
    """Turns `self.x = tensor` into a buffer. It is not persistent, so that existing checkpoints still load."""
    node = assignment.node
    if type(node) is not cst.Assign or len(node.targets) != 1 or type(node.targets[0].target) is not cst.Attribute:
        return None
    target, source = node.targets[0].target, assignment.source
    own = functions.self_name(assignment.scope)
    start, end = layout.extent_with_parentheses(assignment.at(node.value))
    if not own or dotted_name(target.value) != own or "#" in source.text[assignment.start : start]:
        return None
    opening = f"{own}.register_buffer({layout.quoted(target.attr.value, assignment)}, "
    return [
        edits.splice(source, assignment.start, start, opening),
        edits.splice(source, end, end, ", persistent=False)"),
    ]


def register_layers(assignment: Site) -> Edits:
    node = assignment.node
    if type(node) is not cst.Assign or type(node.value) is cst.Tuple:
        return None
    value = assignment.at(node.value)
    is_dictionary = isinstance(node.value, cst.Dict | cst.DictComp) or expressions.called_name(value) == "dict"
    container = spell(assignment, "torch.nn.ModuleDict" if is_dictionary else "torch.nn.ModuleList")
    if container is None:
        return None
    if _is_empty(node.value):
        return [*container.imports, *edits.replace(value, f"{container.text}()")]
    return [*container.imports, *edits.surround(value, f"{container.text}(", ")")]


def _is_empty(container: cst.CSTNode) -> bool:
    if isinstance(container, cst.List | cst.Dict):
        return not container.elements
    return type(container) is cst.Call and dotted_name(container.func) in ("list", "dict") and not container.args
