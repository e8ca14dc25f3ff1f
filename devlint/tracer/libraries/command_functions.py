"""Libraries that fill a function's parameters from the command line: click, fire and typer."""

from __future__ import annotations

import keyword
from collections.abc import Iterator
from contextlib import contextmanager

import libcst as cst

from devlint.knowledge import Api
from devlint.syntax.sites import Site
from devlint.tracer.facts import Option
from devlint.tracer.libraries.given_options import value_on_line
from devlint.tracer.libraries.objects import Declaration
from devlint.tracer.libraries.state import DeviceState
from devlint.tracer.logic.values import NONE, Const, Form, Operand, Origin, Symbol, Value, for_each, string_of
from devlint.tracer.python import expressions, strings
from devlint.tracer.python.arguments import Arguments
from devlint.tracer.python.objects import External, Function
from devlint.tracer.python.state import Frame

_FORMS: dict[object, Form] = {int: "int", str: "str"}


def call_command(t: DeviceState, function: Function, arguments: Arguments) -> Value | None:
    """A function under click's decorators is called with no arguments, and gets its options."""
    if arguments.operands or arguments.is_open:
        return None
    path, decorators = function.module.tree.source.path, function.definition.header.decorators
    if not any(t.index.names_api(path, name, "command-option") for name in decorators):
        return None
    site = function.definition.site
    if site is None or type(site.node) is not cst.FunctionDef:
        return None
    keywords: dict[str, Operand] = {}
    for name, decorator in zip(decorators, site.node.decorators, strict=True):
        if type(decorator.decorator) is cst.Call and t.index.names_api(path, name, "command-option"):
            with _beside(t, function, site):
                keywords |= _click_option(t, expressions.evaluate_arguments(t, decorator.decorator))
    return t.call(function, Arguments(arguments.site, keywords=keywords, is_open=True))


@contextmanager
def _beside(t: DeviceState, function: Function, site: Site) -> Iterator[None]:
    """Decorators and defaults see the names around the function's definition."""
    outer, t.frame = t.frame, Frame(function.module, site.fragment, function.closure)
    yield
    t.frame = outer


def _click_option(t: DeviceState, given: Arguments) -> dict[str, Operand]:
    names = [name for operand in given.positional if (name := string_of(operand.value))]
    flags = tuple(name for name in names if name.startswith("-"))
    default, kind = given.value(None, "default"), given.value(None, "type")
    if (
        not flags
        or any("/" in flag for flag in flags)
        or given.keywords.keys() & {"multiple", "nargs", "callback", "envvar"}
    ):
        return {}
    name = next((name for name in names if name.isidentifier()), max(flags, key=len).lstrip("-").replace("-", "_"))
    form: Form | None = None
    if "is_flag" in given.keywords:
        declared = Declaration(flags, switch=True)
    else:
        is_integer = (type(kind) is External and kind.name.lower() == "int") or (
            kind is None and _form_of(default) == "int"
        )
        is_text = kind is None or (type(kind) is External and kind.name.lower() in ("str", "string"))
        form = "int" if is_integer else "str" if is_text else None
        declared = Declaration(flags, t.modules.external("builtins.int") if is_integer else None if is_text else kind)
    is_required = "required" in given.keywords or "is_flag" in given.keywords
    option = _option(t, name, flags, given.site, form, None if is_required else default or Const(None, given.site))
    return {name: Operand(value_on_line(t, declared, option, given.site), given.site)}


def run_function(t: DeviceState, api: Api, arguments: Arguments) -> Value:
    """`fire.Fire(main)` and `typer.run(main)`: each parameter is an option."""
    function = arguments.first
    site = function.definition.site if type(function) is Function else None
    if type(function) is not Function or site is None or type(site.node) is not cst.FunctionDef:
        return t.hooks.unfollowed(t.modules.external(api.name), arguments)
    keywords = {}
    for parameter in (*site.node.params.params, *site.node.params.kwonly_params):
        name, at = parameter.name.value, site.at(parameter)
        with _beside(t, function, site):
            default = None if parameter.default is None else t.evaluate(parameter.default)
        flags = tuple(dict.fromkeys((f"--{name}", f"--{name.replace('_', '-')}")))
        option = _option(t, name, flags, at, None, None if isinstance(default, Symbol) else default)
        value = value_on_line(t, Declaration(flags), option, at)
        keywords[name] = Operand(value if value is option.default else for_each(value, _as_literal), at)
    t.call(function, Arguments(arguments.site, keywords=keywords))
    return NONE


def _as_literal(value: Value) -> Value:
    """These libraries read digits as a number. Other literals, such as `True` and the tuple `0,1`, are left unknown."""
    text = string_of(value)
    if text is None or ":" in text or (text.isidentifier() and not keyword.iskeyword(text)):
        return value
    return strings.as_integer(value) if text.lstrip("-").isdecimal() else Symbol()


def _form_of(default: Value | None) -> Form | None:
    return _FORMS.get(type(default.value)) if type(default) is Const else None


def _option(
    t: DeviceState, name: str, flags: tuple[str, ...], site: Site, form: Form | None, default: Value | None
) -> Symbol:
    option = Symbol(name)
    option.origin, option.form, option.default = Origin("option", flags[0], site), form, default
    t.record(Option(site, t.now(), flags, option, is_required=False))
    return option
