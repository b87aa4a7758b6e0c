"""The discrete distributions, by their names in scipy.stats. A count has no derivative, so `np.floor` takes it."""

import numpy as np
from scipy.special import betainc, betaincc, betaln, gammainc, gammaincc, gammaln, xlog1py, xlogy

from ..op import Array
from .special_incomplete import beta_density, gamma_density
from .stats_tails import Family, from_both, from_logs, log_complement


def log_choose(n: Array, k: Array) -> Array:
    return -np.log1p(n) - betaln(n - k + 1, k + 1)


def _is_probability(p: Array) -> Array:
    return (p >= 0) & (p <= 1)


def _is_count(n: Array) -> Array:
    return (n >= 0) & (np.floor(n) == n)


def _beta_binomial_log_mass(k: Array, n: Array, a: Array, b: Array) -> Array:
    n = np.floor(n)
    return log_choose(n, k) + betaln(k + a, n - k + b) - betaln(a, b)


DISCRETE: dict[str, Family] = {
    "poisson": Family(
        lambda k, mu: xlogy(k, mu) - gammaln(k + 1) - mu,
        from_both(lambda k, mu: gammaincc(k + 1, mu), lambda k, mu: gammainc(k + 1, mu)),
        mean=lambda mu: mu,
        var=lambda mu: mu,
        valid=lambda mu: mu >= 0,
        mass=lambda k, mu: gamma_density(k + 1, mu),
    ),
    "bernoulli": Family(
        lambda k, p: xlogy(k, p) + xlog1py(1 - k, -p),
        from_both(lambda k, p: 1 - p + k, lambda k, p: p - k),  # k is 0, or NaN
        (0, 1),
        lambda p: p,
        lambda p: p * (1 - p),
        valid=_is_probability,
        mass=lambda k, p: k * p + (1 - k) * (1 - p),
    ),
    "binom": Family(
        lambda k, n, p: log_choose(np.floor(n), k) + xlogy(k, p) + xlog1py(np.floor(n) - k, -p),
        from_both(
            lambda k, n, p: betaincc(k + 1, np.floor(n) - k, p), lambda k, n, p: betainc(k + 1, np.floor(n) - k, p)
        ),
        lambda n, p: (0, n),
        lambda n, p: np.floor(n) * p,
        lambda n, p: np.floor(n) * p * (1 - p),
        valid=lambda n, p: _is_count(n) & _is_probability(p),
        mass=lambda k, n, p: beta_density(k + 1, np.floor(n) - k + 1, p) / (np.floor(n) + 1),
    ),
    "nbinom": Family(
        lambda k, n, p: -betaln(n, k + 1) - np.log(n + k) + n * np.log(p) + xlog1py(k, -p),
        from_both(lambda k, n, p: betainc(n, k + 1, p), lambda k, n, p: betaincc(n, k + 1, p)),
        mean=lambda n, p: n * (1 - p) / p,
        var=lambda n, p: n * (1 - p) / (p * p),
        valid=lambda n, p: (n > 0) & (p > 0) & (p <= 1),
        mass=lambda k, n, p: beta_density(n, k + 1, p) * p / (n + k),
    ),
    "geom": Family(
        lambda k, p: xlog1py(k - 1, -p) + np.log(p),
        from_logs(lambda k, p: log_complement(k * np.log1p(-p)), lambda k, p: k * np.log1p(-p)),
        (1, np.inf),
        lambda p: 1 / p,
        lambda p: (1 - p) / (p * p),
        valid=lambda p: (p > 0) & (p <= 1),
        mass=lambda k, p: p * np.power(1 - p, k - 1),
    ),
    "betabinom": Family(
        _beta_binomial_log_mass,
        None,
        lambda n, a, b: (0, n),
        lambda n, a, b: np.floor(n) * a / (a + b),
        valid=lambda n, a, b: _is_count(n) & (a > 0) & (b > 0),
    ),
    "logser": Family(
        lambda k, p: k * np.log(p) - np.log(-k * np.log1p(-p)), None, (1, np.inf), valid=lambda p: (p > 0) & (p < 1)
    ),
}
