"""yacs' `CfgNode`."""

from __future__ import annotations

import ast
from collections.abc import Hashable

from devlint.knowledge import Api
from devlint.syntax import outlines
from devlint.tracer.libraries.configuration import changes, contents, loaders, omega
from devlint.tracer.libraries.configuration.objects import ATTRIBUTES, Configuration
from devlint.tracer.libraries.state import DeviceState
from devlint.tracer.logic.items import Items
from devlint.tracer.logic.values import NONE, Const, Operand, Symbol, Value, alternatives, string_of
from devlint.tracer.python.arguments import Arguments

_LONGEST_LITERAL = 100


def new_node(t: DeviceState, api: Api, arguments: Arguments) -> Value | None:
    if not t.loading.is_enabled:
        return None
    t.loading.has_steered = True
    node = contents.new(t, ATTRIBUTES, arguments.site)
    changes.merge(t, node, _decoded_table(t, arguments.value(0, "init_dict") or NONE, node))
    return node


def call_method(t: DeviceState, node: Configuration, name: str, arguments: Arguments) -> Value | None:
    given = arguments.values[0] if arguments.values else Symbol()
    if name == "merge_from_file":
        loaded = loaders.load(t, given, "yaml", ATTRIBUTES, arguments.site) or Symbol()
        if type(loaded) is Configuration and "_BASE_" in loaded.fields:
            changes.forget(t, node)  # fvcore merges that file first.
        changes.merge(t, node, _decoded_table(t, loaded, node))
    elif name == "merge_from_other_cfg":
        changes.merge(t, node, given)
    elif name == "merge_from_list":
        words = omega.words_in(t, given)
        if words is None or len(words) % 2:
            changes.forget(t, node)
        else:
            for key, word in zip(words[::2], words[1::2], strict=True):
                changes.put_at(t, node, string_of(key.value), _decoded(word.value, node))
    else:
        return None
    return NONE


def _decoded_table(t: DeviceState, given: Value, node: Configuration) -> Value:
    copy = changes.copied(t, given, ATTRIBUTES, node.site)
    pending, seen = [copy], {copy}
    for table in (option for value in pending for _, option in alternatives(value)):
        if type(table) is Configuration:
            decoded: dict[Hashable, Value] = {key: _decoded(held, node) for key, held in table.fields.items()}
            table.fields |= decoded
            pending += (held for held in decoded.values() if held not in seen)
            seen.update(decoded.values())
    return copy


def _decoded(value: Value, node: Configuration) -> Value:
    """yacs reads a string as a Python literal if it is one, as `(0, 1)` is."""
    if type(value) is Symbol and value.form == "str":
        return Symbol()
    if type(value) is not Const or not isinstance(value.value, str):
        return value
    if len(value.value) > _LONGEST_LITERAL:
        return Symbol()
    try:
        [statement] = outlines.parse(value.value.strip()).body
        literal = ast.literal_eval(statement.value) if isinstance(statement, ast.Expr) else value.value
    except (*outlines.AST_ERRORS, TypeError):
        return value
    is_list = isinstance(literal, tuple | list)
    if not all(each is None or isinstance(each, str | int | float) for each in (literal if is_list else [literal])):
        return Symbol()
    if not is_list:
        return value.converted(literal)
    return Items([Operand(value.converted(each), node.site) for each in literal], is_exact=True, is_tuple=True)
