"""Negative log marginal likelihood of Gaussian process regression with one length scale per input."""

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve
from scipy.spatial.distance import cdist


def make_kernel(variance, lengths):
    def kernel(A, B):
        return variance * np.exp(-0.5 * cdist(A / lengths, B / lengths, "sqeuclidean"))

    return kernel


def objective(p, X, y, jitter=1e-8):
    variance, noise, *lengths = np.exp(p)
    K = make_kernel(variance, np.array(lengths))(X, X)
    K[np.diag_indices_from(K)] += noise + jitter
    try:
        factor = cho_factor(K, lower=True, check_finite=False)
    except LinAlgError:
        return np.inf

    ones = np.ones_like(y)
    w = cho_solve(factor, ones)
    resid = y - (w @ y) / w.sum()
    logdet = 2 * np.log(factor[0].diagonal()).sum()
    return 0.5 * (resid @ cho_solve(factor, resid) + logdet + len(y) * np.log(2 * np.pi))


def inputs(rng):
    X = rng.uniform(-2, 2, (50, 3))
    y = 1.5 + np.sin(2 * X[:, 0]) + 0.3 * X[:, 1] ** 2 + 0.1 * rng.standard_normal(50)
    return np.log([1.2, 0.05, 0.8, 1.5, 3.0]), X, y
