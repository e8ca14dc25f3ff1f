"""Repairs to device strings and to writes of the environment."""

from __future__ import annotations

import re

import libcst as cst

from devlint.fixes import edits, layout
from devlint.fixes.edits import Edits
from devlint.fixes.imports import spell
from devlint.knowledge import UNKNOWN_PART, Grammar
from devlint.syntax import scopes
from devlint.syntax.expressions import argument, parts
from devlint.syntax.nodes import descendants, dotted_name, string_value
from devlint.syntax.sites import Place, Site, TextRange
from devlint.tracer.facts import ShellAssignment


def corrected(text: str) -> str:
    """The evident meaning of a device string: `GPU: 0` is `cuda:0`."""
    text = re.sub(r"(?i)gpu|cuda", "cuda", text.replace(" ", "")).replace("CPU", "cpu")
    return re.sub(rf"cuda[_-]?(?=[\d{{%{UNKNOWN_PART}])", "cuda:", text)


def respell_device(built: Site, text: str, grammar: Grammar) -> Edits:
    """Corrects the one literal in an expression that spells the device's type."""
    if re.fullmatch(r"\w+:\{[\w.]+\}", text) and type(built.node) is cst.SimpleString and not built.node.prefix:
        name = re.split(r"[{.}]", text)[1]
        is_defined = scopes.lookup(built, name).is_mentioned
        return edits.surround(built, "f", "") if is_defined else None
    if not grammar.accepts(corrected(text)):
        return None
    kinds = (cst.SimpleString, cst.FormattedStringText)
    literals = [built.at(node) for node in descendants(built.node) if isinstance(node, kinds)]
    wrong = [literal for literal in literals if corrected(literal.text) != literal.text]
    if len(wrong) != 1 or not grammar.accepts(re.sub(r"(?i)gpu", "cuda", text.replace(" ", "")).lower()):
        return edits.replace(built, corrected(built.text)) if literals == [built] else None
    return edits.replace(wrong[0], corrected(wrong[0].text))


def join_ids(value: Site) -> Edits:
    node = value.node
    ids = (
        value.at(node.args[0].value)
        if type(node) is cst.Call and dotted_name(node.func) == "str" and node.args
        else value
    )
    if (
        type(node) is cst.FormattedString
        and len(node.parts) == 1
        and type(node.parts[0]) is cst.FormattedStringExpression
    ):
        ids = value.at(node.parts[0].expression)
    if isinstance(ids.node, cst.BaseString):
        return None
    return edits.replace(value, f"{layout.quoted(',', value)}.join(map(str, {_bracketed(ids)}))")


def _bracketed(site: Site) -> str:
    text = layout.on_one_line(site)
    return f"({text})" if type(site.node) is cst.Tuple else text


def rename_variable(place: Place, wrong: str, right: str) -> Edits:
    """Corrects the name of an environment variable, if one string or keyword here spells it."""
    tokens: list[Place] = (
        [place] if isinstance(place, TextRange) else [each for each in parts(place) if _can_spell_name(each)]
    )
    starts = [token.start + found.start() for token in tokens for found in re.finditer(re.escape(wrong), token.text)]
    return [edits.splice(place.source, starts[0], starts[0] + len(wrong), right)] if len(starts) == 1 else None


def _can_spell_name(site: Site) -> bool:
    is_keyword = type(site.parent) is cst.Arg and site.parent.keyword is site.node
    return is_keyword or isinstance(site.node, cst.SimpleString | cst.FormattedStringText)


def write_by_default(assignment: Site) -> Edits:
    """`os.environ[name] = value` becomes `os.environ.setdefault(name, value)`."""
    node = assignment.node
    if (
        type(node) is not cst.Assign
        or len(node.targets) != 1
        or type(entry := node.targets[0].target) is not cst.Subscript
    ):
        return None
    environ, name, value = (
        layout.on_one_line(assignment.at(part)) for part in (entry.value, entry.slice[0].slice, node.value)
    )
    return edits.replace_statement(assignment, f"{environ}.setdefault({name}, {value})")


def set_in_process(assignment: ShellAssignment) -> Edits:
    """Turns a lone `export` into a write that this process sees."""
    site, source, value = assignment.site, assignment.site.source, assignment.value
    if value is None or not re.fullmatch(r"[\w,:.=/ -]*", value):
        return None
    if isinstance(site, TextRange):
        start, end = layout.line_start(source, site.start), site.end
        opening = re.fullmatch(r"\s*(!\s*(?:export|set)?\s*)", source.text[start : site.start])
        if opening is None or source.text[end : layout.line_end(source, end)].partition("#")[0].strip():
            return None
        comment = source.text[end : layout.line_end(source, end)].strip()  # `%env` would take it for the value.
        line = f"%env {assignment.name}={value}"
        text = f"{comment}\n{layout.indentation(site)}{line}" if comment else line
        return [edits.splice(source, start + opening.start(1), layout.line_end(source, end), text)]
    environ, command = spell(site, "os.environ"), argument(site, 0)
    is_lone_export = command is not None and re.fullmatch(r"(?:export )?\w+=[^;& ]*", string_value(command.node) or "")
    if environ is None or type(site.parent) is not cst.Expr or not is_lone_export:
        return None
    write = f"{environ.text}[{layout.quoted(assignment.name, site)}] = {layout.quoted(value, site)}"
    return [*environ.imports, *edits.replace_statement(site.statement, write)]
