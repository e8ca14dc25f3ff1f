"""Edits that put a tensor or a layer on the right device."""

from __future__ import annotations

from collections.abc import Collection

import libcst as cst

from devlint.fixes import attributes, calls, containers, edits, layout, leaders
from devlint.fixes.edits import Edits
from devlint.fixes.imports import spell
from devlint.knowledge import Knowledge
from devlint.syntax import expressions, functions, scopes
from devlint.syntax.nodes import descendants, dotted_name, last_name, string_value, variables
from devlint.syntax.sites import Site
from devlint.tracer.facts import DeviceUse
from devlint.tracer.trace import Trace

_SHAPE_MEMBERS = ("shape", "size", "dtype")


def redirect(use: DeviceUse, device: str) -> Edits:
    """Makes a call such as `x.cuda()` or `x.to("cuda")` use this device instead."""
    if use.api.role != "places" or use.api.model == "wrapper":
        return None
    if use.api.needs_gpu:
        return calls.replace_method(use.site, "to", device) if use.api.name.endswith(".cuda") else None
    if use.argument is None or dotted_name(use.argument.node) == device:
        return None  # The variable is already used here, but has been given another value.
    # A library that is built on torch may refuse a `torch.device`, as safetensors does.
    needs_string = use.api.framework == "torch" and not use.api.name.startswith("torch.")
    return edits.replace(use.argument, f"str({device})" if needs_string else device)


def tensor_tested_for_gpu(site: Site) -> str | None:
    """The `x` of an `if x.is_cuda` around this code, while it is still the one that was tested."""
    inner = site.node
    for outer in site.ancestors():
        if isinstance(outer, cst.If | cst.IfExp) and outer.body is inner and last_name(outer.test) == "is_cuda":
            name, test = dotted_name(outer.test).rpartition(".")[0], site.at(outer.test)
            return name if name and not scopes.is_rebound_between(site, name, test.end, site.statement.start) else None
        inner = outer
    return None


def make_on(made: Site, device: str, known: Knowledge) -> Edits:
    """For a factory's call that names no device."""
    if type(made.node) is not cst.Call:
        return None
    if is_bound_to_host(made, known):
        return moved_once_made(made, device)
    return calls.add_argument(made, f"device={device}")


def is_bound_to_host(made: Site, known: Knowledge) -> bool:
    """The factory takes no device, or has an argument that another device would clash with."""
    given = filter(None, (expressions.argument(made, keyword=name) for name in ("generator", "out", "pin_memory")))
    is_tied = any(dotted_name(each.node) not in ("None", "False") for each in given)
    return is_tied or expressions.called_name(made) in known.words["cpu-factories"] | known.words["deviceless-makers"]


def make_on_current_gpu(made: Site, known: Knowledge) -> Edits:
    return make_on(made, layout.quoted("cuda", made), known)


def move_to(stray: Site, partner: Site, put_at: Site | None) -> Edits:
    """Adds a move to the partner's device, or to the one that the partner was sent to."""
    is_at_hand = _is_plain(partner) and partner.statement == stray.statement
    device = f"{layout.on_one_line(partner)}.device" if is_at_hand else device_given_at(put_at, stray)
    can_move = not is_written_to(stray) and not expressions.is_called(stray)
    return edits.append(stray, f".to({device})") if device and can_move else None


def is_written_to(value: Site) -> bool:
    """It is changed in place, or a part of it is. After a move, only the copy would be."""
    if type(value.parent) is cst.Arg:
        return dotted_name(value.parent.keyword) == "out"
    while (entry := expressions.subscripted(value)) is not None:
        value = entry
    return value in expressions.assignment_targets(value) or expressions.member_read(value).endswith("_")


def moved_once_made(made: Site, device: str) -> Edits:
    """The copy of a tensor that asks for gradients is no leaf, so it gets none and no optimizer takes it."""
    return None if asks_for_gradients(made) else edits.append(made, f".to({device})")


def asks_for_gradients(made: Site) -> bool:
    trains = expressions.argument(made, keyword="requires_grad")
    return trains is not None and dotted_name(trains.node) != "False"


def device_given_at(move: Site | None, wanted_at: Site) -> str | None:
    """The device that a move or a factory names, if the same words mean it at the other place."""
    if move is None or type(move.node) is not cst.Call or move.source is not wanted_at.source:
        return None
    device = calls.device_argument(move) if expressions.called_name(move) == "to" else None
    device = device or expressions.argument(move, keyword="device")
    if device is None or not dotted_name(device.node):
        return layout.on_one_line(device) if device and string_value(device.node) else None
    name = dotted_name(device.node)
    head = name.partition(".")[0]
    variable = scopes.lookup(device, head)
    if variable != scopes.lookup(wanted_at, head) or not variable.bindings:
        return None
    if device.scope == wanted_at.scope:
        start, end = sorted((wanted_at.statement.start, device.statement.start))
    else:  # Either function may run first, and before whatever stands below it.
        start, end = wanted_at.start, len(wanted_at.source.text)
    return None if scopes.is_rebound_between(device, name, start, end) else name


def copy_to_host(trace: Trace, value: Site) -> Edits:
    """For the argument of a function that also takes lists and arrays, which some caller may rely on."""
    parameter = scopes.unchanged_parameter(value)
    passed = (argument for argument, takers in trace.parameters_given.items() if parameter in takers)
    return None if parameter and any(map(_is_no_tensor, passed)) else edits.append(value, ".cpu()")


def _is_no_tensor(value: Site) -> bool:
    def is_plain_data(each: Site) -> bool:
        if type(each.node) is not cst.Call:
            return isinstance(each.node, cst.List | cst.ListComp | cst.Tuple | cst.BaseNumber)
        is_array = scopes.qualified_name(each.at(each.node.func)).startswith("numpy.")
        return is_array or expressions.called_name(each) in ("list", "tolist", "numpy")

    written = (value, *map(expressions.assigned_value, scopes.bindings_of(value)))
    return any(map(is_plain_data, filter(None, written)))


def pass_default_generator(call: Site) -> Edits:
    torch = spell(call, "torch.Generator")
    if torch is None or not (module := torch.text.rpartition(".")[0]):
        return None
    added = calls.add_argument(call, f"generator={torch.text}(device={module}.empty(0).device)")
    return added and [*torch.imports, *added]


def as_float32(call: Site) -> Edits:
    if expressions.called_name(call) == "double":
        return calls.rename(call, "float")
    types = (each for each in expressions.arguments(call) if last_name(each.node) in ("float64", "double"))
    named = next((each for each in types if type(each.node) is cst.Attribute), None)
    return edits.replace(named, f"{dotted_name(named.node).rpartition('.')[0]}.float32") if named else None


def has_other_float64(file: Site, narrowed: Collection[Site]) -> bool:
    """Whether the file names the type outside these calls."""
    calls_made = {each.node for each in narrowed}
    trees = (*functions.module_trees(file), *functions.function_trees(file))
    named = (part for tree in trees for part in expressions.parts(tree) if type(part.node) is cst.Attribute)
    return any(
        last_name(part.node) in ("float64", "double", "DoubleTensor") and part.enclosing(cst.Call) not in calls_made
        for part in named
    )


def leader_of(trace: Trace, made: Site, partner: Site) -> str | None:
    """An expression for the partner's device that can be read where the CPU tensor is made, or a likely stand-in."""
    function, known = made.scope, trace.known
    if type(function.node) is not cst.FunctionDef:
        return None
    required, is_same_statement = functions.required_parameters(function), made.statement == partner.statement
    if partner.scope == function and not _may_be_packed(trace, partner):
        if _is_plain(partner) and is_same_statement and not made.is_within(cst.BaseComp):
            return layout.on_one_line(partner)
        name = expressions.receiver_name(partner)
        is_at_hand = name in required or (type(partner.node) is cst.Name and _is_assigned_above(name, made))
        is_at_hand &= scopes.lookup(made, name) is scopes.lookup(partner, name)  # A comprehension may hide it.
        if is_at_hand and not scopes.is_rebound_between(partner, name, made.statement.start, partner.start):
            return name if leaders.is_tensor_at(made, name) else None
    measured = {name.value for name in variables(made.node) if expressions.member_read(made.at(name)) in _SHAPE_MEMBERS}
    # Another input, such as the lengths of a batch, may be on the CPU while the partner is not.
    sources = _variables_behind(partner, made).intersection(required) if partner.scope == function else set()
    first = required[:1] if functions.function_name(function) == "forward" else []
    for name in (*(name for name in required if name in measured), *first, *sorted(sources)):
        is_input = scopes.lookup(made, name).scope == function and (name in sources or not sources)
        if is_input and leaders.is_used_as_tensor(made, name, known):
            return name
    return _matrix_factor(partner) if is_same_statement else None


def _may_be_packed(trace: Trace, value: Site) -> bool:
    known = trace.known
    if not leaders.is_recurrent_input(value, known) or not trace.mentions(*known.words["sequence-packers"]):
        return False
    return not leaders.is_used_as_tensor(value, dotted_name(value.node), known)


def _variables_behind(partner: Site, made: Site) -> set[str]:
    """Those whose values, and not only shapes, go into the partner. For a layer, they are its other inputs."""
    pending, found = [partner.at(partner.parent or partner.node) if expressions.is_called(partner) else partner], set()
    for value in pending:
        for read in map(value.at, variables(value.node)):
            name = dotted_name(read.node)
            if name in found or expressions.member_read(read) in _SHAPE_MEMBERS or made.node in read.ancestors():
                continue
            found.add(name)
            if (variable := scopes.lookup(read, name)).scope == partner.scope:
                statements = (each.site.statement.node for each in variable.bindings_between(0, partner.start))
                pending += [read.at(node.value) for node in statements if isinstance(node, cst.Assign | cst.AugAssign)]
    return found


def _is_assigned_above(name: str, site: Site) -> bool:
    """In the same block, so on every path that gets here."""
    block = site.statement.at(site.statement.parent or site.node).parent
    statements = (each.site.statement for each in scopes.lookup(site, name).bindings if each.role == "assignment")
    return any(each.end <= site.start and each.at(each.parent or each.node).parent is block for each in statements)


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


def register_buffer(assignment: Site) -> Edits:
    """Turns `self.x = tensor` into a buffer. It is not persistent, so that existing checkpoints still load."""
    node = assignment.node
    if type(node) is not cst.Assign or len(node.targets) != 1 or type(node.targets[0].target) is not cst.Attribute:
        return None
    target, source = node.targets[0].target, assignment.source
    if target.attr.value.startswith("__") or not attributes.can_register(assignment.at(target)):
        return None  # Python changes a private name, but not in a string.
    own = functions.self_name(assignment.scope)
    start, end = layout.extent_with_parentheses(assignment.at(node.value))
    if not own or dotted_name(target.value) != own or "#" in source.text[assignment.start : start]:
        return None
    opening = f"{own}.register_buffer({layout.quoted(target.attr.value, assignment)}, "
    return [
        edits.splice(source, assignment.start, start, opening),
        edits.splice(source, end, end, ", persistent=False)"),
    ]


def register_layers(assignment: Site, known: Knowledge) -> Edits:
    node = assignment.node
    if type(node) is not cst.Assign or len(node.targets) != 1:
        return None
    target, value = assignment.at(node.targets[0].target), assignment.at(node.value)
    kind = containers.container_for(target, value, known) if attributes.can_register(target) else None
    container = kind and spell(assignment, f"torch.nn.{kind}")
    if not container:
        return None
    if _is_empty(node.value):
        return [*container.imports, *edits.replace(value, f"{container.text}()")]
    return [*container.imports, *edits.surround(value, f"{container.text}(", ")")]


def _is_empty(container: cst.CSTNode) -> bool:
    if isinstance(container, cst.List | cst.Dict):
        return not container.elements
    return type(container) is cst.Call and dotted_name(container.func) in ("list", "dict") and not container.args
