"""Sizes past which a file is reported instead of analysed.

libcst's parser recurses once for each bracket, operator and `elif`, and ends the process when its stack runs out.
It needs about a kilobyte of memory for each token.
"""

from __future__ import annotations

import re
import sys

from devlint.sources.scanner import scan

MAX_FILE_BYTES = 200_000_000
MAX_PYTHON_CHARACTERS = 4_000_000
MAX_SHELL_CHARACTERS = 1_000_000
MAX_CONFIGURATION_BYTES = 500_000
MAX_TOKENS = 500_000
MAX_BRACKET_DEPTH = 200
# From 3.12, Python bounds recursion through C whatever the stack, and libcst walks a tree that way. The bound is
# about 4,900 levels of tree, but 700 in the first releases.
MAX_OPERATORS = MAX_ELIFS = 600 if (3, 12) <= sys.version_info < (3, 12, 3) else 4_000

_TOKEN = re.compile(r"\w+|[^ \t]")
_OPERATOR = re.compile(r"\b(?:and|await|for|if|lambda|not|or)\b|\*\*|[^\w\s]")


def exceeded_length(text: str, limit: int = MAX_PYTHON_CHARACTERS) -> str | None:
    return f"its code is longer than the limit of {limit:,} characters" if len(text) > limit else None


def exceeded_limit(python: str) -> str | None:
    """Names the first limit that this code is past."""
    if reason := exceeded_length(python):
        return reason
    if python.count("elif") > MAX_ELIFS and len(re.findall(r"(?m)^[ \t]*elif\b", python)) > MAX_ELIFS:
        return f"it has more than the limit of {MAX_ELIFS:,} elif branches"
    if len(python) > MAX_TOKENS and _has_too_many_tokens(python):
        return f"it has more than the limit of {MAX_TOKENS:,} tokens"
    return _exceeded_nesting(python)


def _has_too_many_tokens(python: str) -> bool:
    """A string or a comment counts as one token, and so does a line's end."""
    tokens = done = 0
    for _, start, end in scan(python):
        tokens += 1 + _count_tokens(python, done, start)
        done = end
        if tokens > MAX_TOKENS:
            return True
    return tokens + _count_tokens(python, done, len(python)) > MAX_TOKENS


def _exceeded_nesting(python: str) -> str | None:
    depth = statement_start = 0
    # Only a statement with that many characters can have that many operators.
    long_statements = []
    for mark, start, end in scan(python + "\n"):
        if mark == "open":
            depth += 1
            if depth > MAX_BRACKET_DEPTH:
                return f"line {_row(python, start)} nests brackets deeper than the limit of {MAX_BRACKET_DEPTH}"
        elif mark == "close":
            depth = max(depth - 1, 0)
        elif mark == "newline":
            if start - statement_start > MAX_OPERATORS:
                long_statements.append((statement_start, start))
            statement_start = end
    for start, end in [*long_statements, (statement_start, len(python))]:
        if _longest_expression(python, start, end) > MAX_OPERATORS:
            limit = f"the limit of {MAX_OPERATORS:,} operators"
            return f"line {_row(python, start)} has an expression longer than {limit}"
    return None


def _longest_expression(python: str, start: int, end: int) -> int:
    """Of the items between brackets only the longest counts: a table is wide, not deep."""
    # For each open bracket: its current item's operators, the longest item inside that, and its longest so far.
    enclosing: list[tuple[int, int, int]] = []
    own = inner = longest = 0
    in_lambda = False
    done = start
    for mark, first, last in [*scan(python, start, end), ("newline", end, end)]:
        for token in _OPERATOR.findall(python, done, first):
            # The commas between a lambda's parameters end no item.
            in_lambda = token == "lambda" or (in_lambda and token != ":")
            if token in ",;" and not in_lambda:
                own, inner, longest = 0, 0, max(longest, own + inner)
            else:
                own += 1
        done = last
        if mark == "open":
            enclosing.append((own + 1, inner, longest))
            own = inner = longest = 0
        elif mark == "close" and enclosing:
            closed = max(longest, own + inner)
            own, inner, longest = enclosing.pop()
            inner = max(inner, closed)
    return max(longest, own + inner) + sum(outer for outer, _, _ in enclosing)


def _count_tokens(python: str, start: int, end: int) -> int:
    return _TOKEN.subn("", python[start:end], count=MAX_TOKENS + 1)[1]


def _row(python: str, offset: int) -> int:
    return python.count("\n", 0, offset) + 1
