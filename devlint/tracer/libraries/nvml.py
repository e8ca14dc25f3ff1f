"""NVML and the tools built on it, which number GPUs physically."""

from __future__ import annotations

from devlint.knowledge import Api
from devlint.syntax.sites import Site
from devlint.tracer.facts import NvmlQuery
from devlint.tracer.libraries.state import DeviceState
from devlint.tracer.logic.values import Operand, Symbol, Value, alternatives
from devlint.tracer.python.arguments import Arguments


def query(t: DeviceState, index: Value, site: Site) -> None:
    options = alternatives(t.narrow(index))
    for guard, value in options:
        if isinstance(value, Symbol):
            t.record(NvmlQuery(site, t.now(guard), value))


def get_handle(t: DeviceState, api: Api, arguments: Arguments) -> Value:
    query(t, arguments.value(0, "index") or Symbol(), arguments.site)
    return Symbol()


def pick(t: DeviceState, container: Value, index: Operand, site: Site) -> Value | None:
    """A row of a table that has one for each physical GPU."""
    if not (isinstance(container, Symbol) and container.origin and container.origin.kind == "gpu-table"):
        return None
    query(t, index.value, site)
    return Symbol()
