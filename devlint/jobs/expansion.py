"""Turns the words of a command into values and arguments."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace

from devlint.jobs import arithmetic
from devlint.jobs.lexer import Part, ShellSyntaxError, Token, phrase, tokens
from devlint.jobs.records import Unknown
from devlint.jobs.values import (
    OWN_PATH,
    UNKNOWN,
    Field,
    Piece,
    Pieces,
    ShellText,
    contents,
    extent,
    outline,
    usual_outline,
)
from devlint.jobs.variables import ARGUMENTS, FOLDER, Variables

# A few lines can double a value again and again. Once this much has been substituted, variables are unknown.
_MOST_SUBSTITUTED = 4_000_000
_COST_OF_A_PIECE = 16
_DEEPEST = 8
_PARAMETER = re.compile(r"\$\{?(#(?=\w))?(\w+|[@*])(?:\[([^\]]*)\])?(?:(:?[-=?])(.*))?(?<!\{)", re.ASCII | re.DOTALL)
# IPython, a template engine or the shell's own brace expansion fills these in.
_BRACES = re.compile(r"(?<!\$)(?:\{\{.*?(?:\}\}|$)|\{[^{}\s]*\})")
_PATH_COMMAND = re.compile(r"\s*(?:cd|dirname|pwd|readlink|realpath|seq)\b")
# The scheduler sets these, so their defaults say nothing of a job.
SCHEDULER_VARIABLE = re.compile(r"(?:SLURM|PBS|LSB|SGE)_")
_LONGEST_SEQUENCE = 64


class Expander:
    """One serves a whole script, so that an unknown is the same wherever it comes up."""

    def __init__(self) -> None:
        self._unknowns: dict[Hashable, Unknown] = {}
        self._substituted = 0
        self._depth = 0

    def value(self, code: ShellText, parts: Iterable[Part], variables: Variables) -> Pieces:
        """As in an assignment: nothing is split."""
        return tuple(piece for part in parts for piece in joined(self._values(code, part, variables)))

    def fields(self, code: ShellText, words: Iterable[Token], variables: Variables) -> list[Field]:
        fields = []
        for word in words:
            values = [tuple(value) for value in self._split(code, word, variables) if value]
            if len(values) == 1:
                fields.append(Field(values[0], *code.place(word.start, word.end)))
            else:
                fields += [Field(value, *extent(value)) for value in values]
        return fields

    def variable(self, name: str, variables: Variables, place: tuple[int, int]) -> Pieces:
        if name in ("0", "BASH_SOURCE"):
            return (Piece(OWN_PATH, *place),)
        if name == "RANDOM":
            return variables.clock.unknown(name, place)
        variable = variables.get(ARGUMENTS if name.isdigit() else name)
        if variable is None:
            return (Piece(self._unknowns.setdefault(name, Unknown(name, place[0])), *place),)
        if not name.isdigit():
            return variable.value
        if variable.elements is None or len(name) > 3:
            return self._derived(name, contents(variable.value), variables, place)
        return variable.elements[int(name) - 1] if 0 < int(name) <= len(variable.elements) else ()

    def number(self, expression: str, variables: Variables, *, by_default: bool = False) -> int | None:
        read = usual_outline if by_default else outline
        return arithmetic.evaluate(expression, lambda name: read(self.variable(name, variables, variables.clock.place)))

    def _split(self, code: ShellText, word: Token, variables: Variables) -> list[list[Piece]]:
        """An empty list is a field not yet begun: an empty variable begins none, but empty quotes do."""
        values: list[list[Piece]] = [[]]
        for part in word.parts:
            for index, element in enumerate(self._values(code, part, variables)):
                values += [[]] if index else []
                if part.quoted or part.kind == "text":
                    values[-1] += element or [Piece("", *code.place(part.start, part.end))]
                    continue
                separators = variables.get("IFS")
                blanks = outline(separators.value).replace(UNKNOWN, "") if separators else ""
                for piece in element:
                    for run in re.finditer("([{0}]+)|[^{0}]+".format(re.escape(blanks) or " \t\n"), piece.outline):
                        if run[1]:
                            values.append([])
                        else:
                            values[-1].append(piece.cut(*run.span()))
        return values

    def _values(self, code: ShellText, part: Part, variables: Variables) -> Sequence[Pieces]:
        """One, or those of an array."""
        if part.kind == "text":
            return [tuple(self._literal(code, part, variables))]
        place, source = code.place(part.start, part.end), code.text[part.start : part.end]
        values: Sequence[Pieces] | None = None
        if self._depth < _DEEPEST and self._substituted < _MOST_SUBSTITUTED:
            self._depth += 1
            try:
                expand = self._output if part.kind == "command" else self._expansion
                values = expand(code.within(part.start, part.end), place, variables)
            except ShellSyntaxError:
                values = None
            self._depth -= 1
        if values is None:
            return [variables.clock.unknown(source[:40], place)]
        self._substituted += sum(_COST_OF_A_PIECE + len(piece.outline) for value in values for piece in value)
        # One value is shown where it is used. The words of a list or of a command are shown where they are written.
        if len(values) == 1 and not re.search(r"\s", outline(values[0])):
            return [tuple(Piece(content, *place) for content in contents(values[0]))]
        return values

    def _literal(self, code: ShellText, part: Part, variables: Variables) -> Iterator[Piece]:
        at = part.start
        for braces in _BRACES.finditer(code.text, part.start, part.end):
            yield from code.pieces(at, braces.start())
            yield from self._derived(braces[0], (), variables, code.place(*braces.span()))
            at = braces.end()
        yield from code.pieces(at, part.end)

    def _expansion(self, code: ShellText, place: tuple[int, int], variables: Variables) -> Sequence[Pieces] | None:
        source = code.text
        if "\ufffc" in source or not source.startswith("$"):
            return None
        if source.startswith(("$((", "$[")):
            if changed := arithmetic.changed_by(source):
                variables.forget(changed)
                return None
            number = self.number(source[2:-1], variables)
            if number is not None:
                return [(Piece(str(number), *place),)]
        elif source in ("${0%/*}", "${BASH_SOURCE%/*}", "${BASH_SOURCE[0]%/*}"):
            return [(Piece(OWN_PATH, *place), Piece("/..", *place))]
        elif found := _PARAMETER.fullmatch(source[:-1] if source.startswith("${") else source):
            values = self._parameter(code, found, place, variables)
            if values is not None:
                return values
        if "RANDOM" in source or re.search(r"\$\((?!\()|`|\$[!?#]|\$\{!", source):
            return None
        names = re.findall(r"[A-Za-z_]\w*|(?<=[${])\d+", source)
        operands = [(contents(self.variable(name, variables, place)), _stamp(name, variables)) for name in names]
        return [self._derived(source, tuple(operands), variables, place)]

    def _parameter(
        self, code: ShellText, found: re.Match[str], place: tuple[int, int], variables: Variables
    ) -> Sequence[Pieces] | None:
        counts, name, subscript, operator, _ = found.groups()
        if name in ("@", "*"):
            name, subscript = ARGUMENTS, "@"
        if subscript is not None and name != "BASH_SOURCE":
            variable = variables.get(name)
            if variable is None or variable.elements is None:
                is_list = subscript in ("@", "*") and not counts
                return [variables.clock.unknown(ARGUMENTS, place)] if is_list else None
            if subscript in ("@", "*"):
                if counts:
                    return [(Piece(str(len(variable.elements)), *place),)]
                is_joined = "*" in found[0]
                return None if operator else [joined(variable.elements)] if is_joined else variable.elements
            index = self.number(subscript, variables)
            if index is None or not 0 <= index < len(variable.elements):
                return None
            value = variable.elements[index]
        else:
            value = self.variable(name, variables, place)
        if counts:
            return None
        if operator and not operator.endswith("?"):
            default = code.within(*found.span(5))
            value = self._or_default(value, operator, self.value(default, phrase(default.text), variables))
            if operator.endswith("="):
                variables.forget([name])
                variables.set(name, variables.changes[name]._replace(value=value))
        return [value]

    def _or_default(self, value: Pieces, operator: str, default: Pieces) -> Pieces:
        match contents(value):
            case () if operator.startswith(":"):
                return default
            case (Unknown(serial=0, default=None) as given,) if given != OWN_PATH:
                usual = usual_outline(default)
                if UNKNOWN not in usual and not SCHEDULER_VARIABLE.match(given.name):
                    return (Piece(replace(given, default=usual), *extent(value)),)
        return value

    def _derived(self, source: str, operands: Hashable, variables: Variables, place: tuple[int, int]) -> Pieces:
        """The same expression over the same values is the same unknown."""
        new = Unknown(source[:40], place[0], serial=variables.clock.tick())
        return (Piece(self._unknowns.setdefault((source, operands), new), *place),)

    def _output(self, code: ShellText, place: tuple[int, int], variables: Variables) -> Sequence[Pieces] | None:
        """Of the commands with which scripts find their own folder, and of `seq`."""
        code = code.within(1 if code.text.startswith("`") else 2, len(code.text) - 1)
        if not _PATH_COMMAND.match(code.text):
            return None
        commands = [self.fields(code, words, variables) for words in _commands(code.text)]
        names = [command[0].text if command else "" for command in commands]
        operands = [field.value for field in commands[0][1:] if not field.text.startswith("-")]
        match names, operands:
            case ["pwd"], []:
                return [self.variable(FOLDER, variables, place)]
            case ["dirname"], [path]:
                return [(*path, Piece("/..", *place))] if UNKNOWN in outline(path) else None
            case ((["realpath" | "readlink"] | ["cd", "pwd"]), [path]):
                return [resolved(path, variables)]
            case ["seq"], _ if len(operands) == len(commands[0]) - 1:
                numbers = sequence([outline(each) for each in operands])
                return None if numbers is None else [(Piece("\n".join(numbers), *place),)]
        return None


def joined(values: Sequence[Pieces]) -> Pieces:
    """With a blank between each two."""
    pieces: list[Piece] = []
    for index, value in enumerate(values):
        at = pieces[-1].end if pieces else 0
        pieces += [Piece(" ", at, at), *value] if index else value
    return tuple(pieces)


def resolved(path: Pieces, variables: Variables) -> Pieces:
    """A relative path, behind the folder that `cd` has led to."""
    folder = variables.get(FOLDER)
    if folder is None or not path or outline(path).startswith(("/", "~", UNKNOWN)):
        return path
    return (*folder.value, Piece("/", path[0].start, path[0].start), *path)


def sequence(bounds: Sequence[str]) -> list[str] | None:
    """What `seq` prints, if that is short."""
    match [arithmetic.whole_number(bound) for bound in bounds]:
        case [int(last)]:
            numbers = range(1, last + 1)
        case [int(first), int(last)]:
            numbers = range(first, last + 1)
        case [int(first), int(step), int(last)] if step > 0:
            numbers = range(first, last + 1, step)
        case _:
            return None
    return list(map(str, numbers)) if 0 < len(numbers) <= _LONGEST_SEQUENCE else None


def _stamp(name: str, variables: Variables) -> int:
    """An array's value is only its first element."""
    variable = variables.get(name)
    return variable.stamp if variable and variable.elements else 0


def _commands(text: str) -> list[list[Token]]:
    commands: list[list[Token]] = [[]]
    is_target = False
    for token in tokens(text):
        if token.kind == "operator":
            commands.append([])
        elif token.kind == "word" and not is_target:
            commands[-1].append(token)
        is_target = token.kind == "redirect"
    return commands
