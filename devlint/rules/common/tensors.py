"""What the code around a method call shows about whether its receiver is a tensor."""

from __future__ import annotations

from devlint.knowledge import Knowledge
from devlint.syntax import contents, expressions
from devlint.syntax.nodes import dotted_name
from devlint.syntax.sites import Site


def is_used_unlike_tensor(call: Site, known: Knowledge) -> bool:
    """Whether the same function takes an attribute from the receiver that tensors lack.

    Networks, graph batches and other containers have `to`, `shape` or `numpy` too, and handle devices themselves.
    """
    owner = expressions.receiver(call)
    return owner is not None and has_foreign_member(call.scope, dotted_name(owner.node), known)


def has_foreign_member(function: Site, name: str, known: Knowledge) -> bool:
    def is_foreign(member: contents.Member) -> bool:
        if member.is_called:
            return member.name in known.words["other-signs"]
        return member.name not in known.words["tensor-properties"] and not member.name.startswith(("is_", "_"))

    return any(map(is_foreign, contents.members_used(function).get(name, ())))
