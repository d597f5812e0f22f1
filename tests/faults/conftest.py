import warnings

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def strict_caller():
    """Every fault is met for a caller who makes errors of warnings and floating-point events."""
    with warnings.catch_warnings(), np.errstate(all="raise"):
        warnings.simplefilter("error")
        yield
