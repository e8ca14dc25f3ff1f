"""What the user of a script can set: argparse options and configuration objects."""

from __future__ import annotations

from devlint.knowledge import Api
from devlint.syntax.sites import Site
from devlint.tracer.facts import Option
from devlint.tracer.libraries.objects import Parser
from devlint.tracer.libraries.state import DeviceState
from devlint.tracer.logic.items import Items
from devlint.tracer.logic.values import (
    NONE,
    Const,
    Form,
    Holder,
    Operand,
    Origin,
    Symbol,
    Value,
    alternatives,
    for_each,
    string_of,
)
from devlint.tracer.python import mappings, strings
from devlint.tracer.python.arguments import Arguments
from devlint.tracer.python.objects import External, Namespace

_FORMS: dict[str, Form] = {"builtins.int": "int", "builtins.str": "str"}
_SAME_PARSER = {"add_argument_group", "add_mutually_exclusive_group", "add_subparsers", "add_parser"}


def new_parser(t: DeviceState, api: Api, arguments: Arguments) -> Value:
    parser, parents = Parser(None, t.store.birth()), arguments.value(None, "parents")
    for parent in parents.known if type(parents) is Items else ():
        if type(parent.value) is Parser:
            parser.fields |= parent.value.fields
    return parser


def call_method(t: DeviceState, parser: Parser, name: str, arguments: Arguments) -> Value:
    if name in ("add_argument", "add"):
        return add_argument(t, parser, arguments)
    if name == "error":
        t.stop()
    elif name == "set_defaults":
        _set_defaults(t, parser, arguments)
    elif name.startswith("parse_"):
        namespace = Namespace("options")
        namespace.fields |= parser.fields
        if isinstance(filled := arguments.value(1, "namespace"), Holder):
            mappings.forget_constants(t, filled)
        rest = Operand(Symbol(), arguments.site)
        return Items([Operand(namespace, arguments.site), rest], is_exact=True) if "known" in name else namespace
    return parser if name in _SAME_PARSER else Symbol()


def _set_defaults(t: DeviceState, parser: Parser, arguments: Arguments) -> None:
    for destination, option in list(parser.fields.items()):
        if isinstance(option, Symbol) and (given := arguments.value(None, str(destination))) is not None:
            changed = Symbol(option.name)
            changed.origin, changed.form, changed.entry_form = option.origin, option.form, option.entry_form
            changed.default = given
            t.store.assign(parser, destination, changed)
    if arguments.is_open:
        forget_defaults(t, parser)


def add_argument(t: DeviceState, parser: Parser | None, arguments: Arguments) -> Value:
    flags = tuple(flag for operand in arguments.positional if (flag := string_of(operand.value)))
    if not flags:
        return NONE
    spelling = next((flag for flag in flags if flag.startswith("--")), flags[0])
    destination = string_of(arguments.value(None, "dest")) or spelling.lstrip("-").replace("-", "_")
    option, required = Symbol(destination), arguments.value(None, "required")
    option.origin = Origin("option", spelling, arguments.site)
    is_required = not spelling.startswith("-") or not (
        required is None or (type(required) is Const and not required.value)
    )
    if string_of(arguments.value(None, "action")) in (None, "store") and "action" not in arguments.keywords:
        _describe(option, arguments, is_required)
    if parser is not None:
        t.store.assign(parser, destination, option)
    t.record(Option(arguments.site, t.now(), flags, option, is_required))
    return NONE


def _describe(option: Symbol, arguments: Arguments, is_required: bool) -> None:
    converter, count = arguments.value(None, "type"), arguments.value(None, "nargs")
    form = "str" if converter is None else _FORMS.get(converter.qualified) if type(converter) is External else None
    is_list = count is not None and string_of(count) != "?"
    option.form, option.entry_form = ("list", form) if is_list else (form, None)
    if is_required or arguments.is_open:
        return

    def as_parsed(default: Value) -> Value:
        """argparse passes a default through `type` only if it is a string."""
        if form == "str" or not (strings.is_string(default) or (isinstance(default, Symbol) and default.form == "str")):
            return default
        return strings.as_integer(default) if form == "int" else Symbol()

    option.default = for_each(arguments.value(None, "default") or Const(None, arguments.site), as_parsed)


def forget_defaults(t: DeviceState, value: Value) -> None:
    """Code that the tracer cannot see may have replaced any of these options."""
    for _, holder in alternatives(value):
        if isinstance(holder, Namespace | Parser):
            for name, option in list(holder.fields.items()):
                if isinstance(option, Symbol) and option.default is not None:
                    t.store.assign(holder, name, option.without_default())


def as_setting(name: str, value: Value, site: Site) -> Value:
    """What a module of defaults puts on a configuration object is there to be overridden, as an option's default is."""
    if not isinstance(value, Const | Items):
        return value
    setting = Symbol(name)
    setting.origin, setting.default = Origin("option", name, site), value
    setting.form = "list" if isinstance(value, Items) else _FORMS.get(f"builtins.{type(value.value).__name__}")
    return setting
