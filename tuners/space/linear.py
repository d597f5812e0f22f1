"""A constraint's text as linear limits. It is parsed, and never run."""

import ast
import re
from collections.abc import Collection
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple, TypeAlias

from tuners.errors import TunerError, unknown

MOST_CHARACTERS = 5000
ANY_NAME = r"[^\W\d][\w.]*"
SPELLINGS = str.maketrans({"≤": "<=", "≥": ">=", "\N{MINUS SIGN}": "-", "\n": " "})
SIGNS = {ast.LtE: (1,), ast.Lt: (1,), ast.GtE: (-1,), ast.Gt: (-1,), ast.Eq: (1, -1)}
FORM = (
    "write a comparison (<=, >=, <, > or ==) of sums of parameters times numbers, "
    "such as 'a + 2 * b <= 5'."
)

Sum: TypeAlias = dict[str, Fraction]  # a factor for each name, and the constant under ""


class Limit(NamedTuple):
    """The sum of each value times its factor is at most `bound`, or if `strict`, below it."""

    factors: Sum
    bound: Fraction
    strict: bool


def parse_limits(written: str, names: Collection[str]) -> list[Limit]:
    """The limits that one constraint sets on the values with these names."""
    if len(written) > MOST_CHARACTERS:
        raise TunerError(f"it is over {MOST_CHARACTERS:,} characters long; shorten it.")
    used: dict[str, str] = {}

    def stand_in(match: re.Match[str]) -> str:
        if match[0] not in names:
            raise unknown("parameter", match[0], names)
        used[f"v{len(used)}"] = match[0]
        return f"v{len(used) - 1}"

    # A parameter's name need not be one that Python can parse.
    known = [re.escape(name) for name in sorted(names, key=len, reverse=True) if name in written]
    word = rf"(?<![\w.])(?:{'|'.join([*known, ANY_NAME])})(?![\w.])"
    try:
        tree = ast.parse(re.sub(word, stand_in, written).translate(SPELLINGS).strip(), mode="eval")
        return _limits(tree.body, used)
    except TunerError:
        raise
    except (SyntaxError, ValueError, ZeroDivisionError, RecursionError, MemoryError):
        raise TunerError(FORM) from None


def _limits(node: ast.expr, names: dict[str, str]) -> list[Limit]:
    if not isinstance(node, ast.Compare) or any(type(op) not in SIGNS for op in node.ops):
        raise TunerError(FORM)
    sides = [_sum(side, names) for side in (node.left, *node.comparators)]
    limits = []
    for op, (left, right) in zip(node.ops, pairwise(sides), strict=True):
        for sign in SIGNS[type(op)]:
            factors = _times(_plus(left, _times(right, -1)), sign)
            if any(abs(factor) > 1e100 for factor in factors.values()):
                raise TunerError("a number in it is too large; use a smaller unit.")
            bound = -factors.pop("", Fraction(0))
            if not factors:
                raise TunerError(f"it limits no parameter; {FORM}")
            limits.append(Limit(factors, bound, isinstance(op, ast.Lt | ast.Gt)))
    return limits


def _sum(node: ast.expr, names: dict[str, str]) -> Sum:
    match node:
        case ast.Constant(value=int() | float() as number):
            return {"": Fraction(repr(number))}
        case ast.Name(id=name) if name in names:
            return {names[name]: Fraction(1)}
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as op):
            return _times(_sum(node.operand, names), -1 if isinstance(op, ast.USub) else 1)
        case ast.BinOp(op=op):
            left, right = _sum(node.left, names), _sum(node.right, names)
            if isinstance(op, ast.Add | ast.Sub):
                return _plus(left, _times(right, -1 if isinstance(op, ast.Sub) else 1))
            if isinstance(op, ast.Mult) and left.keys() <= {""}:
                left, right = right, left
            if isinstance(op, ast.Mult | ast.Div) and right.keys() <= {""}:
                factor = right.get("", Fraction(0))
                return _times(left, factor if isinstance(op, ast.Mult) else 1 / factor)
    raise TunerError(f"it is not linear; {FORM}")


def _plus(left: Sum, right: Sum) -> Sum:
    return left | {name: left.get(name, 0) + factor for name, factor in right.items()}


def _times(terms: Sum, by: Fraction | int) -> Sum:
    return {name: factor * by for name, factor in terms.items() if factor * by}
