"""Builds the control flow of a shell script, keeping only what decides which variables a command sees."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from devlint.jobs.lexer import MAX_NESTING, ShellSyntaxError, Token, tokens


class ShellCommand(NamedTuple):
    words: list[Token]


class ShellChange(NamedTuple):
    """These variables get values that cannot be known: a loop's counter, the names in `(( ))`."""

    names: list[str]


class Block(NamedTuple):
    """A "branch" runs at most once, and a "loop" any number of times. A "function" has a `name`."""

    kind: Literal["sequence", "branch", "loop", "subshell", "function"]
    body: list[ShellNode]
    name: str = ""


ShellNode = ShellCommand | ShellChange | Block

_END = Token("operator", "", 0, 0)
_CASE_ENDS = (";;", ";&", ";;&", "esac")
_CLOSERS = frozenset({"", "then", "elif", "else", "fi", "do", "done", "}", ")", *_CASE_ENDS})
_NAME = re.compile(r"[A-Za-z_]\w*")


def statements(text: str) -> Iterator[ShellNode]:
    """One at a time, as a shell reads them, so that a syntax error hides only what follows it."""
    parser = _Parser(text)
    yield from parser.statements()
    parser.expect("")


def changed_by_arithmetic(expression: str) -> list[str]:
    assigns = re.search(r"\+\+|--|(?<![=!<>])=(?!=)|<<=|>>=", expression)
    return _NAME.findall(expression) if assigns else []


class _Parser:
    def __init__(self, text: str) -> None:
        self._tokens = (token for token in tokens(text) if token.kind != "comment")
        self._next = next(self._tokens, _END)
        self._depth = 0

    def statements(self) -> Iterator[ShellNode]:
        while self._skip("\n", ";") not in _CLOSERS:
            chain = self._chain()
            yield Block("subshell", [chain]) if self._accept("&") else chain

    def expect(self, text: str) -> None:
        if not self._accept(text):
            raise ShellSyntaxError

    def _chain(self) -> ShellNode:
        """Commands joined by `&&` share a branch, for each runs only after the one before."""
        chain = [self._pipeline()]
        branch: list[ShellNode] | None = None
        while (operator := self._next.text) in ("&&", "||"):
            self._advance()
            self._skip("\n")
            if branch is None or operator == "||":
                branch = []
                chain.append(Block("branch", branch))
            branch.append(self._pipeline())
            if operator == "||":
                branch = None
        return Block("sequence", chain) if len(chain) > 1 else chain[0]

    def _pipeline(self) -> ShellNode:
        self._skip("!", "time")
        stages = [self._command()]
        while self._accept("|") or self._accept("|&"):
            self._skip("\n")
            stages.append(self._command())
        return Block("sequence", [Block("subshell", [stage]) for stage in stages]) if len(stages) > 1 else stages[0]

    def _command(self) -> ShellNode:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise ShellSyntaxError
        node = self._compound() or self._simple()
        self._skip_redirects()
        self._depth -= 1
        return node

    def _compound(self) -> ShellNode | None:
        if self._next.kind == "arithmetic":
            return ShellChange(changed_by_arithmetic(self._advance().text))
        if self._accept("{"):
            return Block("sequence", self._body_until("}"))
        if self._accept("("):
            return Block("subshell", self._body_until(")"))
        if self._accept("if"):
            return self._if()
        if self._accept("while") or self._accept("until"):
            return Block("loop", self._body_until("do") + self._body_until("done"))
        if self._accept("for") or self._accept("select"):
            return self._for()
        if self._accept("case"):
            return self._case()
        if self._accept("function"):
            return self._function(self._advance().text)
        if self._accept("[["):
            self._skip_past("]]")
            return ShellChange([])
        return None

    def _simple(self) -> ShellNode:
        start, words = self._next, []
        self._skip_redirects()
        while self._next.kind == "word":
            words.append(self._advance())
            self._skip_redirects()
        if len(words) == 1 and self._next.text == "(":
            return self._function(words[0].text)
        if self._next is start or self._next.text == "(":
            raise ShellSyntaxError
        return ShellCommand(words)

    def _if(self) -> ShellNode:
        nodes = self._body_until("then")
        nodes.append(Block("branch", list(self.statements())))
        while self._accept("elif"):
            nodes.append(Block("branch", self._body_until("then") + list(self.statements())))
        if self._accept("else"):
            nodes.append(Block("branch", list(self.statements())))
        self.expect("fi")
        return Block("sequence", nodes)

    def _for(self) -> ShellNode:
        counter = ShellChange(_NAME.findall(self._advance().text))
        if self._skip("\n") == "in":
            while self._next.kind == "word":
                self._advance()
        if self._skip("\n", ";") == "{":
            return Block("loop", [counter, self._command()])
        self.expect("do")
        return Block("loop", [counter, *self._body_until("done")])

    def _case(self) -> ShellNode:
        self._advance()
        self._skip("\n")
        self.expect("in")
        branches: list[ShellNode] = []
        while self._skip("\n", *_CASE_ENDS[:-1]) != "esac":
            self._skip_past(")")
            branches.append(Block("branch", list(self.statements())))
            if self._next.text not in _CASE_ENDS:
                raise ShellSyntaxError
        self._advance()
        return Block("sequence", branches)

    def _function(self, name: str) -> ShellNode:
        if self._accept("("):
            self.expect(")")
        self._skip("\n")
        return Block("function", [self._command()], name)

    def _body_until(self, closer: str) -> list[ShellNode]:
        body = list(self.statements())
        self.expect(closer)
        return body

    def _skip_redirects(self) -> None:
        while self._next.kind == "redirect":
            self._advance()
            if self._advance().kind != "word":
                raise ShellSyntaxError

    def _skip_past(self, closer: str) -> None:
        while not self._accept(closer):
            if self._advance() is _END:
                raise ShellSyntaxError

    def _skip(self, *texts: str) -> str:
        """Returns the text of the token that follows them."""
        while self._next.text in texts:
            self._advance()
        return self._next.text

    def _accept(self, text: str) -> bool:
        accepted = self._next.text == text
        if accepted:
            self._advance()
        return accepted

    def _advance(self) -> Token:
        token, self._next = self._next, next(self._tokens, _END)
        return token
