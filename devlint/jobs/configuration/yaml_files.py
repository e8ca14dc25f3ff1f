"""YAML, built from the parser's events so that no tag is ever constructed and no alias is expanded."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

import yaml
from yaml.constructor import SafeConstructor
from yaml.resolver import Resolver

from devlint.jobs.configuration.tree import DEEPEST, MOST_VALUES, Node, PastLimit, Scalar, scalar

_STANDARD = "tag:yaml.org,2002:"
_CONVERTED = {_STANDARD + kind for kind in ("int", "float", "bool", "null")}
_PLAIN_COLLECTIONS = (None, "!", _STANDARD + "map", _STANDARD + "seq")
_LONGEST_NUMBER = 40
_MERGE_KEY = "<<"


def read(text: str) -> Node:
    try:
        return _Composer(text).document()
    except yaml.YAMLError as error:
        raise ValueError from error


class _Composer:
    def __init__(self, text: str) -> None:
        self._text = text
        self._events: Iterator[yaml.Event] = yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        self._anchors: dict[str | None, tuple[Node, int]] = {}
        """Each with the number of values that it stands for."""
        self._written = self._aliased = 0
        self._resolver, self._constructor = Resolver(), SafeConstructor()

    def document(self) -> Node:
        """The loaders that programs use reject a second document."""
        roots = [self._node(event, 0) for event in self._events if isinstance(event, yaml.NodeEvent)]
        return roots[0] if len(roots) == 1 else None if roots else {}

    def _node(self, event: yaml.NodeEvent, depth: int) -> Node:
        self._written += 1
        if depth > DEEPEST or self._written > MOST_VALUES:
            raise PastLimit
        if isinstance(event, yaml.AliasEvent):
            node, size = self._anchors.get(event.anchor, (None, 0))
            if self._aliased + size > MOST_VALUES:
                return None
            self._aliased += size
            return node
        before = self._written + self._aliased
        if isinstance(event, yaml.ScalarEvent):
            node = self._scalar(event)
        else:
            assert isinstance(event, yaml.CollectionStartEvent)
            children = list(self._children(depth + 1))
            node = children if isinstance(event, yaml.SequenceStartEvent) else _table(children)
            node = node if event.tag in _PLAIN_COLLECTIONS else None
        if event.anchor:
            self._anchors[event.anchor] = node, self._written + self._aliased - before + 1
        return node

    def _children(self, depth: int) -> Iterator[Node]:
        while isinstance(event := next(self._events), yaml.NodeEvent):
            yield self._node(event, depth)

    def _scalar(self, event: yaml.ScalarEvent) -> Scalar | None:
        tag = event.tag or self._resolver.resolve(yaml.ScalarNode, event.value, event.implicit)  # type: ignore[no-untyped-call]
        value: object = event.value
        if tag in _CONVERTED and len(event.value) <= _LONGEST_NUMBER:
            try:
                value = self._constructor.construct_object(yaml.ScalarNode(tag, event.value))
            except (ValueError, LookupError):
                return None
        elif tag not in (_STANDARD + "str", _STANDARD + "merge"):
            return None
        assert event.start_mark and event.end_mark
        return scalar(value, self._text, event.start_mark.index, event.end_mark.index)


def _table(children: list[Node]) -> Node:
    """A table's own entries win over those that it merges in, and of those the first."""
    entries: dict[Hashable, Node] = {}
    inherited: dict[Hashable, Node] = {}
    for key, node in zip(children[::2], children[1::2], strict=True):
        if not isinstance(key, Scalar):
            continue
        if key.value != _MERGE_KEY:
            entries[key.value] = node
            continue
        for base in reversed(node) if isinstance(node, list) else [node]:
            inherited = inherited | base if isinstance(base, dict) else dict.fromkeys(inherited)
    return inherited | entries
