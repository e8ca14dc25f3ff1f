"""Which names and strings have to do with devices. All of it is derived from the knowledge tables."""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path

from devlint.knowledge import Api, Knowledge, guesses

# Python code may use these without a visible import: after a star import, or a notebook's cell that did not parse.
CUSTOMARY_NAMES = {"os": "os", "torch": "torch", "nn": "torch.nn"}
UNPACKED_KEYWORDS = "**"
_RUNNING_BY_NAME = ("hydra-instantiate", "hydra-locate")
_GIVING_SETTINGS = ("parser", "command-", "hydra-", "omegaconf", "yacs-", "load-", "yaml-", "dotenv-")
_SETTING_UP = {
    *("write-variable", "update-variables", "remove-variable", "load-dotenv", "change-folder", "jax-option"),
    *("default-device", "select-if-launched", "prepare", "process-group", "require-launcher", "spawn", "start-method"),
}
_FACTORIES = ("factories", "random-factories", "cpu-factories")


class Relevance:
    def __init__(self, known: Knowledge) -> None:
        self.known = known
        self.methods = known.words["device-methods"]
        wildcards = [api for name, api in known.apis.items() if name.endswith(".*")]
        self.keywords = {keyword for api in wildcards for keyword in api.keywords} | {UNPACKED_KEYWORDS}
        """Those that make any function of a framework take a device."""
        active = [name for name, api in known.apis.items() if not api.is_passive]
        self._owners = {name.rsplit(".", depth)[0] for name in active for depth in range(1, name.count(".") + 1)}
        self._makers = {f"torch.{name}" for kind in _FACTORIES for name in known.words[kind]}
        self._makers |= known.words["network-bases"] | {f"torch.nn.{name}" for name in known.words["weighted-layers"]}
        self._makers |= known.words["other-factories"] | known.words["table-makers"] | {"torch.normal"}
        self._declared: dict[str, list[Api]] = {}
        for name, api in known.apis.items():
            if name.partition(".")[0] in known.declared_packages:
                self._declared.setdefault(name.rpartition(".")[2], []).append(api)
        packages = {name.partition(".")[0] for name in (*active, *known.imports)} - known.words["yielding-packages"]
        self._words = [*(name for name in packages if not known.is_standard(name)), *known.variables]
        self.runners_by_name = {name for name, api in known.apis.items() if api.model in _RUNNING_BY_NAME}
        """They run whatever a configuration names, which may be device code."""
        self.commands = {name for name, api in known.apis.items() if api.model == "command"}
        self.acts_on_devices = cache(self._acts_on_devices)
        self.is_device_string = cache(self._is_device_string)
        self.is_device_name = cache(self._is_device_name)
        self.suggests_device = cache(self._suggests_device)
        self.sets_up = cache(self._sets_up)
        self.bears_on_devices = cache(self._bears_on_devices)
        self.is_library = cache(self._is_library)
        self.milestones_of_import = cache(self._milestones_of_import)

    def _is_library(self, dotted: str) -> bool:
        package = dotted.partition(".")[0]
        return self.known.is_standard(package) or package in self.known.libraries

    def _milestones_of_import(self, dotted: str) -> list[str]:
        imports = self.known.imports
        return imports.get(".".join(dotted.split(".")[:2])) or imports.get(dotted.partition(".")[0], [])

    def is_listed(self, dotted: str) -> bool:
        """Whether the tables know that this canonical name exists."""
        return dotted in self.known.apis or dotted in self._owners or dotted in self._makers

    def _acts_on_devices(self, dotted: str) -> bool:
        """Whether a reference to this canonical name may use a device, write a variable or start a process."""
        if dotted.rpartition(".")[2] in self.keywords and f"{dotted.partition('.')[0]}.*" in self.known.apis:
            return True
        if dotted in self._owners and dotted not in self._makers:
            return True  # A module that is passed around whole may be asked for anything in it.
        while dotted and dotted not in self.known.apis:
            dotted = dotted.rpartition(".")[0]
        return bool(dotted) and not self.known.apis[dotted].is_passive

    def _sets_up(self, dotted: str) -> bool:
        """Whether a reference to this canonical name may change what later code finds its process to be like."""
        if (api := self.known.apis.get(dotted)) and (api.role == "selects" or api.model in _SETTING_UP):
            return True
        return dotted.startswith("os.environ") and self.acts_on_devices(dotted)

    def is_device_api(self, dotted: str) -> bool:
        """Making a tensor or a network does nothing to a device, but a finding may lie there."""
        return dotted in self._makers or dotted.startswith("torch.distributions.") or self.acts_on_devices(dotted)

    def _bears_on_devices(self, dotted: str) -> bool:
        """A device's API, or one that reads options or configuration. Running a command or pickling is neither."""
        api = self.known.apis.get(dotted)
        if dotted in self.commands or (api and api.model == "save" and api.framework == "python"):
            return False
        gives_settings = api is not None and api.model.startswith(_GIVING_SETTINGS)
        return gives_settings or f"{dotted.partition('.')[0]}.*" in self.known.apis or self.is_device_api(dotted)

    def _is_device_string(self, text: str) -> bool:
        """Also "GPU" and its like, which people take for one."""
        return self.known.grammars["torch"].accepts(text.lower().replace("gpu", "cuda"))

    def _is_device_name(self, name: str) -> bool:
        """A method that the tracer models on any object, a wrapper, or something that the user's tables declare."""
        return name in self.methods or name in self._declared or guesses.WRAPPER.ends(name)

    def _suggests_device(self, word: str) -> bool:
        return guesses.DEVICE_ARGUMENT(word) or self.known.variable(word) is not None

    def declared_api(self, module: Path, *names: str) -> Api | None:
        """What the user's tables say of the project's own function, given as `f` or as `Class`, `method`.

        A table may name it by its module, or by a package that holds the module and exports the function.
        """
        for api in self._declared.get(names[-1], ()):
            parts = api.name.split(".")
            home, own = parts[: -len(names)], parts[-len(names) :]
            if tuple(own) == names and f"/{'/'.join(home)}/" in f"{module.with_suffix('').as_posix()}/":
                return api
        return None

    def may_be_about_devices(self, text: str) -> bool:
        """For a file that has no tree: whether it names a framework or a device variable."""
        return any(re.search(rf"\b{word[:-1]}" if word.endswith("*") else rf"\b{word}\b", text) for word in self._words)
