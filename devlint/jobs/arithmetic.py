"""The value of `$(( ))` and `(( ))`, for whole numbers and the common operators."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable

NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_EXPRESSION = re.compile(r"[\w\s()+*/%<>=!-]{1,200}", re.ASCII)
# With a leading zero the shell reads a number as octal.
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,8})")
_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


def whole_number(text: str) -> int | None:
    return int(text) if _NUMBER.fullmatch(text) else None


def changed_by(expression: str) -> list[str]:
    assigns = re.search(r"\+\+|--|(?<![=!<>])=(?!=)|<<=|>>=", expression)
    return NAME.findall(expression) if assigns else []


def evaluate(expression: str, text_of: Callable[[str], str]) -> int | None:
    """`text_of` gives a variable's value."""
    expression = expression.replace("$((", "((")
    plain = re.sub(r"\$\{(\w+)\}|\$(\w+)|([A-Za-z_]\w*)", lambda name: text_of(name[name.lastindex or 0]), expression)
    if changed_by(expression) or not _EXPRESSION.fullmatch(plain) or NAME.search(plain):
        return None
    try:
        return _value(ast.parse(plain.strip(), mode="eval").body)
    except (SyntaxError, ValueError, KeyError, ZeroDivisionError):
        return None


def _value(node: ast.expr) -> int:
    match node:
        case ast.Constant(int(number)) if number < 2**31:
            return number
        case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]):
            operands = _value(left), _value(right)
            # The shell rounds a negative quotient the other way, and its numbers overflow.
            if min(operands) >= 0 and max(operands) < 2**31:
                return int(_OPERATORS[type(sign)](*operands))
    raise ValueError
