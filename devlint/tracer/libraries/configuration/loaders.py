"""YAML, JSON, TOML and `.env` loaders, and the classes that give a dictionary attributes."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

from devlint.jobs.configuration.tree import Scalar
from devlint.knowledge import Api
from devlint.sources.configurations import may_hold_device, may_lead_to_device
from devlint.syntax.sites import Site, TextRange, TextSite
from devlint.tracer.libraries import environment
from devlint.tracer.libraries.configuration import changes, contents, paths
from devlint.tracer.libraries.configuration.objects import ATTRIBUTES, PLAIN, Configuration, Manner
from devlint.tracer.libraries.objects import TABLE_FIELD
from devlint.tracer.libraries.state import DeviceState
from devlint.tracer.logic.values import NONE, Const, Operand, Symbol, Value, alternatives, choose, for_each
from devlint.tracer.python import mappings, operators
from devlint.tracer.python.arguments import Arguments
from devlint.tracer.python.objects import Class, External, Function, Mapping

_IS_YAML_LOADER = ("yaml loader",)
_DOTENV = ".env"


def load(t: DeviceState, path: Value, language: str, manner: Manner, site: Site) -> Value | None:
    """`path` may be a file object too. None if no file is found."""
    found = [(guard, paths.locate(t, spelled)) for guard, spelled in paths.spellings(t, path)]
    if not any(file and _is_read(t, file) for _, file in found):
        return None
    return choose(
        (guard, contents.of_file(t, file, language, manner, site) if file else Symbol()) for guard, file in found
    )


def _is_read(t: DeviceState, file: Path) -> bool:
    def glance() -> tuple[bool, bool]:
        source = t.index.files.source(file)
        return (True, may_hold_device(source)) if source and may_lead_to_device(source.text) else (False, False)

    if not t.loading.is_enabled:
        may_matter, holds_device = t.index.files.remembered(("leads to a device", file), glance)
        if may_matter:
            t.want_configuration(holds_device=holds_device)
    return t.loading.is_enabled


def _load_stream(language: str, t: DeviceState, api: Api, arguments: Arguments) -> Value | None:
    stream, loader = arguments.value(0, "stream", "fp", "f", "s") or NONE, arguments.value(1, "Loader")
    is_untyped = type(loader) is External and loader.name in t.known.words["untyped-yaml-loaders"]
    if is_untyped or arguments.is_open:
        return None
    hook = arguments.value(None, "object_hook", "object_pairs_hook")
    if isinstance(hook, Function | Class):
        return None  # It may change any value.
    return load(t, stream, language, PLAIN if hook is None else ATTRIBUTES, arguments.site)


def _yaml_loader(t: DeviceState, api: Api, arguments: Arguments) -> Value:
    loader, kind = t.hooks.unfollowed(t.modules.external(api.name), arguments), arguments.value(None, "typ")
    if not (type(kind) is Const and kind.value == "base"):
        loader.fields[_IS_YAML_LOADER] = NONE
    return loader


def call_method(t: DeviceState, owner: Value, name: str, arguments: Arguments) -> Value | None:
    if name == "merge_from_file" and not t.loading.is_enabled and arguments.values:
        return load(t, arguments.values[0], "yaml", ATTRIBUTES, arguments.site)
    is_loader = name == "load" and isinstance(owner, Symbol) and _IS_YAML_LOADER in owner.fields
    return load(t, arguments.first, "yaml", PLAIN, arguments.site) if is_loader else None


def with_attributes(t: DeviceState, arguments: Arguments) -> Value | None:
    if not t.loading.is_in_use:
        return None
    t.loading.has_steered = True

    def wrapped(given: Value) -> Value:
        made = changes.copied(t, given, ATTRIBUTES, arguments.site)
        if type(made) is not Configuration:
            return Symbol()
        keywords = {
            name: changes.copied(t, each.value, ATTRIBUTES, each.site) for name, each in arguments.keywords.items()
        }
        operands = {name: Operand(value, arguments.site) for name, value in keywords.items()}
        mappings.update_from(t, made, Arguments(arguments.site, keywords=operands, is_open=arguments.is_open))
        return made

    return for_each(arguments.value(0) or Mapping(t.store.birth()), wrapped)


def _attribute_dictionary(t: DeviceState, api: Api, arguments: Arguments) -> Value:
    if (made := with_attributes(t, arguments)) is not None:
        return made
    unknown = t.hooks.unfollowed(t.modules.external(api.name), arguments)
    unknown.fields[TABLE_FIELD] = NONE
    return unknown


def construct(t: DeviceState, of: Class, arguments: Arguments) -> Value | None:
    """For a project's own subclass of `dict` that does no more than serve its entries as attributes."""
    if not any(type(option) is Configuration for _, option in alternatives(arguments.first)):
        return None
    initialiser = of.lookup("__init__")
    assigned = initialiser.definition.outline.own_attributes_set if type(initialiser) is Function else None
    has_only_protocols = all(method.definition.name.startswith("__") for method in of.methods())
    serves_entries = assigned == frozenset(["__dict__"]) or (assigned is None and of.lookup("__getattr__") is not None)
    is_wrapper = of.inherits("builtins.dict") and has_only_protocols and serves_entries
    return with_attributes(t, arguments) if is_wrapper else None


def _nearest_dotenv(t: DeviceState, name: str | None, site: Site) -> Path | None:
    """python-dotenv searches upwards from the file that calls it."""
    folders = t.index.finder.folders_above(site.source.path) if name and "\0" not in name else ()
    return next((file for each in folders if t.index.files.exists(str(file := Path(each, name or "")))), None)


def _find_dotenv(t: DeviceState, api: Api, arguments: Arguments) -> Value:
    file = _nearest_dotenv(t, paths.spelling(t, arguments.value(0, "filename") or Const(_DOTENV)), arguments.site)
    found = t.hooks.unfollowed(t.modules.external(api.name), arguments)
    return paths.made(found, str, Const(str(file))) if file else found


def _dotenv_file(t: DeviceState, arguments: Arguments) -> Path | None:
    path = arguments.value(0, "dotenv_path") or arguments.value(1, "stream") or NONE
    if arguments.is_open:
        return None
    is_omitted = type(path) is Const and path.value is None
    return _nearest_dotenv(t, _DOTENV, arguments.site) if is_omitted else paths.locate(t, paths.spelling(t, path))


def _load_dotenv(t: DeviceState, api: Api, arguments: Arguments) -> None:
    """The call still counts as unknown code, since another machine has another `.env`."""
    file, site = _dotenv_file(t, arguments), arguments.site
    source, entries = (file and contents.read(t, file, "env")) or (None, None)
    if source is None or not isinstance(entries, dict):
        return
    overrides = operators.truth(t, arguments.get(3, "override") or Operand(NONE, site))

    def write_all(*, only_if_unset: bool) -> None:
        for name, node in entries.items():
            key, value = Operand(Const(name), site), Operand(Symbol(), site)
            if isinstance(node, Scalar):
                start = source.text.rindex(str(name), 0, node.start)
                key = key._replace(site=TextSite(TextRange(source, start, start + len(str(name)))))
                value = value._replace(value=Const(node.value, contents.place_of(source, node)))
            environment.write(t, key, value, site, only_if_unset=only_if_unset)

    arms = [(overrides, False), (overrides.negation, True)]
    t.branch([(guard, partial(write_all, only_if_unset=is_gentle)) for guard, is_gentle in arms])


def _dotenv_values(t: DeviceState, api: Api, arguments: Arguments) -> Value | None:
    file = _dotenv_file(t, arguments)
    return contents.of_file(t, file, "env", PLAIN, arguments.site) if file and _is_read(t, file) else None


MODELS: dict[str, Callable[[DeviceState, Api, Arguments], Value | None]] = {
    "attribute-dictionary": _attribute_dictionary,
    "dotenv-values": _dotenv_values,
    "find-dotenv": _find_dotenv,
    "load-dotenv": _load_dotenv,
    "load-json": partial(_load_stream, "json"),
    "load-toml": partial(_load_stream, "toml"),
    "load-yaml": partial(_load_stream, "yaml"),
    "yaml-loader": _yaml_loader,
}
