"""Runs under the probe. Imports torch once, then runs each script that it is sent in a fork where CUDA is untouched."""

import gc
import io
import json
import os
import runpy
import signal
import sys
import traceback
import warnings

import numpy  # noqa: F401
import torch
import torch._dynamo  # Optimizers import it, which would take a second in every fork.
from _devlint_probe.observer import OBSERVER
from _devlint_probe.virtual.driver import DRIVER

LIMIT_SECONDS = 120


def warm_up():
    """Does on the CPU what is slow the first time."""
    net = torch.nn.Linear(2, 2)
    net(torch.ones(2))
    file = io.BytesIO()
    torch.save(net.state_dict(), file)
    file.seek(0)
    repr(torch.load(file))
    runpy.run_path(os.devnull)


def run_script(request):
    signal.alarm(LIMIT_SECONDS)
    os.chdir(request["folder"])
    for descriptor, path in ((0, os.devnull), (1, request["stdout"]), (2, request["stderr"])):
        os.dup2(os.open(path, os.O_RDWR | os.O_APPEND), descriptor)
    sys.argv = request["arguments"]
    sys.path[0] = request["folder"]
    try:
        runpy.run_path(os.path.abspath(sys.argv[0]), run_name="__main__")
    except SystemExit as stop:
        return int(bool(stop.code))
    except Exception:
        sys.audit("sys.excepthook", sys.excepthook, *sys.exc_info())  # How the probe learns of an uncaught error.
        traceback.print_exc(limit=0)
        return 1
    return 0


def serve(request):
    # Set before the fork, so that the child finds them in place as a fresh process would. This one starts no driver.
    DRIVER.uuids = request["cards"]
    for name in os.environ.keys() - request["environment"].keys():
        del os.environ[name]
    os.environ.update(request["environment"].items() - os.environ.items())
    os.truncate(request["events"], 0)
    if pid := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    status = 1
    try:
        status = run_script(request)
        sys.stdout.flush()
    finally:
        os._exit(status)  # Shutting torch down takes longer than the script.


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    sys.dont_write_bytecode = True
    warm_up()
    assert not OBSERVER.frozen, "the driver has read the mask, so no fork could choose its own"
    gc.freeze()
    for line in sys.stdin:
        print(serve(json.loads(line)), flush=True)
