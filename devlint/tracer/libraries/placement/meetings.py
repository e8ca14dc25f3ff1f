"""Operations on several tensors. Their operands must share a device, but for a CPU scalar or a CPU index."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import libcst as cst

from devlint.syntax.nodes import last_name
from devlint.syntax.sites import Site
from devlint.tracer.facts import CardMix, DeviceMix
from devlint.tracer.libraries.objects import Device, Elsewhere, Grounds, Tensor
from devlint.tracer.libraries.placement import places
from devlint.tracer.libraries.state import DeviceState
from devlint.tracer.logic.conditions import ALWAYS, Condition
from devlint.tracer.logic.values import Choice, Const, Operand, Symbol, Value, alternatives, for_each, integer_of


class Side(NamedTuple):
    """An operand, with those of its alternatives that are tensors."""

    operand: Operand
    tensors: list[tuple[Condition, Tensor]]
    suspect: Symbol | None = None
    """The operand, if nothing has shown yet that it is a tensor."""

    @property
    def is_whole(self) -> bool:
        return len(self.tensors) == len(alternatives(self.operand.value))

    @property
    def devices(self) -> tuple[Value, ...]:
        return tuple(device for _, tensor in self.tensors for _, device in alternatives(tensor.device))

    @property
    def is_presumed(self) -> bool:
        return all(tensor.is_presumed for _, tensor in self.tensors)

    @property
    def may_be_on_host(self) -> bool:
        return any(each.made_without_device or each.left or each.likely_made_at for _, each in self.tensors)


def side_of(t: DeviceState, operand: Operand) -> Side | None:
    if type(operand.value) not in (Tensor, Choice, Symbol):
        return None
    found = [(guard, tensor) for guard, value in alternatives(operand.value) if (tensor := places.as_tensor(t, value))]
    found = [(guard, tensor) for guard, tensor in found if not tensor.is_presumed]
    return Side(operand, found) if found else None


def presumed_side(t: DeviceState, operand: Operand) -> Side | None:
    """For an operand that is no `side_of`: it seems to be a tensor, or later code may show that."""
    value = operand.value
    found = [(guard, each) for guard, option in alternatives(value) if (each := places.as_likely_tensor(t, option))]
    if found:
        return Side(operand, found)
    anchor = places.anchor_of(t, value)
    if anchor is None or type(value) is not Symbol or value.form or value.is_array:
        return None
    return Side(operand, [(ALWAYS, Tensor(anchor, may_be_scalar=value.is_entry, is_presumed=True))], value)


def away(t: DeviceState, side: Side) -> Elsewhere | None:
    """Why the side may be on a GPU, unless one of its alternatives is on the CPU."""
    reasons = []
    for guard, tensor in side.tensors:
        if reason := places.elsewhere(t, tensor):
            reasons.append(reason._replace(given=(*reason.given, guard)))
        elif places.is_on_host(tensor.device):
            return None
    return max(reasons, key=_weakness, default=None)


def _weakness(reason: Elsewhere) -> tuple[bool, Grounds]:
    return reason.anchor is not None, reason.grounds


def combine(t: DeviceState, operands: Sequence[Operand], site: Site, *, takes_scalars: bool = True) -> Value | None:
    """The result of an operation on these, if any is a tensor."""
    known = [side_of(t, operand) for operand in operands]
    sides = list(filter(None, known))
    if not sides:
        seeming = (places.as_likely_tensor(t, each) for one in operands for _, each in alternatives(one.value))
        leader = next(filter(None, seeming), None)
        return leader and kept(t, leader)
    if any(side.may_be_on_host for side in sides):
        unknown = (operand for operand, side in zip(operands, known, strict=True) if side is None)
        _note_presumed_mixes(t, sides, filter(None, (presumed_side(t, each) for each in unknown)), site, takes_scalars)
    placed = [(reason, side) for side in sides if (reason := away(t, side))] if len(sides) > 1 else []
    if not placed:
        others = len(operands) - len(sides) - sum(type(operand.value) is Const for operand in operands)
        return _combined_in_one_place(t, sides, has_unknown=others > 0)
    reason, partner = min(placed, key=lambda each: _weakness(each[0]))
    for side in sides:
        # `total += x` writes into the total, so even a scalar must be where x is.
        is_target = type(site.node) is cst.AugAssign and side.operand is operands[0] and _is_certain(partner)
        note_mix(t, side, partner, reason, site, takes_scalars=takes_scalars and not is_target)
    _note_two_cards(t, [side for _, side in placed], site)
    if reason.grounds >= Grounds.NETWORK and any(_is_sent_to_host(side) for side in sides):
        return Tensor(Device(None))  # That works only with everything on the CPU.
    shaped = any(not tensor.may_be_scalar for side in sides for _, tensor in side.tensors)
    return for_each(partner.operand.value, lambda value: kept(t, value, is_shaped=shaped))


def _is_sent_to_host(side: Side) -> bool:
    return all(tensor.left and not tensor.may_be_scalar for _, tensor in side.tensors)


def _note_presumed_mixes(
    t: DeviceState, sides: list[Side], partners: Iterable[Side], site: Site, takes_scalars: bool
) -> None:
    for partner in partners:
        for side in sides if (reason := away(t, partner)) else ():
            assert reason is not None
            note_mix(t, side, partner, reason, site, takes_scalars=takes_scalars)
    # One that is made on a `device` which defaults to the CPU does not follow the arguments.
    given = ((side, each) for side in sides for _, each in side.tensors if not each.likely_made_at)
    for partner, tensor in given:
        device = next((each for _, each in alternatives(tensor.device) if places.is_given(t, each)), None)
        for side in sides if device and (reason := places.elsewhere(t, Tensor(device))) else ():
            likely = [(guard, each) for guard, each in side.tensors if each.likely_made_at and each.move]
            if reason and likely and side is not partner:
                note_mix(t, Side(side.operand, likely), partner, reason, site, takes_scalars=takes_scalars)


def apply(t: DeviceState, operator: str, operands: Sequence[Operand], site: Site) -> Value | None:
    """`@` takes no number, so what a tensor is multiplied with is one too."""
    is_product = operator == "MatrixMultiply"
    for operand in operands if is_product and any(side_of(t, each) for each in operands) else ():
        places.note_tensor(t, operand.value)
    result = combine(t, operands, site, takes_scalars=not is_product)
    if is_product and result and are_vectors(operands):
        return kept(t, result, is_reduced=True)
    return result


def are_vectors(operands: Sequence[Operand]) -> bool:
    """They may be, and then their product has no dimensions."""
    return all(type(each.value) is Tensor and each.value.dimensions == 1 for each in operands)


def _is_certain(side: Side) -> bool:
    return side.is_whole and all(tensor.is_certain and not tensor.may_be_number for _, tensor in side.tensors)


def note_mix(
    t: DeviceState,
    side: Side,
    partner: Side,
    reason: Elsewhere,
    site: Site,
    *,
    takes_scalars: bool,
    doubt: Literal["operand", "call", "list", None] = None,
) -> None:
    if side is partner or t.is_exporting:
        return
    placed = (each for _, each in side.tensors if not each.likely_made_at and not places.is_on_host(each.device))
    movers = {each.move.site.scope for each in placed if each.move}
    is_always_left = side.is_whole and all(tensor.left for _, tensor in side.tensors)
    may_be_number = any(tensor.may_be_number for _, tensor in partner.tensors)
    is_given = any(places.is_given(t, device) for device in partner.devices)
    is_given &= reason.anchor is None or reason.anchor.is_anchor
    for guard, tensor in side.tensors:
        is_likely = tensor.likely_made_at is not None and (tensor.move is None or is_given)
        is_left = tensor.made_without_device is not None or is_always_left or is_likely
        # If some path moves it, the others are presumably those on which everything is on the CPU.
        # That says less of a default which a callee makes for itself.
        made = tensor.made_without_device
        if movers and (made is None or made.scope in movers or made.scope != site.scope):
            continue
        if tensor.is_empty and not _always_joins(tensor, site):
            continue
        if is_left and not (takes_scalars and tensor.may_be_scalar) and not tensor.is_parameter:
            t.record(
                DeviceMix(
                    site,
                    t.now(guard),
                    tensor,
                    side.operand.site,
                    partner.operand.site,
                    reason,
                    may_be_number,
                    through=t.forward_calls[0] if t.forward_calls else None,
                    doubt=doubt or ("operand" if is_likely or movers or partner.is_presumed else None),
                    partner_devices=partner.devices,
                    suspect=partner.suspect,
                )
            )


def _always_joins(placeholder: Tensor, site: Site) -> bool:
    """For an empty tensor. Any test on the way to a `cat`, and any other method, may be there to replace it."""
    made = placeholder.made_without_device
    if made is None or made.scope != site.scope or type(site.node) is not cst.Call:
        return False
    tests = {node for node in site.ancestors() if isinstance(node, cst.If | cst.IfExp)}
    return last_name(site.node.func) in ("cat", "concat") and tests.issubset(made.ancestors())


def _note_two_cards(t: DeviceState, sides: list[Side], site: Site) -> None:
    cards: dict[int, tuple[Operand, Site]] = {}
    for side in sides:
        tensor = side.tensors[0][1]
        device = tensor.device
        index = (
            integer_of(device.index.value) if type(device) is Device and device.kind == "gpu" and device.index else None
        )
        if type(side.operand.value) is Tensor and tensor.move and index is not None:
            cards.setdefault(index, (side.operand, tensor.move.site))
    if len(cards) > 1:
        (one, (leader, one_at)), (other, (operand, other_at)), *_ = cards.items()
        t.record(CardMix(site, t.now(), (one, other), (one_at, other_at), leader.site, operand.site))


def note_indexing(t: DeviceState, container: Operand, indices: Sequence[Operand], site: Site) -> None:
    """A CPU tensor cannot be read at indices that are on a GPU. The reverse works, as does a lone number."""
    table = side_of(t, container)
    if table is None and type(container.value) is Symbol and container.value.anchor is not None:
        container.value.seems_tensor |= any(_has_dimensions(side) for each in indices if (side := side_of(t, each)))
    if table is None or not table.may_be_on_host:
        return
    for index in filter(None, (side_of(t, each) or presumed_side(t, each) for each in indices)):
        if _has_dimensions(index) and (reason := away(t, index)):
            note_mix(t, table, index, reason, site, takes_scalars=False)


def _has_dimensions(side: Side) -> bool:
    """For an index. Nobody indexes with a mask of no dimensions."""
    return not any((each.may_be_scalar and not each.is_mask) or each.may_be_number for _, each in side.tensors)


def note_store(t: DeviceState, container: Operand, indices: Sequence[Operand], value: Operand, site: Site) -> None:
    """A store into a slice copies across devices. One at a tensor of indices does not."""
    table = side_of(t, container)
    stored = (side_of(t, value) or presumed_side(t, value)) if table else None
    if table is None or stored is None:
        return
    sides = filter(None, (side_of(t, index) for index in indices))
    if any(map(_has_dimensions, sides)) and not any(tensor.may_be_scalar for _, tensor in stored.tensors):
        combine(t, [container, value], site)
    if table.may_be_on_host and stored.suspect is None:
        for _, tensor in table.tensors:
            tensor.filled_from = tensor.filled_from or away(t, stored)


def kept(t: DeviceState, value: Value, *, is_shaped: bool = False, is_reduced: bool = False) -> Value:
    """The result of an operation whose device this operand decides."""
    tensor = places.as_likely_tensor(t, value)
    if tensor is None:
        return Tensor(Device(None), may_be_scalar=True)
    result = places.derived(tensor)
    result.is_certain = True
    result.may_be_scalar = is_reduced or (result.may_be_scalar and not is_shaped)
    result.is_reduced |= is_reduced
    return result


def _combined_in_one_place(t: DeviceState, sides: list[Side], *, has_unknown: bool) -> Value:
    def rank(side: Side) -> tuple[bool, bool, bool]:
        tensors = [tensor for _, tensor in side.tensors]
        is_placed = any(not places.is_on_host(tensor.device) for tensor in tensors)
        return is_placed, away(t, side) is not None, not any(tensor.may_be_scalar for tensor in tensors)

    leader = max(sides, key=rank) if len(sides) > 1 else sides[0]
    others = (device for side in sides if side is not leader for device in side.devices)
    may_be_led = has_unknown or not all(map(places.is_on_host, others))

    def result(value: Value) -> Value:
        if may_be_led and type(value) is Tensor and value.may_be_scalar and places.is_on_host(value.device):
            return Tensor(Device(None), may_be_scalar=True)  # A CPU scalar goes wherever the other operand is.
        return kept(t, value)

    return for_each(leader.operand.value, result)


def is_real(reason: Elsewhere | None) -> bool:
    """The program itself puts it there, or lets its user."""
    return reason is not None and reason.grounds <= Grounds.OPTION and not reason.is_presumed
