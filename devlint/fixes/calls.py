"""Changes to a call and its arguments."""

from __future__ import annotations

import libcst as cst

from devlint.fixes import edits, layout
from devlint.fixes.edits import Edits
from devlint.knowledge import guesses
from devlint.syntax import scopes
from devlint.syntax.expressions import argument, assigned_value, called_name, is_string, receiver
from devlint.syntax.nodes import descendants, dotted_name, last_name
from devlint.syntax.sites import Site


def _call(site: Site) -> cst.Call:
    return cst.ensure_type(site.node, cst.Call)


def has_keywords(site: Site) -> bool:
    return any(each.keyword for each in _call(site).args)


def device_argument(move: Site) -> Site | None:
    """The argument of a `.to(...)` that names a device, as opposed to a dtype or another tensor."""
    first = argument(move, 0)
    name = "" if first is None else last_name(first.node) or called_name(first)
    if first is not None and (is_string(first) or (guesses.DEVICE_ARGUMENT(name) and not guesses.DTYPE.ends(name))):
        return first
    return argument(move, keyword="device")


def _value_end(site: Site, given: cst.Arg) -> int:
    return layout.extent_with_parentheses(site.at(given.value))[1]


def _has_call(site: Site) -> bool:
    """Such an expression cannot be written twice, since the call may have effects."""
    return any(type(node) is cst.Call for node in descendants(site.node))


def add_argument(site: Site, text: str, *, after: int = -1) -> Edits:
    """Adds it after the argument at this position, and on a new line if that one has a line to itself."""
    arguments, source = _call(site).args, site.source
    if not arguments:
        return [edits.splice(source, site.end - 1, site.end - 1, text)]
    last = arguments[after]
    if last.star == "**" or (type(last.value) is cst.GeneratorExp and not last.value.lpar):
        return None
    start, end = site.at(last).start, _value_end(site, last)
    line_end = layout.line_end(source, end)
    rest = source.python[end:line_end].partition("#")[0].strip()
    if source.text[layout.line_start(source, start) : start].strip() or rest not in ("", ","):
        return [edits.splice(source, end, end, f", {text}")]
    line = f"\n{layout.indentation(site.at(last))}{text}{rest}"
    return [edits.splice(source, end, line_end, ("" if rest else ",") + source.text[end:line_end] + line)]


def rename(site: Site, name: str) -> Edits:
    """The method of a call, or an attribute."""
    function = site.node.func if type(site.node) is cst.Call else site.node
    return edits.replace(site.at(function.attr), name) if type(function) is cst.Attribute else None


def insert_method(site: Site, call: str) -> Edits:
    """`x.numpy()` becomes `x.cpu().numpy()`."""
    function = _call(site).func
    return edits.surround(site.at(function.attr), f"{call}.", "") if type(function) is cst.Attribute else None


def replace_method(site: Site, name: str, device: str) -> Edits:
    """`x.cuda(non_blocking=True)` becomes `x.to(device, non_blocking=True)`."""
    function, arguments = _call(site).func, _call(site).args
    first = arguments[0] if arguments else None
    given = argument(site, 0, "device")
    if type(function) is not cst.Attribute or any(each.star == "*" or (each.star and not given) for each in arguments):
        return None
    if first is not None and given is not None and given.node is not first.value:
        return [*edits.replace(site.at(function.attr), name), *edits.replace(given, device)]
    if given is not None and (second := argument(site, 1)):  # The second parameter of `to` is the dtype.
        start = layout.extent_with_parentheses(second)[0]
        keyword = edits.splice(site.source, start, start, "non_blocking=")
        return [*edits.replace(site.at(function.attr), name), *edits.replace(given, device), keyword]
    source, start = site.source, site.at(function.attr).start
    names_device = first is not None and not first.star and dotted_name(first.keyword) in ("", "device")
    end = site.end - 1 if first is None else _value_end(site, first) if names_device else site.at(first).start
    inserted = device if first is None or names_device else f"{device}, "
    if "\n" not in source.text[start:end]:
        return [edits.splice(source, start, end, f"{name}({inserted}")]
    renamed = edits.replace(site.at(function.attr), name)  # What lies between stays, since it may hold comments.
    if first is not None and names_device:
        return [*renamed, *edits.replace(site.at(first.value), device)]
    return [*renamed, edits.splice(source, end, end, inserted)]


def assign_result(site: Site) -> Edits:
    """`x.to(device)` becomes `x = x.to(device)`."""
    target = receiver(site)
    if target is None or _has_call(target) or type(site.parent) is not cst.Expr:
        return None
    if not _can_be_assigned(target):
        return None
    if type(target.node) is cst.Name and type(site.scope.node) is not cst.Module:
        # Assigning to an outer variable would make it local. Assigning to `x` in `for x in xs` leaves `xs` alone.
        variable = scopes.lookup(site, target.node.value)
        is_only_looped = all(type(each.site.parent) is cst.For for each in variable.bindings)
        if is_only_looped or not any(each.site.scope == site.scope for each in variable.bindings):
            return None
    return edits.surround(site.statement, f"{layout.on_one_line(target)} = ", "")


def _can_be_assigned(target: Site) -> bool:
    """A tuple's item cannot, nor can a property."""
    node = target.node
    if type(node) is cst.Subscript:
        written = map(assigned_value, scopes.bindings_of(target.at(node.value)))
        return not any(each and (type(each.node) is cst.Tuple or called_name(each) == "tuple") for each in written)
    if type(node) is cst.Attribute:
        return any(type(each.node) is cst.Attribute for each in scopes.bindings_of(target))
    return type(node) is cst.Name


def move_inside(site: Site) -> Edits:
    """`Parameter(data).to(device)` becomes `Parameter(data.to(device))`."""
    inner, function = receiver(site), _call(site).func
    if inner is None or type(inner.node) is not cst.Call or not inner.node.args or type(function) is not cst.Attribute:
        return None
    text, name_start = site.source.text, site.at(function.attr).start
    start = layout.extent_with_parentheses(inner)[1]
    if "#" in text[start:name_start]:  # A comment stands before the dot, and stays.
        start = text.rindex(".", start, name_start)
    removal = edits.splice(site.source, start, site.end, "")
    return [*edits.append(site.at(inner.node.args[0].value), "." + text[name_start : site.end]), removal]


def unwrap(wrapper: Site, *, is_certain: bool) -> Edits:
    """`net` becomes `net.module`, or `getattr(net, "module", net)` if it is not always a wrapper."""
    if is_certain:
        return edits.append(wrapper, ".module")
    if _has_call(wrapper):
        return None
    return edits.surround(wrapper, "getattr(", f", {layout.quoted('module', wrapper)}, {layout.on_one_line(wrapper)})")
