"""Splits shell text into words and operators, as bash does."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

MAX_NESTING = 50

ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\[[^\]\n]*\]|)(\+?)=", re.ASCII)

_BLANKS = re.compile(r"(?:[ \t\f\v]|\\\n)*")
_REDIRECT = re.compile(r"\d{0,3}(?:<<<|<<-|<<|<&|>&|>>|<>|>\||[<>](?!\())|&>>?")
_OPERATOR = re.compile(r"&&|\|\||;;&?|;&|\|&|[;&|()\n]")
_BARE_TEXT = re.compile(r"[^ \t\f\v\n;&|()<>'\"\\$`\0]+")
_QUOTED_TEXT = re.compile(r"[^\"\\$`]+")
_BACKTICKS = re.compile(r"`[^`\\]*(?:\\.[^`\\]*)*`", re.DOTALL)
_ANSI_STRING = re.compile(r"\$'[^'\\]*(?:\\.[^'\\]*)*'", re.DOTALL)
_EXPANDED = re.compile(r"\$\{?[#!]?([A-Za-z_][A-Za-z0-9_]*)")
_PARAMETER = re.compile(r"\$(?:[A-Za-z_]\w*|[\d@*#?$!-])", re.ASCII)
_BRACKET_STOPS = re.compile(r"\\.|[(){}\[\]'\"]", re.DOTALL)


class ShellSyntaxError(Exception):
    """The rest of the script cannot be read."""


class Part(NamedTuple):
    """A piece of a word. "text" is what lies between `start` and `end`, without its quotes.

    A "command" is a substitution, and an "expansion" is anything else that begins with `$`.
    """

    kind: Literal["text", "expansion", "command"]
    start: int
    end: int
    quoted: bool


class Token(NamedTuple):
    """`elements` are the words of an array assignment, `NAME=(a b)`."""

    kind: Literal["word", "operator", "redirect", "comment", "arithmetic"]
    text: str
    start: int
    end: int
    parts: tuple[Part, ...] = ()
    elements: tuple[Token, ...] | None = None


def tokens(text: str) -> Iterator[Token]:
    return _Lexer(text).tokens()


def phrase(text: str) -> list[Part]:
    """The parts of the default in `${NAME:-default}`, where blanks and operators are text."""
    return _Lexer(text).phrase()


def shell_marks(text: str) -> Iterator[tuple[str, int, int]]:
    """Each "comment", and each "newline" that ends a command, as far as the text can be read."""
    with suppress(ShellSyntaxError):
        for token in tokens(text):
            if token.kind == "comment":
                yield "comment", token.start, token.end
            elif token.text == "\n":
                yield "newline", token.start, token.end


def expanded_names(text: str) -> set[str]:
    """The variables that a script names with a `$`. Quoted text counts too, since another shell may get it."""
    return {name for start, end in outside_comments(text) for name in _EXPANDED.findall(text, start, end)}


def outside_comments(text: str) -> list[tuple[int, int]]:
    comments = [(start, end) for kind, start, end in shell_marks(text) if kind == "comment"]
    starts, ends = [0, *(end for _, end in comments)], [*(start for start, _ in comments), len(text)]
    return list(zip(starts, ends, strict=True))


class _Lexer:
    def __init__(self, text: str) -> None:
        self._text = text
        self._at = 0
        self._depth = 0
        self._here_documents: list[str] = []

    def tokens(self) -> Iterator[Token]:
        text, redirect = self._text, ""
        while self._take(_BLANKS) and (start := self._at) < len(text):
            if text[start] == "#":
                self._skip_line()
                token = Token("comment", text[start : self._at], start, self._at)
            elif text.startswith("((", start):
                self._skip_brackets()
                token = Token("arithmetic", text[start : self._at], start, self._at)
            elif found := self._take(_REDIRECT):
                token = Token("redirect", found[0].lstrip("0123456789"), start, self._at)
            elif found := self._take(_OPERATOR):
                token = Token("operator", found[0], start, self._at)
                if found[0] == "\n":
                    self._skip_here_documents()
            else:
                token = self._word()
                if redirect in ("<<", "<<-"):
                    self._here_documents.append(re.sub(r"""['"\\]""", "", token.text))
            redirect = token.text if token.kind == "redirect" else ""
            yield token

    def phrase(self) -> list[Part]:
        parts = list(self._word().parts)
        while self._at < len(self._text):
            self._at += 1
            parts += [Part("text", self._at - 1, self._at, False), *self._word().parts]
        return parts

    def _word(self) -> Token:
        text, start = self._text, self._at
        parts: list[Part] = []
        elements = None
        while self._at < len(text):
            first, character = self._at, text[self._at]
            if found := self._take(_BARE_TEXT):
                parts.append(Part("text", *found.span(), False))
            elif character == "'":
                self._skip_single_quotes()
                parts.append(Part("text", first + 1, self._at - 1, True))
            elif character == '"':
                parts += self._double_quotes()
            elif character == "\\":
                parts += self._escape(quoted=False)
            elif character in "$`":
                parts.append(self._expansion(quoted=False))
            elif character in "<>" and text.startswith("(", self._at + 1):
                self._at += 1
                self._nested_tokens()
                parts.append(Part("command", first, self._at, False))
            elif character == "(" and elements is None and ASSIGNMENT.fullmatch(text, start, self._at):
                elements = tuple(token for token in self._nested_tokens() if token.kind == "word")
            elif character == "(" and self._at > start and text[self._at - 1] in "?*+@!":
                self._skip_brackets()
                parts.append(Part("expansion", first, self._at, False))
            elif character == "\0":
                raise ShellSyntaxError
            else:
                break
        return Token("word", text[start : self._at], start, self._at, tuple(parts), elements)

    def _double_quotes(self) -> list[Part]:
        self._at += 1
        parts: list[Part] = []
        while self._at < len(self._text):
            character = self._text[self._at]
            if character == '"':
                self._at += 1
                return parts or [Part("text", self._at - 1, self._at - 1, True)]
            if character == "\\":
                parts += self._escape(quoted=True)
            elif found := self._take(_QUOTED_TEXT):
                parts.append(Part("text", *found.span(), True))
            else:
                parts.append(self._expansion(quoted=True))
        raise ShellSyntaxError

    def _escape(self, *, quoted: bool) -> list[Part]:
        start, escaped = self._at, self._text[self._at + 1 : self._at + 2]
        self._at += 1 + len(escaped)
        if escaped == "\n":
            return []
        return [Part("text", start if quoted and escaped not in '$`"\\' else start + 1, self._at, True)]

    def _expansion(self, *, quoted: bool) -> Part:
        text, start = self._text, self._at
        if text[start] == "`":
            if not self._take(_BACKTICKS):
                raise ShellSyntaxError
            return Part("command", start, self._at, quoted)
        if text.startswith(("${", "$((", "$["), start):
            self._at += 1
            self._skip_brackets()
        elif text.startswith("$(", start):
            self._at += 1
            self._nested_tokens()
            return Part("command", start, self._at, quoted)
        elif not (self._take(_PARAMETER) or (not quoted and self._take(_ANSI_STRING))):
            self._at += 1
        return Part("expansion", start, self._at, quoted)

    def _nested_tokens(self) -> list[Token]:
        """From an opening parenthesis to its partner."""
        self._descend()
        self._at += 1
        nested: list[Token] = []
        parentheses = cases = 0
        for token in self.tokens():
            if token.text in ("case", "esac") and (not nested or nested[-1].kind == "operator"):
                cases += 1 if token.text == "case" else -1
            if token.text == ")" and not parentheses and cases <= 0:
                self._depth -= 1
                return nested
            parentheses = max(parentheses + (token.text == "(") - (token.text == ")"), 0)
            nested.append(token)
        raise ShellSyntaxError

    def _skip_brackets(self) -> None:
        self._descend()
        opening = self._text[self._at]
        closing, depth = {"(": ")", "{": "}", "[": "]"}[opening], 0
        while stop := _BRACKET_STOPS.search(self._text, self._at):
            self._at = stop.start()
            if stop[0] == "'":
                self._skip_single_quotes()
            elif stop[0] == '"':
                self._double_quotes()
            else:
                self._at = stop.end()
                depth += (stop[0] == opening) - (stop[0] == closing)
                if not depth:
                    self._depth -= 1
                    return
        raise ShellSyntaxError

    def _skip_single_quotes(self) -> None:
        self._at = self._text.find("'", self._at + 1) + 1
        if not self._at:
            raise ShellSyntaxError

    def _skip_here_documents(self) -> None:
        for delimiter in self._here_documents:
            while (start := self._at) < len(self._text):
                self._skip_line()
                line = self._text[start : self._at]
                self._at = min(self._at + 1, len(self._text))
                if line.strip() == delimiter:
                    break
        self._here_documents.clear()

    def _skip_line(self) -> None:
        end = self._text.find("\n", self._at)
        self._at = len(self._text) if end < 0 else end

    def _descend(self) -> None:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise ShellSyntaxError

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self._text, self._at):
            self._at = found.end()
        return found
