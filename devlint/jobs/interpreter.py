"""Follows a script from command to command. A value that depends on a test which cannot be decided is unknown."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import takewhile

from devlint.jobs import conditions, slurm
from devlint.jobs.conditions import Outcome
from devlint.jobs.counts import MASKS
from devlint.jobs.expansion import joined
from devlint.jobs.lexer import ASSIGNMENT, Token
from devlint.jobs.parser import (
    AndOr,
    Block,
    Branches,
    CasePatterns,
    ForLoop,
    ShellCommand,
    ShellNode,
    ShellTest,
    Unreadable,
    statements,
)
from devlint.jobs.programs import Handover, Programs
from devlint.jobs.recorder import ScriptRecorder, SettingsLoader, Surroundings
from devlint.jobs.records import ShellScript, Unknown
from devlint.jobs.shell_state import DECLARATIONS, ShellState
from devlint.jobs.values import UNKNOWN, Field, Piece, Pieces, ShellText, outline
from devlint.jobs.variables import ARGUMENTS, Clock, ShellVariable, Variables

_INERT_BUILTINS = frozenset({":", "cd", "echo", "exit", "false", "popd", "pushd", "set", "shift", "true", "unset"})
_SUCCEEDS = {":": True, "cd": True, "pushd": True, "true": True, "false": False}
_JUMPS = frozenset({"break", "continue", "exit", "return"})
_ACTIVATION = re.compile(r"""["']?\$\(\S*(?:conda|mamba|pyenv)\b[^()]*\)["']?""")
# The words that may be read again for a loop's round, a call or a quoted command. Past that, each is read once.
_MOST_REPEATED = 20_000
# With the parser's own limit, this keeps the walk within Python's stack.
_DEEPEST = 60


def read_shell(text: str, offset: int = 0, load: SettingsLoader | None = None) -> ShellScript:
    """`offset` is added to every position. `load` reads a launcher's settings file."""
    return _Interpreter(text, offset, load).read()


class _Interpreter:
    def __init__(self, text: str, offset: int, load: SettingsLoader | None) -> None:
        self._recorder = ScriptRecorder(text, offset, load)
        self._state = ShellState(ShellText((Piece(text, offset, offset + len(text)),)), offset, self._recorder)
        self._programs = Programs(self._state, self._recorder)
        self._grant = slurm.batch_grant(text, offset)
        self._host = (offset, offset + len(text))
        """The command that holds the text being read."""
        self._functions: dict[str, list[tuple[Block, ShellText]]] = {}
        self._uncalled: dict[int, tuple[Block, ShellText]] = {}
        self._calls: list[str] = []
        self._counters: list[str] = []
        self._jump = ""
        self._may_have_jumped = False
        self._is_conditional = False
        self._repeated = 0
        self._depth = 0

    def read(self) -> ShellScript:
        variables = Variables(Clock())
        variables.clock.place = self._host[0], self._host[0]
        if self._grant.gpus:
            variables.set(MASKS[0], ShellVariable(variables.clock.unknown(MASKS[0]), exported=True))
        self._run_text(variables)
        self._repeated = _MOST_REPEATED
        while self._uncalled:
            function, self._state.code = self._uncalled.pop(next(iter(self._uncalled)))
            unknown = variables.layer()
            unknown.forget_all()
            unknown.forget([ARGUMENTS])
            self._run_aside(function.body[0], unknown, ())
        return self._recorder.script(self._grant)

    def _run_text(self, variables: Variables) -> None:
        for statement in statements(self._state.code.text):
            self._run(statement, variables)
            self._jump = ""

    def _run(self, node: ShellNode, variables: Variables) -> Outcome:
        if self._depth >= _DEEPEST:
            variables.forget_all()
            return Outcome()
        self._depth += 1
        outcome = self._run_node(node, variables)
        self._depth -= 1
        return (outcome or Outcome()) if not self._recorder.is_rehearsing else Outcome()

    def _run_node(self, node: ShellNode, variables: Variables) -> Outcome | None:
        match node:
            case ShellCommand(words):
                return self._command(words, variables)
            case ShellTest(words):
                return self._state.test(words, variables)
            case CasePatterns(subject, patterns):
                return self._state.match(subject, patterns, variables)
            case Unreadable(names):
                self._recorder.note_program()
                variables.forget_all() if names is None else variables.forget(names)
            case AndOr():
                return self._and_or(node, variables)
            case Branches():
                self._branches(node, variables)
            case ForLoop():
                self._for(node, variables)
            case Block("sequence", body):
                return self._sequence(body, variables)
            case Block("negation", [inner]):
                success, usually, tested = self._run(inner, variables)
                return Outcome(conditions.negated(success), conditions.negated(usually), tested)
            case Block("subshell", body):
                unused = len(self._recorder.unused), self._recorder.programs_run
                with self._apart():
                    self._sequence(body, variables.layer())
                del self._recorder.unused[unused[0] if unused[1] == self._recorder.programs_run else 0 :]
            case Block("loop", body):
                self._loop(body, variables)
            case Block("function", _, name):
                others = self._functions.get(name, []) if self._is_conditional else []
                definition = self._uncalled[id(node)] = node, self._state.code
                self._functions[name] = [*(each for each in others[-3:] if each[0] is not node), definition]
        return None

    def _sequence(self, body: Sequence[ShellNode], variables: Variables) -> Outcome:
        outcome = Outcome()
        for index, statement in enumerate(body):
            if self._jump:
                self._run_aside(Block("sequence", list(body[index:])), variables, ())
                break
            outcome = self._run(statement, variables)
        return outcome

    @contextmanager
    def _apart(self) -> Iterator[None]:
        """For code that may not run, or whose jumps and options stay within it."""
        before = self._jump, self._is_conditional, self._recorder.doubted
        self._jump, self._is_conditional = "", True
        yield
        self._jump, self._is_conditional, self._recorder.doubted = before

    def _run_aside(self, node: ShellNode, variables: Variables, tested: Sequence[str]) -> None:
        """Code that does not run as the script stands is still read, since people switch it on."""
        layer, before = variables.layer(), (self._may_have_jumped, self._state.exports_all)
        layer.forget(ARGUMENTS if name.isdigit() else name for name in tested)
        if self._counters or self._calls:
            layer.forget_all()
            layer.forget([ARGUMENTS])
        with self._apart():
            self._run(node, layer)
        self._may_have_jumped, self._state.exports_all = before

    def _assume(self, test: Outcome, success: bool, layer: Variables) -> Variables:
        """Fits `layer` to code that runs only if an undecided test goes one way. Call it within `_apart`."""
        for name in test.names:
            value = self._state.expander.variable(name, layer, layer.clock.place)
            if test.usually is not success:
                self._recorder.doubted |= {each for each, _, _ in value if isinstance(each, Unknown) and each.default}
            # The test may pass only some of the values that a loop or the callers give.
            if UNKNOWN not in outline(value) and (self._counters or self._calls):
                layer.forget([ARGUMENTS if name.isdigit() else name])
        return layer

    def _survives(self) -> bool:
        """Whether the script goes on after the branch that has just run."""
        self._may_have_jumped |= self._jump not in ("", "exit")
        return self._jump != "exit"

    def _and_or(self, node: AndOr, variables: Variables) -> Outcome:
        """Commands joined by `&&` share a layer, for each runs only after the one before."""
        outcome, at = self._run(node.first, variables), 0
        while at < len(node.rest):
            on_success, command = node.rest[at]
            if self._jump or outcome.success is (not on_success):
                self._run_aside(command, variables, outcome.names)
            elif outcome.success is on_success:
                outcome = self._run(command, variables)
            else:
                with self._apart():
                    layer = self._assume(outcome, on_success, variables.layer()).layer()
                    names, outcome = outcome.names, self._run(command, layer)
                    while on_success and at + 1 < len(node.rest) and node.rest[at + 1][0]:
                        at, names = at + 1, (*names[-8:], *outcome.names)
                        if outcome.success is False:
                            self._run_aside(node.rest[at][1], layer, outcome.names)
                        else:
                            outcome = self._run(node.rest[at][1], self._assume(outcome, True, layer))
                    if self._survives():
                        variables.merge([variables.layer(), layer])
                outcome = Outcome(names=(*names, *outcome.names))
            at += 1
        return outcome

    def _branches(self, node: Branches, variables: Variables) -> None:
        outcomes: list[Variables] = []
        failed = Outcome(False, False)
        """The tests of the arms above, taken together."""
        is_settled = False
        for condition, body in node.arms:
            test = Outcome(True, True) if condition is None or is_settled else self._run(condition, variables)
            names = tuple(dict.fromkeys((*failed.names, *test.names)))[-8:]
            if is_settled or test.success is False:
                self._run_aside(body, variables, names)
            elif test.success and failed.success is False:
                self._run(body, variables)
            else:
                with self._apart():
                    reached = Outcome(None, failed.usually is False and test.usually, names)
                    layer = self._assume(reached, True, variables.layer()).layer()
                    self._run(body, layer)
                    outcomes += [layer] if self._survives() else []
                failed = Outcome(None, failed.usually if test.usually is False else test.usually)
            failed, is_settled = failed._replace(names=names), is_settled or bool(test.success)
        if outcomes:
            variables.merge(outcomes if is_settled else [*outcomes, variables.layer()])

    def _for(self, node: ForLoop, variables: Variables) -> None:
        items, programs_before = self._state.loop_items(node.words, variables), self._recorder.programs_run
        if items is None or self._recorder.is_rehearsing or self._repeated > _MOST_REPEATED:
            self._loop([Unreadable([node.name]), node.body], variables)
            return
        self._counters.append(node.name)
        jumped_outside, jumped_before = self._may_have_jumped, False
        for item in items:
            if self._repeated > _MOST_REPEATED:
                self._loop([Unreadable([node.name]), node.body], variables)
                break
            self._may_have_jumped, layer = False, variables.layer()
            previous = variables.get(node.name) or ShellVariable(())
            layer.set(node.name, ShellVariable(item.value, previous.exported, ((item.start, item.end),)))
            self._run(node.body, layer)
            jumped_before |= self._may_have_jumped
            variables.merge([layer])
            if jumped_before:
                variables.forget(layer.changes)
            jump, self._jump = self._jump, "" if self._jump in ("break", "continue") else self._jump
            if jump not in ("", "continue"):
                break
        self._may_have_jumped = jumped_outside or jumped_before
        self._counters.pop()
        if self._recorder.programs_run > programs_before:
            self._recorder.note_program()

    def _loop(self, body: list[ShellNode], variables: Variables) -> None:
        """A rehearsal finds what one round changes for the next."""
        recorder, programs_before = self._recorder, self._recorder.programs_run
        for is_rehearsing in (True,) if recorder.is_rehearsing else (True, False):
            was_rehearsing, recorder.is_rehearsing, layer = recorder.is_rehearsing, is_rehearsing, variables.layer()
            with self._apart():
                self._sequence(body, layer)
                self._survives()
            recorder.is_rehearsing = was_rehearsing
            variables.merge([layer, variables.layer()])
            variables.forget(layer.changes)
        if recorder.programs_run > programs_before:
            recorder.note_program()

    def _command(self, words: list[Token], variables: Variables) -> Outcome:
        if not words:
            return Outcome()
        state, recorder = self._state, self._recorder
        place = variables.clock.place = self._place(words)
        self._repeated += len(words) if self._counters or self._calls else 0
        kinds = {part.kind for word in words for part in word.parts}
        if "command" in kinds:
            recorder.note_program()
        prefix = list(takewhile(lambda word: ASSIGNMENT.match(word.text), words))
        rest = words[len(prefix) :]
        if not rest:
            for word in prefix:
                state.assign(word, variables, export=False, is_alone=len(prefix) == 1)
        elif rest[0].text in DECLARATIONS:
            state.declare(prefix, rest, variables)
        elif rest[0].text in ("[", "test"):
            recorder.note_program()
            return self._state.test(rest[1 : -1 if rest[0].text == "[" else None], variables)
        else:
            return self._program(prefix, rest, Surroundings(variables, self._grant, *place), kinds != {"text"})
        return Outcome() if "command" in kinds else Outcome(True, True)

    def _program(self, prefix: list[Token], words: list[Token], around: Surroundings, expands: bool) -> Outcome:
        state, recorder, variables = self._state, self._recorder, around.variables
        unused_before, fields, environment = len(recorder.unused), state.fields(words, variables), variables.layer()
        for word in prefix:
            state.assign(word, environment, export=True)
        name = fields[0].text if fields else ":"
        if name in self._functions:
            self._call(name, fields[1:], environment.layer(), variables)
        elif name == "eval":
            if not (len(words) == 2 and _ACTIVATION.fullmatch(words[1].text)):
                self._evaluate(joined([field.value for field in fields[1:]]), environment.layer(), variables)
        elif name in _JUMPS:
            self._jump = name
            self._may_have_jumped |= name in ("break", "continue") and len(fields) > 1
        else:
            if handover := self._programs.start(fields, around._replace(variables=environment)):
                with self._apart():
                    self._hand_over(handover)
            state.apply_builtin(name, fields[1:], variables)
        only_sets = name == "env" and all(ASSIGNMENT.match(field.text) for field in fields[1:])
        if not (only_sets or name in _INERT_BUILTINS) or (name == "echo" and expands):
            recorder.note_program()
        del recorder.unused[unused_before:]
        success = None if name in self._functions else _SUCCEEDS.get(name)
        return Outcome(success, success)

    def _place(self, words: list[Token]) -> tuple[int, int]:
        """A command that a variable supplies is shown where the variable is used."""
        code = self._state.code
        start, end = code.place(words[0].start, words[0].end)[0], code.pieces(words[-1].start, words[-1].end)[-1].end
        return (start, end) if self._host[0] <= start < end <= self._host[1] else self._host

    def _call(self, name: str, arguments: list[Field], scope: Variables, variables: Variables) -> None:
        if name in self._calls or self._repeated > _MOST_REPEATED:
            self._state.run_unseen_code(variables)
            return
        state, given, outcomes = self._state, tuple(field.value for field in arguments), []
        is_open = any(isinstance(each, Unknown) and each.name == ARGUMENTS for value in given for each, _, _ in value)
        before = state.code, state.function_scope, self._host, self._may_have_jumped
        self._calls.append(name)
        for function, state.code in self._functions[name]:
            if not self._recorder.is_rehearsing:
                self._uncalled.pop(id(function), None)
            layer = state.function_scope = scope.layer()
            layer.set(ARGUMENTS, ShellVariable(joined(given), elements=None if is_open else given))
            layer.local_names.add(ARGUMENTS)
            self._host, self._may_have_jumped = state.code.place(0, len(state.code.text)), False
            self._run(function.body[0], layer)
            if self._may_have_jumped:
                layer.forget(list(layer.changes))
            outcomes.append(layer)
            self._jump = self._jump if self._jump == "exit" and len(self._functions[name]) == 1 else ""
        self._calls.pop()
        state.code, state.function_scope, self._host, self._may_have_jumped = before
        variables.merge(outcomes)

    def _evaluate(self, text: Pieces, layer: Variables, variables: Variables) -> None:
        self._hand_over(Handover(text, layer, self._grant))
        variables.merge([layer])
        if re.search(rf"(?:^|[;&|\n])\s*{UNKNOWN}", outline(text)):
            self._state.run_unseen_code(variables)

    def _hand_over(self, handover: Handover) -> None:
        code, state = ShellText(handover.text), self._state
        # Text that holds no more than its command is no repetition, however much of it a script has.
        start, end = handover.variables.clock.place
        self._repeated += max(len(code.text) - (end - start), 0) // 64
        if self._repeated > 2 * _MOST_REPEATED or self._depth > _DEEPEST // 2:
            state.run_unseen_code(handover.variables)
            return
        before = state.code, self._grant, self._host
        state.code, self._grant, self._host = code, handover.grant, (start, end)
        self._run_text(handover.variables)
        state.code, self._grant, self._host = before
