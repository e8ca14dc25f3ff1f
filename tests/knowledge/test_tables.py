import contextlib
import re
from dataclasses import fields

import pytest
from scratch_project import REPOSITORY

import devlint
from devlint.knowledge import Api, Grammar, Variable, load_knowledge, loading, schema
from devlint.knowledge.consistency import check_consistency
from devlint.knowledge.tables import TableFile

PAGE = (REPOSITORY / "docs" / "knowledge.md").read_text(encoding="utf-8")
_, WRAPPERS, OBJECTS, FRAMEWORK, RANKS = re.findall(r"(?ms)^```toml\n(.*?)^```", PAGE)
API = '[[api]]\nnames = "lab.use"\n'
SELECTS = API + 'position = 0\nrole = "selects"\n'
OBJECT = '[[object]]\nnames = "lab.Job"\n'
VARIABLE = '[[variable]]\nnames = "LAB"\n'


@pytest.fixture
def load(tmp_path):
    def load(*texts):
        paths = [tmp_path / f"table{number}.toml" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text.encode() if isinstance(text, str) else text)
        return load_knowledge(paths)

    return load


def test_the_built_in_tables_pass_the_checks():
    for table in loading.built_in_tables():
        schema.check_shape(table)
    check_consistency(loading.built_in_tables(), load_knowledge())


@pytest.mark.parametrize(
    ("record", "keys"), [(Api, schema.API_KEYS), (Variable, schema.VARIABLE_KEYS), (Grammar, schema.GRAMMAR_KEYS)]
)
def test_every_field_has_a_check(record, keys):
    assert {field.name for field in fields(record)} - {"name", "is_attribute"} == set(keys) - {"names", "prefix"}


def test_the_manual_describes_every_key_and_value():
    keys = {*schema.SECTIONS, *schema.API_KEYS, *schema.VARIABLE_KEYS, *schema.GRAMMAR_KEYS, *schema.OBJECT_KEYS}
    keys -= set(schema.INTERNAL_KEYS)
    words = {*keys, *schema.ROLES, *schema.RETURNS}
    assert [word for word in words if not re.search(rf'[`"\[]{word}[`"\]. ]', PAGE)] == []


def test_a_wrapper_needs_few_keys(load):
    known = load(WRAPPERS)
    name = "labkit.gpu.use_gpu"
    assert known.apis[name] == Api(name, "torch", position=0, keywords=("index",), grammar="torch", role="selects")
    assert known.apis["labkit.gpu.has_card"].returns == "available"
    assert (known.declared_packages, known.libraries) == ({"labkit"}, load_knowledge().libraries)


def test_a_framework_takes_one_table(load):
    known = load(FRAMEWORK)
    assert known.imports["warp"] == ["import warp"]
    assert known.milestones["import warp"] == "warp is imported"
    assert known.apis["warp.bind"].framework == "warp"
    for name in ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"):
        assert known.variables[name].fragile_after == (*load_knowledge().variables[name].fragile_after, "import warp")


@pytest.mark.parametrize("is_own", [False, True], ids=["installed", "in the project"])
def test_an_object_has_attributes_and_methods(project, is_own):
    program = "import labkit\nimport torch\n\njob = labkit.current_job()\n"
    uses = ["job.rank", "job.slot", "job.parent.rank", "labkit.Job().rank", "job.other"]
    project.write({"main.py": program + "".join(f"torch.device('cuda', {use})\n" for use in uses) + "job.bind(3)\n"})
    if is_own:
        job = "class Job:\n    def __init__(self):\n        self.rank = ask()\n\n    def bind(self, index): ...\n"
        project.write({"labkit.py": job + "\n\ndef current_job():\n    return lookup()\n"})
    assert project.found() == []
    project.write({"devlint.toml": 'knowledge = ["kit.toml"]\n', "kit.toml": OBJECTS})
    found = [(finding["location"]["row"], finding["code"]) for finding in project.findings()]
    assert found == [(5, "GPU303"), (7, "GPU303"), (8, "GPU303"), (10, "GPU103")]


def test_a_launcher_is_defined_by_its_local_rank(load):
    assert load(RANKS).variables["LAB_RANK"].launcher == "labrun"


def test_lists_are_joined(load):
    known = load('[imports]\ntimm = ["driver"]\n[[variable]]\nnames = "PYTORCH_ALLOC_CONF"\noptions = ["new"]')
    assert known.imports["timm"] == ["import torch", "driver"]
    assert {"backend", "new"} <= set(known.variables["PYTORCH_ALLOC_CONF"].options)
    assert not known.declared_packages


def test_words_of_one_topic_are_joined(tmp_path):
    extra = TableFile(tmp_path / "extra.toml", {"words": {"inert-packages": "lab"}}, is_built_in=True)
    assert {"numpy", "lab"} <= loading._joined([*loading.built_in_tables(), extra]).words["inert-packages"]


def test_a_name_may_be_spelled_through_an_alias(load):
    assert "horovod.slots" in load('[[api]]\nnames = "horovod.torch.slots"\nreturns = "count"').apis
    assert load('[aliases]\n"lab.load" = "torch.serialization.load"').aliases["lab.load"] == "torch.load"


def test_a_table_may_refer_to_a_later_one(load):
    assert load(SELECTS + 'grammar = "warp"', FRAMEWORK).apis["lab.use"].grammar == "warp"


def test_a_table_is_read_anew_and_leaves_nothing_behind(load):
    assert "warp.bind" in load(FRAMEWORK).apis
    for known in (load(SELECTS), load_knowledge()):
        assert "warp.bind" not in known.apis
        assert "import warp" not in known.variables["CUDA_VISIBLE_DEVICES"].fragile_after
    assert load_knowledge() is load_knowledge()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[api]", "not valid TOML"),
        (API.encode("utf-16"), "not UTF-8 text"),
        ("[[apis]]", "apis: unknown key. Did you mean 'api'?"),
        ("[api]", "api: expected entries under headings in double brackets"),
        ("api = [1]", "[[api]] 1: expected a table"),
        ("[words]", "words: only devlint's built-in tables"),
        (API + 'model = "load"', "[[api]] 1: model: only devlint's built-in tables"),
        ('[defaults]\nmodel = "load"', "defaults: model: only devlint's built-in tables"),
        (SELECTS + '[[api]]\nreturns = "count"', "[[api]] 2: names: missing"),
        ("[[api]]\nnames = []", "names: expected a name or a list"),
        ('[[api]]\nnames = "use_gpu"', "names: expected a name with its module"),
        ('[[api]]\nnames = "lab.a, lab.b"', "not 'lab.a,'"),
        ('[[api]]\nnames = "lab.*"', "not 'lab.*'"),
        (API, "say what lab.use does"),
        (API + "keyword = []", "keyword: unknown key. Did you mean 'keywords'?"),
        (API + 'keywords = "device"', "keywords: expected a list of strings"),
        (API + "position = true", "position: expected a position"),
        (API + "position = -1", "position: expected a position"),
        (API + "position = 0", "position: it has no effect without a `role`"),
        (API + 'role = "select"', "role: unknown value 'select'. Did you mean 'selects'?"),
        (API + 'role = "selects"', "role: say where the device is passed"),
        (API + 'returns = "local_rank"', "Did you mean 'local-rank'?"),
        (SELECTS + 'grammar = ""', "grammar: no table defines '' as a grammar"),
        (SELECTS + 'reaches = ["drivers"]', "reaches: no table defines 'drivers' as a milestone. Did you mean"),
        (SELECTS + 'count = "torch.load"', "count: no table defines 'torch.load' as a function that counts"),
        (SELECTS + 'selector = "use"', "selector: it has no effect"),
        (SELECTS + 'selector = ".use("', "selector: expected a function's name"),
        (SELECTS + API + 'returns = "count"', "[[api]] 2: names: 'lab.use' is already defined"),
        ('[[api]]\nnames = "torch.serialization.load"\nreturns = "cpu"', "'torch.load' is already defined"),
        (SELECTS + "unless = { enabled = false }", "unless: enabled: expected a list of strings, true or false"),
        ('[[object]]\nnames = "Job"', "[[object]] 1: names: expected a name with its module"),
        (OBJECT + 'attributes = { rank = "global_rank" }', "attributes: rank: unknown value 'global_rank'"),
        (OBJECT + 'attributes = { node = "lab.Node" }', "attributes: no table defines 'lab.Node' as a class"),
        ('[[object]]\nnames = "lightning.Fabric"\nattributes = { device = "cpu" }', "is already defined"),
        ('[aliases]\n"torch.load" = "lab.load"', "aliases: 'torch.load' is already defined"),
        ('[aliases]\nlab.core = "lab"', "aliases: lab: a name with a dot needs quotes"),
        ("[grammar.torch]", "the grammar 'torch' is already defined, in devlint's built-in tables"),
        ('[grammar.lab]\ncpu = "("', "grammar: lab: cpu: not a valid regular expression"),
        ('[grammar.lab]\ngpu = "(gpu|cuda):INDEX"', "gpu: only INDEX may capture"),
        ('[imports]\nlab = ["start"]', "imports: lab: no table defines 'start'"),
        ('frameworks = ["a.b.c"]', "frameworks: expected a package"),
        ('[[variable]]\nnames = "*"', "names: expected the name of an environment variable"),
        ('[[variable]]\nnames = "LAB_*"\nholds = "local-rank"', "holds: it needs a whole name"),
        (VARIABLE + 'deadline = ["import lab"]', "deadline: no table defines 'import lab'"),
        (VARIABLE + 'launcher = "torchrn"', "launcher: unknown launcher 'torchrn'. Did you mean 'torchrun'?"),
        (VARIABLE + 'holds = "global-rank"', "launcher: a global rank needs one"),
        ('[[variable]]\nnames = "LOCAL_RANK"\nholds = "world-size"', "`holds` of LOCAL_RANK is already defined"),
    ],
)
def test_a_bad_table_names_its_file_and_key(load, text, message):
    with pytest.raises(devlint.SettingsError, match=rf"table0\.toml: .*{re.escape(message)}"):
        load(text)


@pytest.mark.parametrize("value", ["1", "1.5", "true", '""', "[]", "[1]", "[[]]", "{}", "{a = 1}", "2020-01-01"])
def test_no_value_of_any_key_is_a_crash(load, value):
    places = {
        "": schema.SECTIONS,
        "[[api]]\n": ["names"],
        API: schema.API_KEYS,
        OBJECT: schema.OBJECT_KEYS,
        VARIABLE: schema.VARIABLE_KEYS,
        "[grammar.lab]\n": schema.GRAMMAR_KEYS,
        **{f"[{section}]\n": ["lab"] for section in schema.SECTIONS},
    }
    for heading, keys in places.items():
        for key in keys:
            with contextlib.suppress(devlint.SettingsError):
                load(f"{heading}{key} = {value}")


def test_a_missing_table_is_an_error(tmp_path):
    with pytest.raises(devlint.SettingsError, match=r"gone\.toml: no such file"):
        load_knowledge([tmp_path / "gone.toml"])
