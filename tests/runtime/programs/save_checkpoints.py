"""Saves one checkpoint of each kind, from two GPUs."""

import os
import pickle

import torch
from torch import nn


class Trap:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


state = {"a": torch.ones(4).cuda(1), "b": torch.ones(2).cuda(1).half(), "c": torch.ones(3), "trap": Trap()}
state["view"] = state["a"][1:]
torch.save(state, "zip.pt")
torch.save(state, "protocol5.pt", pickle_protocol=5)
torch.save(state, "legacy.pt", _use_new_zipfile_serialization=False)
for protocol in (2, 4):
    with open(f"plain{protocol}.pkl", "wb") as file:
        pickle.dump({"a": state["a"], "b": state["b"], "c": state["c"]}, file, protocol)

torch.save(state, "protocol1.pt", pickle_protocol=1, _use_new_zipfile_serialization=False)
with open("several.pkl", "wb") as first, open("one_pickler.pkl", "wb") as second, open("several.pt", "wb") as third:
    pickler = pickle.Pickler(second, 4)
    for part in ({"epoch": 1}, state["c"], [state["a"], state["b"]]):
        pickle.dump(part, first)
        pickler.dump(part)
        torch.save(part, third, _use_new_zipfile_serialization=False)

wrapper = nn.DataParallel(nn.Linear(2, 1).cuda(), device_ids=[0, 1])
torch.save({"model": wrapper}, "wrapper.pt")
torch.save(wrapper, "legacy_wrapper.pt", _use_new_zipfile_serialization=False)
torch.save(wrapper.state_dict(), "prefixed.pt")
torch.jit.save(torch.jit.script(nn.Linear(2, 1).cuda(1)), "script.pt")
torch.distributed.init_process_group("nccl", store=torch.distributed.HashStore(), rank=0, world_size=1)
torch.save(nn.parallel.DistributedDataParallel(nn.Linear(2, 1).cuda(1), device_ids=[1]), "ddp.pt")
if hasattr(torch.serialization, "set_crc32_options"):
    torch.serialization.set_crc32_options(False)
torch.save(state, "no_checksums.pt")
