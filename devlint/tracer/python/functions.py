"""Runs a function's body: binds its parameters, and joins what it returns or yields."""

from __future__ import annotations

from dataclasses import dataclass

import libcst as cst

from devlint.knowledge import guesses
from devlint.syntax.parsing import Definition
from devlint.syntax.sites import Site
from devlint.tracer.logic.conditions import ALWAYS, all_of
from devlint.tracer.logic.items import Items
from devlint.tracer.logic.values import Const, Holder, Operand, Symbol, Value, bounded, choose, is_always_constant
from devlint.tracer.python.arguments import Arguments
from devlint.tracer.python.objects import Function, Mapping, Module, Scope
from devlint.tracer.python.state import LONGEST_VISIT, Frame, State

_LONGEST_FAILING_HELPER = 8  # In statements.


@dataclass(eq=False)
class Waiting(Value):
    """What a `@contextmanager` function returns. None of its code runs before a `with` statement enters it."""

    function: Function
    arguments: Arguments
    receiver: Value | None


def call(t: State, function: Function, arguments: Arguments, receiver: Value | None) -> Value:
    if not t.modules.is_importing and not t.modules.has_plain_decorators(function):
        t.note_unseen_code(arguments.site)  # The wrapper that a decorator puts around a function is not run.
    t.hooks.calling(function, arguments)
    if function.is_decorated_with("contextmanager", "asynccontextmanager"):
        return Waiting(function, arguments, receiver)
    if function.is_decorated_with("cache", "lru_cache") and not arguments.is_open:
        return _call_cached(t, function, arguments, receiver)
    return enter(t, function, arguments, receiver)


def _call_cached(t: State, function: Function, arguments: Arguments, receiver: Value | None) -> Value:
    """If the same call has certainly been made before, the body does not run again."""
    given = ((value.value, value.is_default) if type(value) is Const else value for value in arguments.values)
    key = function, *arguments.keywords, *given
    if (earlier := t.cached_results.get(key)) is not None:
        when, result = earlier
        if t.context.continues(when.context) and all(map(t.path.decide, when.path.conditions)):
            return t.narrow(result)
    when, result = t.now(), enter(t, function, arguments, receiver)
    if t.is_alive and not t.is_incomplete:
        t.cached_results[key] = when, result
    return result


def enter(t: State, function: Function, arguments: Arguments, receiver: Value | None) -> Value:
    """A generator runs to its end at once, and gives a list of what it yields."""
    frame = new_frame(t, function, receiver)
    if frame is None:
        return Symbol()
    result = run(t, frame, arguments)
    if function.definition.outline.is_generator:
        return Items(frame.yielded, frame.yields_are_exact) if frame.yielded else Symbol()
    if type(result) is Symbol and not result.name and guesses.DEVICE_RELATED(function.definition.name):
        result.name = function.definition.name
    return result


def new_frame(t: State, function: Function, receiver: Value | None) -> Frame | None:
    site = function.definition.site
    t.entered.add(function.definition)
    scope = Scope(function.closure, t.store.birth())
    return None if site is None else Frame(function.module, site.fragment, scope, function, receiver)


def run(t: State, frame: Frame, arguments: Arguments) -> Value:
    assert frame.function is not None
    definition = frame.function.definition
    assert definition.site is not None and isinstance(definition.site.node, cst.FunctionDef | cst.Lambda)
    node, caller, raises = definition.site.node, t.frame, t.raises
    statements_left = t.statements_left
    t.stack.append(definition)
    t.callers = (*t.callers, arguments.site)
    t.catchers += caller.is_protected
    frame.body, t.frame = t.open_region(), frame
    if t.context.root is not None:
        _forget_rebound_globals(t, frame.module)
    _bind_parameters(t, node.params, t.hooks.supplied(frame.function, arguments))
    if isinstance(node, cst.Lambda):
        t.leave(frame.body, t.evaluate(node.body))
    else:
        t.hooks.entered(frame.function)
        t.execute(node.body.body)
    result = t.close_region(frame.body, has_raised=t.raises != raises)
    if not t.is_incomplete:
        t.completed.add(definition)
    if statements_left - t.statements_left > LONGEST_VISIT:
        t.ran_long.add(definition)
    t.frame = caller
    t.catchers -= caller.is_protected
    t.stack.pop()
    t.callers = t.callers[:-1]
    if not t.is_alive:
        # A short helper such as `die()` never returns. For an abstract method the real one is unseen, and a long
        # function that seems never to return is more likely to have been traced wrongly.
        outline = definition.outline
        is_abstract = "NotImplementedError" in outline.names or frame.function.is_decorated_with("singledispatch")
        t.is_alive = outline.statements > _LONGEST_FAILING_HELPER or is_abstract
        if is_abstract and t.stack:
            return t.hooks.unfollowed(frame.function, arguments)
    return result


def note_yield(t: State, value: Operand, *, is_single: bool) -> None:
    """The consumer gets the value only under the conditions that led to the `yield`."""
    frame = t.frame
    if frame.body is None or t.is_unreachable or not t.is_alive:
        return
    reached = bounded(all_of(t.path.since(frame.body.path)))
    if frame.pauses is not None:
        frame.pauses.append((reached, value.site))
        t.leave(frame.body, value.value)
    else:
        frame.yields_are_exact &= is_single and reached is ALWAYS and not frame.loops
        frame.yielded.append(Operand(choose([(reached, value.value), (reached.negation, Symbol())]), value.site))


def forget_assigned(t: State, receiver: Holder, method: Definition) -> None:
    """A constant attribute is no longer known once a method that assigns it may have run unseen."""
    for name in sorted(method.outline.own_attributes_set):
        if is_always_constant(receiver.fields.get(name)):
            t.store.assign(receiver, name, Symbol(name))


def _forget_rebound_globals(t: State, module: Module) -> None:
    """Before a synthetic call, any function that assigns a global may have run. Its first value is then unknown."""
    for name in module.rebound_globals:
        value = module.fields.get(name)
        if type(value) is Const and type(value.site) is Site and value.site.fragment in module.tree.fragments:
            t.store.assign(module, name, Symbol(name))


def _bind_parameters(t: State, parameters: cst.Parameters, arguments: Arguments) -> None:
    """A parameter that open arguments may have passed is unknown."""
    variables = t.frame.scope.fields
    positional = [*parameters.posonly_params, *parameters.params]
    for position, parameter in enumerate([*positional, *parameters.kwonly_params]):
        name = parameter.name.value
        argument = arguments.get(position if position < len(positional) else None, name)
        value = given = None if argument is None else argument.value
        if argument is not None and argument.site is not arguments.site:
            t.parameters_given.setdefault(argument.site, {})[t.site(parameter.name)] = None
        if given is None and parameter.default is not None:
            value = t.evaluate(parameter.default).as_default()
        if value is None or (given is None and arguments.is_open):
            value = t.hooks.unknown_argument(Symbol(name), parameter, position, value)
        elif type(given) is Symbol:
            t.hooks.unknown_passed(given, parameter)
        variables[name] = value
    if type(parameters.star_arg) is cst.Param:
        rest = Items(arguments.positional[len(positional) :], is_exact=True, is_tuple=True)
        variables[parameters.star_arg.name.value] = rest
        if arguments.is_open:
            variables[parameters.star_arg.name.value] = unknown = Symbol()
            t.hooks.unknown_passed(unknown, parameters.star_arg)
    if parameters.star_kwarg is not None:
        entries = {
            name: given for name, given in arguments.keywords.items() if name not in variables and name[0] != "*"
        }
        variables[parameters.star_kwarg.name.value] = Mapping(t.store.birth(), entries, is_open=arguments.is_open)
