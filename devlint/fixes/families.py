"""The classes whose methods may run on one object."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import libcst as cst

from devlint.fixes import leaders
from devlint.syntax import expressions, functions, scopes
from devlint.syntax.memo import once_per_file
from devlint.syntax.nodes import dotted_name, last_name
from devlint.syntax.sites import Site


def class_of(method: Site) -> Site:
    return functions.in_module(method).scope


def family(method: Site) -> list[Site]:
    """Its class, with the bases and the subclasses that the file defines."""
    return [*lineage(method), *_subclasses(method)]


def lineage(method: Site) -> list[Site]:
    """Its class, with the bases that the file defines."""
    return _with_bases([class_of(method)], _classes(method))


def bases_elsewhere(method: Site, methods_named: Callable[[str], list[Site]]) -> list[Site]:
    """Those in the modules that the file imports. A class is found by its constructor or its `forward`."""
    own = lineage(method)
    bases = (scopes.qualified_name(base) for each in own for base in _bases(each))
    if all(not name or name.startswith("torch.") for name in bases):
        return []
    classes = dict.fromkeys(class_of(each) for name in ("__init__", "forward") for each in methods_named(name))
    return _with_bases(own, classes)[len(own) :]


def own_mentions(mentions: list[Site], method: Site) -> list[Site]:
    """Without those that are of another class's `self`."""
    classes = family(method)

    def is_foreign(mention: Site) -> bool:
        is_own = dotted_name(mention.node).rpartition(".")[0] == functions.self_name(mention.scope)
        return is_own and class_of(mention.scope) not in classes

    return [each for each in mentions if not is_foreign(each)]


def body_binds(definition: Site, name: str) -> bool:
    body = definition.at(cst.ensure_type(definition.node, cst.ClassDef).body)
    return scopes.lookup(body, name).scope == body.scope


def may_be_skipped(constructor: Site) -> bool:
    """A subclass has a constructor that need not call its base's, or calls a method first."""
    subclasses = _subclasses(constructor)
    others = (each for each in functions.function_trees(constructor) if class_of(each) in subclasses)
    return any(functions.function_name(each) == "__init__" and not _starts_with_base(each) for each in others)


def _starts_with_base(constructor: Site) -> bool:
    own = functions.self_name(constructor)
    for part in expressions.parts(constructor):
        if expressions.called_name(part) == "__init__":
            return leaders.is_sure_to_run(part, constructor)
        if expressions.is_called(part) and dotted_name(part.node).startswith(f"{own}."):
            break
    return False


@once_per_file
def _classes(file: Site) -> list[Site]:
    parts = (part for tree in functions.module_trees(file) for part in expressions.parts(tree))
    return [part for part in parts if type(part.node) is cst.ClassDef]


def _bases(definition: Site) -> list[Site]:
    return [definition.at(each.value) for each in getattr(definition.node, "bases", ())]


def _extends(child: Site, base: Site) -> bool:
    names = (scopes.qualified_name(each).rpartition(".")[2] or last_name(each.node) for each in _bases(child))
    return type(base.node) is cst.ClassDef and base.node.name.value in names


def _with_bases(start: list[Site], classes: Iterable[Site]) -> list[Site]:
    found = list(start)
    for child in found:
        found += [each for each in classes if each not in found and _extends(child, each)]
    return found


def _subclasses(method: Site) -> list[Site]:
    found = [class_of(method)]
    for base in found:
        found += [each for each in _classes(method) if each not in found and _extends(each, base)]
    return found[1:]
