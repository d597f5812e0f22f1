"""A covariance as an expression: immutable terms that add, multiply and scale.

    effect = Stationary(np.full(3, 0.5), spread=1.0).scaled(1.0, spread=2.0) + Constant()
    nuisance = White(stated) + Same(column("round")).scaled(100.0)

A hyperparameter has a log-normal prior, whose median is the value that its term was built with.
Its `spread` is the standard deviation of its logarithm, and 0 fixes it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from bayesopt.arrays import Array
from bayesopt.gp.data import Inputs

Matrix: TypeAlias = Any  # an array, or a number that stands for an array full of it
# From weights w, (m, n), to sum_j w_ij dk(a_i, b_j) / da_i, (m, d).
PointGradient: TypeAlias = Callable[[Array], Matrix]
# From weights w, (n, n), to sum_ij w_ij dK_ij / dlog(value), for each hyperparameter.
ValueGradient: TypeAlias = Callable[[Array], list[float]]
# From the hyperparameters' values, taken in order, to K on fixed inputs and its gradient.
Gram: TypeAlias = Callable[[Iterator[float]], tuple[Matrix, ValueGradient]]


class Hyperparameter(NamedTuple):
    value: float
    spread: float
    start: float  # where a fit begins


def no_gradient(_: Array) -> float:
    return 0.0


class Term(ABC):
    """A covariance function. One with no hyperparameters needs only the first two methods."""

    @abstractmethod
    def between(self, a: Inputs, b: Inputs) -> tuple[Matrix, PointGradient]:
        """k(a_i, b_j) for every pair, and its gradient in the points of `a`."""

    @abstractmethod
    def diagonal(self, a: Inputs) -> tuple[Matrix, Matrix]:
        """k(a_i, a_i), and its gradient in the points."""

    def noise(self, a: Inputs) -> Matrix:
        """The part of the diagonal that a row shares with no other."""
        return 0.0

    def hyperparameters(self) -> list[Hyperparameter]:
        return []

    def with_values(self, values: Iterator[float]) -> "Term":
        """This term with its hyperparameters set to the next of `values`."""
        return self

    def gram(self, inputs: Inputs) -> Gram:
        """For a fit, which evaluates it many times: whatever is fixed is computed once."""
        matrix = self.between(inputs, inputs)[0]
        return lambda _: (matrix, lambda _: [])

    def scaled(self, variance: float, spread: float = 0.0, start: float | None = None) -> "Term":
        return Scaled(self, Hyperparameter(variance, spread, start or variance))

    def __add__(self, other: "Term") -> "Term":
        return Sum((*self.terms, other) if isinstance(self, Sum) else (self, other))

    def __mul__(self, other: "Term") -> "Term":
        return Product(self, other)


@dataclass(frozen=True)
class Constant(Term):
    """k = 1: an unknown level."""

    def between(self, a: Inputs, b: Inputs) -> tuple[Matrix, PointGradient]:
        return 1.0, no_gradient

    def diagonal(self, a: Inputs) -> tuple[Matrix, Matrix]:
        return 1.0, 0.0


@dataclass(frozen=True)
class Scaled(Term):
    """k = variance * term."""

    term: Term
    variance: Hyperparameter

    def between(self, a: Inputs, b: Inputs) -> tuple[Matrix, PointGradient]:
        (matrix, gradient), variance = self.term.between(a, b), self.variance.value
        return variance * matrix, lambda weights: variance * gradient(weights)

    def diagonal(self, a: Inputs) -> tuple[Matrix, Matrix]:
        values, gradient = self.term.diagonal(a)
        return self.variance.value * values, self.variance.value * gradient

    def noise(self, a: Inputs) -> Matrix:
        return self.variance.value * self.term.noise(a)

    def hyperparameters(self) -> list[Hyperparameter]:
        return [self.variance] * bool(self.variance.spread) + self.term.hyperparameters()

    def with_values(self, values: Iterator[float]) -> Term:
        variance = self.variance
        if variance.spread:
            variance = variance._replace(value=next(values))
        return Scaled(self.term.with_values(values), variance)

    def gram(self, inputs: Inputs) -> Gram:
        if not self.hyperparameters():
            return super().gram(inputs)
        inner, free = self.term.gram(inputs), bool(self.variance.spread)

        def gram(values: Iterator[float]) -> tuple[Matrix, ValueGradient]:
            variance = next(values) if free else self.variance.value
            matrix, gradient = inner(values)

            def scaled_gradient(weights: Array) -> list[float]:
                own = np.vdot(weights, matrix) if np.ndim(matrix) else matrix * weights.sum()
                return [variance * each for each in [own] * free + gradient(weights)]

            return variance * matrix, scaled_gradient

        return gram


@dataclass(frozen=True)
class Sum(Term):
    """k = the sum of the terms: independent causes add up."""

    terms: tuple[Term, ...]

    def between(self, a: Inputs, b: Inputs) -> tuple[Matrix, PointGradient]:
        matrices, gradients = zip(*[term.between(a, b) for term in self.terms], strict=True)
        return _total(matrices), lambda weights: _total([each(weights) for each in gradients])

    def diagonal(self, a: Inputs) -> tuple[Matrix, Matrix]:
        values, gradients = zip(*[term.diagonal(a) for term in self.terms], strict=True)
        return _total(values), _total(gradients)

    def noise(self, a: Inputs) -> Matrix:
        return _total([term.noise(a) for term in self.terms])

    def hyperparameters(self) -> list[Hyperparameter]:
        return [each for term in self.terms for each in term.hyperparameters()]

    def with_values(self, values: Iterator[float]) -> Term:
        return Sum(tuple(term.with_values(values) for term in self.terms))

    def gram(self, inputs: Inputs) -> Gram:
        parts = [term.gram(inputs) for term in self.terms]

        def gram(values: Iterator[float]) -> tuple[Matrix, ValueGradient]:
            matrices, gradients = zip(*[part(values) for part in parts], strict=True)
            return _total(matrices), lambda w: [x for each in gradients for x in each(w)]

        return gram


@dataclass(frozen=True)
class Product(Term):
    """k = left * right: one cause whose size depends on another."""

    left: Term
    right: Term

    def between(self, a: Inputs, b: Inputs) -> tuple[Matrix, PointGradient]:
        (left, by_left), (right, by_right) = self.left.between(a, b), self.right.between(a, b)
        return left * right, lambda weights: by_left(weights * right) + by_right(weights * left)

    def diagonal(self, a: Inputs) -> tuple[Matrix, Matrix]:
        (left, by_left), (right, by_right) = self.left.diagonal(a), self.right.diagonal(a)
        gradient = by_left * np.expand_dims(right, -1) + by_right * np.expand_dims(left, -1)
        return left * right, gradient

    def noise(self, a: Inputs) -> Matrix:
        left, right = self.left.diagonal(a)[0], self.right.diagonal(a)[0]
        return left * right - (left - self.left.noise(a)) * (right - self.right.noise(a))

    def hyperparameters(self) -> list[Hyperparameter]:
        return self.left.hyperparameters() + self.right.hyperparameters()

    def with_values(self, values: Iterator[float]) -> Term:
        left = self.left.with_values(values)
        return replace(self, left=left, right=self.right.with_values(values))

    def gram(self, inputs: Inputs) -> Gram:
        if not self.hyperparameters():
            return super().gram(inputs)
        parts = self.left.gram(inputs), self.right.gram(inputs)

        def gram(values: Iterator[float]) -> tuple[Matrix, ValueGradient]:
            (left, by_left), (right, by_right) = (part(values) for part in parts)
            return left * right, lambda w: by_left(w * right) + by_right(w * left)

        return gram


def _total(parts: Any) -> Matrix:
    return sum(parts[1:], parts[0])  # `sum` alone would begin with a pass that adds 0
