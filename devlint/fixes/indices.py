"""Puts the right number where a wrong GPU index stands."""

from __future__ import annotations

import re

import libcst as cst

from devlint.findings import Edit
from devlint.fixes import edits, layout
from devlint.fixes.edits import Edits
from devlint.fixes.imports import Spelling, spell
from devlint.syntax import scopes
from devlint.syntax.expressions import argument, called_name, without_conversion
from devlint.syntax.nodes import dotted_name, last_name, string_value
from devlint.syntax.sites import Site
from devlint.tracer.facts import DeviceUse


def is_concatenated(index: Site) -> bool:
    return type(index.parent) is cst.BinaryOperation and type(index.parent.operator) is cst.Add


def set_expression(index: Site, expression: str) -> Edits:
    """Replaces an index with an integer expression."""
    if string_value(index.node) is not None:
        return None
    return edits.replace(index, f"str({expression})" if is_concatenated(index) else expression)


def set_number(index: Site, number: int) -> Edits:
    """Replaces an index with a constant. `f"cuda:{card}"` becomes the plain `"cuda:0"`."""
    if string_value(index.node) is not None:
        text, count = re.subn(r"\d+(?=,?[\"']+$)", str(number), index.text)
        return edits.replace(index, text) if count else None
    if plain := _plain_string(index, number):
        return edits.replace(*plain)
    return set_expression(index, str(number))


def _plain_string(index: Site, number: int) -> tuple[Site, str] | None:
    parent = index.parent
    whole = index.at(parent).parent if isinstance(parent, cst.FormattedStringExpression | cst.Arg) else parent
    if type(whole) is cst.FormattedString and len(whole.parts) == 2 and type(whole.parts[0]) is cst.FormattedStringText:
        return index.at(whole), f"{whole.end}{whole.parts[0].value}{number}{whole.end}"
    if type(whole) is cst.Call and last_name(whole.func) == "format" and len(whole.args) == 1:
        template, field = cst.ensure_type(whole.func, cst.Attribute).value, r"\{\w*(?::d)?\}"
    elif type(whole) is cst.BinaryOperation and whole.right is index.node:
        template, field = whole.left, r"%[dsi]" if type(whole.operator) is cst.Modulo else r"(?<=:)(?=[\"']$)"
    else:
        return None
    text, count = re.subn(field, str(number), index.at(template).text)
    return (index.at(whole), text) if count == 1 and type(template) is cst.SimpleString else None


def set_positions(ids: Site) -> Edits:
    """Replaces a list of IDs with a list of their positions."""
    source = _converted_list(ids)
    if source is not None and called_name(source) == "split":
        return edits.replace(ids, f"list(range(len({layout.on_one_line(source)})))")
    return edits.surround(ids, "list(range(len(", ")))")


def _converted_list(ids: Site) -> Site | None:
    """The `texts` of `[int(text) for text in texts]` or `list(map(int, texts))`, which is as long as the result."""
    node = ids.node
    if type(node) is cst.ListComp and not node.for_in.ifs and node.for_in.inner_for_in is None:
        return ids.at(node.for_in.iter)
    mapped = argument(ids, 0) if called_name(ids) == "list" else None
    return argument(mapped, 1) if mapped is not None and called_name(mapped) == "map" else None


def renumber_display(display: Site, ids: list[str]) -> Edits:
    """Replaces each ID in a literal list with its position in the mask, if all of them are in it."""
    node = display.node
    items = [display.at(element.value) for element in node.elements] if isinstance(node, cst.List | cst.Tuple) else []
    numbers = [str(item.node.evaluated_value) if type(item.node) is cst.Integer else "" for item in items]
    if not all(number in ids for number in numbers):
        return None
    return [Edit(item.span, str(ids.index(number))) for item, number in zip(items, numbers, strict=True)]


def use_subscript(index: Site) -> Edits:
    """`ids[rank]` becomes `rank`."""
    picked = without_conversion(index).node
    if type(picked) is not cst.Subscript or type(picked.slice[0].slice) is not cst.Index:
        return None
    position = index.at(picked.slice[0].slice.value)
    if type(position.node) is cst.UnaryOperation:
        return None  # It counts from the end.
    is_operand = type(index.parent) is cst.BinaryOperation and not is_concatenated(index)
    needs_parentheses = is_operand and isinstance(position.node, cst.BinaryOperation | cst.BooleanOperation | cst.IfExp)
    text = layout.on_one_line(position)
    return set_expression(index, f"({text})" if needs_parentheses else text)


def use_loop_position(index: Site) -> Edits:
    """`for card in ids: use(card)` becomes `for index, card in enumerate(ids): use(index)`."""
    name = without_conversion(index).node
    loop = _loop_that_binds(index, name.value) if type(name) is cst.Name else None
    if loop is None or type(name) is not cst.Name:
        return None
    clause, body = loop
    card, start, end = scopes.lookup(index, name.value), index.at(body).start, index.at(body).end
    uses = [use.node for use in card.reads_between(start, end)]
    iterable = index.at(clause.iter)
    is_rebound = any(binding.site.node is not clause.target for binding in card.bindings_between(start, end))
    if is_rebound or (type(clause) is cst.CompFor and clause.ifs) or type(clause.iter) is cst.Tuple:
        return None
    is_sized = dotted_name(clause.iter) or last_name(getattr(clause.iter, "func", clause.iter)) == "split"
    if uses == [name] and type(clause) is cst.CompFor and is_sized and not is_concatenated(index):
        unconverted = edits.replace(index, name.value) if index.node is not name else []
        return [*edits.surround(iterable, "range(len(", "))"), *unconverted]
    position = edits.unused_name(index, "index", "position", "gpu_index", "device_index")
    replaced = set_expression(index, position) if position else None
    if replaced is None:
        return None
    counted = edits.surround(index.at(clause.target), f"{position}, ", "") + edits.surround(iterable, "enumerate(", ")")
    return [*counted, *replaced]


def _loop_that_binds(site: Site, name: str) -> tuple[cst.For | cst.CompFor, cst.CSTNode] | None:
    for node in site.ancestors():
        if type(node) is cst.For and dotted_name(node.target) == name:
            return node, node.body
        if isinstance(node, cst.BaseSimpleComp | cst.DictComp) and dotted_name(node.for_in.target) == name:
            return node.for_in, node
        if isinstance(node, cst.FunctionDef | cst.Lambda):
            break
    return None


def look_up_in_mask(index: Site, variable: str) -> Edits:
    """The position of the ID in the mask, found at run time."""
    environ = spell(index, "os.environ")
    if environ is None or index.enclosing(cst.FormattedString):
        return None
    mask = f"{environ.text}[{layout.quoted(variable, index)}].split({layout.quoted(',', index)})"
    replaced = set_expression(index, f"{mask}.index(str({layout.on_one_line(without_conversion(index))}))")
    return replaced and [*environ.imports, *replaced]


def set_rank(use: DeviceUse, rank: Spelling | None) -> Edits:
    if use.index is None or use.is_whole_list or rank is None:
        return None
    index = use.index.site
    if string_value(index.node) is None:
        replaced = set_expression(index, rank.text)
    elif rank.text.isidentifier():
        replaced = edits.replace(index, "f" + re.sub(r"\d+", f"{{{rank.text}}}", index.text))
    else:
        replaced = edits.replace(index, rank.text) if index == use.argument and use.api.framework == "torch" else None
    return replaced and [*rank.imports, *replaced]
