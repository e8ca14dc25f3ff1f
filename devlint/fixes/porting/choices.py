"""Recognises the variables and functions by which a file already chooses its device."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import libcst as cst

from devlint.fixes import families
from devlint.fixes.imports import top_level
from devlint.fixes.porting import asking
from devlint.syntax import expressions, functions, scopes
from devlint.syntax.nodes import dotted_name, string_value
from devlint.syntax.sites import Site


class DeviceChoice(NamedTuple):
    """What some code gives on a machine with CUDA."""

    gpu: str
    """The device's name."""
    is_object: bool = False
    has_fallback: bool = False
    takes_gpu: bool = False
    """For a function: its first argument, unless None, is used instead."""


class DeviceVariable(NamedTuple):
    name: str
    choice: DeviceChoice
    value: Site


def of_value(value: Site) -> DeviceChoice | None:
    node = value.node
    if (text := string_value(node)) is not None:
        return DeviceChoice(text) if text.partition(":")[0] == "cuda" else None
    if is_device_call(value):
        inner = of_value(given[0]) if len(given := expressions.arguments(value)) == 1 else None
        return inner and inner._replace(is_object=True)
    inner = of_value(value.at(node.body)) if type(node) is cst.IfExp else None
    if inner is None or type(node) is not cst.IfExp:
        return None
    if asking.is_question(value.at(node.test)):
        return inner._replace(has_fallback=True)
    parameter = functions.parameter(value.scope, 0)
    is_default = parameter is not None and value.at(node.test).text == f"{parameter.text} is None"
    return (
        inner._replace(takes_gpu=True)
        if is_default and parameter and dotted_name(node.orelse) == parameter.text
        else None
    )


def is_device_call(value: Site) -> bool:
    return type(value.node) is cst.Call and scopes.qualified_name(value.at(value.node.func)) == "torch.device"


def _of_block(within: Site, lines: Sequence[cst.CSTNode], name: str) -> tuple[DeviceChoice, Site] | None:
    """What the first statement assigns to `name`, or returns if that is empty."""
    for line in lines:
        node = line.body[0] if type(line) is cst.SimpleStatementLine else line
        if type(node) is cst.Import or (type(node) is cst.Expr and string_value(node.value) is not None):
            continue
        if type(node) is cst.If and asking.is_question(within.at(node.test)):
            found = _of_block(within, node.body.body, name)
            return found and (found[0]._replace(has_fallback=True), found[1])
        targets = [dotted_name(each.node) for each in expressions.assignment_targets(within.at(node))]
        value = getattr(node, "value", None) if (targets == [name] if name else type(node) is cst.Return) else None
        choice = value and of_value(within.at(value))
        return (choice, within.at(value)) if value and choice else None
    return None


def functions_above(site: Site) -> Iterator[tuple[Site, DeviceChoice]]:
    """Those of the module that can be called here with no argument, and give a device object on any machine."""
    for line in top_level(site):
        if type(line.node) is not cst.FunctionDef or line.start >= site.start or line.node.decorators:
            continue
        function = functions.parsed(line)
        node = cst.ensure_type(function.node, cst.FunctionDef)
        found = None if node.asynchronous else _of_block(function, node.body.body, "")
        if found is None or not (found[0].is_object and found[0].has_fallback) or function == site.scope:
            continue
        variable, parameters = scopes.lookup(site, node.name.value), [*node.params.params, *node.params.kwonly_params]
        is_optional = all(dotted_name(each.default) == "None" for each in parameters) and not node.params.posonly_params
        if is_optional and variable.scope is None and len(variable.bindings) == 1:
            yield function, found[0]


def variables_above(site: Site) -> Iterator[DeviceVariable]:
    """Those that one statement sets, before every run of the site. The nearest comes first."""
    blocks = [site.at(node) for node in site.ancestors() if type(node) is cst.IndentedBlock]
    blocks = [block for block in blocks if type(block.parent) is not cst.ClassDef]
    lines = [block.at(line) for block in blocks for line in cst.ensure_type(block.node, cst.IndentedBlock).body]
    for line in (line for line in (*lines, *top_level(site)) if line.end <= site.start):
        for name in _assigned_first(line):
            bindings = scopes.lookup(site, name).bindings
            is_only = bool(bindings) and all(line.start <= each.site.start < line.end for each in bindings)
            is_only &= not scopes.is_rebound_between(site, name, line.end, site.start)
            if is_only and (found := _of_block(line, [line.node], name)):
                yield DeviceVariable(name, *found)
    yield from _attributes_of_self(site)


def _attributes_of_self(site: Site) -> Iterator[DeviceVariable]:
    """Those that the constructor sets before it calls a method, and that nothing else in the file sets."""
    own = functions.self_name(site.scope)
    methods = functions.methods_beside(site.scope) if own else ()
    constructor = next((each for each in methods if functions.function_name(each) == "__init__"), None)
    if constructor is None or constructor == site.scope or own != functions.self_name(constructor):
        return
    if families.may_be_skipped(constructor):
        return
    for line in map(constructor.at, cst.ensure_type(constructor.node, cst.FunctionDef).body.body):
        if any(
            expressions.is_called(part) and dotted_name(part.node).startswith(f"{own}.")
            for part in expressions.parts(line)
        ):
            return
        for name in (name for name in _assigned_first(line) if name.partition(".")[0] == own and name != own):
            bindings = scopes.attribute_bindings(site, name.rpartition(".")[2])
            if all(line.start <= each.start < line.end for each in bindings) and (
                found := _of_block(line, [line.node], name)
            ):
                yield DeviceVariable(name, *found)


def _assigned_first(line: Site) -> list[str]:
    node = line.node
    while isinstance(node, cst.If | cst.SimpleStatementLine | cst.BaseSuite):
        node = node.body if isinstance(node, cst.If) else node.body[0]
    return [name for each in expressions.assignment_targets(line.at(node)) if (name := dotted_name(each.node))]
