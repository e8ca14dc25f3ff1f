"""Finds an expression for a process's local rank."""

from __future__ import annotations

from devlint.fixes import layout
from devlint.fixes.imports import Spelling, spell
from devlint.knowledge import guesses
from devlint.syntax import expressions, scopes
from devlint.syntax.nodes import dotted_name
from devlint.syntax.sites import Site
from devlint.tracer.facts import EnvRead, ProcessGroup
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


def in_scope(trace: Trace, site: Site) -> Spelling | None:
    """A variable that holds the local rank here: it was read from a launcher's variable as a number, or is so named."""
    variables = trace.known.variables
    reads = trace.of(EnvRead, lambda read: read.name in variables and variables[read.name].holds == "local-rank")
    assigned = {
        dotted_name(target.node)
        for read in reads
        for target in expressions.assignment_targets(read.site)
        if target.source.path == site.source.path
        and (value := expressions.assigned_value(target)) is not None
        and expressions.called_name(value) == "int"
        and expressions.without_conversion(value) == read.site
    }
    names = scopes.available_names(site)
    found = [name for name in names if name in assigned] or [
        name for name in names if guesses.LOCAL_RANK.is_whole(name.rpartition(".")[2])
    ]
    return Spelling(found[0], []) if found else None
