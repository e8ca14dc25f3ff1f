"""Finds an expression for a process's local rank."""

from __future__ import annotations

from devlint.fixes import layout
from devlint.fixes.imports import Spelling, spell
from devlint.knowledge import guesses
from devlint.syntax import expressions, functions, scopes
from devlint.syntax.nodes import dotted_name
from devlint.syntax.sites import Site
from devlint.tracer.facts import DeviceUse, EnvRead, ProcessGroup
from devlint.tracer.logic.values import Symbol
from devlint.tracer.trace import Trace


def read_rank(site: Site, variable: str) -> Spelling | None:
    environ = spell(site, "os.environ")
    return environ and Spelling(f"int({environ.text}.get({layout.quoted(variable, site)}, 0))", environ.imports)


def group_rank(group: ProcessGroup, wanted_at: Site) -> Spelling | None:
    """The group's `rank=` on a single node, and else a read of LOCAL_RANK."""
    rank = group.rank_at
    if not group.is_single_node or rank is None:
        return read_rank(wanted_at, "LOCAL_RANK")
    return Spelling(dotted_name(rank.node), []) if dotted_name(rank.node) and rank.scope == wanted_at.scope else None


def in_scope(trace: Trace, site: Site, launcher: str) -> Spelling | None:
    """A variable that is seen to hold the local rank here. A name alone does not show it: that may hold a default."""
    variables = trace.known.variables.items()
    own = {name for name, each in variables if (each.launcher, each.holds) == (launcher, "local-rank")}
    read_as_number = {
        dotted_name(target.node)
        for read in trace.of(EnvRead, lambda read: read.name in own and read.site.source.path == site.source.path)
        for target in expressions.assignment_targets(read.site)
        if (value := expressions.assigned_value(target)) is not None
        and expressions.called_name(value) == "int"
        and expressions.without_conversion(value) == read.site
    }
    indices = (use.index for use in trace.of(DeviceUse) if use.index and use.index.site.scope == site.scope)
    used_as_index = {dotted_name(index.site.node) for index in indices if isinstance(index.value, Symbol)}
    named_so = (*used_as_index, *functions.required_parameters(site.scope))
    names = [*sorted(read_as_number), *sorted(name for name in named_so if guesses.LOCAL_RANK.ends(name))]
    return next((Spelling(name, []) for name in names if name and scopes.is_available(site, name)), None)
