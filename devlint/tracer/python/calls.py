"""Calls. Those into the project's own code are followed, but for recursion and the end of a long visit."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from devlint.syntax import expressions
from devlint.syntax.parsing import Definition
from devlint.tracer.logic.items import Items
from devlint.tracer.logic.values import Choice, Holder, Operand, Symbol, Value, alternatives
from devlint.tracer.python import builtins, functions, mappings, members, sequences, stdlib, strings
from devlint.tracer.python.arguments import Arguments, Partial
from devlint.tracer.python.objects import Class, DeclaredField, External, Function, Instance, Mapping, Method
from devlint.tracer.python.state import DEEPEST_CALL, LONGEST_VISIT, STATEMENT_BUDGET, State

_RUN_OTHER_CODE = {"importlib.import_module", "runpy.run_path", "runpy.run_module", "ctypes.CDLL"}


def call(t: State, callee: Value, arguments: Arguments) -> Value:
    if type(callee) is Choice:
        return t.branch([(guard, lambda option=option: call(t, option, arguments)) for guard, option in callee.options])
    was_indirect, t.is_call_indirect = t.is_call_indirect, arguments.is_indirect
    modelled = t.hooks.call(callee, arguments)
    t.is_call_indirect = False
    result = modelled or _call(t, callee, arguments)
    t.is_call_indirect = was_indirect
    return result


def _call(t: State, callee: Value, arguments: Arguments) -> Value:
    if type(callee) is Function:
        return _call_function(t, callee, arguments, None)
    if type(callee) is Method:
        return _call_function(t, callee.function, arguments.preceded_by(callee.receiver), callee.receiver)
    if type(callee) is Partial:
        given = callee.arguments
        positional, keywords = [*given.positional[1:], *arguments.positional], given.keywords | arguments.keywords
        is_open = given.is_open or arguments.is_open
        return call(t, given.first, replace(arguments, positional=positional, keywords=keywords, is_open=is_open))
    if type(callee) is Class and callee.inherits("typing.TypedDict"):
        return builtins.call(t, "dict", arguments)
    if type(callee) is Class:
        return construct(t, callee, arguments)
    if type(callee) is External:
        if (api := t.known.apis.get(callee.qualified)) is not None and api.model in stdlib.MODELS:
            return stdlib.MODELS[api.model](t, arguments)
        if callee.qualified.startswith("builtins."):
            return builtins.call(t, callee.name, arguments)
        if arguments.is_discarded and not t.modules.is_library(callee):  # It is called for what it changes.
            _forget_contents(t, arguments)
    if isinstance(callee, Instance) and callee.unassigned("__call__"):
        return call(t, members.attribute(t, callee, "__call__"), arguments)
    t.escaped.update(_functions_among(arguments))
    if not t.modules.is_importing and _may_do_anything(callee, arguments):
        t.note_unseen_code(arguments.site)
    return t.hooks.unfollowed(callee, arguments)


def _functions_among(arguments: Arguments) -> Iterator[Definition]:
    for _, given in (option for value in arguments.values for option in alternatives(value)):
        called = given.lookup("__init__") if type(given) is Class else given
        function = called.function if type(called) is Method else called
        if type(function) is Function:
            yield function.definition


def _may_do_anything(callee: Value, arguments: Arguments) -> bool:
    """A library's function or an object's method is as well known as the import that brought it, which is noted."""
    if type(callee) is External:
        return callee.qualified in _RUN_OTHER_CODE
    return expressions.receiver(arguments.site) is None


def _forget_contents(t: State, arguments: Arguments) -> None:
    """Code that was not seen may have changed what it was given."""
    for _, value in (option for given in arguments.values for option in alternatives(given)):
        if type(value) is Items and not value.is_tuple and sequences.is_constant(value):
            sequences.forget(t, value, arguments.site)
        elif type(value) is Instance or type(value) is Mapping:
            mappings.forget_constants(t, value)


def call_method(t: State, receiver: Operand, name: str, arguments: Arguments) -> Value:
    if moved := t.hooks.move(receiver, name, arguments):
        return moved
    if type(receiver.value) is not Choice:
        return _call_method(t, receiver, name, arguments)
    arms = [
        (guard, lambda option=option: _call_method(t, Operand(option, receiver.site), name, arguments))
        for guard, option in receiver.value.options
    ]
    return t.branch(arms)


def _call_method(t: State, receiver: Operand, name: str, arguments: Arguments) -> Value:
    owner = receiver.value
    if isinstance(owner, Instance):
        t.calls_on_known_objects.add(arguments.site)
    if type(owner) is Items:
        return sequences.call_method(t, owner, name, arguments)
    if type(owner) is Function and name == "cache_clear":
        t.cached_results.clear()
    if type(owner) is not External:
        modelled = (
            t.hooks.call_method(receiver, name, arguments)
            or (mappings.call_method(t, owner, name, arguments) if isinstance(owner, Mapping) else None)
            or stdlib.call_method(t, owner, name, arguments)
            or strings.call_method(owner, name, arguments)
        )
        if modelled is not None:
            return modelled
    callee = members.attribute(t, owner, name, receiver.site.node)
    if type(callee) is Symbol and isinstance(owner, Symbol):
        callee.depends = owner.inputs
    return call(t, callee, arguments)


def construct(t: State, of: Class, arguments: Arguments) -> Instance:
    instance = new_instance(t, of)
    initialiser = of.lookup("__init__")
    if type(initialiser) is Function:
        _call_function(t, initialiser, arguments.preceded_by(instance), instance)
    else:
        _fill_fields(t, instance, of, arguments)
        if type(finisher := of.lookup("__post_init__")) is Function:
            _call_function(t, finisher, Arguments(arguments.site).preceded_by(instance), instance)
    t.hooks.constructed(instance, arguments.site)
    return instance


def _fill_fields(t: State, instance: Instance, of: Class, arguments: Arguments) -> None:
    """As the generated constructor of a data class or a named tuple does."""
    positions = {name: position for position, name in enumerate(of.positional_fields)}
    for name in of.field_names:
        given, declared = arguments.value(positions.get(name), name), of.lookup(name)
        if given is None and arguments.is_open:
            given = Symbol(name)
        elif given is None and type(declared) is DeclaredField and declared.factory is not None:
            given = t.call(declared.factory, Arguments(arguments.site, is_indirect=True)).as_default()
        if given is not None:
            t.store.assign(instance, name, given)


def new_instance(t: State, of: Class) -> Instance:
    return t.hooks.new_instance(of) or Instance(of, t.store.birth())


def _call_function(t: State, function: Function, arguments: Arguments, receiver: Value | None) -> Value:
    if function.definition in t.stack and t.hooks.descends(function, arguments) and _can_go_on(t, arguments):
        was_unrolling, t.is_unrolling = t.is_unrolling, False
        result = functions.call(t, function, arguments, receiver)
        t.is_unrolling = was_unrolling
        return result
    if not _can_follow(t, function, arguments):
        return _pass_over(t, function, arguments, receiver)
    if t.hooks.passes_over(function, arguments):
        _forget_contents(t, arguments)
        if isinstance(receiver, Holder):
            for name in sorted(function.definition.outline.own_attributes_set):
                t.store.assign(receiver, name, Symbol(name))
        return _pass_over(t, function, arguments, receiver)
    if not _starts_short_visit(t, function, arguments):
        return functions.call(t, function, arguments, receiver)
    if function.definition in t.too_long_to_visit:
        return _pass_over(t, function, arguments, receiver)
    t.visit_ends_at = max(t.statements_left - LONGEST_VISIT, 1)
    result = functions.call(t, function, arguments, receiver)
    if t.is_incomplete:
        t.too_long_to_visit.add(function.definition)
        _forget_contents(t, arguments)
    t.visit_ends_at = 0
    return result


def _starts_short_visit(t: State, function: Function, arguments: Arguments) -> bool:
    is_synthetic = t.context.root is not None and t.frame.function is not None and not t.modules.is_importing
    is_visit = is_synthetic and not t.visit_ends_at and function.module is not t.entry
    return is_visit and t.use_shortcuts and not any(map(t.hooks.is_about_devices, arguments.values))


def _pass_over(t: State, function: Function, arguments: Arguments, receiver: Value | None) -> Value:
    t.note_unseen_code(arguments.site)
    if isinstance(receiver, Holder):
        functions.forget_assigned(t, receiver, function.definition)
    if function.definition in t.too_long_to_visit:
        _forget_contents(t, arguments)
    return t.hooks.unfollowed(function, arguments)


def _can_follow(t: State, function: Function, arguments: Arguments) -> bool:
    if function.definition is t.context.root and function.definition in t.stack:
        t.recursive.update(t.stack)
    return function.definition not in t.stack and _can_go_on(t, arguments)


def _can_go_on(t: State, arguments: Arguments) -> bool:
    if t.is_unreachable or not t.is_alive:
        return False
    if t.statements_left <= 0:
        t.cut(arguments.site, f"more than {STATEMENT_BUDGET:,} statements had been run")
    elif len(t.stack) >= DEEPEST_CALL:
        t.cut(arguments.site, f"calls were nested more than {DEEPEST_CALL} deep")
    return not t.is_incomplete
