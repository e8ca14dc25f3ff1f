"""Follows a script's variables from command to command. A value that depends on a branch or a loop is unknown."""

from __future__ import annotations

import re
from dataclasses import replace
from itertools import takewhile

from devlint.jobs import slurm
from devlint.jobs.counts import Gpus, Setting, listed_devices
from devlint.jobs.launchers import invocation, may_launch, program_name, python_program
from devlint.jobs.lexer import ASSIGNMENT, ShellSyntaxError, Token
from devlint.jobs.parser import Block, ShellChange, ShellCommand, ShellNode, changed_by_arithmetic, statements
from devlint.jobs.records import Allocation, Assignment, Job, Launch, ShellScript
from devlint.jobs.variables import UNKNOWN, Field, ShellVariable, Variables, word_of

_MASKS = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")
_DECLARATIONS = frozenset({"declare", "export", "local", "readonly", "typeset"})
_READERS = frozenset({"getopts", "let", "mapfile", "read", "readarray", "unset"})
_INERT_BUILTINS = frozenset({":", "cd", "echo", "exit", "false", "popd", "pushd", "set", "shift", "true", "unset"})
# These run the rest of their command line on this machine, with the environment that they were given.
_WRAPPERS = frozenset(
    {"command", "conda", "env", "exec", "mamba", "micromamba", "nice", "nohup", "numactl", "pdm", "pipenv", "pixi"}
    | {"poetry", "setsid", "srun", "stdbuf", "taskset", "time", "timeout", "uv"}
)
# Sourcing one of these sets up paths. Any other file may change any variable.
_ENVIRONMENT_SCRIPT = re.compile(r"activate|conda\.sh|\.?(?:bashrc|zshrc|bash_profile|profile)")
# Past this many variables set by functions, a call forgets everything, which takes no longer for more of them.
_MOST_TRACKED = 100


def read_shell(text: str, offset: int = 0) -> ShellScript:
    """`offset` is added to every position. Reading stops at a syntax error, as the shell itself does."""
    interpreter = _Interpreter(text, offset)
    variables = Variables()
    try:
        for statement in statements(text):
            interpreter.run(statement, variables)
    except ShellSyntaxError:
        interpreter.note_program()
    return interpreter.script()


class _Interpreter:
    def __init__(self, text: str, offset: int) -> None:
        self._offset = offset
        self._batch = slurm.batch_request(text)
        self._batch_gpus = slurm.requested_gpus(self._batch)
        # These are keyed by offset, so that the second pass over a loop replaces the first.
        self._assignments: dict[int, Assignment] = {}
        self._launches: dict[int, Launch] = {}
        self._commands: dict[int, tuple[str, ...]] = {}
        self._jobs: dict[int, Job] = {}
        self._unused: list[int] = []
        self._used: set[int] = set()
        self._programs_run = 0
        self._functions: set[str] = set()
        self._set_by_functions = Variables()
        self._rehearsals: dict[int, Variables] = {}
        self._loop_depth = 0
        self._exports_all = False

    def script(self) -> ShellScript:
        assignments = (replace(each, used=key in self._used) for key, each in self._assignments.items())
        return ShellScript(
            tuple(assignments),
            tuple(self._launches.values()),
            tuple(self._commands.values()),
            tuple(self._jobs.values()),
        )

    def note_program(self) -> None:
        self._programs_run += 1
        self._used.update(self._unused)
        self._unused.clear()

    def run(self, node: ShellNode, variables: Variables) -> None:
        match node:
            case ShellCommand(words):
                self._command(words, variables)
            case ShellChange(names):
                variables.forget(names)
            case Block("sequence", body):
                for statement in body:
                    self.run(statement, variables)
            case Block("branch", body):
                variables.forget_changes(self._run_apart(body, variables))
            case Block("subshell", body):
                last_outside = self._unused[-1] if self._unused else -1
                self._run_apart(body, variables)
                while self._unused and self._unused[-1] > last_outside:
                    self._unused.pop()
            case Block("loop", body):
                self._loop(body, variables)
            case Block("function", body, name):
                self._functions.add(name)
                self._set_by_functions.forget_changes(self._run_apart(body, Variables(variables, opaque=True)))

    def _run_apart(self, body: list[ShellNode], variables: Variables) -> Variables:
        inner = Variables(variables)
        self.run(Block("sequence", body), inner)
        return inner

    def _loop(self, body: list[ShellNode], variables: Variables) -> None:
        """A rehearsal finds what one round changes for the next."""
        programs_before, outermost = self._programs_run, not self._loop_depth
        self._loop_depth += 1
        rehearsed = self._rehearsals.get(id(body))
        if rehearsed is None:
            rehearsed = self._rehearsals[id(body)] = self._run_apart(body, variables)
            variables.forget_changes(rehearsed)
            # An inner loop has its second round when the outermost one does.
            if outermost:
                self._run_apart(body, variables)
                self._rehearsals.clear()
        else:
            variables.forget_changes(rehearsed)
            variables.forget_changes(self._run_apart(body, variables))
        self._loop_depth -= 1
        if self._programs_run > programs_before:
            self.note_program()

    def _command(self, words: list[Token], variables: Variables) -> None:
        expansions = [part for word in words for part in word.parts if part.kind != "text"]
        if any(part.kind == "command" for part in expansions):
            self.note_program()
        for part in expansions:
            if part.text.startswith(("$((", "$[")):
                variables.forget(changed_by_arithmetic(part.text))

        prefix = list(takewhile(lambda word: ASSIGNMENT.match(word.text), words))
        rest = words[len(prefix) :]
        if not rest:
            for word in prefix:
                self._assign(word, variables, export=self._exports_all)
        elif rest[0].text in _DECLARATIONS:
            self._declare(prefix, rest, variables)
        else:
            unused_before = len(self._unused)
            environment = Variables(variables)
            for word in prefix:
                self._assign(word, environment, export=True)
            fields = variables.fields(rest)
            name = fields[0].text if fields else ":"
            self._launch(fields, environment, words[0].start, words[-1].end)
            self._apply_builtin(name, [field.text for field in fields[1:]], variables)
            only_sets = name == "env" and all(ASSIGNMENT.match(field.text) for field in fields[1:])
            if not (only_sets or name in _INERT_BUILTINS) or (name == "echo" and expansions):
                self.note_program()
            del self._unused[unused_before:]

    def _assign(self, word: Token, variables: Variables, *, export: bool) -> None:
        target = ASSIGNMENT.match(word.text)
        if not target:
            return
        name, subscript, appends = target.groups()
        previous = variables.get(name) or ShellVariable()
        if subscript or word.elements is not None:
            listed = " ".join(field.text for field in variables.fields(word.elements or ()))
            variables.set(f"{name}[@]", ShellVariable(UNKNOWN if subscript or appends else listed))
            value = UNKNOWN
        else:
            head, *tail = word.parts
            value = variables.expand([head._replace(text=head.text[target.end() :]), *tail])
        if appends:
            value = UNKNOWN
        exported = export or previous.exported
        variables.set(name, ShellVariable(value, exported, word.start))
        start = self._offset + word.start
        known = None if UNKNOWN in value else value
        self._assignments[word.start] = Assignment(name, known, start, self._offset + word.end, False, exported)
        self._unused.append(word.start)

    def _declare(self, prefix: list[Token], words: list[Token], variables: Variables) -> None:
        flags = "".join(word.text for word in words[1:] if word.text[0] in "-+")
        export = "n" not in flags and "+" not in flags and (words[0].text == "export" or "x" in flags)
        # The shell expands every argument before it assigns any.
        declared = [Variables(variables) for _ in prefix + words[1:]]
        for word, layer in zip(prefix + words[1:], declared, strict=True):
            if ASSIGNMENT.match(word.text):
                self._assign(word, layer, export=export or self._exports_all)
            elif export and word.text.isidentifier():
                self._export(word.text, layer)
            elif word.text[0] not in "-+":
                name = variables.expand(word.parts).partition("=")[0]
                layer.forget([name])
                layer.opaque = UNKNOWN in name
        for layer in declared:
            if layer.opaque:
                variables.forget_all()
            for name, variable in layer.changes.items():
                # An integer, a reference or a case-folding variable does not hold the text that it was given.
                variables.set(name, variable._replace(value=UNKNOWN) if re.search("[inlu]", flags) else variable)

    def _export(self, name: str, variables: Variables) -> None:
        variable = variables.get(name) or ShellVariable()
        variables.set(name, variable._replace(exported=True))
        if variable.origin is not None:
            self._assignments[variable.origin] = replace(self._assignments[variable.origin], exported=True)

    def _apply_builtin(self, name: str, arguments: list[str], variables: Variables) -> None:
        if name in _READERS or (name == "printf" and "-v" in arguments):
            names = re.findall(r"[A-Za-z_]\w*", " ".join(arguments))
            variables.forget([*names, *(f"{each}[@]" for each in names)])
            if name == "unset":
                for each in names:
                    variables.set(each, ShellVariable())
        elif name == "set":
            for argument in arguments:
                if re.fullmatch(r"[-+][a-z]+", argument) and "a" in argument:
                    self._exports_all = argument[0] == "-"
        elif name in ("source", ".", "eval"):
            if name == "eval" or not (arguments and _ENVIRONMENT_SCRIPT.fullmatch(program_name(arguments[0]))):
                variables.forget_all()
        elif name in self._functions:
            if len(self._set_by_functions.changes) > _MOST_TRACKED:
                variables.forget_all()
            else:
                variables.forget_changes(self._set_by_functions)

    def _launch(self, fields: list[Field], environment: Variables, start: int, end: int) -> None:
        arguments = [Setting(field.text, field.word.start, field.word.end) for field in fields]
        program, step = self._unwrap(fields, environment)
        if not fields[program:]:
            return
        self._commands[start] = (program_name(fields[program].text), *(field.text for field in fields[program + 1 :]))
        found = invocation(arguments[program:], single_node=self._on_one_node(step))
        if python := python_program(arguments[program:]):
            at = self._offset
            script, *rest = (
                word_of(text, at + first, at + last) for text, first, last in arguments[program + python[0] :]
            )
            passed = tuple(
                (name, word_of(variable.value, origin.start + len(name) + 1, origin.end))
                for name in dict.fromkeys(each.name for each in self._assignments.values())
                if (variable := environment.get(name)) and variable.exported and variable.origin is not None
                for origin in [self._assignments[variable.origin]]
            )
            masked = self._masked_gpus(environment)
            given = masked or self._allocated_gpus(step)
            allocation = given and Allocation(given.number, not masked, at + given.start, at + given.end)
            launcher, processes = found[:2] if found else (None, None)
            flag = {"torch.distributed.launch": "--local-rank", "deepspeed": "--local_rank"}.get(launcher or "")
            self._jobs[start] = Job(
                script,
                python[1],
                None,
                tuple(rest),
                False,
                passed,
                allocation,
                at + start,
                at + end,
                launcher,
                processes,
                bool(found),
                flag,
            )
        if not found:
            return
        gpus = found.gpus or self._masked_gpus(environment) or self._allocated_gpus(step)
        if not gpus or gpus.number is None:
            gpus = Gpus(None, start, end)
        offsets = (self._offset + at for at in (start, end, gpus.start, gpus.end))
        self._launches[start] = Launch(found.launcher, found.processes, gpus.number, *offsets)

    def _unwrap(self, fields: list[Field], environment: Variables) -> tuple[int, slurm.Request]:
        """Returns the index of the program that runs in the end, and the options of any `srun` on the way."""
        wrapper = None
        step_words: list[Setting] = []
        for index, (text, word) in enumerate(fields):
            if program_name(text) in _WRAPPERS:
                wrapper = program_name(text)
            elif wrapper == "env" and ASSIGNMENT.match(word.text):
                self._assign(word, environment, export=True)
            elif wrapper == "env" and (text.startswith("-") or ASSIGNMENT.match(text)):
                environment.forget_all()
            elif wrapper is None or may_launch(text) or _ends_wrapper(text, fields[index - 1].text):
                return index, slurm.request_of(step_words)
            elif wrapper == "srun":
                step_words.append(Setting(text, word.start, word.end))
                if text.startswith("--export"):
                    environment.forget(_MASKS)
        return len(fields), {}

    def _on_one_node(self, step: slurm.Request) -> bool:
        return slurm.nodes(self._batch) == slurm.nodes(step) == 1

    def _allocated_gpus(self, step: slurm.Request) -> Gpus | None:
        return (
            slurm.requested_gpus({**self._batch, **step}) if slurm.requested_gpus(step) else None
        ) or self._batch_gpus

    def _masked_gpus(self, environment: Variables) -> Gpus | None:
        masks = [mask for name in _MASKS if (mask := environment.get(name))]
        if not masks:
            return None
        # A mask that is not exported counts only if it was in the environment already.
        numbers = {listed_devices(mask.value) if mask.exported else None for mask in masks}
        if len(numbers) > 1 or masks[0].origin is None:
            return Gpus(None, 0, 0)
        return Gpus(numbers.pop(), masks[0].origin, self._assignments[masks[0].origin].end - self._offset)


def _ends_wrapper(word: str, before: str) -> bool:
    """Whether `word` is the wrapped program, and not an option, an option's value, a duration or a subcommand."""
    is_value = before.startswith("-") and "=" not in before
    return not (word.startswith("-") or is_value or word == "run" or word[:1].isdigit())
