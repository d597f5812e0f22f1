"""Synthetic problems with known minima, in shifted and noisy forms.

branin = function("branin").shifted(seed=3)
study = Study(**branin.definition)
study.optimize(branin.measure, n_trials=30)
branin.regret(study.recommend().params)
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.random import Generator

from bayesopt.arrays import Array
from tuners.benchmarks import formulas
from tuners.checking import finite, whole
from tuners.errors import TunerError, unknown
from tuners.space import Params
from tuners.space.parameters import Float

Formula: TypeAlias = Callable[[Array], Array]

SHIFT = 0.25  # of each range, at most
NOISE = 0.1  # of the median gap to the minimum
ROUNDING = 1e-6  # of the median gap: how far the value at a rounded argmin may miss the minimum
MOST_DIMS = 1000


@dataclass(frozen=True)
class Function:
    """A test function to minimise.

    Args:
        name: What tables and pictures call it.
        formula: From a NumPy array to the value.
        bounds: The low and the high end of each coordinate.
        argmin: The best point. If it is not known, the function is never shifted, and `compare`
            measures regret from the least value that any of its runs found.
        margin: From the same array to a number that must be at least 0.
        noise: The standard error of a reading.
    """

    name: str
    formula: Formula
    bounds: Sequence[tuple[float, float]]
    argmin: Sequence[float] | None = None
    margin: Formula | None = None
    noise: float = 0.0

    def __post_init__(self) -> None:
        if self.argmin is not None and len(self.bounds) != len(self.argmin):
            raise TunerError(f"{self.name}: give one pair of bounds for each value of argmin.")

    @property
    def space(self) -> dict[str, Float]:
        """A `Float` for each coordinate."""
        return {f"x{index}": Float(*ends) for index, ends in enumerate(self.bounds, 1)}

    @property
    def definition(self) -> dict[str, Any]:
        """For `Study(**function.definition)`."""
        guardrails = ["margin >= 0"] if self.margin else []
        return {"space": self.space, "minimize": "value", "guardrails": guardrails}

    @cached_property
    def minimum(self) -> float:
        """The value at `argmin`. Without one it is 0, so a regret is the value itself."""
        return 0.0 if self.argmin is None else float(self.formula(np.array(self.argmin)))

    def measure(self, params: Params, rng: Generator | None = None) -> dict[str, Any]:
        """A result to tell.

        Args:
            params: A trial's parameters.
            rng: Makes a noisy result repeatable.
        """
        point = self._point(params)
        value = float(self.formula(point))
        readings: dict[str, Any] = {"value": value}
        if self.noise:
            readings["value"] = np.random.default_rng(rng).normal(value, self.noise), self.noise
        return readings | ({"margin": float(self.margin(point))} if self.margin else {})

    def regret(self, params: Params) -> float:
        """The true gap to the minimum. Breaking the constraint costs the box's largest gap.

        A point that beats `argmin` is an error, since every regret would then be wrong.

        Args:
            params: A trial's parameters.
        """
        point = self._point(params)
        if self.margin and self.margin(point) < 0:
            return float(self._gaps.max())
        value = float(self.formula(point))
        if self.argmin is None:
            return value
        gap = value - self.minimum
        if gap < 0 and -gap > ROUNDING * np.median(np.abs(self._gaps[np.isfinite(self._gaps)])):
            raise TunerError(
                f"argmin is not the minimum of {self.name}: it gives {self.minimum:.9g}, but "
                f"{value:.9g} was found. Correct argmin, or give it more digits."
            )
        return max(0.0, gap)

    def noisy(self, error: float | None = None) -> Self:
        """The same function, with noise on each reading.

        Args:
            error: The standard error. By default it is a tenth of the box's median gap.
        """
        if error is None:
            floor = self._gaps.min() if self.argmin is None else 0.0
            error = NOISE * float(np.median(self._gaps) - floor)
        return replace(self, name=f"{self.name}-noisy", noise=finite(error, "error", 0))

    def shifted(self, seed: int) -> Self:
        """Moved at random within its box, so that no method gains by favouring the centre.

        What slides in from outside is the box's mirror image, so the minimum keeps its value.

        Args:
            seed: Decides the move.
        """
        if self.argmin is None:
            return self
        low, high = np.transpose(self.bounds)
        width, argmin = high - low, np.array(self.argmin)
        reach = np.clip([argmin - SHIFT * width, argmin + SHIFT * width], low, high)
        moved = np.random.default_rng([whole(seed, "seed", 0), 1]).uniform(*reach)

        def shift(formula: Formula) -> Formula:
            return lambda x: formula(high - np.abs(width - np.abs(x - moved + argmin - low)))

        margin = shift(self.margin) if self.margin else None
        return replace(self, formula=shift(self.formula), argmin=moved.tolist(), margin=margin)

    @cached_property
    def _gaps(self) -> Array:
        low, high = np.transpose(self.bounds)
        points = np.random.default_rng(0).uniform(low, high, (1000, len(low)))
        return np.array([self.formula(point) for point in points]) - self.minimum

    def _point(self, params: Params) -> Array:
        return np.array([params[f"x{index + 1}"] for index in range(len(self.bounds))], dtype=float)


_HARTMANN6_ARGMIN = (0.20168951, 0.15001069, 0.47687397, 0.27533243, 0.31165162, 0.65730053)
_FIXED = (
    Function("forrester", formulas.forrester, [(0, 1)], [0.75724876]),
    Function("branin", formulas.branin, [(-5, 10), (0, 15)], [np.pi, 2.275]),
    Function("hartmann3", formulas.hartmann, [(0, 1)] * 3, [0.11458888, 0.55564889, 0.85254698]),
    Function("hartmann6", formulas.hartmann, [(0, 1)] * 6, _HARTMANN6_ARGMIN),
    Function(
        "gramacy", formulas.gramacy, [(0, 1)] * 2, [0.1951227, 0.4046654], formulas.gramacy_margin
    ),
)
_SCALABLE = (
    Function("rosenbrock", formulas.rosenbrock, [(-2.048, 2.048)] * 5, [1] * 5),
    Function("ackley", formulas.ackley, [(-32.768, 32.768)] * 5, [0] * 5),
    Function("rastrigin", formulas.rastrigin, [(-5.12, 5.12)] * 5, [0] * 5),
    Function("levy", formulas.levy, [(-10, 10)] * 5, [1] * 5),
)
FUNCTIONS = {each.name: each for each in (*_FIXED, *_SCALABLE)}


def function(name: str) -> Function:
    """A built-in test function.

    Args:
        name: One in `FUNCTIONS`, then optionally its dimensions and noise: "ackley-10-noisy".
    """
    parts = re.fullmatch(r"(\w+)(?:-([0-9]{1,9}))?(-noisy)?", str(name).strip().lower())
    if not parts or parts[1] not in FUNCTIONS:
        raise unknown("function", name, FUNCTIONS)
    found = FUNCTIONS[parts[1]]
    if parts[2] and found not in _SCALABLE:
        scalable = ", ".join(each.name for each in _SCALABLE)
        raise TunerError(f"{found.name} has a fixed size; only {scalable} take dimensions.")
    if parts[2] and found.argmin:
        least = 2 if found.formula is formulas.rosenbrock else 1
        dims = whole(int(parts[2]), f"The dimensions of {found.name}", least, MOST_DIMS)
        bounds, argmin = [found.bounds[0]] * dims, [found.argmin[0]] * dims
        found = replace(found, name=f"{found.name}-{dims}", bounds=bounds, argmin=argmin)
    return found.noisy() if parts[3] else found
