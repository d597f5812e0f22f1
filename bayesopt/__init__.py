"""The mathematics of Bayesian optimisation, on arrays: no names, trials or files.

Everything here maximises, and points live in or near the unit cube. Symbols and shapes:

    n  observations      points   (n, d)    K  prior covariance of the observations, (n, n)
    m  query points      queries  (m, d)    L  its lower Cholesky factor
    d  inputs            values   (n,)      y  the observed values
"""
