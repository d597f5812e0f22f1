"""Arithmetic on named columns and weights. The text is parsed, and never run as Python."""

import ast
import re
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from tuners.checking import finite, text
from tuners.errors import TunerError, unknown

Values: TypeAlias = Mapping[str, Any]
Term: TypeAlias = Callable[[Values], Any]

MAX_LENGTH = 10_000
MAX_DEPTH = 150  # a sum of n terms is n deep

_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_FUNCTIONS: dict[str, tuple[Callable[..., Any], int | None]] = {  # and how many arguments
    "abs": (np.abs, 1),
    "clip": (np.clip, 3),
    "exp": (np.exp, 1),
    "log": (np.log, 1),
    "log1p": (np.log1p, 1),
    "logit": (lambda p: np.log(p) - np.log1p(-p), 1),
    "max": (lambda *values: reduce(np.maximum, values), None),
    "min": (lambda *values: reduce(np.minimum, values), None),
    "pow": (np.power, 2),
    "sigmoid": (lambda x: 1 / (1 + np.exp(-x)), 1),
    "sqrt": (np.sqrt, 1),
    "tanh": (np.tanh, 1),
}
_ALLOWED = "Use numbers, names, + - * / ^, brackets and " + ", ".join(_FUNCTIONS) + "."


class Expression:
    """`Expression("a * x ^ 2")({"a": 3, "x": array})`. `names` lists what it needs, in order."""

    def __init__(self, source: str) -> None:
        if len(text(source, "The formula")) > MAX_LENGTH:
            raise TunerError(f"The formula has over {MAX_LENGTH:,} characters. Pass a function.")
        if stray := re.search(r"[^\w\s.,()+\-*/^]", source):
            raise TunerError(
                f"The formula has {stray[0]!r} at character {stray.start() + 1}. {_ALLOWED}"
            )
        self.text = " ".join(source.split())
        self.names: list[str] = []
        self._source = self.text.replace("^", "**")
        try:
            tree = ast.parse(self._source, mode="eval")
        except SyntaxError as problem:
            at = max((problem.offset or len(self._source)) - 1, 0)
            near = self._source[max(at - 15, 0) : at + 15]
            raise TunerError(f"Cannot read the formula near {near!r}. {_ALLOWED}") from None
        except (RecursionError, MemoryError):  # how Python's parser reports its own limit
            raise _too_deep() from None
        self._term = self._build(tree.body, depth=0)

    def __call__(self, values: Values) -> Any:
        return self._term(values)

    def _build(self, node: ast.expr, depth: int) -> Term:
        if depth > MAX_DEPTH:
            raise _too_deep()
        match node:
            case ast.Constant(value=int() | float() as value):
                constant = finite(value, "A number in the formula")
                return lambda values: constant
            case ast.Name(id=name):
                if name not in self.names:
                    self.names.append(name)
                return lambda values: values[name]
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                function, operands = _OPERATORS[type(operator)], [left, right]
            case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
                function, operands = _OPERATORS[type(sign)], [operand]
            case ast.Call(ast.Name(id=name), operands, []):
                function = _function(name, len(operands))
            case _:
                part = ast.get_source_segment(self._source, node) or self.text
                raise TunerError(f"The formula cannot contain {part[:60]!r}. {_ALLOWED}")
        terms = [self._build(operand, depth + 1) for operand in operands]
        return lambda values: function(*[term(values) for term in terms])


def _function(name: str, given: int) -> Callable[..., Any]:
    if name.lower() not in _FUNCTIONS:
        raise unknown("function", name, _FUNCTIONS)
    function, wanted = _FUNCTIONS[name.lower()]
    if given != wanted if wanted else given < 2:
        raise TunerError(f"{name}() takes {wanted or '2 or more'} argument(s), not {given}.")
    return function


def _too_deep() -> TunerError:
    return TunerError(f"The formula is nested over {MAX_DEPTH} deep. Pass a function.")
