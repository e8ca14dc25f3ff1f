"""Ports a call that puts something on a GPU, at the call or where its device is written."""

from __future__ import annotations

import libcst as cst

from devlint.fixes import calls, edits, layout
from devlint.fixes.edits import Edits
from devlint.fixes.imports import Spelling, spell
from devlint.fixes.porting import asking, choices, companions, definition, guards
from devlint.knowledge import Api
from devlint.syntax import expressions, functions, scopes
from devlint.syntax.nodes import dotted_name, string_value
from devlint.syntax.sites import Site, TextSite
from devlint.tracer.facts import CodeFact, DeviceUse
from devlint.tracer.libraries.objects import Tensor
from devlint.tracer.logic.values import Const, Symbol, Text
from devlint.tracer.python.objects import External
from devlint.tracer.trace import Trace


def written_at(trace: Trace, use: DeviceUse) -> Site | None:
    """The string, the `torch.device` or the query that gives a use its GPU."""
    made = use.object_made_at
    if made is not None:
        makings = [each for each in trace.at(made) if type(each) is DeviceUse and each.kind == "gpu"]
        if not makings or makings[0].api.model != "torch-device":
            return None
        strings = {each.spelling and _literal(each) for each in makings}
        string = strings.pop() if len(strings) == 1 else None
        is_own = string is None or (string.scope == made.scope and made.start <= string.start < made.end)
        return made if is_own and not any(map(_is_conditional, expressions.arguments(made))) else string
    index = use.index.value if use.index and not use.spelling else None
    if isinstance(index, Symbol) and index.origin and _gives_current_gpu(trace.known.apis.get(index.origin.name)):
        return index.origin.site
    return _literal(use)


def _is_conditional(value: Site) -> bool:
    return type(value.node) is cst.IfExp


def _literal(use: DeviceUse) -> Site | None:
    value = use.spelling.value if use.spelling else None
    site = value.site if isinstance(value, Const | Text) else None
    return site if site and not isinstance(site, TextSite) and expressions.is_string(site) else None


def _gives_current_gpu(api: Api | None) -> bool:
    return api is not None and api.framework == "torch" and api.returns == "logical-index" and api.needs_gpu


def _is_current_gpu(trace: Trace, call: Site) -> bool:
    return _gives_current_gpu(guards.api_called(trace.known, call))


def port(trace: Trace, use: DeviceUse) -> Edits:
    if _gives_current_gpu(use.api):
        return _current_gpu(trace, use.site)
    if "legacy-type" in use.api.tags:
        return _legacy_call(trace, use)
    source = written_at(trace, use)
    is_elsewhere = source is not None and source.source.path != use.site.source.path
    if use.api.name == "torch.Tensor.cuda":
        return _cuda_method(trace, use, None if is_elsewhere else source)
    if use.argument is None:
        return None
    # A library may refuse a `torch.device`, or read it otherwise than a string, so there the value keeps its type.
    takes_object = use.api.name.startswith("torch.")
    if source is not None and source == use.argument and takes_object:
        return _replaced(trace, use, source)
    # Other libraries spell devices in their own ways, unless they are built on torch.
    is_torchs = use.api.framework == "torch" or (source and "torch" in trace.libraries and choices.of_value(source))
    if source is not None and is_torchs and (changes := at_source(trace, use, source)):
        return changes
    # A wrapped argument loses its say on a machine with no CUDA, so it must never mean anything but a GPU.
    kinds = {each.kind for each in trace.at(use.site) if type(each) is DeviceUse}
    if is_elsewhere or kinds != {"gpu"} or not takes_object or _may_be_none(use, use.argument):
        return None
    return _with_device(use.argument, _device(trace, use, use.argument))


def _cuda_method(trace: Trace, use: DeviceUse, source: Site | None) -> Edits:
    within = functions.function_name(use.site.scope)
    if within == "cuda" or "paddle" in trace.libraries or _may_be_no_method(use):
        return None  # Its callers ask for CUDA by name, or it may not be torch's `cuda`.
    is_tensor = type(use.subject) is Tensor and use.subject.is_certain
    # An object's `to` may itself be made of `cuda`.
    may_lack_to = asking.traits_of(trace).has_own_cuda_method or within == "to"
    if (may_lack_to and not is_tensor) or _moves_storage(trace, use.site):
        return guards.skip_conversion(trace, use.site, expressions.receiver(use.site))
    gpu = use.argument
    at_its_source = at_source(trace, use, source) if source and gpu and dotted_name(gpu.node) else None
    if at_its_source and not expressions.argument(use.site, 1) and (renamed := calls.rename(use.site, "to")):
        return [*at_its_source, *renamed]
    device = _device(trace, use, gpu)
    changes = device and calls.replace_method(use.site, "to", device.text)
    return [*device.imports, *changes] if device and changes else None


def _may_be_no_method(use: DeviceUse) -> bool:
    """It may be the function of a module or a class, or one that an attribute holds."""
    callee = use.site.at(cst.ensure_type(use.site.node, cst.Call).func)
    name = dotted_name(callee.node)
    if type(use.subject) is External or scopes.qualified_name(callee).startswith("torch."):
        return True
    return name == f"{functions.self_name(callee.scope)}.cuda" and any(
        dotted_name(each.node) == name for each in scopes.attribute_bindings(callee, "cuda")
    )


def _moves_storage(trace: Trace, move: Site) -> bool:
    """A storage's `to` takes no positional argument."""
    moved = expressions.receiver(move)
    values = [moved, *map(expressions.assigned_value, scopes.bindings_of(moved))] if moved else []
    getters = trace.known.words["storage-getters"]
    return any(each and expressions.called_name(each) in getters for each in values) or _is_in_location_map(move)


def _is_in_location_map(move: Site) -> bool:
    function = move.scope
    name = functions.function_name(function)
    given = scopes.lookup(functions.in_module(function), name).reads if name else [function]
    calls_given = ((expressions.call_given(each), each) for each in given)
    return any(call and each == expressions.argument(call, 1, "map_location") for call, each in calls_given)


def _may_be_none(use: DeviceUse, argument: Site) -> bool:
    """A move to None leaves a tensor where it is."""
    index = use.index.value if use.index else None
    default = index.default if isinstance(index, Symbol) else None
    is_written = companions.may_be_given_none(scopes.bindings_of(argument))
    return is_written or (type(default) is Const and default.value is None)


def _replaced(trace: Trace, use: CodeFact, value: Site, *, needs_object: bool = False) -> Edits:
    return _with_device(value, _device(trace, use, value, at=value, needs_object=needs_object))


def _with_device(value: Site, device: Spelling | None) -> Edits:
    return [*device.imports, *edits.replace(value, device.text)] if device else None


def _device(
    trace: Trace, use: CodeFact, given: Site | None, *, at: Site | None = None, needs_object: bool = False
) -> Spelling | None:
    """For the GPU that is `given`, or the current one: an input's device, else a variable, else the module's."""
    site, named = at or use.site, given and choices.of_value(given)
    gpu = "cuda" if given is None or _is_current_gpu(trace, given) else named.gpu if named else None
    if gpu == "cuda" and not needs_object and (met := companions.device_met(use.site, trace.known)):
        return Spelling(met, [])
    if asking.is_compiled(trace, site):
        return None
    traits = asking.traits_of(trace)
    alike = {gpu} if traits.selects_gpu or gpu not in ("cuda", "cuda:0") else {"cuda", "cuda:0"}
    for name, choice, value in choices.variables_above(site):
        is_fixed = ("." if "." in name else "") + name.rpartition(".")[2] not in traits.set_from_outside
        if is_fixed and choice.gpu in alike and (choice.is_object or not needs_object):
            if choice.has_fallback:
                return Spelling(name, [])
            if changes := at_source(trace, use, value):
                return Spelling(name, list(changes))
    if given is None or gpu == "cuda":
        return definition.module_device(trace, site)
    code = layout.quoted(gpu, site) if gpu else layout.on_one_line(_index_in(given) or given)
    return definition.module_device(trace, site, code)


def _index_in(device: Site) -> Site | None:
    """The `i` of `torch.device("cuda", i)`, a call that fails on what stands in for an index where there is no GPU."""
    kind = expressions.argument(device, 0, "type") if choices.is_device_call(device) else None
    return expressions.argument(device, 1, "index") if kind and string_value(kind.node) == "cuda" else None


def at_source(trace: Trace, use: CodeFact, source: Site) -> Edits:
    """Gives a fallback to the expression that names the GPU, for all its uses at once."""
    if _is_current_gpu(trace, source):
        return _current_gpu(trace, source)
    if not asking.may_ask_at(trace, source, use):
        return None
    other = asking.kind_without_cuda(trace, source)
    if not choices.is_device_call(source):
        return _as_branches(trace, source, "{}") or asking.or_else(source, other)
    make = layout.on_one_line(source.at(cst.ensure_type(source.node, cst.Call).func))
    if changes := _as_branches(trace, source, make + "({})"):
        return changes
    given, is_assigned = (
        expressions.arguments(source),
        isinstance(source.parent, cst.Assign | cst.AnnAssign | cst.Param),
    )
    if not is_assigned and (changes := _replaced(trace, use, source, needs_object=True)):
        return changes
    is_name = len(given) == 1 and expressions.is_string(given[0])
    return asking.or_else(given[0], other) if is_name else asking.or_else(source, f"{make}({other})")


def _as_branches(trace: Trace, value: Site, form: str) -> Edits:
    """Three ways are too many for a conditional expression, where a statement can stand."""
    statement, targets = value.statement, expressions.assignment_targets(value)
    has_cuda, has_mps = asking.question(value), asking.question(value, asking.HAS_MPS)
    name = dotted_name(targets[0].node) if len(targets) == 1 and type(value.parent) is cst.Assign else ""
    if not (name and has_cuda and has_mps and asking.traits_of(trace).suits_mps and guards.has_own_line(statement)):
        return None
    indent, unit = layout.indentation(statement), layout.indent_unit(statement)
    arms = ((f"elif {has_mps.text}", "mps"), ("else", "cpu"))
    rest = (
        f"\n{indent}{test}:\n{indent}{unit}{name} = {form.format(layout.quoted(kind, value))}" for test, kind in arms
    )
    end = layout.line_end(value.source, statement.end)
    closing = edits.splice(value.source, end, end, "".join(rest))
    return [*has_mps.imports, *guards.under(has_cuda, [statement]), closing]


def _current_gpu(trace: Trace, call: Site) -> Edits:
    """`torch.cuda.current_device()` gives a number, and still does where there is CUDA."""
    outer = expressions.call_given(call)
    if guarded := guards.skip_statement(trace, call):
        return guarded
    is_index = outer is not None and choices.is_device_call(outer) and len(expressions.arguments(outer)) > 1
    if is_index or (outer is not None and expressions.called_name(outer) == "cuda"):
        return None  # It is the call around it that gets a fallback.
    if asking.is_compiled(trace, call) or not isinstance(call.parent, cst.Arg | cst.Assign | cst.Return):
        return None
    return asking.or_else(call, asking.kind_without_cuda(trace, call))


def legacy_type(trace: Trace, need: CodeFact, name: Site) -> Edits:
    """`torch.cuda.FloatTensor` has a twin of the same name for the CPU."""
    twin = spell(name, scopes.qualified_name(name).replace(".cuda.", "."))
    if twin is None or not asking.may_ask_at(trace, name, need):
        return None
    if skipped := guards.skip_statement(trace, name):
        return skipped
    changes = asking.or_else(name, twin.text)
    return changes and [*twin.imports, *changes]


def _legacy_call(trace: Trace, use: DeviceUse) -> Edits:
    """The type is either named in the call, or held by a variable."""
    callee = use.site.at(cst.ensure_type(use.site.node, cst.Call).func)
    if scopes.qualified_name(callee) != use.api.name:
        values = [expressions.assigned_value(each.site) for each in scopes.lookup(callee, callee.text).bindings]
        named = [value for value in values if value and scopes.qualified_name(value) == use.api.name]
        return legacy_type(trace, use, named[0]) if len(named) == 1 else None
    return (
        None
        if use.argument or asking.is_compiled(trace, callee)
        else _constructed(trace, use) or legacy_type(trace, use, callee)
    )


def _constructed(trace: Trace, use: DeviceUse) -> Edits:
    """One argument that is neither a list nor a number may be data or a size, and then the type has to stay."""
    call = cst.ensure_type(use.site.node, cst.Call)
    values = [each.value for each in call.args if not each.star and not each.keyword]
    is_data = len(values) == 1 and type(values[0]) is cst.List
    is_size = len(values) > 1 or (len(values) == 1 and type(values[0]) is cst.Integer)
    if len(values) < len(call.args) or not (is_data or is_size):
        return None
    make = spell(use.site, "torch.tensor" if is_data else "torch.empty")
    dtype, device = spell(use.site, trace.known.stand_ins[use.api.name]), _device(trace, use, None)
    added = dtype and device and calls.add_argument(use.site, f"dtype={dtype.text}, device={device.text}")
    if not (make and dtype and device and added):
        return None
    return [*make.imports, *dtype.imports, *device.imports, *edits.replace(use.site.at(call.func), make.text), *added]
