"""Gaussian processes (Rasmussen and Williams, Gaussian Processes for Machine Learning, 2006)."""

from bayesopt.gp.process import GP, Counts, Data, Noise, cholesky

__all__ = ["GP", "Counts", "Data", "Noise", "cholesky"]
