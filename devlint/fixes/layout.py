"""How code is laid out: lines, indentation, quotes and comments. Fixes ask the text nothing else about Python."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import libcst as cst

from devlint.sources.source import Source
from devlint.syntax import functions
from devlint.syntax.memo import once_per_file
from devlint.syntax.nodes import descendants
from devlint.syntax.sites import Place, Site

_BLOCKS_SAMPLED = 8
_LINE_BREAKS = re.compile(r"(?<![ \t])(?:[ \t]*(?:#.*|\\)?\n)+[ \t]*")


def line_start(source: Source, offset: int) -> int:
    return source.text.rfind("\n", 0, offset) + 1


def line_end(source: Source, offset: int) -> int:
    """The offset of the line feed that ends this line."""
    end = source.text.find("\n", offset)
    return len(source.text) if end < 0 else end


def indentation(place: Place) -> str:
    """That of the line on which it starts."""
    line = place.source.text[line_start(place.source, place.start) : place.start]
    return line[: len(line) - len(line.lstrip(" \t"))]


@once_per_file
def indent_unit(file: Site) -> str:
    blocks = (tree.at(node) for tree, node in _nodes(file) if type(node) is cst.IndentedBlock and node.body)
    widths = (indentation(block.at(cst.ensure_type(block.node, cst.IndentedBlock).body[0])) for block in blocks)
    return min(islice(widths, _BLOCKS_SAMPLED), key=len, default="") or "    "


def _nodes(file: Site) -> Iterator[tuple[Site, cst.CSTNode]]:
    trees = (*functions.module_trees(file), *functions.function_trees(file))
    return ((tree, node) for tree in trees for node in descendants(tree.node))


def quoted(text: str, near: Site) -> str:
    """In the file's usual quotes, or in the others inside an f-string, where older Pythons need that."""
    quote = _usual_quote(near)
    if outer := near.enclosing(cst.FormattedString):
        quote = "'" if outer.end[0] == '"' else '"'
    return f"{quote}{text}{quote}"


@once_per_file
def _usual_quote(file: Site) -> str:
    counts = Counter(node.quote for _, node in _nodes(file) if isinstance(node, cst.SimpleString | cst.FormattedString))
    return "'" if counts["'"] > counts['"'] else '"'


def extent_with_parentheses(site: Site) -> tuple[int, int]:
    node = site.node
    if isinstance(node, cst.BaseExpression) and node.lpar:
        return site.at(node.lpar[0]).start, site.at(node.rpar[-1]).end
    return site.start, site.end


def comments(site: Site) -> list[str]:
    """Those between its first token and its last."""
    return re.findall("#.*", _with_strings_masked(site))


def line_breaks(site: Site) -> list[int]:
    """The offset of each of its lines but the first, except within strings."""
    return [site.start + newline.end() for newline in re.finditer("\n", _with_strings_masked(site))]


def on_one_line(site: Site) -> str:
    """An expression's text without line breaks and comments, so that it can be copied to any other place."""
    text = site.text
    for gap in reversed(list(_LINE_BREAKS.finditer(_with_strings_masked(site)))):
        before, after = text[: gap.start()], text[gap.end() :]
        is_tight = before.endswith(("(", "[", "{")) or after.startswith((")", "]", "}", ".", ","))
        text = before + ("" if is_tight else " ") + after
    return text


def _with_strings_masked(site: Site) -> str:
    """Its text with every string overwritten, so that a `#` or a line feed in one is not taken for layout."""
    text, offset = site.text, site.start
    for node in descendants(site.node) if "#" in text or "\n" in text else ():
        if isinstance(node, cst.SimpleString | cst.FormattedString):
            start, end = site.at(node).start - offset, site.at(node).end - offset
            text = text[:start] + "_" * (end - start) + text[end:]
    return text
