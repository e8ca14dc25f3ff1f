"""A helper that only uses the device it is given is right in itself. The mistake is in the faulty call."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from devlint.rules.rule import Report
from devlint.syntax import expressions, scopes
from devlint.syntax.sites import Site, TextSite
from devlint.tracer.facts import DeviceUse
from devlint.tracer.logic.values import Symbol, Value
from devlint.tracer.trace import Trace


class FaultyCall(NamedTuple):
    call: Site
    index_at: Site | None
    """The expression for the index on the caller's side."""


class IndexSource(NamedTuple):
    """Where to put a right index in place of a wrong one."""

    site: Site
    place: Site
    """The call whose other contexts must agree: the framework's, or the helper's."""
    rivals: list[Value]
    """The other values that the same expression has."""


def faulty_call(trace: Trace, use: DeviceUse) -> FaultyCall | None:
    """The outermost call from which the device is handed down, from parameter to parameter."""
    spelling, index, found = use.spelling and use.spelling.site, use.index and use.index.site, None
    for call in reversed(use.when.callers):
        spelt_by, numbered_by = (each and _argument_for(trace, each, call) for each in (spelling, index))
        if spelt_by is None and numbered_by is None:
            break
        spelling, index = spelt_by, numbered_by or index
        found = FaultyCall(call, index)
    return found


def _argument_for(trace: Trace, value: Site, call: Site) -> Site | None:
    parameter = scopes.unchanged_parameter(expressions.without_conversion(value))
    if parameter is None or not serves_only_as_device(trace, parameter):
        return None
    return next(
        (each for each in expressions.arguments(call) if parameter in trace.parameters_given.get(each, ())), None
    )


def serves_only_as_device(trace: Trace, variable: Site) -> bool:
    """Whether each read picks a device, is handed on to do so, or is in a check or a complaint."""
    pending = [variable]
    for read in (read for each in pending for read in scopes.reads_of(each)):
        is_device = not trace.device_arguments.isdisjoint(expressions.with_conversions(read))
        if not (is_device or read in trace.parameters_given or expressions.is_checked_or_printed(read)):
            return False
        pending += [parameter for parameter in trace.parameters_given.get(read, ()) if parameter not in pending]
    return True


def written_outside(use: DeviceUse) -> TextSite | None:
    """Where a launch line or a configuration file gives the device, if one does."""
    for operand in filter(None, (use.index, use.spelling)):
        value = operand.value
        origin = value.origin if isinstance(value, Symbol) else None
        sites = (origin.site if origin else getattr(value, "site", None), operand.site)
        if site := next((site for site in sites if isinstance(site, TextSite)), None):
            return site
    return None


def at_faulty_call(trace: Trace, use: DeviceUse, report: Report) -> Report:
    """Within one file the finding stays with the framework's call. A helper in another file is shared."""
    outside = written_outside(use)
    fault = None if outside else faulty_call(trace, use)
    place = outside or (fault.call if fault else report.place)
    if place.source.path == report.place.source.path:
        return report
    return replace(
        report,
        at=place,
        label="given here" if outside else "passed here",
        evidence=[*report.evidence, (report.place, report.label)],
        same_cause=[report.place, *report.same_cause],
        is_moved=True,
    )


def index_source(trace: Trace, use: DeviceUse) -> IndexSource:
    """The caller's argument if the helper is shared, with another file or with other calls. Else the index itself."""
    assert use.index is not None
    others = [
        other
        for other in trace.at(use.site)
        if type(other) is DeviceUse and other is not use and other.index and trace.can_happen(other)
    ]
    fault = faulty_call(trace, use)
    if fault is not None and fault.index_at is not None:
        is_shared = fault.call.source.path != use.site.source.path
        if is_shared or any(fault.call not in other.when.callers for other in others):
            same_call = (other for other in others if fault.call in other.when.callers)
            return IndexSource(fault.index_at, fault.call, [other.index.value for other in same_call if other.index])
    rivals = [other.index.value for other in others if other.index and other.index.site == use.index.site]
    return IndexSource(use.index.site, use.site, rivals)
