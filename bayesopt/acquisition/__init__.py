"""Rules that choose where to look next, given a GP for the objective and one per constraint."""

from bayesopt.acquisition.scores import (
    Acquisition,
    Constraint,
    Problem,
    expected_improvement,
    upper_confidence_bound,
)

__all__ = ["Acquisition", "Constraint", "Problem", "expected_improvement", "upper_confidence_bound"]
