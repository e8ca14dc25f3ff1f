"""Edits that put a tensor or a layer on the right device."""

from __future__ import annotations

import re

import libcst as cst

from devlint.fixes import calls, edits
from devlint.fixes.edits import Edits
from devlint.fixes.imports import spell
from devlint.knowledge import knowledge
from devlint.syntax.nodes import descendants, dotted_name, last_name, string_value
from devlint.syntax.sites import Site
from devlint.tracer.facts import DeviceMix, DeviceUse


def redirect(use: DeviceUse, device: str) -> Edits:
    """Sends what a call places to another device."""
    if use.api.role != "places" or use.api.model == "wrapper":
        return None
    if use.api.needs_gpu:
        return calls.replace_method(use.site, f"to({device}") if use.api.name.endswith(".cuda") else None
    is_different = use.argument is not None and use.argument.text != device  # It may have been assigned again.
    return edits.replace(use.argument, device) if use.argument is not None and is_different else None


def fall_back(use: DeviceUse) -> Edits:
    """To the device of a network's input, or else to the CPU where there is no GPU."""
    leader = _forward_input(use.site)
    if leader is not None and use.index is None and not use.site.text.startswith(f"{leader}."):
        return redirect(use, f"{leader}.device")
    available = spell(use.site, "torch.cuda.is_available")
    if available is None or use.index is not None or use.is_from_device_object:
        return None
    choice = f"{edits.quoted('cuda', use.site)} if {available.text}() else {edits.quoted('cpu', use.site)}"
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
    parameters = [parameter.name.value for parameter in function.node.params.params]
    if name.startswith("self."):
        return name if "self" in parameters else None
    head = name.partition(".")[0]
    is_shadowed = head in parameters or re.search(rf"^\s*{head} *=", function.text, re.MULTILINE)
    is_global = type(home.node) is cst.Module and not edits.indentation(statement)
    return name if is_global and not is_shadowed else None


def _may_be_cpu_device(node: cst.CSTNode) -> bool:
    """The device itself, and not a network or a tensor that is sent there."""
    if type(node) is cst.IfExp:
        return _may_be_cpu_device(node.body) or _may_be_cpu_device(node.orelse)
    if type(node) is cst.BooleanOperation:
        return _may_be_cpu_device(node.left) or _may_be_cpu_device(node.right)
    if type(node) is cst.Call and last_name(node.func) == "device":
        return bool(node.args) and _may_be_cpu_device(node.args[0].value)
    return string_value(node) == "cpu"


def follow_input(made: Site, meeting: DeviceMix) -> tuple[Edits, bool]:
    """Makes a tensor where its partner is, and tells whether the name used for that is certainly a tensor there."""
    leader, is_certain = _leader(made, meeting.partner_at)
    if leader is None or type(made.node) is not cst.Call:
        return None, False
    is_certain &= not meeting.partner_may_be_number
    if last_name(made.node.func) in knowledge().words["cpu-factories"]:
        return edits.append(made, f".to({leader}.device)"), is_certain
    return calls.add_argument(made, f"device={leader}.device"), is_certain


def _leader(made: Site, partner: Site) -> tuple[str | None, bool]:
    function = made.scope
    if type(function.node) is not cst.FunctionDef:
        return None, False
    required = [each.name.value for each in function.node.params.params if each.default is None]
    is_layer = type(partner.parent) is cst.Call
    is_plain = isinstance(partner.node, cst.Name | cst.Attribute | cst.Subscript) and "(" not in partner.text
    if is_plain and partner.scope == function and not is_layer:
        name, between = partner.text, made.source.python[made.statement.start : partner.start]
        is_rebound = re.search(rf"(?<![\w.]){re.escape(name)}\b[\w, ]*(?:[-+*]?=[^=]| in )", between)
        if (made.statement == partner.statement and not made.is_within(cst.BaseComp)) or (
            name in required and not is_rebound
        ):
            return name, True
    for parameter in required:
        if parameter != "self" and re.search(rf"(?<![\w.]){parameter}\.(?:shape|size\(|dtype)", made.text):
            return parameter, True
    if leader := _forward_input(made):
        return leader, True
    # Of the attributes in a product, those of a matrix product are certainly tensors.
    factor = re.match(r"(self\.\w+) @", partner.text) if made.statement == partner.statement else None
    if factor is not None:
        return factor[1], True
    first = required[1] if function.node.name.value == "forward" and len(required) > 1 else None
    return (first if first and f"{first}[" not in function.text else None), False


def _forward_input(site: Site) -> str | None:
    """The first argument of the enclosing `forward`, if the code down to here shows that it is still a tensor."""
    function = site.scope
    if type(function.node) is not cst.FunctionDef or function.node.name.value != "forward":
        return None
    name = next((each.name.value for each in function.node.params.params[1:2] if each.default is None), None)
    before = site.source.python[function.start : site.end]
    is_shown = re.search(rf"(?<![\w.]){name}\.(?:shape|size\(|dtype|device)", before)
    return name if is_shown and not re.search(rf"\b{name} *=[^=]", before) else None


def register_buffer(assignment: Site) -> Edits:
    """Not persistent, so that existing checkpoints still load."""
    node = assignment.node
    if type(node) is not cst.Assign or len(node.targets) != 1 or type(node.targets[0].target) is not cst.Attribute:
        return None
    target, value = node.targets[0].target, assignment.at(node.value)
    if node.value.lpar or dotted_name(target.value) != "self":
        return None
    opening = f"self.register_buffer({edits.quoted(target.attr.value, assignment)}, "
    return [
        edits.splice(assignment.source, assignment.start, value.start, opening),
        *edits.surround(value, "", ", persistent=False)"),
    ]


def register_layers(assignment: Site) -> Edits:
    node = assignment.node
    if type(node) is not cst.Assign or type(node.value) is cst.Tuple:
        return None
    value = assignment.at(node.value)
    is_dictionary = isinstance(node.value, cst.Dict | cst.DictComp) or value.text.startswith("dict(")
    container = spell(assignment, "torch.nn.ModuleDict" if is_dictionary else "torch.nn.ModuleList")
    if container is None:
        return None
    if value.text in ("[]", "{}", "list()", "dict()"):
        return [*container.imports, *(edits.replace(value, f"{container.text}()") or ())]
    return [*container.imports, *edits.surround(value, f"{container.text}(", ")")]
