"""Statements that define a name: `def`, `class`, and the constants of imported modules."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

import libcst as cst

from devlint.syntax.fragments import Fragment
from devlint.syntax.nodes import dotted_name
from devlint.tracer.logic.values import Const, Value, alternatives
from devlint.tracer.python import members
from devlint.tracer.python.objects import Class, Deferred, Function, Module

if TYPE_CHECKING:
    from devlint.tracer.tracer import Tracer


def define_function(t: Tracer, node: cst.FunctionDef) -> None:
    scope, module = t.frame.scope, t.frame.module
    definition = module.tree.definition(t.frame.fragment, node)
    owner = scope if isinstance(scope, Class) else None
    function = Function(definition, module, owner.outer or module if owner else scope, owner)
    if module is t.entry:
        t.defined.setdefault(definition, function)
    if definition.has_in_header("is_available(") and definition.site and type(definition.site.node) is cst.FunctionDef:
        _evaluate_defaults(t, definition.site.fragment, definition.site.node.params)
    if not (owner and definition.name in scope.fields and re.match(r"\s*@\w+\.(setter|deleter)", definition.code)):
        members.bind(t, definition.name, function)


def _evaluate_defaults(t: Tracer, fragment: Fragment, parameters: cst.Parameters) -> None:
    """For their effects. Their values are worked out at each call, which spares most functions a parse."""
    outer, t.frame.fragment = t.frame.fragment, fragment
    for parameter in (*parameters.params, *parameters.kwonly_params):
        if parameter.default is not None:
            t.evaluate(parameter.default)
    t.frame.fragment = outer


def define_class(t: Tracer, node: cst.ClassDef) -> None:
    frame, outer = t.frame, t.frame.scope
    # Bases are resolved late, to spare imports, but from what their names mean now.
    chains = [dotted_name(base.value).split(".") for base in node.bases]
    heads = [members.find(t, chain[0]) for chain in chains]

    def find_bases() -> list[Value]:
        bases = (members.follow(t, head, chain[1:]) for head, chain in zip(heads, chains, strict=True))
        return [alternatives(base)[0][1] for base in bases]

    frame.scope = made = Class(node.name.value, t.site(node), outer, find_bases)
    made.born = t.store.now()
    t.execute(node.body.body)
    frame.scope = outer
    for name in made.annotated:
        default = made.fields.get(name)
        if type(default) is Const:
            made.fields[name] = Const(default.value, default.site, is_default=True)
    members.bind(t, node.name.value, made)


def define_lazily(t: Tracer, target: cst.CSTNode | None, value: cst.BaseExpression) -> bool:
    """Binds a name without evaluating its value, where that has no effect and could run more modules."""
    frame = t.frame
    if type(target) is not cst.Name or frame.function is not None:
        return False
    if type(value) is cst.Name and type(imported := frame.module.fields.get(value.value)) is Deferred:
        members.bind(t, target.value, imported)
        return True
    if not frame.module.is_passive or not isinstance(value, cst.Call | cst.Dict | cst.BinaryOperation):
        return False
    if target.value in frame.scope.fields or type(frame.scope) is not Module:
        return False  # The value may refer to what it replaces.

    @cache
    def evaluate_later() -> Value:
        caller, t.frame = t.frame, replace(frame, scope=frame.module, loops=[])
        result = t.evaluate(value)
        t.frame = caller
        return result

    members.bind(t, target.value, Deferred(evaluate_later))
    return True
