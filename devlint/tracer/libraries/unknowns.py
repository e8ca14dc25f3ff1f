"""What is assumed of code that cannot be seen: unknown functions and decorators."""

from __future__ import annotations

import libcst as cst

from devlint.index.reach import name_reaches_api
from devlint.knowledge import Api, guesses
from devlint.syntax.nodes import dotted_name
from devlint.tracer.facts import UnseenSetup
from devlint.tracer.libraries import classes, networks, options
from devlint.tracer.libraries.objects import Device
from devlint.tracer.libraries.placement import host, makers, places, presumptions
from devlint.tracer.libraries.placement import inputs as placement_inputs
from devlint.tracer.libraries.state import DeviceState
from devlint.tracer.logic.values import Symbol, Value, depending_on, string_of
from devlint.tracer.python import operators
from devlint.tracer.python.arguments import Arguments
from devlint.tracer.python.objects import External, Function


def result_of_call(t: DeviceState, callee: Value, arguments: Arguments) -> Symbol:
    name = callee.name if isinstance(callee, Symbol) else callee.definition.name if type(callee) is Function else ""
    if not t.modules.is_library(callee) and guesses.SETS_UP(name):
        _note_unseen_setup(t, arguments)
    networks.note_passed(t, arguments)
    options.note_given_away(arguments)
    if tokenized := placement_inputs.tokens(t, arguments):
        return tokenized
    for value in () if t.modules.is_library(callee) else arguments.values:
        placement_inputs.forget(t, value)
    inputs = [*arguments.values, callee] if type(callee) is Symbol and callee.depends else arguments.values
    if type(callee) is Function and callee.definition.outline.names & t.hardware_tests:
        inputs.append(t.gpu_count)
    # The result may be a switch, if the function is named for devices or is asked about a wrapper.
    if any(map(networks.holds_wrapper, inputs)):
        return depending_on(inputs, "wrapped")
    result = depending_on(inputs, name if guesses.DEVICE_RELATED(name) else "")
    places.anchor_result(t, result, arguments.values if result.anchor else [*arguments.values, callee])
    presumptions.note_built(t, result, arguments)
    if type(callee) is Symbol or (type(callee) is External and not t.modules.is_library(callee)):
        presumptions.note_call(t, arguments)
    result.is_array = type(callee) is External and callee.qualified.partition(".")[0] in t.known.words["array-packages"]
    result.is_array |= type(callee) is Symbol and callee.is_array
    if result.is_array:
        result.anchor = None
    if type(callee) is External:
        makers.note_result(t, callee, arguments, result)
        host.note_array_function(t, callee, arguments)
    if type(callee) is External and callee.qualified in t.known.words["axes-makers"]:
        t.plots.add(result)
    if type(callee) is External and callee.qualified.rpartition(".")[0] in t.known.words["dataset-modules"]:
        t.cpu_datasets.add(result)
    if type(callee) is External and callee.qualified in t.known.makers:
        classes.labelled(result, t.known.makers[callee.qualified], arguments.site)
    return result


def is_about_devices(t: DeviceState, value: Value) -> bool:
    if isinstance(value, Symbol):
        return value.space is not None
    text = string_of(value)
    is_gpu = (type(value) is Device and value.kind == "gpu") or (
        text not in (None, "cpu") and t.index.relevance.is_device_string(text)
    )
    return is_gpu or networks.holds_wrapper(value)


def why_not_followed(t: DeviceState, callee: Value) -> str:
    """Empty for the calls that nobody would expect to be followed."""
    if type(callee) is Function:
        reason = "is being run already" if callee.definition in t.stack else "is left to its own synthetic call"
        return "" if t.is_unreachable or not t.is_alive else f"`{callee.definition.name}` {reason}"
    if type(callee) is External:
        is_library = t.modules.is_library(callee)
        return "" if is_library else f"`{callee.qualified}` is neither in the project nor in the tables"
    return f"it is not known what `{callee.name}` is" if type(callee) is Symbol and callee.name else ""


def _note_unseen_setup(t: DeviceState, arguments: Arguments) -> None:
    symbols = (value for value in arguments.values if isinstance(value, Symbol))
    is_given_rank = any(symbol.space or guesses.RANK(symbol.name) for symbol in symbols)
    t.record(UnseenSetup(arguments.site, t.now(), is_given_rank or arguments.is_discarded))
    for value in arguments.values if arguments.is_discarded else ():
        options.forget_defaults(t, value)


def assume_decorators_pass(t: DeviceState, function: Function) -> None:
    """`skipif` and its kin, on the function, its class or its module, may have counted the GPUs."""
    owner = function.owner.site.node if function.owner else None
    on_class = (each.decorator for each in owner.decorators) if type(owner) is cst.ClassDef else ()
    applied = (dotted_name(each.func if type(each) is cst.Call else each) for each in on_class)
    names = [*function.definition.header.decorators, *applied]
    marks = ["pytestmark"] if "pytestmark" in function.module.fields else []
    path = function.module.tree.source.path
    if any(map(guesses.SKIPS_TEST, names)) or any(
        name_reaches_api(t.index, path, name, _tests_hardware) for name in (*names, *marks)
    ):
        t.path = t.path.assuming(operators.unknown_test(t.gpu_count))


def _tests_hardware(api: Api) -> bool:
    return api.returns in ("available", "count", "devices")
