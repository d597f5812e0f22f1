"""Where trials fail, as one more constraint."""

import numpy as np

from bayesopt.acquisition import Constraint
from bayesopt.arrays import Array, Mask
from bayesopt.fitting import fit
from bayesopt.gp import Constant, Data, Frame, Framed, Prior, Stationary, White
from bayesopt.gp.nuisance import lacks_error
from bayesopt.gp.spatial import CENTRED
from tuners.core.history import History, Table


def failed_rows(history: History, table: Table) -> Mask:
    ids = table.trials.tolist()
    return np.array([i != 0 and history.trial(i).state == "failed" for i in ids], dtype=bool)


def success(points: Array, failed: Mask, frame: Frame = CENTRED) -> Constraint | None:
    """A regression on labels of +1 and -1, which holds where it is above 0. None if none failed."""
    if not failed.any():
        return None
    dims = points.shape[1]
    effect = Stationary(np.full(dims, 0.2 * dims**0.5), 0.7).scaled(1.0, 0.5) + Constant()
    prior = Prior(Framed(effect, frame), White(lacks_error).scaled(0.01, 2.0))
    return Constraint(
        fit(Data.of(points, np.where(failed, -1.0, 1.0)), prior, evaluations=10).gp, 0
    )
