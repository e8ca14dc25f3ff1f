"""Proofs for putting a position in the mask in place of a physical ID."""

from __future__ import annotations

from collections.abc import Sequence

from devlint.fixes.proposal import Proof
from devlint.fixes.safety import order, values
from devlint.syntax import expressions, scopes
from devlint.tracer.facts import DeviceUse, EnvRead, EnvWrite
from devlint.tracer.logic import solver
from devlint.tracer.logic.values import Const, Symbol, Value, string_of
from devlint.tracer.trace import Trace, precedes


def position_proof(trace: Trace, use: DeviceUse, write: EnvWrite | None, rivals: Sequence[Value]) -> Proof | None:
    """A run can work today only if the ID is its own position, or if all the visible GPUs are used either way.

    `write` is None for an ID that is read from the mask. `rivals` are the other values of the same expression.
    """
    assert use.index is not None
    index = use.index.value
    if not isinstance(index, Symbol):
        return constant_proof(trace, use, write) if write and not rivals else None
    if (index.is_entry or use.is_whole_list) and not (write and _is_whole_mask(write, index)):
        # Under "1,2" the first entry is a valid index too, and picks the second card.
        if not _all_uses_take_all(trace, index) or not values.is_list_unchanged(trace, use.index.site):
            return None
    elif write is not None and not _is_whole_mask(write, index):
        return None
    if _may_mean_no_gpu(trace, use, index) or not _keeps_constants(use, index, rivals, is_written=write is not None):
        return None
    if write is not None:
        return Proof.FOR_THIS_CONTEXT if _is_in_force(trace, write, use) else None
    origin = index.origin if index.origin is not None and index.origin.kind == "mask" else None
    read = next(trace.before(use, EnvRead, lambda read: origin and read.site == origin.site), None)
    is_as_given = read is not None and not _mask_writes(trace) and order.is_mask_untouched(trace, read, use)
    return Proof.FOR_THIS_CONTEXT if is_as_given else None


def constant_proof(trace: Trace, use: DeviceUse, write: EnvWrite) -> Proof | None:
    """A constant that is past the mask fails on every run, so long as that mask is in force."""
    assert use.index is not None
    site = use.index.site
    if not _is_in_force(trace, write, use) or not values.is_constant(site) or not _cannot_be_noticed(trace, use):
        return None
    if use.site.node in site.ancestors() or not expressions.is_literal(site):
        return Proof.FOR_THIS_CONTEXT
    return values.literal_proof(trace, site, lambda other: other.index is not None and other.index.site == site)


def _all_uses_take_all(trace: Trace, index: Symbol) -> bool:
    """If one use of the list were renumbered and another not, they would no longer agree."""

    def takes_all(use: DeviceUse) -> bool:
        if use.index is None or not isinstance(other := use.index.value, Symbol) or use.is_from_device_object:
            return True
        return other.whole is not index.whole or use.is_whole_list or values.is_loop_variable(use.index.site)

    return all(map(takes_all, trace.of(DeviceUse)))


def _cannot_be_noticed(trace: Trace, use: DeviceUse) -> bool:
    """Making a device object fails nowhere. So a use of it must fail, or nothing but a use must look at it."""
    later = list(trace.after(use, DeviceUse, lambda other: other.object_made_at == use.site))
    failing = (other for other in later if other.api.role != "names" and not other.when.is_caught)
    if use.api.model != "torch-device" or any(
        solver.implies(use.when.path.conditions, other.when.path.conditions) for other in failing
    ):
        return True
    reads = [read for target in expressions.assignment_targets(use.site) for read in scopes.reads_of(target)]
    is_assigned = any(
        expressions.assigned_value(target) == use.site for target in expressions.assignment_targets(use.site)
    )
    return {other.argument for other in later}.issuperset(reads if is_assigned else [use.site])


def _mask_writes(trace: Trace) -> list[EnvWrite]:
    return trace.of(EnvWrite, lambda write: trace.known.is_mask(write.name))


def _is_in_force(trace: Trace, write: EnvWrite, use: DeviceUse) -> bool:
    """Only the first turn of a loop, or the first call of a helper, is in time. Another platform's mask may agree."""
    is_always_written = precedes(write, use) and solver.implies(use.when.path.conditions, write.when.path.conditions)
    text = string_of(write.value)
    is_only_one = all(
        other.step is write.step or (other.name != write.name and text is not None and string_of(other.value) == text)
        for other in _mask_writes(trace)
    )
    is_once = write.when.loop is None and not write.only_if_unset
    return is_always_written and is_only_one and is_once and order.is_mask_untouched(trace, write, use)


def _is_whole_mask(write: EnvWrite, index: Symbol) -> bool:
    written = write.sole_unknown
    if written is None:
        return False
    is_same_entry = bool(written.picks) and (written.picks, written.splits) == (index.picks, index.splits)
    return written.subject is index.subject or is_same_entry


def _may_mean_no_gpu(trace: Trace, use: DeviceUse, index: Symbol) -> bool:
    """A mask of -1 hides every GPU, and some calls then do nothing, where 0 would fail."""
    takes_negative = use.api.negative != "rejected" and use.spelling is None
    is_chosen = index.origin is None or index.origin.kind != "mask"
    if not (takes_negative and is_chosen and solver.possible_with(use.when.path.conditions, index.subject, -1)):
        return False
    later = trace.after(use, DeviceUse, lambda other: order.fails_without_gpu(other) and other.index is None)
    return not any(solver.implies(use.when.path.conditions, other.when.path.conditions) for other in later)


def _keeps_constants(use: DeviceUse, index: Symbol, rivals: Sequence[Value], *, is_written: bool) -> bool:
    """Where there is no mask, a fallback such as `"0"` takes the ID's place. It must be its own position."""
    constants = [each for each in rivals if type(each) is Const and not (is_written and each.is_default)]
    numbers = list(dict.fromkeys(str(each.value) for each in constants))
    positions = len(numbers) if index.is_entry or use.is_whole_list else min(len(numbers), 1)
    is_known = all(isinstance(each, Const | Symbol) for each in rivals)
    return is_known and numbers == [str(position) for position in range(positions)]
