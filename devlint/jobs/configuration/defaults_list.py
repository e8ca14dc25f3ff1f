"""Hydra's defaults list: which files make up a configuration, in what order, and under which keys."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from devlint.jobs.configuration.tree import Node, value_of

Package = tuple[str, ...]
_SELF = "_self_"
_OWN_GROUP = "hydra"
_MOST_FILES = 200
_HEADER = re.compile(r"(?:[ \t]*(?:#[ \t]*@.*)?\n)*?[ \t]*#[ \t]*@package[ \t]+(\S+)")


class GroupFile(NamedTuple):
    text: str
    content: Node


class Contribution(NamedTuple):
    """`name` is the file's, below the search path. With no `content`, anything in `package` may be replaced."""

    package: Package
    name: str
    content: Node


class _Default(NamedTuple):
    """`key` is how an override refers to it. It is empty for a file that is named without a group."""

    key: str
    group: str
    package: str | None
    option: object
    keywords: list[str]


def parts_of(
    name: str, read: Callable[[str], GroupFile | None], chosen: Mapping[str, object], added: Mapping[str, object]
) -> list[Contribution]:
    """Later parts override earlier ones. `chosen` and `added` hold the command line's option for each group."""
    return _Expansion(read, chosen).primary(name, added)


class _Expansion:
    """It works from the last entry to the first, as Hydra does, so that an `override` is met before its target."""

    def __init__(self, read: Callable[[str], GroupFile | None], chosen: Mapping[str, object]) -> None:
        self._read = read
        self._chosen = dict(chosen)
        self._files_left = _MOST_FILES

    def primary(self, name: str, added: Mapping[str, object]) -> list[Contribution]:
        appended = [_default(key, option, "") for key, option in reversed(list(added.items()))]
        last = [part for default in appended for part in self._options(default, ())]
        return [*last, *self._file(name, (), is_placed=False)][::-1]

    def _file(
        self, name: str, package: Package, *, is_placed: bool, is_optional: bool = False
    ) -> Iterator[Contribution]:
        self._files_left -= 1
        file = self._read(name) if self._files_left > 0 else None
        if file is None:
            # It may be a structured config, which the program registers under that name.
            yield from () if is_optional else [Contribution(package if self._files_left > 0 else (), name, None)]
            return
        if not is_placed and (header := _HEADER.match(file.text)):
            package = _placed((), header[1].replace("_group_", ".".join(package)), name)
        if not isinstance(file.content, dict):
            yield Contribution(package, name, file.content)
            return
        own = {key: node for key, node in file.content.items() if key != "defaults"}
        defaults = list(_defaults_in(file.content.get("defaults", []), posixpath.dirname(name)))
        for default in reversed(defaults):
            if "override" in default.keywords:
                self._chosen.setdefault(default.key, default.option)
        if all(default.option != _SELF for default in defaults):
            yield Contribution(package, name, own)
        for default in reversed(defaults):
            if default.option == _SELF:
                yield Contribution(package, name, own)
            elif "override" not in default.keywords:
                yield from self._options(default, package, posixpath.dirname(name))

    def _options(self, default: _Default, outer: Package, folder: str = "") -> Iterator[Contribution]:
        if default.group.partition("/")[0] == _OWN_GROUP:
            return
        chosen = self._chosen.get(default.key, default.option)
        for option in reversed(chosen) if isinstance(chosen, list) else [chosen]:
            if isinstance(option, str | int | float) and "${" not in str(option) and option != "???":
                name = posixpath.join(default.group, str(option))
                is_below = "absolute" not in default.keywords
                relative = default.group.removeprefix(folder) if is_below else default.group
                package = _placed(
                    outer, relative.replace("/", ".") if default.package is None else default.package, name
                )
                is_optional = "optional" in default.keywords
                yield from self._file(name, package, is_placed=default.package is not None, is_optional=is_optional)
            elif option is not None:
                yield Contribution((), "", None)  # The file that is chosen may put its values anywhere.


def _defaults_in(listed: Node, folder: str) -> Iterator[_Default]:
    for entry in listed if isinstance(listed, list) else [None]:
        if isinstance(entry, dict) and entry:
            key, node = next(iter(entry.items()))
            option = list(map(_option, node)) if isinstance(node, list) else _option(node)
            default = _default(str(key), option, folder)
            yield default._replace(keywords=[*default.keywords, "optional"]) if "optional" in entry else default
        elif isinstance(written := value_of(entry), str):
            path, at, package = written.partition("@")
            group, name = posixpath.split(path)
            yield _default(group + at + package, name, folder)._replace(key="")
        else:
            yield _Default("", "", None, ..., [])


def _option(node: Node) -> object:
    return ... if node is None else value_of(node)


def _default(written: str, option: object, folder: str) -> _Default:
    *keywords, reference = written.split() or [""]
    group, at, package = reference.partition("@")
    keywords += ["absolute"] * group.startswith("/")
    group = posixpath.join(folder, group).strip("/")
    return _Default(group + at + package, group, package if at else None, option, keywords)


def _placed(outer: Package, written: str, name: str) -> Package:
    package = list(outer)
    for key in written.replace("_name_", posixpath.basename(name)).split("."):
        if key == "_global_":
            package = []
        elif key == "_group_":
            package += filter(None, posixpath.dirname(name).split("/"))
        elif key not in ("", "_here_"):
            package.append(key)
    return tuple(package)
