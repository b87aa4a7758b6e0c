"""Heteroskedastic ordered probit for survey ratings, with increasing cut points."""

import numpy as np
from scipy.stats import norm


def cutpoints(raw):
    steps = raw.copy()
    steps[1:] = np.exp(steps[1:])
    return np.concatenate(([-np.inf], steps.cumsum(), [np.inf]))


def objective(p, X, z, rating):
    beta, delta, raw = p
    cuts = cutpoints(raw)
    index = X @ beta
    scale = np.exp(delta * z)
    upper = norm.cdf((cuts[rating + 1] - index) / scale)
    lower = norm.cdf((cuts[rating] - index) / scale)
    return -np.log(np.maximum(upper - lower, 1e-300)).sum()


def inputs(rng):
    n = 200
    X = rng.standard_normal((n, 3))
    z = rng.integers(0, 2, n)
    latent = X @ np.array([0.8, -0.5, 0.2]) + np.exp(0.3 * z) * rng.standard_normal(n)
    rating = np.digitize(latent, [-1.2, -0.3, 0.4, 1.3])
    p = (rng.normal(0, 0.3, 3), 0.15, np.array([-1.0, -0.2, -0.4, -0.1]))
    return p, X, z, rating
