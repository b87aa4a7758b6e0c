"""Zero-inflated negative binomial regression of claim counts with exposure and case weights."""

import numpy as np
from scipy.special import expit, gammaln, xlog1py, xlogy


def nb_logpmf(y, mu, size):
    prob = mu / (mu + size)
    return gammaln(y + size) - gammaln(size) - gammaln(y + 1) + xlogy(y, prob) + xlog1py(size, -prob)


def objective(p, X, y, exposure, weights=None):
    k = X.shape[1]
    beta, (logit_zero, log_size) = p[:k], p[k:]
    mu = exposure * np.exp(np.clip(X.dot(beta), -30, 30))
    zero = expit(logit_zero)

    ll = np.log1p(-zero) + nb_logpmf(y, mu, np.exp(log_size))
    ll = np.where(y == 0, np.logaddexp(np.log(zero), ll), ll)
    if not np.isfinite(ll).all():
        return 1e10
    return -np.average(ll, weights=weights)


def inputs(rng):
    n = 250
    X = np.column_stack([np.ones(n), rng.standard_normal((n, 3))])
    exposure = rng.uniform(0.2, 2.0, n)
    mu = exposure * np.exp(X @ [0.6, 0.4, -0.3, 0.0])
    y = rng.negative_binomial(2, 2 / (2 + mu)) * (rng.random(n) > 0.2)
    return rng.normal(0, 0.3, 6), X, y, exposure, rng.integers(1, 4, n)
