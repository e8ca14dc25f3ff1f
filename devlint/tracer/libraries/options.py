"""What the user of a script can set: argparse options and configuration objects."""

from __future__ import annotations

from devlint.knowledge import Api
from devlint.syntax.sites import Site
from devlint.tracer.facts import Option, Parsing
from devlint.tracer.libraries.given_options import value_on_line
from devlint.tracer.libraries.objects import Declaration, Parser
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
    parser, parents = Parser(t.store.birth()), arguments.value(None, "parents")
    for parent in parents.known if type(parents) is Items else ():
        if type(parent.value) is Parser:
            parser.fields |= parent.value.fields
            parser.declarations |= parent.value.declarations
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
        if arguments.get(0, "args") is None or _is_none(arguments.value(0, "args")):
            _read_command_line(t, parser, namespace, arguments.site)
            t.record(Parsing(arguments.site, t.now(), _flags_of(parser), is_strict="known" not in name))
        if isinstance(filled := arguments.value(1, "namespace"), Holder):
            mappings.forget_constants(t, filled)
        rest = Operand(Symbol(), arguments.site)
        return Items([Operand(namespace, arguments.site), rest], is_exact=True) if "known" in name else namespace
    return parser if name in _SAME_PARSER else Symbol()


def _is_none(value: Value | None) -> bool:
    return type(value) is Const and value.value is None


def _flags_of(parser: Parser) -> frozenset[str]:
    return frozenset(flag for declared in parser.declarations.values() for flag in declared.flags)


def _read_command_line(t: DeviceState, parser: Parser, namespace: Namespace, site: Site) -> None:
    for destination, declared in parser.declarations.items():
        if type(option := parser.fields.get(destination)) is Symbol and declared.position >= 0:
            namespace.fields[destination] = value_on_line(t, declared, option, site)


def _declaration(parser: Parser, destination: str, flags: tuple[str, ...], arguments: Arguments) -> Declaration:
    """Its position is -1 if the line cannot settle it: it has an action of its own, or shares its destination."""
    action, count = string_of(arguments.value(None, "action")), arguments.value(None, "nargs")
    switch = {"store_true": True, "store_false": False}.get(action or "")
    is_plain = (
        action == "store"
        or "action" not in arguments.keywords
        or (switch is not None and "default" not in arguments.keywords)
    )
    earlier = [each for each in parser.declarations.values() if not each.flags[0].startswith("-")]
    is_shared = destination in parser.declarations and parser.declarations[destination].flags != flags
    position = 0 if flags[0].startswith("-") else -1 if any(each.takes_list for each in earlier) else len(earlier)
    takes_list = count is not None and string_of(count) != "?"
    return Declaration(
        flags,
        arguments.value(None, "type"),
        takes_list,
        switch,
        position if is_plain and not is_shared and not arguments.is_open else -1,
    )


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
        parser.declarations[destination] = _declaration(parser, destination, flags, arguments)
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
        is_path = type(converter) is External and converter.qualified == "pathlib.Path"
        return strings.as_integer(default) if form == "int" else default if is_path else Symbol()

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
