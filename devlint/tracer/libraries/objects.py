"""The objects that libraries give a traced program: options, devices, tensors and networks."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Literal

from devlint.syntax.sites import Site
from devlint.tracer.logic.conditions import PathCondition
from devlint.tracer.logic.values import Operand, Symbol, Value
from devlint.tracer.python.objects import External, Instance

DeviceKind = Literal["gpu", "cpu", "other"]
DEVICE_FIELD = ("device",)


@dataclass(eq=False)
class Uncalled(Value):
    """A reference to a function such as `is_available`, which remembers where it was written."""

    function: External
    site: Site


class Parser(Instance):
    """An argparse parser or one of its groups. Its fields are the options' values."""


class Namespace(Symbol):
    """Parsed options."""


@dataclass(eq=False)
class Device(Value):
    """A `torch.device` or its like. A GPU with no index is the current one."""

    kind: DeviceKind | None
    index: Operand | None = None
    framework: str = "torch"
    site: Site | None = None
    unseen: Symbol = field(default_factory=lambda: Symbol("device"))


@dataclass(frozen=True)
class Move:
    """Where, and under which conditions, something was put on its device."""

    site: Site
    path: PathCondition


@dataclass(eq=False)
class Tensor(Value):
    """Unless `is_certain`, it is the result of moving something unknown, which may be a network."""

    device: Value
    is_certain: bool = True
    move: Move | None = None
    made_without_device: Site | None = None
    is_random: bool = False
    may_be_scalar: bool = False
    may_be_number: bool = False  # An entry of an input that may be a dictionary or a tuple.
    attribute: Site | None = None  # The assignment that made it a plain attribute of a network.
    is_parameter: bool = False
    is_registered: bool = False
    moved_parameter: Site | None = None
    stands_for: Value | None = None


class Network(Instance):
    """A `torch.nn.Module`. Its device is the field `DEVICE_FIELD`, since moving it changes it in place."""

    has_weights = False
    is_registered = False
    listed_at: Site | None = None  # The assignment of the plain list that holds it.

    def unassigned(self, key: Hashable) -> Value | None:
        return Device(None) if key == DEVICE_FIELD else super().unassigned(key)


class Wrapper(Network):
    """DataParallel or DistributedDataParallel."""

    def __init__(self, name: str, inner: Value, made: Move, born: int) -> None:
        super().__init__(None, born)
        self.name = name
        self.inner = self.fields["module"] = inner
        self.made = made


@dataclass(eq=False)
class WrapperState(Value):
    """The state dict of a wrapper; `site` is the wrapper in the call that took it."""

    wrapper: Wrapper
    site: Site
    is_stripped: bool = False
