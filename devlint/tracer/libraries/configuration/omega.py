"""The functions of `OmegaConf`."""

from __future__ import annotations

from collections.abc import Iterable

from devlint.knowledge import Api
from devlint.syntax.sites import Site
from devlint.tracer.libraries.command_line import SURPLUS, Override
from devlint.tracer.libraries.configuration import changes, contents, loaders
from devlint.tracer.libraries.configuration.interpolation import EntryReader
from devlint.tracer.libraries.configuration.objects import OMEGACONF, PLAIN, Configuration
from devlint.tracer.libraries.state import DeviceState
from devlint.tracer.logic.items import Items
from devlint.tracer.logic.values import Const, Operand, Symbol, Text, Value, alternatives, for_each, string_of
from devlint.tracer.python import strings
from devlint.tracer.python.arguments import Arguments
from devlint.tracer.python.objects import Mapping

CONFIG_NAME = ("--config-name", "-cn")


def call(t: DeviceState, api: Api, arguments: Arguments) -> Value | None:
    name, site, first = api.name.rpartition(".")[2], arguments.site, arguments.first
    if name == "load":
        return loaders.load(t, first, "yaml", OMEGACONF, site)
    if name in ("from_cli", "from_dotlist"):
        return _from_words(t, arguments) if t.loading.is_enabled else None
    if not t.loading.is_in_use:
        return None
    if name == "create":
        return changes.copied(t, first, OMEGACONF, site) if isinstance(first, Mapping) else None
    if name in ("merge", "unsafe_merge"):
        merged = contents.new(t, OMEGACONF, site)
        merge_all(t, merged, arguments)
        if name == "unsafe_merge":
            changes.forget(t, first)
        return merged
    key = string_of(arguments.value(1, "key"))
    if name == "update":
        for _, table in alternatives(first):
            if type(table) is Configuration:
                changes.put_at(t, table, key, arguments.value(2, "value") or Symbol())
        return None
    if name == "select":
        return EntryReader(t).select(first, key) if key and type(first) is Configuration else None
    is_resolved = name == "to_object" or "resolve" in arguments.keywords
    return for_each(first, lambda table: _as_plain(t, table, site, is_resolved=is_resolved))


def merge_all(t: DeviceState, base: Configuration, arguments: Arguments) -> None:
    for other in arguments.positional:
        changes.merge(t, base, other.value)
    if arguments.is_open:
        changes.forget(t, base)


def _as_plain(t: DeviceState, table: Value, site: Site, *, is_resolved: bool) -> Value:
    plain = changes.copied(t, table, PLAIN, site)
    if type(plain) is not Configuration or type(table) is not Configuration:
        return Symbol()
    pending, seen = [(table, plain)], {plain}
    for original, copy in pending if is_resolved else ():
        for key, held in copy.fields.items():
            value = EntryReader(t).entry(original, key)
            if type(held) is not Configuration:
                copy.fields[key] = changes.copied(t, value, PLAIN, site)
            elif type(value) is Configuration and held not in seen:
                seen.add(held)
                pending.append((value, held))
    return plain


def _from_words(t: DeviceState, arguments: Arguments) -> Value | None:
    given = arguments.value(0, "dotlist", "args_list")
    overrides = overrides_of_line(t) if given is None else overrides_in(t, given)
    if overrides is None:
        return None
    t.loading.has_steered = True
    made = contents.new(t, OMEGACONF, arguments.site)
    apply(t, made, overrides)
    return made


def overrides_of_line(t: DeviceState) -> list[Override]:
    t.command_line.given(CONFIG_NAME)  # Asking tells a probe that overrides matter.
    return list(t.command_line.overrides)


def words_in(t: DeviceState, listed: Value) -> list[Operand] | None:
    """Where no launch line is known, an option that holds overrides is taken to hold none."""
    t.decisive.append(listed)
    if isinstance(listed, Symbol) and listed.origin is not None and listed.origin.kind == "option":
        line = t.command_line
        may_be_given = line.given([SURPLUS, listed.origin.name]) is not None or (line.decided and line.is_open)
        return None if may_be_given else []
    if type(listed) is Const and listed.value is None:
        return []
    return list(listed.known) if type(listed) is Items and listed.is_exact else None


def overrides_in(t: DeviceState, listed: Value) -> list[Override] | None:
    """For a list of `key=value` strings."""
    words, overrides = words_in(t, listed), []
    for value, site in words or ():
        parts = list(value.parts) if type(value) is Text else [string_of(value) or ""]
        key, sign, rest = parts[0].partition("=") if parts and isinstance(parts[0], str) else ("", "", "")
        if not sign:
            return None
        given = value.converted(rest) if type(value) is Const else strings.built([rest, *parts[1:]], site)
        if type(given) is Text and len(given.parts) == 1 and not isinstance(given.parts[0], str):
            given = given.parts[0].value
        overrides.append(Override(key, Operand(given, site)))
    return None if words is None else overrides


def apply(t: DeviceState, root: Configuration, overrides: Iterable[Override]) -> None:
    for key, word in overrides:
        changes.put_at(t, root, key.lstrip("+~"), Symbol() if key[:1] == "~" else contents.of_word(t, word))
