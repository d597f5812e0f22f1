"""Does the function vary at all?

A GP fitted to pure noise still has a highest point, and calls it a win. The Bayes factor against
"f is constant" is a martingale when that is true, however the points were chosen. So the chance
that it ever reaches b, looking after every round, is at most 1 / b.
"""

import numpy as np
from scipy.linalg import null_space
from scipy.special import logsumexp

from bayesopt.arrays import Array
from bayesopt.gp import Data
from bayesopt.gp.kernels import Kernel

SIGNALS = np.geomspace(0.3, 3e3, 17)  # the variance of f over that of the noise, all equally likely
INFLATIONS = np.geomspace(1, 1e4, 41)  # the true noise variance over the stated one
# Errors are often understated by half or so, and seldom tenfold.
INFLATION_PRIOR = np.exp(-(np.log(INFLATIONS) ** 2) / 2) + INFLATIONS**-2.0 / 4
LENGTHSCALES = (0.15, 0.6)  # times sqrt(d)


def log_bayes_factor(data: Data) -> float:
    """log p(y | f varies) - log p(y | f is constant), with offsets and noise integrated out.

    On contrasts within rounds, in units of the errors, and along the kernel's eigenvectors, the
    values are independent: z_i ~ N(0, inflation * (1 + signal * eigenvalue_i)).
    """
    data = data[data.variances != 0]
    known = ~np.isnan(data.variances)
    typical = np.median(data.variances[known]) if known.any() else 1.0
    precision = np.where(known, typical / data.variances, 1.0) ** 0.5
    members = data.rounds == np.unique(data.rounds)[:, None]
    contrasts = null_space(members * precision).T * precision
    if not contrasts.size:
        return 0.0
    size, dims = len(contrasts), data.points.shape[1]

    def log_likelihood(squares: Array, variances: Array) -> float:
        """Averaged over the rows of `variances` and over the noise."""
        total, log_det = (squares / variances).sum(axis=1), np.log(variances).sum(axis=1)
        if known.all():
            fit = total[:, None] / (typical * INFLATIONS) + size * np.log(INFLATIONS)
            each = logsumexp(-fit / 2, b=INFLATION_PRIOR, axis=1)
        else:  # no scale is known: the usual 1 / variance prior
            each = -size / 2 * np.log(total + 1e-12)
        return float(logsumexp(each - log_det / 2, b=1 / len(variances)))

    varies = []
    for lengthscale in LENGTHSCALES:
        kernel = Kernel(np.full(dims, lengthscale * dims**0.5))
        covariance = contrasts @ kernel(data.points, data.points) @ contrasts.T
        eigenvalues, vectors = np.linalg.eigh(covariance)
        squares = (vectors.T @ (contrasts @ data.values)) ** 2
        varies.append(log_likelihood(squares, 1 + SIGNALS[:, None] * np.abs(eigenvalues)))
    constant = log_likelihood(squares, np.ones((1, size)))
    return float(logsumexp(varies, b=1 / len(varies))) - constant
