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

FALLBACK = 'torch.device("cuda" if torch.cuda.is_available() else "cpu")'
MASK = 'os.environ["CUDA_VISIBLE_DEVICES"]'
MOVE = "torch.ones(1).cuda()"
PAST_THE_MASK = 'torch.ones(1).to("cuda:<<1||0>>")'


def option(settings, name="gpu"):
    parser = "import argparse;; p = argparse.ArgumentParser()"
    return f"{parser};; p.add_argument('--{name}', {settings});; a = p.parse_args()\n"


def trainer(setup, other="class Other(Base):"):
    return f"""
class Base:
    def __init__(self):
        {setup}
    def build(self):
        pass
{other}
    def build(self):
        return {MOVE}
"""


SCRIPT_HEAD = "import os\nimport torch\nfrom torch import nn\n"
WITHHELD_IN_SCRIPTS = {
    "GPU105": {
        "another class": trainer(f"self.device = {FALLBACK};; Other.build(self)", "class Other<<||(Base)>>:")
        + "Base()",
        "an early method": trainer(f"<<self.build();; ||>>self.device = {FALLBACK}<<||;; self.build()>>") + "Other()",
        "an early function": f"def f(): return {MOVE}\n<<f();; ||>>device = {FALLBACK}<<||;; f()>>",
        "a condition": f"<<if os.getenv('A'): ||>>device = {FALLBACK}\n{MOVE}",
        "a later value": f"device = {FALLBACK}\ndef f(): return {MOVE}\n<<device||other>> = 'cpu';; f()",
        "a second card": f"device = {FALLBACK.replace('cuda', 'cuda:<<1||0>>', 1)};; {MOVE}",
        "a comprehension": f"device = {FALLBACK};; [{MOVE} for <<device||_>> in range(2)]",
        "TorchScript": f"device = {FALLBACK}\n<<@torch.jit.script||>>\ndef f(x): return x.cuda()",
    },
    "GPU106": {"a later mask": f"if torch.cuda.is_available: print(1)\n<<{MASK} = '1'||>>"},
    "GPU109": {
        "no index": 'torch.cuda.device("cuda<<||:0>>")',
        "None": option("type=int<<||, default=0>>") + "torch.cuda.device(a.gpu)",
        "a fallback": f"<<device = {FALLBACK};; ||>>torch.cuda.device(0)",
        "past the mask": f"{MASK} = '1';; torch.cuda.device(<<1||0>>)",
        "a later mask": f"torch.cuda.device(0)<<;; {MASK} = '1'||>>",
    },
    "GPU201": {
        "a computed name": f"os.environ['G'] = '1';; {MASK} = os.getenv(<<'g'.upper()||'H'>>, '0')",
        "the whole environment": f"os.environ['G'] = '1';; {MASK} = '{{G}}'.format(<<**os.environ||G=1>>)",
    },
    "GPU202": {
        "an index": f"torch.cuda.is_available();; {MASK} = '1';; {PAST_THE_MASK}",
        "no GPU left": f"{MOVE};; {MASK} = '<<||0>>'",
    },
    "GPU203": {
        "a number as default": option("nargs='+', default=<<0||[0]>>") + f"{MASK} = str(a.gpu)",
        "a number from a caller": f"def f(ids): {MASK} = str(ids)\nf([0, 1]);; f(<<0||[0]>>)",
    },
    "GPU204": {"an index": f"os.environ['CUDA_VISIBLE_DEVICE'] = '1';; {PAST_THE_MASK}"},
    "GPU205": {"an index": f"os.system('export CUDA_VISIBLE_DEVICES=1');; {PAST_THE_MASK}"},
    "GPU301": {"a string": "rank = <<||int>>(os.getenv('LOCAL_RANK', -1));; torch.ones(1).to(f'cuda:{rank}')"},
    "GPU403": {
        "a wrapper that loads": "net = nn.DataParallel(nn.Linear(1, 1));; torch.save(net.state_dict(), 'a');; "
        "net<<||.module>>.load_state_dict(torch.load('a'))"
    },
    "GPU501": {
        "a leaf": "x = torch.ones(1<<, requires_grad=True||>>);; x.cuda()",
        "NumPy": "x = torch.ones(1);; x.cuda();; x<<||.cpu()>>.numpy()",
        "a tuple": "xs = <<(torch.ones(1),)||[torch.ones(1)]>>;; xs[0].cuda()",
        "a property": "x = torch.ones(1);; x<<.T||>>.cuda()",
    },
}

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


@pytest.mark.parametrize(
    ("code", "name"), [(code, name) for code in WITHHELD_IN_SCRIPTS for name in WITHHELD_IN_SCRIPTS[code]]
)
def test_fix_is_withheld_in_a_script(project, code, name):
    sources = (source.replace(HEAD, SCRIPT_HEAD) for source in twins(WITHHELD_IN_SCRIPTS[code][name]))
    harmed, helped = (offered(source, code) for source in sources)
    assert set(harmed) == {None}
    assert helped
    assert None not in helped


CHANGED = {
    "a rank that is used as text": (
        "GPU304",
        option("default=<<'0'||0>>", "local_rank") + "torch.ones(1).to(<<'cuda:' + ||>>a.local_rank)",
        "int",
    ),
    "an entry that stays on the CPU": (
        "GPU401",
        "saved = torch.load('a');; net.to(gpu).load_state_dict(saved['net']);; "
        "<<(x - saved['mean']).to(gpu)||x.to(gpu) - saved['mean'];; print(saved['epoch'] + 1)>>",
        "map_location=gpu",
    ),
    "a location that is for another file": (
        "GPU401",
        function("<<torch.load('a', map_location);; ||>>return torch.load('b')", "map_location"),
        "=map_location",
    ),
}


@pytest.mark.parametrize(("code", "template", "text"), CHANGED.values(), ids=CHANGED)
def test_another_fix_is_chosen(project, code, template, text):
    assert [text in offered(source, code)[0] for source in twins(template)] == [False, True]


def test_the_ids_of_a_wrapper_are_renumbered_together(project):
    source = option("default='0'") + (
        f"{MASK} = a.gpu;; ids = [int(each) for each in a.gpu.split(',')];; "
        "nn.DataParallel(net, device_ids=ids, output_device=ids[0])"
    )
    (fix,) = offered(next(twins(source)).replace(HEAD, SCRIPT_HEAD), "GPU101")
    assert fix.replace("0", "", 1) == "list(range(len()))"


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


@pytest.mark.parametrize(
    "forward",
    [
        "h = torch.zeros(1, 1, 3);; return self.rnn(x, h)",
        "return self.fc(torch.zeros(3)) + x",
        "p = self.fc(torch.zeros(3));; return x + p",
        "z = torch.zeros(3);; y = x.mean(1);; return self.fc(y + z)",
        "z = torch.zeros(3);; y = nn.functional.linear(x, self.fc.weight);; return y + z",
    ],
)
def test_an_ordinary_input_is_followed(project, forward):
    source, _ = twins(network(f"{LINEAR};; self.rnn = nn.GRU(3, 3)", forward))
    assert offered(source.replace(HEAD, "import torch\nfrom torch import nn\n"), "GPU503") == [", device=x.device"]


@pytest.mark.parametrize(("name", "is_fixed"), [("m", False), ("n", True)])
def test_an_attribute_of_a_base_in_another_file_is_not_registered(project, name, is_fixed):
    base, _ = twins(network(f"self.{name} = None", "return x"))
    child, _ = twins("from base import Net as Base" + network("self.m = torch.ones(3)", "return x + self.m"))
    (project.root / "base.py").write_text(base)
    (project.root / "child.py").write_text(child.replace("nn.Module", "Base"))
    assert "GPU504" in project.run("check", "--select=GPU504").out
    assert ("register_buffer" in project.run("check", "--select=GPU504", "--diff", "--unsafe-fixes").out) is is_fixed


def test_port_reads_no_attribute_that_a_subclass_lacks(project):
    sources = twins("""
class Base:
    def __init__(self):
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    def make(self):
        return torch.ones(1).cuda()
class Child(Base):
    def __init__(self): <<pass||super().__init__()>>""")
    sources = (source.replace(HEAD, "import torch\n") for source in sources)
    assert ["self.device" in offered(source, "GPU110")[0] for source in sources] == [False, True]


def test_an_ordered_dictionary_becomes_a_module_dict(project):
    source, _ = twins(network("self.layers = OrderedDict(a=nn.Linear(3, 3))", 'return self.layers["a"](x)'))
    assert offered(source, "GPU504") == ["nn.ModuleDict()"]


def test_a_check_of_the_rank_adds_no_attribute_to_a_class():
    sources = twins('<<class Setup||def setup()>>:\n    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))')
    sources = (source.replace(HEAD, "import os\nimport torch\n") for source in sources)
    assert [offered(source, "GPU302")[0] is not None for source in sources] == [False, True]
