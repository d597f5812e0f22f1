"""What is known without any reading: a control's difference from itself is exactly 0."""

import numpy as np

from bayesopt.gp import Data
from tuners.core.history import History


def anchor_of(history: History) -> Data:
    """A row for each control that the study has had, the present one last."""
    space = history.space
    points = [space.encode(control) for control in history.controls if control]
    launch = np.arange(len(points), dtype=float)[::-1]
    return Data.of(np.reshape(points, (len(points), space.dims)), 0 * launch, 0, launch=launch)
