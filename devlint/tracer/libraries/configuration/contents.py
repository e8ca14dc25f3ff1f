"""Turns a file's content into values."""

from __future__ import annotations

from collections.abc import Hashable
from pathlib import Path

from devlint.jobs.configuration.reader import read_configuration
from devlint.jobs.configuration.tree import Node, Scalar
from devlint.sources.source import Source
from devlint.syntax.sites import Site, TextRange, TextSite
from devlint.tracer.libraries.configuration.objects import Configuration, Filling, Manner, Template
from devlint.tracer.libraries.state import DeviceState
from devlint.tracer.logic.items import Items
from devlint.tracer.logic.values import Const, Operand, Symbol, Value
from devlint.tracer.python.sequences import MOST_ITEMS


def read(t: DeviceState, path: Path, language: str) -> tuple[Source, Node] | None:
    files = t.index.files

    def work_out() -> tuple[Source, Node] | None:
        source = files.source(path)
        return (
            (source, read_configuration(source.text, language)) if source and source.kind == "configuration" else None
        )

    if path.name in t.command_line.rewritten:
        return None
    found = files.remembered(("configuration", path, language), work_out)
    if found:
        t.loading.device_names[path] = files.remembered(("names", path, language), lambda: _device_names(t, found[1]))
    return found


def _device_names(t: DeviceState, root: Node) -> list[Scalar]:
    nodes = [root]
    for node in nodes:
        nodes += node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
    strings = (node for node in nodes if isinstance(node, Scalar) and isinstance(node.value, str))
    return [string for string in strings if t.index.relevance.is_device_string(string.value)]


def new(t: DeviceState, manner: Manner, site: Site, fill: Filling = lambda _: {}) -> Configuration:
    t.loading.is_in_use = True
    return Configuration(t.store.birth(), manner, site, fill)


def of_file(t: DeviceState, path: Path, language: str, manner: Manner, site: Site) -> Configuration:
    """The file is not read before an entry is used."""

    def fill(made: Configuration) -> dict[Hashable, Value] | None:
        t.loading.has_steered = True
        found = read(t, path, language)
        return found and filling(*found)(made)

    return new(t, manner, site, fill)


def filling(source: Source, node: Node) -> Filling:
    def fill(made: Configuration) -> dict[Hashable, Value] | None:
        if not isinstance(node, dict):
            return None
        return {key: _value(source, child, made, str(key)) for key, child in node.items()}

    return fill


def _value(source: Source, node: Node, outer: Configuration, name: str) -> Value:
    if isinstance(node, Scalar):
        return of_scalar(node.value, place_of(source, node))
    if isinstance(node, dict):
        return Configuration(outer.born, outer.manner, outer.site, filling(source, node))
    if node is None or len(node) > MOST_ITEMS:
        return Symbol(name)
    items = [Operand(_value(source, child, outer, ""), outer.site) for child in node]
    return Items(items, is_exact=True, born=outer.born)


def place_of(source: Source, scalar: Scalar) -> TextSite:
    return TextSite(TextRange(source, scalar.start, scalar.end))


def of_scalar(value: object, site: Site) -> Value:
    """`???` is OmegaConf's mark for a value that is yet to be given."""
    if isinstance(value, str) and ("${" in value or value == "???"):
        return Template(value, site)
    return Const(value, site)


def of_word(t: DeviceState, word: Operand) -> Value:
    """An override's value. It is typed as in YAML, and a bare `1,2` is a sweep."""
    given = word.value
    if type(given) is Symbol and given.form == "str":
        untyped = given.without_default()
        untyped.form = None
        return untyped
    if type(given) is not Const or not isinstance(given.value, str):
        return given
    node, site = read_configuration(given.value, "yaml"), given.site or word.site
    if isinstance(node, Scalar) and ("," not in given.value or given.value[0] in "'\""):
        return of_scalar(node.value, site)
    if isinstance(node, list) and len(node) <= MOST_ITEMS:
        values = (of_scalar(each.value, site) if isinstance(each, Scalar) else Symbol() for each in node)
        return Items([Operand(value, word.site) for value in values], is_exact=True, born=t.store.birth())
    return Symbol()
