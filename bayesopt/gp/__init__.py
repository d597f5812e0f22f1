"""Gaussian processes, after Rasmussen and Williams, Gaussian Processes for Machine Learning (2006).

A `Prior` is built from terms, and a `GP` is a prior conditioned on `Data`.
"""

from bayesopt.gp.additive import Additive
from bayesopt.gp.data import Counts, Data, Inputs, column
from bayesopt.gp.nuisance import Brownian, Linear, Same, White
from bayesopt.gp.process import GP, Prior, cholesky
from bayesopt.gp.spatial import Along, Cells, Frame, Framed, Identical, Quadratic, Stationary
from bayesopt.gp.terms import Constant, Term

__all__ = [
    "GP",
    "Additive",
    "Along",
    "Brownian",
    "Cells",
    "Constant",
    "Counts",
    "Data",
    "Frame",
    "Framed",
    "Identical",
    "Inputs",
    "Linear",
    "Prior",
    "Quadratic",
    "Same",
    "Stationary",
    "Term",
    "White",
    "cholesky",
    "column",
]
