"""Statements that define a name: `def`, `class`, and the constants of imported modules."""

from __future__ import annotations

import libcst as cst

from devlint.syntax.fragments import Fragment
from devlint.syntax.nodes import dotted_name
from devlint.tracer.logic.values import Value, alternatives
from devlint.tracer.python import members
from devlint.tracer.python.objects import Class, DeclaredField, Deferred, External, Function
from devlint.tracer.python.state import State


def define_function(t: State, node: cst.FunctionDef) -> None:
    scope, module = t.frame.scope, t.frame.module
    definition = module.tree.definition(t.frame.fragment, node)
    owner = scope if isinstance(scope, Class) else None
    function = Function(definition, module, owner.outer or module if owner else scope, owner)
    if module is t.entry:
        function.exists_if = t.path.conditions if t.frame.function is None else ()
        t.defined.setdefault(definition, function)
    if definition.header.has_call_in_default and not t.modules.is_catching_up and (site := definition.site):
        _evaluate_defaults(t, site.fragment, cst.ensure_type(site.node, cst.FunctionDef).params)
    getter = scope.fields.get(definition.name) if owner else None
    if type(getter) is Function and function.is_decorated_with("setter"):
        getter.setter = function
    elif getter is None or not function.is_decorated_with("deleter"):
        members.bind(t, definition.name, t.modules.declared(function) or function)


def _evaluate_defaults(t: State, fragment: Fragment, parameters: cst.Parameters) -> None:
    """For their effects. Their values are worked out at each call, which spares most functions a parse."""
    outer, t.frame.fragment = t.frame.fragment, fragment
    for parameter in (*parameters.params, *parameters.kwonly_params):
        if parameter.default is not None:
            t.evaluate(parameter.default)
    t.frame.fragment = outer


def define_class(t: State, node: cst.ClassDef) -> None:
    frame, outer = t.frame, t.frame.scope
    # Bases are resolved late, to spare imports, but from what their names mean now.
    named = (base.value.value if type(base.value) is cst.Subscript else base.value for base in node.bases)
    chains = [dotted_name(base).split(".") for base in named]
    heads = [members.find(t, chain[0]) for chain in chains]

    def find_bases() -> list[Value]:
        bases = (members.follow(t, head, chain[1:]) for head, chain in zip(heads, chains, strict=True))
        return [alternatives(base)[0][1] for base in bases]

    frame.scope = made = Class(node.name.value, t.site(node), outer, find_bases)
    made.born = t.store.birth()
    t.execute(node.body.body)
    frame.scope = outer
    made.is_decorated, made.keyword_only = bool(node.decorators), _keyword_only_fields(node, made)
    for name in made.annotated:
        default = made.fields.get(name)
        if default is not None:
            made.fields[name] = default.as_default()
    members.bind(t, node.name.value, made)


def _keyword_only_fields(node: cst.ClassDef, made: Class) -> set[str]:
    options = (
        argument for each in node.decorators if type(each.decorator) is cst.Call for argument in each.decorator.args
    )
    if any(dotted_name(option.keyword) == "kw_only" and dotted_name(option.value) != "False" for option in options):
        return set(made.annotated)
    names = made.annotated[made.annotated.index("_") :] if "_" in made.annotated else []  # `_: KW_ONLY`
    declared = made.fields.items()
    return {
        *names,
        *(str(name) for name, field in declared if type(field) is DeclaredField and not field.is_positional),
    }


def define_lazily(t: State, target: cst.CSTNode | None, value: cst.BaseExpression) -> bool:
    """Binds a name without evaluating its value, where that has no effect and could run more modules."""
    frame = t.frame
    if type(target) is not cst.Name or frame.function is not None:
        return False
    if type(value) is cst.Name and type(imported := frame.module.read(value.value)) is Deferred:
        members.bind(t, target.value, imported)
        return True
    if not isinstance(value, cst.Call | cst.Dict | cst.BinaryOperation) or target.value in frame.scope.fields:
        return False  # In the second case, the value may refer to what it replaces.
    postponed = t.modules.postponed(target.value, lambda: t.evaluate(value))
    if postponed is not None:
        members.bind(t, target.value, postponed)
    return postponed is not None


def is_never_read(t: State, target: cst.CSTNode | None) -> bool:
    """An imported module fills a table of Python's own that has no model, as a lazy package does `sys.modules`.

    The value is left to that module's own trace, since making it can take thousands of statements.
    """
    if type(target) is not cst.Subscript or t.frame.function is not None or t.in_entry or not t.use_shortcuts:
        return False
    head, *rest = dotted_name(target.value).split(".")
    library = members.find(t, head) if head else None
    if type(library) is not External or not t.known.is_standard(library.qualified.partition(".")[0]):
        return False
    return t.known.canonical(".".join((library.qualified, *rest))) not in ("os.environ", "sys.argv")
