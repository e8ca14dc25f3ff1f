"""What tests put in place of the real thing: mock objects, and patches of a framework's functions."""

from __future__ import annotations

from collections.abc import Hashable

import libcst as cst

from devlint.knowledge import Api
from devlint.syntax.nodes import dotted_name, string_value
from devlint.tracer.libraries.state import DeviceState
from devlint.tracer.logic.values import Symbol, Value, string_of
from devlint.tracer.python import operators
from devlint.tracer.python.arguments import Arguments
from devlint.tracer.python.objects import External, Function


class Fake(Symbol):
    """A mock. So is each of its attributes, and whatever it returns."""

    def unassigned(self, key: Hashable) -> Symbol:
        return self.derived.setdefault(key, Fake(key if isinstance(key, str) else ""))


def patch(t: DeviceState, api: Api | None, arguments: Arguments) -> Value:
    """`patch("torch.cuda.set_device")`, or `patch.object(torch.cuda, "set_device")`."""
    owner = arguments.first
    target = f"{owner.qualified}.{string_of(arguments.value(1))}" if type(owner) is External else string_of(owner)
    _replace(t, target or "")
    return Fake()


def apply_decorators(t: DeviceState, function: Function) -> None:
    """The patches on a function and on its class."""
    sites = [function.definition.site, function.owner.site if function.owner else None]
    for node in (site.node for site in sites if site):
        for each in node.decorators if isinstance(node, cst.FunctionDef | cst.ClassDef) else ():
            call = each.decorator
            if type(call) is cst.Call and not t.known.words["patch-methods"].isdisjoint(
                dotted_name(call.func).split(".")
            ):
                first, second = [*(argument.value for argument in call.args), call, call][:2]
                _replace(t, string_value(first) or f"{dotted_name(first)}.{string_value(second)}")


def _replace(t: DeviceState, target: str) -> None:
    """Once a device function is faked, the code runs on hardware that the test makes up."""
    parts = target.split(".")
    # A patch names the function as the module under test sees it, as in `trainer.torch.cuda`.
    for name in (t.known.canonical(".".join(parts[start:])) for start in range(len(parts))):
        if any(api.role or api.returns for api in _apis_within(t, name)):
            t.path = t.path.assuming(operators.unknown_test(t.gpu_count))
            return


def _apis_within(t: DeviceState, name: str) -> list[Api]:
    return [api for api in t.known.apis.values() if f"{api.name}.".startswith(f"{name}.")]
