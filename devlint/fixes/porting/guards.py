"""Guards the calls that exist only for CUDA."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile

import libcst as cst

from devlint.findings import Edit
from devlint.fixes import edits, layout
from devlint.fixes.edits import Edits
from devlint.fixes.imports import Spelling
from devlint.fixes.porting import asking
from devlint.knowledge import Api, Knowledge
from devlint.syntax import expressions, scopes
from devlint.syntax.nodes import dotted_name, is_main_guard, is_same_code, string_value
from devlint.syntax.sites import Site
from devlint.tracer.trace import Trace


def api_called(known: Knowledge, call: Site) -> Api | None:
    if type(call.node) is not cst.Call:
        return None
    return known.apis.get(known.canonical(scopes.qualified_name(call.at(call.node.func))))


def guard(trace: Trace, call: Site, api: Api) -> Edits:
    """The statement is skipped if that loses nothing. Otherwise the call gets a stand-in."""
    tests = (part for test in _tests_passed(call) for part in expressions.parts(test))
    if asking.is_compiled(trace, call) or any(_is_cuda_only(trace.known, part) for part in tests):
        return None  # In the second case, it is that test which gets the guard.
    stand_in = trace.known.stand_ins.get(api.name)
    if stand_in is not None and call.is_shown_by_notebook and stand_in != "None":
        return _or_stand_in(call, stand_in)
    if changes := skip_statement(trace, call) or _skip_comparison(call):
        return changes
    if api.name in trace.known.words["gpu-handles"]:
        return _without_handle(trace, call)
    return _or_stand_in(call, stand_in) if stand_in else _skip_report(trace.known, call)


def _or_stand_in(call: Site, code: str) -> Edits:
    return asking.or_else(call, code.replace('"', layout.quoted("", call)[0]))


def skip_statement(trace: Trace, site: Site) -> Edits:
    """One test serves the statement and its neighbours of the same kind."""
    statement, known = site.statement, trace.known
    if not _can_skip(known, statement) or site.is_within(cst.Lambda) or asking.is_compiled(trace, site):
        return None
    block = statement.block.node
    lines = [statement.at(line) for line in getattr(block, "body", ())] if has_own_line(statement) else []
    at = next((at for at, line in enumerate(lines) if line.node is statement.parent), 0)

    def joins(pair: tuple[Site, Site], other: int) -> bool:
        line = pair[other].node
        is_adjacent = not getattr(pair[1].node, "leading_lines", None)
        is_simple = type(line) is cst.SimpleStatementLine and len(line.body) == 1
        return is_adjacent and is_simple and _can_skip(known, _first(pair[other]))

    pairs = list(pairwise(lines))
    above = [_first(pair[0]) for pair in takewhile(lambda pair: joins(pair, 0), reversed(pairs[:at]))]
    below = [_first(pair[1]) for pair in takewhile(lambda pair: joins(pair, 1), pairs[at:])]
    return _skipped([*reversed(above), statement, *below])


def _first(line: Site) -> Site:
    return line.at(cst.ensure_type(line.node, cst.SimpleStatementLine).body[0])


def has_own_line(statement: Site) -> bool:
    return type(statement.parent) is cst.SimpleStatementLine and len(statement.parent.body) == 1


def _skipped(run: Sequence[Site]) -> Edits:
    asked, block = asking.question(run[0]), run[0].block
    if asked is None:
        return None
    outer = block.parent
    is_whole = type(block.node) is cst.IndentedBlock and len(block.node.body) == len(run) and has_own_line(run[0])
    if not (is_whole and type(outer) is cst.If and outer.orelse is None and not is_main_guard(outer)):
        return under(asked, run)
    test = block.at(outer.test)
    is_looser = isinstance(test.node, cst.IfExp | cst.NamedExpr) or (
        type(test.node) is cst.BooleanOperation and type(test.node.operator) is cst.Or
    )
    opening, closing = ("(", ")") if is_looser else ("", "")
    return [*asked.imports, *edits.surround(test, opening, f"{closing} and {asked.text}")]


def under(test: Spelling, run: Sequence[Site]) -> list[Edit]:
    first, unit = run[0], layout.indent_unit(run[0])
    starts = [layout.line_start(each.source, each.start) for each in run[1:]]
    starts += [at for each in run for at in layout.line_breaks(each)]
    opening = edits.insert_above(first, [f"if {test.text}:"], deeper=unit)
    return [*test.imports, *opening, *(edits.splice(first.source, at, at, unit) for at in starts)]


def _can_skip(known: Knowledge, statement: Site) -> bool:
    node = statement.node
    if type(node) is cst.Assign:
        value = statement.at(node.value)
        api = api_called(known, value)
        return (
            api is not None and "converts-for-gpu" in api.tags and _is_in_place(value, expressions.argument(value, 0))
        )
    if type(node) is not cst.Expr or type(node.value) is not cst.Call:
        return False
    call = statement.at(node.value)
    name, parts = expressions.called_name(call), [expressions.receiver(call), *expressions.arguments(call)]
    if name in known.words["reporting-calls"]:
        needs = [part for part in expressions.parts(call) if _is_cuda_only(known, part)]
        own = set().union(*map(expressions.variable_names, needs), known.words["plain-calls"])
        is_about_cuda = bool(needs) and all(expressions.variable_names(each) <= own for each in parts[1:] if each)
    elif name in known.words["handle-methods"] and any(_is_handle(known, each) for each in parts if each):
        is_about_cuda = True
    else:
        is_about_cuda = _is_cuda_only(known, call) or _sets_default_to_cuda(known, call)
    return is_about_cuda and all(has_plain_calls(known, each) for each in parts if each)


def _is_cuda_only(known: Knowledge, call: Site) -> bool:
    api = api_called(known, call)
    if api is None or api.framework != "torch":
        return False
    return "cuda-only" in api.tags or (api.needs_gpu and api.role in ("selects", "queries"))


def _sets_default_to_cuda(known: Knowledge, call: Site) -> bool:
    api, given = api_called(known, call), expressions.arguments(call)
    return api is not None and "sets-default" in api.tags and len(given) == 1 and "cuda" in _written_out(given[0])


def _written_out(value: Site) -> list[str]:
    text = value.text.strip("'\"") if expressions.is_literal(value) else scopes.qualified_name(value)
    return text.replace(":", ".").split(".")


def has_plain_calls(known: Knowledge, within: Site) -> bool:
    """Whether nothing in it has an effect, which a guard would skip or come before."""

    def is_plain(part: Site) -> bool:
        api = api_called(known, part)
        is_query = api is not None and (
            api.role in ("names", "queries") or bool(api.returns) or "cuda-only" in api.tags
        )
        return is_query or expressions.called_name(part) in known.words["plain-calls"]

    kinds = (cst.Call, cst.NamedExpr, cst.Await, cst.Yield)
    return all(is_plain(part) for part in expressions.parts(within) if isinstance(part.node, kinds))


def _skip_comparison(call: Site) -> Edits:
    """`properties.major >= 8` and its like are false where there is no GPU."""
    outer = next((node for node in call.ancestors() if not isinstance(node, cst.Attribute | cst.Subscript)), None)
    asked = asking.question(call)
    if type(outer) is not cst.Comparison or asked is None:
        return None
    comparison = call.at(outer)
    is_bare = isinstance(
        comparison.parent, cst.If | cst.IfExp | cst.Assign | cst.Return | cst.Arg | cst.BooleanOperation
    )
    return [*asked.imports, *edits.surround(comparison, f"{asked.text} and ", "")] if is_bare else None


def _skip_report(known: Knowledge, call: Site) -> Edits:
    statement = call.statement
    report = statement.at(statement.node.value) if type(statement.node) is cst.Expr else None
    if report is None or expressions.called_name(report) not in known.words["reporting-calls"]:
        return None
    return (
        _skipped([statement]) if all(has_plain_calls(known, each) for each in expressions.arguments(report)) else None
    )


def skip_conversion(trace: Trace, call: Site, subject: Site | None) -> Edits:
    """For a call that gives its subject back, changed for the GPU."""
    statement = call.statement
    if subject is None or asking.is_compiled(trace, call) or not dotted_name(subject.node):
        return None
    if type(call.parent) is cst.Expr or _is_in_place(call, subject):
        return skip_statement(trace, call) or _skipped([statement])
    return asking.or_else(call, dotted_name(subject.node))


def _is_in_place(call: Site, subject: Site | None) -> bool:
    targets = expressions.assignment_targets(call) if type(call.parent) is cst.Assign else []
    return subject is not None and len(targets) == 1 and is_same_code(targets[0].node, subject.node)


def _is_handle(known: Knowledge, value: Site) -> bool:
    """An event or a stream, or a variable that some statement of the file gives one."""
    if type(value.node) is cst.Call:
        api = api_called(known, value)
        return api is not None and api.name in known.words["gpu-handles"]
    return any(_is_handle(known, each) for each in _values_assigned(value) if type(each.node) is cst.Call)


def _values_assigned(variable: Site) -> list[Site]:
    values = [part for binding in scopes.bindings_of(variable) if (part := _assigned(binding))]
    return [each.at(each.node.body) if type(each.node) is cst.IfExp else each for each in values]


def _assigned(target: Site) -> Site | None:
    """Also for `start, end = Event(), Event()`."""
    node = target.statement.node
    if (
        type(node) is cst.Assign
        and type(node.value) is cst.Tuple
        and type(names := node.targets[0].target) is cst.Tuple
    ):
        pairs = zip(names.elements, node.value.elements, strict=False)
        return next((target.at(value.value) for name, value in pairs if name.value is target.node), None)
    return expressions.assigned_value(target)


def _without_handle(trace: Trace, call: Site) -> Edits:
    """The object becomes None, if every use of it can do without."""
    targets = (part for each in expressions.assignment_targets(call) for part in expressions.parts(each))
    held = [target for target in targets if dotted_name(target.node) and _assigned(target) == call]
    if not held and not _takes_no_handle(trace.known, call):
        return None
    changes = [asking.or_else(call, "None")]
    reads = (read for target in held for read in scopes.reads_of(target))
    changes += [_use_of_handle(trace, read) for read in reads if not scopes.qualified_name(read).startswith("torch.")]
    return None if None in changes else list(dict.fromkeys(edit for each in changes for edit in each or ()))


def _use_of_handle(trace: Trace, read: Site) -> Edits:
    if _is_guarded(read) or _takes_no_handle(trace.known, read) or expressions.is_compared(read):
        return []
    if skipped := skip_statement(trace, read):
        return skipped
    call = read.enclosing(cst.Call)
    stand_in = call and trace.known.stand_ins.get(f"torch.cuda.Event.{expressions.called_name(read.at(call))}")
    return _or_stand_in(read.at(call), stand_in) if call and stand_in else None


def _takes_no_handle(known: Knowledge, value: Site) -> bool:
    call = expressions.call_given(value)
    function = call and call.at(cst.ensure_type(call.node, cst.Call).func)
    return function is not None and scopes.qualified_name(function) in known.words["taking-no-handle"]


def _is_guarded(site: Site) -> bool:
    return any(asking.is_question(part) for test in _tests_passed(site) for part in expressions.parts(test))


def _tests_passed(site: Site) -> Iterator[Site]:
    for inner, outer in pairwise((site.node, *site.ancestors())):
        if isinstance(outer, cst.If | cst.IfExp) and outer.body is inner:
            yield site.at(outer.test)


def maps_to_gpu(location: Site) -> bool:
    """It is a dictionary of locations, written here or assigned above, that sends some tensors to a GPU."""
    written = [expressions.assigned_value(each) for each in scopes.bindings_of(location)] or [location]
    tables = [each for each in written if each and type(each.node) is cst.Dict]
    entries = (part for each in tables for part in expressions.parts(each) if type(part.node) is cst.DictElement)
    targets = (entry.at(cst.ensure_type(entry.node, cst.DictElement).value) for entry in entries)
    nodes = (part.node for each in targets if type(each.node) is not cst.IfExp for part in expressions.parts(each))
    texts = (node.value if type(node) is cst.FormattedStringText else string_value(node) for node in nodes)
    return len(tables) == len(written) and any(text.partition(":")[0] == "cuda" for text in texts if text)


def load_to_cpu(location: Site) -> Edits:
    return asking.or_else(location, layout.quoted("cpu", location))


def enter_no_gpu(call: Site) -> Edits:
    """`torch.cuda.device(-1)` does nothing."""
    given = expressions.arguments(call)
    return asking.or_else(given[0], "-1") if len(given) == 1 else None


def without_gpu_arguments(trace: Trace, call: Site, backend: Site | None = None) -> Edits:
    """For a process group or DDP. Gloo takes the place of NCCL."""
    given = [expressions.argument(call, keyword=name) for name in sorted(trace.known.words["gpu-keywords"])]
    if backend is None:
        given += [expressions.argument(call, 1), expressions.argument(call, 2)]
    kept = [each for each in given if each and dotted_name(each.node) != "None" and not _asks(each)]
    changes = [asking.or_else(each, "None") for each in kept]
    if backend is not None:
        changes.append(asking.or_else(backend, layout.quoted("gloo", call)))
    return None if None in changes else list(dict.fromkeys(edit for each in changes for edit in each or ()))


def _asks(value: Site) -> bool:
    return type(value.node) is cst.IfExp and asking.is_question(value.at(value.node.test))
