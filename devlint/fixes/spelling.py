"""Repairs to device strings and to writes of the environment."""

from __future__ import annotations

import re

import libcst as cst

from devlint.fixes import edits
from devlint.fixes.edits import Edits
from devlint.fixes.imports import spell
from devlint.knowledge import UNKNOWN_PART, Grammar
from devlint.syntax.nodes import descendants, variables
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
        is_defined = any(variable.value == name for variable in variables(built.scope.node))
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
    ids = value.at(node.args[0].value) if type(node) is cst.Call and value.text.startswith("str(") else value
    if (
        type(node) is cst.FormattedString
        and len(node.parts) == 1
        and type(node.parts[0]) is cst.FormattedStringExpression
    ):
        ids = value.at(node.parts[0].expression)
    if isinstance(ids.node, cst.BaseString):
        return None
    return edits.replace(value, f"{edits.quoted(',', value)}.join(map(str, {_bracketed(ids)}))")


def _bracketed(site: Site) -> str:
    return f"({site.text})" if type(site.node) is cst.Tuple else site.text


def rename_variable(place: Place, wrong: str, right: str) -> Edits:
    if place.text.count(wrong) != 1:
        return None
    start = place.start + place.text.index(wrong)
    return [edits.splice(place.source, start, start + len(wrong), right)]


def set_in_process(assignment: ShellAssignment) -> Edits:
    """Turns a lone `export` into a write that this process sees."""
    site, source, value = assignment.site, assignment.site.source, assignment.value
    if value is None or not re.fullmatch(r"[\w,:.=/ -]*", value):
        return None
    if isinstance(site, TextRange):
        start, end = edits.line_start(source, site.start), site.end
        opening = re.fullmatch(r"\s*(!\s*(?:export|set)?\s*)", source.text[start : site.start])
        if opening is None or source.text[end : edits.line_end(source, end)].partition("#")[0].strip():
            return None
        comment = source.text[end : edits.line_end(source, end)].strip()  # `%env` would take it for the value.
        line = f"%env {assignment.name}={value}"
        text = f"{comment}\n{edits.indentation(site)}{line}" if comment else line
        return [edits.splice(source, start + opening.start(1), edits.line_end(source, end), text)]
    environ = spell(site, "os.environ")
    if (
        environ is None
        or type(site.parent) is not cst.Expr
        or not re.search(r"\([\"'](?:export )?\w+=[^;& ]*[\"'][,)]", site.text)
    ):
        return None
    replaced = edits.replace(
        site, f"{environ.text}[{edits.quoted(assignment.name, site)}] = {edits.quoted(value, site)}"
    )
    return replaced and [*environ.imports, *replaced]
