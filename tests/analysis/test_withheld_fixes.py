"""Each program comes twice: where a fix would break it, and as a twin that differs only in what makes the fix right."""

import re

import pytest

import devlint

HEAD = """\
import os
from collections import OrderedDict

import numpy as np
import torch
import torch.distributed as dist
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence

gpu = "cuda" if torch.cuda.is_available() else "cpu"
"""
_ALTERNATIVES = re.compile(r"<<(.*?)\|\|(.*?)>>", re.DOTALL)


def twins(template):
    """`<<harmed||helped>>` marks each difference, and `;;` a new line that is indented like the last."""
    for group in (r"\1", r"\2"):
        lines = []
        for line in _ALTERNATIVES.sub(group, template).split("\n"):
            indent = line.removesuffix(line.lstrip())
            lines += [indent + part.strip() for part in line.split(";;")]
        yield HEAD + "\n".join(lines) + "\n"


def offered(source, code):
    """For each finding, the text that its fix writes."""
    found = devlint.lint_source(source, isolated=True, select=[code])
    return ["".join(edit.content for edit in each.fix.edits) if each.fix else None for each in found]


def network(setup, forward, inputs="x"):
    return f"""
class Net(nn.Module):
    def __init__(self):
        super().__init__();; {setup}

    def forward(self, {inputs}):
        {forward}"""


def function(body, parameters="x"):
    return f"def f({parameters}):\n    {body}"


LINEAR = "self.fc = nn.Linear(3, 3)"
THROUGH_LAYERS = "return self.layers[0](x)"
GROUP = 'dist.init_process_group("nccl")\n'
SELECT = 'torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))'

WITHHELD = {
    "GPU111": {
        "another float64": """
device = "mps" if torch.backends.mps.is_available() else "cuda"
weights = torch.ones(2)<<.double()||>>
print(torch.zeros(2, dtype=torch.float64, device=device).cpu() @ weights)""",
    },
    "GPU309": {
        "a test before the collective": GROUP
        + function("count = torch.tensor([x]);; <<if dist.get_world_size() > 1: ||>>dist.all_reduce(count)")
        + "\nf(1)",
        "an exit in a helper": GROUP
        + function("<<if dist.get_world_size() == 1: return;; ||>>dist.all_reduce(x)")
        + "\nf(torch.tensor([1]))",
    },
    "GPU310": {
        "an exit before the selection": function(
            f'x.cuda();; <<if "LOCAL_RANK" not in os.environ: return;; ||>>{SELECT}'
        ),
        "a rank that is set in between": function(
            f'x.cuda();; <<os.environ.setdefault("LOCAL_RANK", "0");; ||>>{SELECT}'
        ),
    },
    "GPU405": {
        "a part named module": network("self.<<module||body>> = nn.Linear(3, 3);; self.depth = 2", "return x")
        + "\nnet = Net()\nif torch.cuda.device_count() > 1: net = nn.DataParallel(net)\nprint(net.depth)",
    },
    "GPU502": {
        "a caller with a list": function("return np.asarray(x)") + "\n<<f([1])||>>\nf(torch.ones(1).to(gpu))",
    },
    "GPU503": {
        "a number": network(LINEAR, "return self.fc(torch.zeros(<<x||x.size(0)>>, 3))"),
        "an image's size": network(LINEAR, "return self.fc(torch.zeros(x.size<<||()>>))"),
        "an array": network(LINEAR, "return self.fc(<<torch.from_numpy(x)||torch.zeros(3)>>.expand(x.shape))"),
        "a tuple": network(LINEAR, "<<a, _ = x||a = x.float()>>;; h = torch.zeros(3);; return self.fc(a) + h"),
        "an input that is replaced": network(LINEAR, "x = self.fc(x)<<.split(1)||>>;; return self.fc(torch.zeros(3))"),
        "a hidden input": network(
            LINEAR, "h = torch.stack([torch.ones(3) for <<x||_>> in range(x.shape[0])]);; return x + h"
        ),
        "a packed sequence": network(
            "self.rnn = nn.GRU(3, 3)", "h = torch.zeros(1, <<1||x.size(1)>>, 3);; return self.rnn(x, h)"
        ),
        "an unknown first layer": network(
            "self.fc = nn.Sequential(<<Unpack(), ||>>nn.Linear(3, 3))", "return torch.relu(self.fc(x)) + torch.zeros(3)"
        ),
        "a leaf": network(LINEAR, "return x + torch.rand(3, generator=g<<, requires_grad=True||>>)", "x, g"),
        "an option that is set later": """
import argparse
args = argparse.Namespace()
<<w = torch.ones(3);; args.device = gpu||args.device = gpu;; w = torch.ones(3)>>
print(torch.ones(3).to(args.device) + w)""",
    },
    "GPU504": {
        "an earlier value": network("<<self.m = None;; ||>>self.m = torch.ones(3)", "return x + self.m"),
        "a class attribute": network("self.m = torch.ones(3)", "return x + self.m") + "\n    <<m||n>> = None",
        "a base class's attribute": network("self.m = None", "return x").replace("Net", "Base")
        + network("self.m = torch.ones(3)", "return x + self.m").replace("nn.Module", "<<Base||nn.Module>>"),
        "a private name": network("self.<<__m||_m>> = torch.ones(3)", "return x + self.<<__m||_m>>"),
        "before the base's constructor": network(
            "self.m = torch.ones(3)<<;; super().__init__()||>>", "return x + self.m"
        ).replace("super().__init__();;", "<<||super().__init__();;>>"),
        "a function": network("self.layers = [nn.Linear(3, 3), <<torch.relu||nn.ReLU()>>]", THROUGH_LAYERS),
        "an appended function": network(
            "self.layers = [nn.Linear(3, 3)];; self.layers.append(<<torch.relu||nn.ReLU()>>)", THROUGH_LAYERS
        ),
        "a nested list": network("self.layers = [nn.Linear(3, 3), <<[nn.ReLU()]||nn.ReLU()>>]", THROUGH_LAYERS),
        "a number as key": network('self.layers = {<<0||"a">>: nn.Linear(3, 3)}', 'return self.layers[<<0||"a">>](x)'),
        "a key that is taken": network(
            'self.layers = {"a": nn.Linear(3, 3), "<<train||b>>": nn.ReLU()}', 'return self.layers["a"](x)'
        ),
        "a method of dict": network(
            'self.layers = {"a": nn.Linear(3, 3)};; print(self.layers.<<get("b")||keys()>>)',
            'return self.layers["a"](x)',
        ),
        "a list that grows later": network(
            "made = [nn.Linear(3, 3)];; <<self.layers = made;; ||>>made.append(nn.ReLU())<<||;; self.layers = made>>",
            THROUGH_LAYERS,
        ),
    },
    "GPU505": {
        "a write in place": network(
            "self.w = nn.Parameter(torch.ones(3)).to(gpu);; <<||with torch.no_grad(): >>self.w.uniform_()", "return x"
        ),
        "a store": network("self.w = nn.Parameter(torch.ones(3)).to(gpu);; self.w<<||.data>>[0] = 2", "return x"),
    },
    "GPU507": {
        "a device that is chosen later": """
<<net = nn.Linear(3, 1);; device = gpu||device = gpu;; net = nn.Linear(3, 1)>>
net(torch.ones(3, device=device))""",
        "a device below the function": """
<<||device = gpu>>
def build(): return nn.Linear(3, 1)
net = build()
<<device = gpu||>>
net(torch.ones(3, device=device))""",
        "a write in place": "total = torch.zeros(3).cpu();; x = torch.ones(3).to(gpu);; total.<<add_||add>>(x)",
        "a store": "total = torch.zeros(3).cpu();; x = torch.tensor([0]).to(gpu);; total[x]<< = x||>>",
    },
    "GPU508": {
        "a caller with a list": function("return pack_padded_sequence(x, lengths)", "x, lengths")
        + "\n<<f(torch.ones(2, 1), [2])||>>\nf(torch.ones(2, 1), torch.tensor([2]).to(gpu))",
    },
}


@pytest.mark.parametrize(("code", "name"), [(code, name) for code, cases in WITHHELD.items() for name in cases])
def test_fix_is_withheld(project, code, name):
    harmed, helped = (offered(source, code) for source in twins(WITHHELD[code][name]))
    assert set(harmed) == {None}
    assert helped
    assert None not in helped


ONES = "w = torch.ones(x.shape[0]).cuda()"
NOT_FOLLOWED = {
    "a checked shape": function("assert x.shape<< == ()||[0] == 3>>;; return torch.ones(3).cuda() * x"),
    "an array's size": function("n = x.size<<||(0)>>;; return torch.ones(n).cuda() * x"),
    "the shape of an earlier value": function("n = x.shape[0];; <<x = g(x);; ||>>return torch.ones(n).cuda() * x"),
    "a squeezed tensor": function(f"{ONES};; return w * x.<<squeeze||float>>()"),
    "tuples that are joined": function(f"{ONES};; return <<w.chunk(2) + x.chunk(2)||w + x>>"),
    "a walrus": function(f"{ONES};; return <<g(x := h(x)), ||>>w + x"),
    "a loop that may not run": function(f"{ONES};; <<for _ in steps: ||>>w = w + x", "x, steps"),
    "a yield": function(f"{ONES};; <<yield w;; ||>>yield w + x"),
    "a network that moves later": function(f"{ONES};; <<place||print>>(net);; return x @ w", "x, net"),
    "data that is replaced": function(f"{ONES};; p.<<data||note>> = w;; return x @ w", "x, p"),
    "an attribute": function("w = torch.ones(b.x.shape[0]).cuda();; y = <<g||len>>(b);; return b.x @ w", "b"),
    "a scalar on a given device": function("return torch.ones(3).cuda() * torch.tensor(<<2||[2]>>, device=x)"),
    "a tested tensor that is replaced": function("if x.is_cuda: <<x||y>> = x.cpu(); x = x.sort()[0].cuda()"),
    "options that have is_cuda": function("if x.is_cuda: return y.cuda() * x.shape[0]<< * x.rate||>>", "x, y"),
    "is_cuda of self": network("self.is_cuda = g()", "if <<self||x>>.is_cuda: return x.cpu().sort()[0].cuda()"),
    "is_cuda alone": function("if x.is_cuda: return y.cuda()<<|| + x>>", "x, y"),
    "is_cuda of what is only passed on": function("if x.is_cuda: return g(y.cuda(), x<<||.float()>>)", "x, y"),
}


@pytest.mark.parametrize("name", NOT_FOLLOWED)
def test_port_follows_only_what_is_on_the_gpu(project, name):
    sources = (source.replace(HEAD, "import torch\nfrom torch import nn\n") for source in twins(NOT_FOLLOWED[name]))
    harmed, helped = (
        any(re.search(r"to\((b\.x\.device|(x|self)\b)", fix or "") for fix in offered(source, "GPU110"))
        for source in sources
    )
    assert (harmed, helped) == (False, True)


def test_the_input_that_the_partner_comes_of_is_followed(project):
    source, _ = twins(network(LINEAR, "return self.fc(x) + torch.zeros(lengths.shape[0], 3)", "lengths, x"))
    assert offered(source, "GPU503") == [", device=x.device"]


def test_an_ordered_dictionary_becomes_a_module_dict(project):
    source, _ = twins(network("self.layers = OrderedDict(a=nn.Linear(3, 3))", 'return self.layers["a"](x)'))
    assert offered(source, "GPU504") == ["nn.ModuleDict()"]
