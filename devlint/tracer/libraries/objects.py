"""The objects that libraries give a traced program: options, devices, tensors and networks."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Literal, NamedTuple

from devlint.syntax.parsing import Definition
from devlint.syntax.sites import Site
from devlint.tracer.logic.conditions import Condition, PathCondition
from devlint.tracer.logic.values import NONE, Const, Holder, Operand, Symbol, Value, alternatives
from devlint.tracer.python.moments import Context
from devlint.tracer.python.objects import External, Instance, noted_site

DeviceKind = Literal["gpu", "cpu", "other"]
# What the models note about an object is kept in its fields, under keys that no attribute can have.
DEVICE_FIELD = ("device",)
REGISTERED_FIELD = ("registered",)
LISTED_FIELD = ("listed at",)
WEIGHTS_FIELD = ("has weights",)
MOVE_FIELD = ("moved at",)
STRIPPED_FIELD = ("stripped",)
TABLE_FIELD = ("is a dictionary",)


@dataclass(eq=False)
class Uncalled(Value):
    """A reference to a function such as `is_available`, which remembers where it was written."""

    function: External
    site: Site


class Declaration(NamedTuple):
    """How a parser reads one option."""

    flags: tuple[str, ...]
    converter: Value | None = None
    takes_list: bool = False
    switch: bool | None = None
    """For a flag that takes no value: what giving it means."""
    position: int = 0
    """For a positional one: how many others come before it."""


class Parser(Instance):
    """An argparse parser or one of its groups. Its fields are the options' values."""

    def __init__(self, born: int) -> None:
        super().__init__(None, born)
        self.declarations: dict[Hashable, Declaration] = {}
        self.commands: dict[str, Parser] = {}
        """The parser of each subcommand."""
        self.extras: dict[str, Value] = {}
        """What `set_defaults` gives for a name that is no option, such as a subcommand's function."""
        self.command_destination: str | None = None
        self.has_unseen_flags = False


@dataclass(eq=False)
class Device(Value):
    """A `torch.device` or its like. A GPU with no index is the current one."""

    kind: DeviceKind | None
    index: Operand | None = None
    framework: str = "torch"
    site: Site | None = None
    unseen: Symbol = field(default_factory=lambda: Symbol("device"))
    is_of_tensor: bool = False
    """It was read as `x.device`, so using it chooses nothing."""
    is_default_when_entered: bool = True
    """`with torch.device(...)` makes new tensors there, which `with torch.cuda.device(...)` does not."""
    is_anchor: bool = False
    """It stands for wherever the tensors of the parameter at `site` are."""
    follows: Tensor | None = None
    """For the anchor of what unknown code gives: the tensor that this code was given."""
    holds_in: Definition | None = None
    """For the anchor of an unknown that a real caller passes: the callee. The caller knows no more than before."""
    asked_in: tuple[Definition, ...] = ()
    """For an anchor: the functions that read it, and so expect it to be any device."""
    is_declared: bool = False
    """It is a parameter that is annotated as a device."""
    is_mps: bool = False

    def as_default(self) -> Value:
        return (
            self
            if self.index is None
            else replace(self, index=self.index._replace(value=self.index.value.as_default()))
        )


@dataclass(frozen=True)
class Move:
    """Where, and under which conditions, something was put on its device."""

    site: Site
    path: PathCondition


class Grounds(IntEnum):
    """Why a tensor may be on a GPU, from the strongest reason to the weakest."""

    MOVED = 1  # The program puts it on one.
    OPTION = 2  # It is on a device that the user chooses.
    NETWORK = 3  # It follows a network, which anyone may move.
    PARAMETER = 4  # It is on a device that the caller chooses.
    ARGUMENT = 5  # It comes of an argument, and nothing more is known.


class Elsewhere(NamedTuple):
    grounds: Grounds
    given: tuple[Condition, ...]
    """When that holds."""
    put_at: Site | None
    """The move, or the parameter."""
    anchor: Device | None = None
    """If the tensor is with an argument, has been through unknown code, or is on a device of unknown origin."""

    @property
    def is_presumed(self) -> bool:
        """The grounds are those of another tensor, from which unknown code computed this one."""
        return self.anchor is not None and self.grounds is not Grounds.ARGUMENT


class Left(NamedTuple):
    """How something that was not made by a factory comes to be on the CPU."""

    how: Literal["sent", "batch", "tokens", "network"]
    site: Site
    was_on: Value | None = None
    """For one that is sent there: its device until then."""


class Tokens(Symbol):
    """A tokenizer's result: a dictionary of tensors, which `to` moves in place."""

    CONTENT = ("content",)


@dataclass(eq=False)
class Tensor(Value):
    """Unless `is_certain`, it is the result of moving something unknown, which may be a network."""

    device: Value
    is_certain: bool = True
    move: Move | None = None
    made_without_device: Site | None = None
    is_random: bool = False
    may_be_scalar: bool = False
    dimensions: int = 0  # As a factory gave them, or 0 if not known. What comes of a vector may still be one.
    may_be_number: bool = False  # An entry of an input that may be a dictionary or a tuple.
    attribute: Site | None = None  # The assignment that made it a plain attribute of a network.
    is_in_container: bool = False  # That attribute is a dictionary, which holds it.
    is_parameter: bool = False
    is_registered: bool = False
    moved_parameter: Site | None = None
    stands_for: Value | None = None
    left: Left | None = None
    dtype_from: Elsewhere | None = None  # It copies the dtype of one there, and might have copied the device too.
    is_reduced: bool = False
    is_mask: bool = False  # A comparison gave it.
    is_empty: bool = False
    is_moved_later: bool = False  # On some path.
    is_float64: bool = False
    is_presumed: bool = False  # It comes of something that only seems to be a tensor.
    likely_made_at: Site | None = None  # On the CPU, unless the factory is given a tensor or the caller a device.
    filled_from: Elsewhere | None = None  # Values from there have been copied into it.

    def passed_on(self) -> Value | None:
        return self.device if type(self.device) is Device and self.device.is_anchor else None


class Made(NamedTuple):
    site: Site
    context: Context


class Network(Instance):
    """A `torch.nn.Module`. Its device is the field `DEVICE_FIELD`, since moving it changes it in place."""

    layer = ""
    """The name of its class, for one of `torch.nn`'s own."""
    built: Made | None = None
    may_have_moved = False
    """On some path it has been moved, or handed to something that may move it. `is_registered` is about this path."""
    loss_weights: Operand | None = None

    @property
    def as_tensor(self) -> Tensor:
        """Its weights, once it has been moved."""
        move = alternatives(self.fields.get(MOVE_FIELD, NONE))[0][1]
        return Tensor(
            self.fields[DEVICE_FIELD], move=move.value if type(move) is Const and type(move.value) is Move else None
        )

    def with_parts(self) -> list[Network]:
        """Itself, and the networks that its attributes have held, however deep."""
        found = [self]
        seen = {self}
        for network in found:
            held = (option for value in network.fields.values() for _, option in alternatives(value))
            new = dict.fromkeys(each for each in held if isinstance(each, Network) and each not in seen)
            seen.update(new)
            found += new
        return found

    @property
    def has_weights(self) -> bool:
        return WEIGHTS_FIELD in self.fields

    @property
    def is_registered(self) -> bool:
        """Something that moves it has been given it: another network, or a call of its own `to`."""
        return REGISTERED_FIELD in self.fields

    @property
    def listed_at(self) -> Site | None:
        """The assignment of the plain list that holds it."""
        return noted_site(self, LISTED_FIELD)

    def unassigned(self, key: Hashable) -> Value | None:
        return Device(None) if key == DEVICE_FIELD else super().unassigned(key)


class Wrapper(Network):
    """DataParallel or DistributedDataParallel."""

    def __init__(self, name: str, inner: Value, made: Move, born: int) -> None:
        super().__init__(None, born)
        self.name = name
        self.inner = self.fields["module"] = inner
        self.made = made


class WrapperState(Holder):
    """The state dict of a wrapper; `site` is the wrapper in the call that took it."""

    def __init__(self, wrapper: Wrapper, site: Site, born: int) -> None:
        super().__init__(born)
        self.wrapper = wrapper
        self.site = site
