"""Runs programs on virtual GPUs through the fork server, and has `devlint run`'s own judge give the verdicts."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from program import write_files

from devlint.probe.masks import MASK
from devlint.probe.orders import BOOT_FOLDER, VARIABLE, Orders
from devlint.runtime.machines import Machine, virtual_setup
from devlint.runtime.run.events import Journal
from devlint.runtime.run.launch import Run
from devlint.runtime.run.verdicts import judge

# Generated programs read variables with everyday names, so they inherit only what Python needs.
INHERITED = ("PATH", "HOME", "LANG", "TMPDIR", "LD_LIBRARY_PATH")
# With the server's heap in huge pages, a fork costs about half as much. Systems without them ignore this.
HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=67108864", "PYTHONMALLOC": "malloc"}


def plain_environment():
    inherited = {name: os.environ[name] for name in INHERITED if name in os.environ}
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    return {**inherited, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": loopback}


@dataclass(frozen=True)
class Behaviour:
    """`cards` pairs each rank with the physical GPUs that it used."""

    verdict: str
    finished: bool
    cards: frozenset
    output: str
    reason: str = field(compare=False)

    @property
    def works(self):
        """A program whose late mask is ignored gets a `fail`, yet its user sees it work."""
        return self.finished and self.verdict != "inconclusive"

    def __str__(self):
        cards = sorted(card if rank is None else f"{card} (rank {rank})" for rank, card in self.cards)
        return f"{self.verdict} ({self.reason}); cards {', '.join(cards) or 'none'}; prints {self.output!r}"


class Runner:
    def __init__(self):
        self.runs = 0
        self._scratch = tempfile.TemporaryDirectory(prefix="devlint-differential-")
        self._events = Path(self._scratch.name, "events.jsonl")
        self._events.touch()
        self._server = subprocess.Popen(
            [sys.executable, Path(__file__).with_name("fork_server.py")],
            env=self._environment(cards=[]) | HUGE_PAGES,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._server.communicate()
        self._scratch.cleanup()

    def run(self, files, launch):
        self.runs += 1
        setup = virtual_setup(Machine(launch.gpus, launch.mask))
        cards = [card.uuid for card in setup.nodes[0].cards]
        environment = self._environment(cards) | launch.variables | ({} if launch.mask is None else {MASK: launch.mask})
        with tempfile.TemporaryDirectory(dir=self._scratch.name) as scratch:
            folder, stdout, stderr = (Path(scratch, name) for name in ("project", "stdout", "stderr"))
            write_files(folder, files)
            stdout.touch()
            stderr.touch()
            events, status = [], 0
            for arguments, rank_variables in _processes(launch):
                status = status or self._ask(
                    arguments=arguments,
                    environment=environment | rank_variables,
                    cards=cards,
                    folder=folder,
                    stdout=stdout,
                    stderr=stderr,
                    events=self._events,
                )
                events += Journal(self._events).read_new()
                if status:
                    break
            result = judge(Run(setup, "exit", status, events, stderr.read_text(), seconds=0))
            used = frozenset((each.rank, each.card.id) for each in result.placements if each.card)
            return Behaviour(result.verdict, status == 0, used, stdout.read_text(), result.reason)

    def _environment(self, cards):
        orders = Orders(events=str(self._events), virtual_cards=cards)
        return {**plain_environment(), "PYTHONPATH": BOOT_FOLDER, VARIABLE: orders.encode()}

    def _ask(self, **request):
        print(json.dumps(request, default=str), file=self._server.stdin, flush=True)
        answer = self._server.stdout.readline()
        if not answer:
            raise RuntimeError("the fork server has died")
        return int(answer)


def _processes(launch):
    """Ranks run one after another, so they cannot form a process group."""
    if launch.first:
        yield [launch.first], {}
    if not launch.procs:
        yield launch.arguments, {}
    for rank in range(launch.procs or 0):
        yield launch.arguments, {"RANK": str(rank), "LOCAL_RANK": str(rank), "WORLD_SIZE": str(launch.procs)}
