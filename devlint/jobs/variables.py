"""A shell's variables, and the expansion of words with them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from devlint.jobs.lexer import Part, Token
from devlint.jobs.records import Unknown, Word

# Stands for text that cannot be known, so that the rest of a value still can. No shell string holds a NUL.
UNKNOWN = "\0"
# A few lines can double a value again and again. Once this much has been substituted, variables are unknown.
_MOST_SUBSTITUTED = 1_000_000


class ShellVariable(NamedTuple):
    """`origin` is the offset of the assignment that gave it its value."""

    value: str = UNKNOWN
    exported: bool = False
    origin: int | None = None


class Field(NamedTuple):
    """An argument as the program receives it, and the word that it came from."""

    text: str
    word: Token


class Variables:
    """A layer of changes over `outer`. Past an `opaque` layer, variables are still set but their values are unknown."""

    def __init__(self, outer: Variables | None = None, *, opaque: bool = False) -> None:
        self.changes: dict[str, ShellVariable] = {}
        self.opaque = opaque
        self._outer = outer
        self._outermost: Variables = outer._outermost if outer else self
        self._substituted = 0
        self._valued: set[str] = set()

    def get(self, name: str) -> ShellVariable | None:
        if name in self.changes:
            return self.changes[name]
        variable = self._outer.get(name) if self._outer else None
        return variable._replace(value=UNKNOWN) if variable and self.opaque else variable

    def set(self, name: str, variable: ShellVariable) -> None:
        self.changes[name] = variable
        self._valued.add(name)

    def forget(self, names: Iterable[str]) -> None:
        for name in names:
            self.changes[name] = (self.get(name) or ShellVariable())._replace(value=UNKNOWN)

    def forget_all(self) -> None:
        self.forget(self._valued)
        self._valued.clear()
        self.opaque = True

    def forget_changes(self, inner: Variables) -> None:
        """For a layer that may or may not have run."""
        self.forget(inner.changes)
        if inner.opaque:
            self.forget_all()

    def expand(self, parts: Iterable[Part]) -> str:
        """As the value of an assignment: nothing is split."""
        return "".join(self._expand_part(part) for part in parts)

    def fields(self, words: Iterable[Token]) -> list[Field]:
        fields = []
        for word in words:
            # None is a field not yet begun: an empty variable begins none, but empty quotes do.
            texts: list[str | None] = [None]
            for part in word.parts:
                text = self._expand_part(part)
                splits = part.kind != "text" and (not part.quoted or part.text.endswith("[@]"))
                first, *rest = re.split(r"[ \t\n]+", text) if splits else [text]
                if first or part.quoted:
                    texts[-1] = (texts[-1] or "") + first
                texts += [piece or None for piece in rest]
            fields += [Field(text, word) for text in texts if text is not None]
        return fields

    def _expand_part(self, part: Part) -> str:
        if part.kind == "text":
            # Braces are expanded by the shell, by IPython or by a template engine.
            return UNKNOWN + part.text if "{" in part.text else part.text
        variable = self.get(part.text) if part.kind in ("variable", "fallback") else None
        if not variable and part.kind == "variable":
            return UNKNOWN + part.text + "\1" + UNKNOWN
        if not variable or (part.kind == "fallback" and not variable.value):
            return UNKNOWN
        self._outermost._substituted += len(variable.value)
        return variable.value if self._outermost._substituted <= _MOST_SUBSTITUTED else UNKNOWN


def word_of(text: str, start: int, end: int) -> Word:
    pieces = re.findall(r"\0(\w+)\x01\0|(\0)|([^\0]+)", text)
    parts = (known or (Unknown(name, 0) if name else Unknown("", start)) for name, _, known in pieces)
    return Word(tuple(parts), start, end)
