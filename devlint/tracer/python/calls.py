"""Calls: into the project's own functions and classes, or to a model of a library's."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import TYPE_CHECKING

import libcst as cst

from devlint.preconditions import FORWARD_PASS
from devlint.syntax.nodes import dotted_name, last_name
from devlint.tracer import relevance
from devlint.tracer.facts import UnseenSetup
from devlint.tracer.libraries import models, moves, networks, options, processes
from devlint.tracer.libraries.objects import Device, Network, Uncalled
from devlint.tracer.logic.values import (
    Choice,
    Const,
    Holder,
    Items,
    Operand,
    Origin,
    Symbol,
    Value,
    alternatives,
    depending_on,
    for_each,
    is_always_constant,
    string_of,
)
from devlint.tracer.python import members, operators, sequences, strings
from devlint.tracer.python.arguments import Arguments, Partial
from devlint.tracer.python.objects import Class, External, Function, Instance, Mapping, Method, Scope

if TYPE_CHECKING:
    from devlint.tracer.tracer import Tracer

_MOST_CALLEES = 8
_SHORT_FUNCTION_LINES = 8
_GPU_DECORATOR = re.compile(r"skip|require|gpu|cuda", re.IGNORECASE)
_FORWARD_PASS = re.compile(FORWARD_PASS)
_NUMBER_NAME = re.compile(r"size|shape|len|dim|num|step|epoch|scale|width|height|^[nkhwt]$|^(?:n|bs|bsz)_?$")
_SETUP_NAME = re.compile(r"init|setup|set_up|dist|ddp|device|gpu|cuda|launch|env|config|cfg", re.IGNORECASE)


def call(t: Tracer, callee: Value, arguments: Arguments) -> Value:
    if type(callee) is Choice:
        arms = [(guard, lambda option=option: call(t, option, arguments)) for guard, option in callee.options]
        return t.branch(arms) if len(arms) <= _MOST_CALLEES else call_unknown(t, Symbol(), arguments)
    if wrapped := networks.wrap_by_name(t, callee, arguments):
        return wrapped
    if type(callee) is Function:
        return _call_function(t, callee, arguments, None)
    if type(callee) is Method:
        return _call_function(t, callee.function, arguments.preceded_by(callee.receiver), callee.receiver)
    if type(callee) is Partial:
        given = callee.arguments
        positional, keywords = [*given.positional[1:], *arguments.positional], given.keywords | arguments.keywords
        return call(t, given.first, Arguments(arguments.site, positional, keywords, given.is_open or arguments.is_open))
    if type(callee) is Class:
        return construct(t, callee, arguments)
    if isinstance(callee, External | Uncalled):
        function = callee.function if isinstance(callee, Uncalled) else callee
        return models.call_external(t, function, arguments) or call_unknown(t, function, arguments)
    if isinstance(callee, Instance) and not isinstance(callee, Network) and callee.unassigned("__call__"):
        return call(t, members.attribute(t, callee, "__call__"), arguments)
    return networks.call(t, callee, arguments) or call_unknown(t, callee, arguments)


def call_method(t: Tracer, receiver: Operand, name: str, arguments: Arguments) -> Value:
    if moved := moves.move(t, receiver, name, arguments):
        return moved
    if type(receiver.value) is not Choice:
        return _call_method(t, receiver, name, arguments)
    if len(receiver.value.options) > _MOST_CALLEES:
        return call_unknown(t, Symbol(name), arguments)
    arms = [
        (guard, lambda option=option: _call_method(t, Operand(option, receiver.site), name, arguments))
        for guard, option in receiver.value.options
    ]
    return t.branch(arms)


def _call_method(t: Tracer, receiver: Operand, name: str, arguments: Arguments) -> Value:
    owner = receiver.value
    if type(owner) is Items:
        if (changed := sequences.changed_list(t, owner, name, arguments)) and dotted_name(receiver.site.node):
            assert isinstance(receiver.site.node, cst.BaseExpression)
            members.assign(t, receiver.site.node, Operand(changed, receiver.site), arguments.site)
        if name == "pop":
            return sequences.element(t, sequences.reordered(owner))
        return owner if name == "copy" else Symbol()
    if type(owner) is Mapping:
        return sequences.call_mapping_method(t, owner, name, arguments)
    if type(owner) is not External:
        modelled = models.call_method(t, receiver, name, arguments) or strings.call_method(owner, name, arguments)
        if modelled is not None:
            return modelled
    callee = members.attribute(t, owner, name, receiver.site.node)
    if type(callee) is Symbol and isinstance(owner, Symbol):
        callee.depends = owner.inputs
    return call(t, callee, arguments)


def call_unknown(t: Tracer, callee: Value, arguments: Arguments) -> Value:
    name = callee.name if isinstance(callee, Symbol) else ""
    is_library = type(callee) is External and t.importer.is_library(callee.qualified)
    if not is_library and _SETUP_NAME.search(name):
        _note_unseen_setup(t, arguments)
    networks.note_passed(arguments)
    inputs = [*arguments.values, callee] if type(callee) is Symbol and callee.depends else arguments.values
    return _unknown_result(name, inputs)


def _unknown_result(function: str, inputs: list[Value]) -> Symbol:
    """What a function named for devices returns, or one that is asked about a wrapper, may be a switch."""
    if any(map(networks.holds_wrapper, inputs)):
        return depending_on(inputs, "wrapped")
    return depending_on(inputs, function if relevance.names_device(function) else "")


def _note_unseen_setup(t: Tracer, arguments: Arguments) -> None:
    is_given_rank = any(
        isinstance(value, Symbol) and (value.space or "rank" in value.name) for value in arguments.values
    )
    t.record(UnseenSetup(arguments.site, t.now(), is_given_rank or arguments.is_discarded))
    if arguments.is_discarded:
        for value in arguments.values:
            options.forget_defaults(t, value)


def construct(t: Tracer, of: Class, arguments: Arguments) -> Instance:
    instance = new_instance(t, of)
    initialiser = of.lookup("__init__")
    if type(initialiser) is Function:
        _call_function(t, initialiser, arguments.preceded_by(instance), instance)
    else:
        names = [name for base in reversed(of.ancestry) if isinstance(base, Class) for name in base.annotated]
        for position, name in enumerate(names):
            given = arguments.value(position, name) or (Symbol(name) if arguments.is_open else None)
            if given is not None:
                instance.fields[name] = given
        if type(finisher := of.lookup("__post_init__")) is Function:
            _call_function(t, finisher, Arguments(arguments.site).preceded_by(instance), instance)
    processes.start_if_process(t, instance, arguments.site)
    return instance


def new_instance(t: Tracer, of: Class) -> Instance:
    return networks.new_network(t, of) or Instance(of, t.store.now())


def _call_function(t: Tracer, function: Function, arguments: Arguments, receiver: Value | None) -> Value:
    if relevance.is_worth_following(t, function, arguments):
        return enter(t, function, arguments, receiver)
    definition = function.definition
    if relevance.may_choose_device(definition):
        _note_unseen_setup(t, arguments)
    if isinstance(receiver, Holder):
        forget_assigned(t, receiver, definition.code)
    networks.note_passed(arguments)
    counts = [t.gpu_count] if relevance.tests_hardware(definition) else []
    return _unknown_result(definition.name, [*arguments.values, *counts])


def forget_assigned(t: Tracer, receiver: Holder, code: str) -> None:
    """A constant attribute is no longer known once code that assigns it may have run."""
    for name in re.findall(r"\bself\.(\w+)(?=\s*[-+]?=[^=]|,[\w., ]*=[^=])", code):
        if is_always_constant(receiver.fields.get(name)):
            t.store.assign(receiver, name, Symbol(name))


def enter(t: Tracer, function: Function, arguments: Arguments, receiver: Value | None) -> Value:
    """Runs a function's body. A parameter that open arguments may have passed is unknown."""
    definition, site = function.definition, function.definition.site
    if site is None or not isinstance(site.node, cst.FunctionDef | cst.Lambda):
        return Symbol()
    t.visits[definition] = t.visits.get(definition, 0) + 1
    t.entered.add(definition)
    t.stack.append(definition)
    caller, raises = t.frame, t.raises
    region = t.open_region()
    scope = Scope(function.closure, t.store.now())
    t.frame = type(caller)(function.module, site.fragment, scope, function, receiver, region)
    _bind_parameters(t, site.node.params, arguments)
    if isinstance(site.node, cst.Lambda):
        t.leave(region, t.evaluate(site.node.body))
    else:
        if _is_skipped_without_hardware(t, function, site.node):
            t.path = t.path.assuming(operators.unknown_test(t.gpu_count))
        t.execute(site.node.body.body)
    result = t.close_region(region, has_raised=t.raises != raises)
    t.frame = caller
    t.stack.pop()
    code = definition.code
    if not t.is_alive and (code.count("\n") > _SHORT_FUNCTION_LINES or "NotImplemented" in code):
        t.is_alive = True  # More likely an abstract method, or our mistake, than a function that never returns.
    if "yield" in code:
        return Symbol()
    if type(result) is Symbol and not result.name and relevance.names_device(definition.name):
        result.name = definition.name
    return result


def _is_skipped_without_hardware(t: Tracer, function: Function, node: cst.FunctionDef) -> bool:
    """`skipif` and its kin, on the function, its class or its module."""
    owner = function.owner.site.node if function.owner else None
    decorators = [*node.decorators, *(owner.decorators if type(owner) is cst.ClassDef else ())]
    applied = [each.decorator.func if type(each.decorator) is cst.Call else each.decorator for each in decorators]
    names = [*map(dotted_name, applied), "pytestmark"]
    marks = (function.module.fields.get(name) for name in names)
    is_known_mark = any(isinstance(mark, Symbol) and t.gpu_count in mark.depends for mark in marks)
    return is_known_mark or any(map(_GPU_DECORATOR.search, names))


def _bind_parameters(t: Tracer, parameters: cst.Parameters, arguments: Arguments) -> None:
    variables = t.frame.scope.fields
    positional = [*parameters.posonly_params, *parameters.params]
    for position, parameter in enumerate([*positional, *parameters.kwonly_params]):
        name = parameter.name.value
        given = arguments.value(position if position < len(positional) else None, name)
        if given is None and parameter.default is not None:
            given = for_each(t.evaluate(parameter.default), as_default)
        if given is None or (arguments.is_open and arguments.get(position, name) is None):
            given = _unknown_argument(t, parameter, given, position)
        variables[name] = given
    if type(parameters.star_arg) is cst.Param:
        rest = arguments.positional[len(positional) :]
        variables[parameters.star_arg.name.value] = Symbol() if arguments.is_open else Items(rest, is_exact=True)
    if parameters.star_kwarg is not None:
        extras = Mapping(t.store.now(), arguments.is_open)
        extras.fields = {name: given.value for name, given in arguments.keywords.items() if name not in variables}
        variables[parameters.star_kwarg.name.value] = extras


def as_default(value: Value) -> Value:
    if type(value) is Items:
        return Items([item._replace(value=as_default(item.value)) for item in value.known], value.is_exact)
    if isinstance(value, Device) and value.index is not None:
        return replace(value, index=value.index._replace(value=as_default(value.index.value)))
    return Const(value.value, value.site, is_default=True) if type(value) is Const else value


def _unknown_argument(t: Tracer, parameter: cst.Param, default: Value | None, position: int) -> Value:
    symbol = Symbol(parameter.name.value)
    site = t.site(parameter)
    function = t.stack[-1]
    is_pass = isinstance(t.frame.receiver, Network) and _FORWARD_PASS.search(function.name) is not None
    # A function that asks where its argument is expects it to be anywhere.
    is_asked = f"{symbol.name}.device" in function.code or f"{symbol.name}.is_cuda" in function.code
    is_synthetic = len(t.stack) == 1 and t.context.root is not None
    is_input = is_synthetic and (is_pass or is_asked)
    symbol.origin = Origin("input" if is_input else "parameter", symbol.name, site)
    # With a real caller, whose `**options` may well pass it, the default says nothing.
    symbol.default = default if is_synthetic else None
    annotation = last_name(parameter.annotation.annotation) if parameter.annotation else ""
    is_first_input = is_input and function.name == "forward" and position == 1 and not annotation
    symbol.has_shape = annotation.endswith("Tensor")
    symbol.is_tensor = symbol.has_shape or (is_first_input and not _NUMBER_NAME.search(symbol.name))
    is_device = annotation == "device" and not any(string_of(option) for _, option in alternatives(default or symbol))
    return Device(None, unseen=symbol) if is_device else symbol
