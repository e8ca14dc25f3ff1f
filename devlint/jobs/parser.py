"""Builds the control flow of a shell script. A command that it cannot read costs only the rest of its line."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

from devlint.jobs.arithmetic import NAME
from devlint.jobs.lexer import MAX_NESTING, ShellSyntaxError, Token, tokens


class ShellCommand(NamedTuple):
    words: list[Token]


class ShellTest(NamedTuple):
    """What stands in `[[ ]]`, or the one token of `(( ))`."""

    words: list[Token]


class Unreadable(NamedTuple):
    """It may change the variables that it names, or any if `names` is None."""

    names: list[str] | None


class Block(NamedTuple):
    """A "loop" runs any number of times. A "function" has a `name`."""

    kind: Literal["sequence", "negation", "loop", "subshell", "function"]
    body: list[ShellNode]
    name: str = ""


class AndOr(NamedTuple):
    """Commands joined by `&&` and `||`. Each after the first is paired with whether it runs on success."""

    first: ShellNode
    rest: list[tuple[bool, ShellNode]]


class CasePatterns(NamedTuple):
    subject: Token
    patterns: list[Token]


class Branches(NamedTuple):
    """An `if` or a `case`: conditions, each with its body. That of an `else` is None."""

    arms: list[tuple[ShellNode | None, ShellNode]]


class ForLoop(NamedTuple):
    name: str
    words: list[Token]
    body: ShellNode


ShellNode = ShellCommand | ShellTest | Unreadable | Block | AndOr | CasePatterns | Branches | ForLoop

_END = Token("operator", "", 0, 0)
_CASE_ENDS = (";;", ";&", ";;&", "esac")
_CLOSERS = frozenset({"", "then", "elif", "else", "fi", "do", "done", "}", ")", *_CASE_ENDS})


def statements(text: str) -> Iterator[ShellNode]:
    return _Parser(text).script()


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens: Iterator[Token] = (token for token in tokens(text) if token.kind != "comment")
        self._is_cut_short = False
        self._depth = 0
        self._next = self._last = _END
        self._advance()

    def script(self) -> Iterator[ShellNode]:
        yield from self._statements()
        while self._advance() is not _END:
            # It belongs to a construct that was not recognised, whose branches have then been read as one sequence.
            yield Unreadable(None)
            yield from self._statements()
        if self._is_cut_short:
            yield Unreadable(None)

    def _statements(self) -> Iterator[ShellNode]:
        while self._skip("\n", ";") not in _CLOSERS:
            start, depth = self._next.start, self._depth
            try:
                chain = self._chain()
            except ShellSyntaxError:
                self._depth = depth
                while self._next.text not in ("\n", ""):
                    self._advance()
                yield Unreadable(NAME.findall(self._text, start, self._last.end))
            else:
                yield Block("subshell", [chain]) if self._accept("&") else chain

    def _chain(self) -> ShellNode:
        first, rest = self._pipeline(), []
        while (operator := self._next.text) in ("&&", "||"):
            self._advance()
            self._skip("\n")
            rest.append((operator == "&&", self._pipeline()))
        return AndOr(first, rest) if rest else first

    def _pipeline(self) -> ShellNode:
        is_negated = self._accept("!")
        if self._accept("time"):
            self._skip("-p")
        stages = [self._command()]
        while self._accept("|") or self._accept("|&"):
            self._skip("\n")
            stages.append(self._command())
        node = Block("sequence", [Block("subshell", [stage]) for stage in stages]) if len(stages) > 1 else stages[0]
        return Block("negation", [node]) if is_negated else node

    def _command(self) -> ShellNode:
        self._depth += 1
        if self._depth > MAX_NESTING:
            self._tokens, self._next, self._is_cut_short = iter(()), _END, True
            raise ShellSyntaxError
        node = self._compound() or self._simple()
        self._skip_redirects()
        self._depth -= 1
        return node

    def _compound(self) -> ShellNode | None:
        if self._next.kind == "arithmetic":
            return ShellTest([self._advance()])
        if self._accept("{"):
            return self._body_until("}")
        if self._accept("("):
            return Block("subshell", [self._body_until(")")])
        if self._accept("if"):
            return self._if()
        if self._accept("while") or self._accept("until"):
            return Block("loop", [self._body_until("do"), self._body_until("done")])
        if self._accept("for") or self._accept("select"):
            return self._for()
        if self._accept("case"):
            return self._case()
        if self._accept("function"):
            return self._function(self._advance().text)
        if self._accept("[["):
            return ShellTest(self._tokens_until("]]"))
        return None

    def _simple(self) -> ShellNode:
        start, words = self._next, []
        self._skip_redirects()
        while self._next.kind == "word":
            words.append(self._advance())
            self._skip_redirects()
        if len(words) == 1 and self._next.text == "(":
            return self._function(words[0].text)
        if self._next is start or self._next.text == "(" or (self._next is _END and self._is_cut_short):
            raise ShellSyntaxError
        return ShellCommand(words)

    def _if(self) -> ShellNode:
        arms: list[tuple[ShellNode | None, ShellNode]] = [(self._body_until("then"), self._body())]
        while self._accept("elif"):
            arms.append((self._body_until("then"), self._body()))
        if self._accept("else"):
            arms.append((None, self._body()))
        self._expect("fi")
        return Branches(arms)

    def _for(self) -> ShellNode:
        is_select, counter, words = self._last.text == "select", self._advance(), []
        if self._skip("\n") == "in":
            self._advance()
            while self._next.kind == "word":
                words.append(self._advance())
        if self._skip("\n", ";") == "{":
            body = self._command()
        else:
            self._expect("do")
            body = self._body_until("done")
        if words and not is_select:
            return ForLoop(counter.text, words, body)
        return Block("loop", [Unreadable(NAME.findall(counter.text)), body])

    def _case(self) -> ShellNode:
        subject = self._advance()
        self._skip("\n")
        self._expect("in")
        arms: list[tuple[ShellNode | None, ShellNode]] = []
        falls_through = False
        while self._skip("\n", *_CASE_ENDS[:-1]) != "esac":
            patterns = [token for token in self._tokens_until(")") if token.kind == "word"]
            arms.append((CasePatterns(subject, patterns), self._body()))
            if self._next.text not in _CASE_ENDS:
                raise ShellSyntaxError
            falls_through |= "&" in self._next.text
        self._advance()
        # Several arms may then run, one after the other.
        return (
            Block("loop", [Branches([(ShellTest([]), body) for _, body in arms])]) if falls_through else Branches(arms)
        )

    def _function(self, name: str) -> ShellNode:
        if self._accept("("):
            self._expect(")")
        self._skip("\n")
        return Block("function", [self._command()], name)

    def _body(self) -> Block:
        return Block("sequence", list(self._statements()))

    def _body_until(self, closer: str) -> Block:
        body = self._body()
        self._expect(closer)
        return body

    def _skip_redirects(self) -> None:
        while self._next.kind == "redirect":
            self._advance()
            self._expect_word()

    def _expect_word(self) -> None:
        if self._next.kind != "word":
            raise ShellSyntaxError
        self._advance()

    def _tokens_until(self, closer: str) -> list[Token]:
        passed = []
        while not self._accept(closer):
            if self._next is _END:
                raise ShellSyntaxError
            passed.append(self._advance())
        return passed

    def _skip(self, *texts: str) -> str:
        """Returns the text of the token that follows them."""
        while self._next.text in texts:
            self._advance()
        return self._next.text

    def _expect(self, text: str) -> None:
        if not self._accept(text):
            raise ShellSyntaxError

    def _accept(self, text: str) -> bool:
        accepted = self._next.text == text
        if accepted:
            self._advance()
        return accepted

    def _advance(self) -> Token:
        token = self._next
        self._last = self._last if token is _END else token
        try:
            self._next = next(self._tokens, _END)
        except ShellSyntaxError:  # A quote that is never closed holds the rest of the text.
            self._next, self._is_cut_short = _END, True
        return token
