"""Uses of a device: their indices, where those came from, and what guards them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from devlint.knowledge import guesses
from devlint.tracer.facts import DeviceUse, Fact
from devlint.tracer.logic.values import Const, Space, Symbol, Value
from devlint.tracer.trace import Trace

if TYPE_CHECKING:
    from devlint.rules.rule import Evidence


def unknown_indices(trace: Trace, where: Callable[[Symbol], object]) -> Iterator[tuple[DeviceUse, Symbol]]:
    def is_wanted(use: DeviceUse) -> bool:
        index = None if use.index is None or use.is_from_device_object else use.index.value
        return isinstance(index, Symbol) and bool(where(index))

    for use in trace.of(DeviceUse, is_wanted):
        assert use.index is not None and isinstance(use.index.value, Symbol)
        yield use, use.index.value


def has_constant_index(use: DeviceUse) -> bool:
    """A device object's index does not count: it was seen where the object was made."""
    return (
        use.kind == "gpu" and use.index is not None and type(use.index.value) is Const and not use.is_from_device_object
    )


def constant_indices(trace: Trace) -> Iterator[tuple[DeviceUse, Const, int]]:
    for use in trace.of(DeviceUse, has_constant_index):
        index = use.index.value if use.index else None
        if type(index) is Const and type(index.value) is int and index.value >= 0:
            yield use, index, index.value


class Once:
    """Calling it tells whether a key is new, so that one cause is reported once. None is always new."""

    def __init__(self) -> None:
        self._seen: set[object] = set()

    def __call__(self, key: object) -> bool:
        is_new = key is None or key not in self._seen
        self._seen.add(key)
        return is_new


def occasion(use: DeviceUse, *details: object) -> object:
    """A key for `Once`. Each synthetic call counts apart, since real callers may overrule one and not another."""
    return use.site, use.when.context.root, details


def is_local_rank(index: Symbol) -> bool:
    return index.space is Space.LOCAL_RANK or (index.space is None and guesses.LOCAL_RANK.ends(index.name))


def other_indices(trace: Trace, use: DeviceUse) -> list[Value]:
    """The indices that the same call gets on other paths, or from other callers."""
    return [
        other.index.value
        for other in trace.at(use.site)
        if type(other) is DeviceUse and other.index and other is not use
    ]


def tests_hardware(trace: Trace, fact: Fact) -> bool:
    return any(trace.gpu_count in condition.about for condition in fact.when.path.conditions)


def mentions_selection(trace: Trace) -> bool:
    """Whether code that may not have been followed names a function that makes a device the current one."""
    return trace.mentions(*trace.known.last_names(lambda api: api.role == "selects"))


def forces_gpu(use: DeviceUse) -> bool:
    """Whether it fails on a machine with no GPU, and the user has no say in that."""
    return needs_gpu(use) and not is_default(use)


def is_default(use: DeviceUse) -> bool:
    return use.default_of is not None or (use.spelling is not None and getattr(use.spelling.value, "is_default", False))


def needs_gpu(use: DeviceUse) -> bool:
    is_forcing = use.api.role in ("places", "selects", "queries") and (use.api.needs_gpu or use.api.role != "queries")
    is_forcing &= "any-hardware" not in use.api.tags
    is_no_op = (
        use.api.negative == "ignored"
        and use.index is not None
        and type(use.index.value) is Const
        and use.index.value.value == -1
    )
    return (
        is_forcing
        and (use.kind == "gpu" or use.api.needs_gpu)
        and not (is_no_op or use.follows_tensor or use.when.is_protected)
    )


def origin_of(value: Const | Symbol) -> Evidence:
    if isinstance(value, Const):
        return (
            value.site,
            f"{value.value!r} is the default here" if value.is_default else f"{value.value!r} is set here",
        )
    if value.origin is None:
        return None, ""
    what = value.space.value if value.space else "the value"
    return value.origin.site, f"{what} comes from {value.origin.name} here"


def index_evidence(use: DeviceUse) -> list[Evidence]:
    if use.index is None or not isinstance(use.index.value, Const | Symbol):
        return []
    return [origin_of(use.index.value), (use.index.site, "it becomes a device index here")]
