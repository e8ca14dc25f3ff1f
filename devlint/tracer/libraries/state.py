"""What a trace knows about devices, besides what it knows about Python."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from devlint.index.graph import Index
from devlint.knowledge import Knowledge
from devlint.syntax.sites import Site
from devlint.tracer.facts import Fact, Milestone
from devlint.tracer.libraries.command_line import CommandLine
from devlint.tracer.libraries.configuration.objects import Loading
from devlint.tracer.libraries.objects import Device, Tensor
from devlint.tracer.logic import solver
from devlint.tracer.logic.conditions import ALWAYS, Condition
from devlint.tracer.logic.values import Space, Symbol, Value
from devlint.tracer.python.objects import Module
from devlint.tracer.python.state import State


@lru_cache(maxsize=8)
def _names_of_objects(known: Knowledge) -> tuple[set[str], set[str]]:
    """The last names of the classes that the tables describe, and those of their attributes and methods."""
    classes = set(known.makers.values())
    members = known.last_names(lambda api: api.name.rpartition(".")[0] in classes)
    return {name.rpartition(".")[2] for name in classes}, members


class DeviceState(State):
    def __init__(self, known: Knowledge, index: Index, entry: Module, *, use_shortcuts: bool) -> None:
        super().__init__(known, entry, use_shortcuts=use_shortcuts)
        self.index = index
        self.libraries = index.libraries_of(entry.tree.source.path)
        self.hardware_tests = known.last_names(lambda api: api.returns in ("available", "count"))
        self.class_names, self.member_names = _names_of_objects(known)
        self.facts: list[Fact] = []
        self.gpu_count = Symbol("device_count")
        self.gpu_count.minimum, self.gpu_count.counts = 0, Space.LOGICAL
        self.gpu_count.depends = frozenset([self.gpu_count])  # Every test of it matters.
        self.has_gpu = self.gpu_count.test("is-true")
        self.exporting = Symbol("exporting")  # Whether the network is being traced into a graph, and not just run.
        self.exporting.depends = frozenset([self.exporting])
        self.other_hardware: set[Symbol] = set()
        """The answers to tests for accelerators other than GPUs."""
        self.has_numbered_device = False
        """A device object with a constant index above 0 has been made."""
        self.network_device = Device(None)  # Wherever the network being traced is put, and so its inputs.
        self.computed_anchors: dict[Symbol, Device] = {}
        """For each result of unknown code, the place where its tensors are."""
        self.built_on: dict[Value, Tensor] = {}
        """The unknown objects that were built with a `device`, each with a tensor that stands for its contents."""
        self.distributions: dict[Value, Value] = {}
        """Each with a tensor that stands for its parameters."""
        self.image_steps: dict[Value, bool] = {}
        """A library's transforms, and whether each turns a picture into a tensor."""
        self.sequences: set[Value] = set()
        """Unknowns that hold several plain numbers, as a shape does."""
        self.plots: set[Value] = set()
        self.has_placed_inputs = False
        """The synthetic call stands for callers who may have put the network or the inputs on a GPU."""
        self.is_past_module_code = False
        self.have_ranks_parted = False
        """Some branch has tested the rank."""
        self.dtypes: dict[Value, Value] = {}
        """For each `x.dtype`, the `x`."""
        self.cpu_datasets: set[Value] = set()
        self.cpu_loaders: dict[Symbol, Site] = {}
        self.forward_calls: list[Site] = []
        """The calls of networks that are being followed."""
        self.command_line = CommandLine()
        self.loading = Loading()
        self.decisive: list[Value] = []
        """Values that choose what else is read, as a list of overrides does. Their options matter."""
        self.saved_files = Symbol()  # It has a field for each checkpoint that this process has written.
        self.outside = Symbol()  # The environment that the process started with.
        self.passed: set[str] = set()
        """The milestones that any path has passed so far. It serves only to silence findings."""
        self.own_backends: set[str | None] = set()
        """The device types that the program has added to PyTorch's. None stands for one that is not known."""

    @property
    def is_exporting(self) -> bool:
        """Such code is usually run on the CPU, whatever the network is otherwise run on."""
        asked = [condition for condition in self.path.conditions if self.exporting in condition.about]
        return bool(asked) and not solver.satisfiable([*asked, self.exporting.test("is-true").negation])

    def want_configuration(self, *, holds_device: bool) -> None:
        is_module_code = self.modules.is_importing or self.context.root is None
        self.loading.is_wanted_by_all |= holds_device and is_module_code
        # A module whose code has waited until a synthetic call needs it serves that call alone.
        if not (is_module_code and self.is_past_module_code):
            self.loading.wanted_by.add(self.context.root)

    def record(self, fact: Fact) -> None:
        self.facts.append(fact)

    def reach(self, milestones: Sequence[str], site: Site, guard: Condition = ALWAYS) -> None:
        self.passed.update(milestones)
        for name in milestones:
            self.record(Milestone(site, self.now(guard), name))
