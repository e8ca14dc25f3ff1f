"""A program while a recipe puts it together from forms."""

import random
import re
from collections import defaultdict
from dataclasses import replace

from form_tables import DIMENSIONS, filled, split_at_directives
from program import Launch, Program

STANDARD_MODULES = (
    *("argparse", "contextlib", "copy", "dataclasses", "functools", "importlib", "json", "logging"),
    *("multiprocessing", "os", "random", "sys", "types"),
)


class Draft:
    """With `traits`, those choices are made and every other is the plainest; without, the name seeds them all."""

    def __init__(self, name, traits=None):
        self.name = name
        self.traits = {}
        self._wanted = traits
        # Where every piece is unusual no fix is safe, and nothing would be tested.
        self._oddness = random.Random(name).uniform(0.2, 0.7)
        self._even = set()
        self._above_torch, self._definitions, self._statements = [], [], []
        self._files, self._outside = defaultdict(list), defaultdict(list)
        self._launches, self._more_variables, self._more_scripts = [], [], []
        self._first_script = self._option_words = self._option_default = None
        self._is_option_required = False

    def vary_evenly(self, *labels):
        """For the dimensions at the heart of a rule, whose rarer forms would else be missed."""
        self._even.update(labels)

    def choose(self, label, names):
        plainest, *others = names
        if self._wanted is None:
            # A stream for each label, so that a new dimension leaves a seed's other choices as they were.
            stream = random.Random(f"{self.name} {label}")
            oddness = len(others) / len(names) if label in self._even else self._oddness
            choice = stream.choice(others) if others and stream.random() < oddness else plainest
        else:
            choice = self._wanted[label] if self._wanted.get(label) in others else plainest
        if choice != plainest:
            self.traits[label] = choice
        return choice

    def add(self, statements):
        self._statements.append(statements)

    def block(self, dimension, **bindings):
        """The statements of one of the dimension's forms, for the recipe to place."""
        return self.expand(dimension, **bindings)[0]

    def write(self, dimension, **bindings):
        """Adds one of the dimension's forms to the script, and returns the expression that it gives."""
        statements, value = self.expand(dimension, **bindings)
        self.add(statements)
        return value

    def option(self, name, default):
        """A value that `launch` can set. A program has at most one."""
        bindings = {"NAME": name.upper(), "default": repr(default), "type": type(default).__name__}
        self._option_default = default
        return self.write("option", name=name, **bindings)

    def import_torch(self):
        """What has been written so far stands above the import."""
        self._above_torch += self._definitions + self._statements
        self._definitions, self._statements = [], []

    def launch(self, gpus, mask=None, variables="", option=None):
        value = self._option_default if option is None and self._is_option_required else option
        words = self._option_words.format(value) if self._option_words and value is not None else ""
        self._launches.append(Launch(gpus, f"{variables} main.py {words}".strip(), mask))

    def finish(self):
        script = self.block("script", statements=_joined(self._statements, "\n"))
        files = {name: _joined(parts) for name, parts in self._files.items()}
        outside = {name: _joined(parts) for name, parts in self._outside.items()}
        modules = ["numpy", "torch", *(name.removesuffix(".py") for name in files | outside if name.endswith(".py"))]
        above, below = _joined(self._above_torch), _joined([*self._definitions, script])
        early = _imports(above, modules)
        late = [line for line in dict.fromkeys(["import torch", *_imports(below, modules)]) if line not in early]
        standard = _imports(above + below, STANDARD_MODULES)
        files = {name: _with_imports(name, text, modules) for name, text in files.items()}
        files["main.py"] = _joined(["\n".join(standard), "\n".join(early), above, "\n".join(late), below])
        if self.choose("torch's name", ["torch", "th"]) == "th":
            files = {name: _with_torch_as_th(text) for name, text in files.items()}
        scripts = [name for name in files if name.endswith(".py")]
        targets = [".", *scripts] if len(scripts) > 1 else ["."]
        return Program(
            self.name,
            files,
            self._all_launches(),
            tuple(f"--extend-select GPU502 {target}" for target in targets),  # The one opt-in rule with a safe fix.
            {name: _with_imports(name, text, modules) for name, text in outside.items()},
            self.traits,
        )

    def _all_launches(self):
        launches = list(self._launches)
        for variables in self._more_variables:
            launches += [replace(each, command=f"{variables} {each.command}") for each in self._launches]
        for script in self._more_scripts:
            launches += [replace(each, command=each.command.replace("main.py", script)) for each in self._launches]
        return tuple(dict.fromkeys(replace(each, first=self._first_script) for each in launches))

    def expand(self, dimension, **bindings):
        """Chooses a form and obeys its directives. Returns its statements and the expression that it gives."""
        label = f"{dimension} ({bindings['name']})" if "name" in bindings else dimension
        forms = DIMENSIONS[dimension]
        statements, directives = split_at_directives(filled(forms[self.choose(label, forms)], bindings))
        value = None
        for directive, argument, text in directives:
            match directive:
                case "top":
                    self._definitions.append(text)
                case "above":
                    self._above_torch.append(text)
                case "file":
                    self._files[argument].append(text)
                case "outside":
                    self._outside[argument].append(text)
                case "gives":
                    value = argument
                case "set-by":
                    self._option_words = argument
                case "required":
                    self._is_option_required = True
                case "also-with":
                    self._more_variables.append(argument)
                case "also-run":
                    self._more_scripts.append(argument)
                case "first-run":
                    self._first_script = argument
        return statements, value


def _joined(parts, gap="\n\n"):
    return gap.join(part.strip("\n") for part in parts if part.strip()) + "\n"


def _imports(text, modules):
    """For the modules that the text uses and does not import itself."""
    return [
        f"import {module}"
        for module in modules
        if re.search(rf"(?<![\w.\"']){module}\.\w", text) and not re.search(rf"\bimport {module}$", text, re.MULTILINE)
    ]


def _with_imports(name, text, modules):
    if not name.endswith(".py"):
        return text
    return _joined(["\n".join(_imports(text, [*STANDARD_MODULES, *modules])), text])


def _with_torch_as_th(text):
    text = re.sub(r"(?<!from )(?<!import )\btorch\.", "th.", text)
    return re.sub(r"\bimport torch$", "import torch as th", text, flags=re.MULTILINE)
