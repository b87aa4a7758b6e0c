"""Correlation, regression and t-tests, with their p-values."""

from typing import Any, NamedTuple

import numpy as np

from ..op import Array
from ..table import defines, discrete
from .common import inexact, option, unsupported
from .library import special, stats
from .stats_summaries import count_along

discrete(stats.spearmanr, stats.kendalltau)


class _Outcome(NamedTuple):
    statistic: Array
    pvalue: Array


class _Line(NamedTuple):
    slope: Array
    intercept: Array
    rvalue: Array
    pvalue: Array
    stderr: Array


# As in SciPy, a result has attributes besides those that it unpacks to.
class Correlation(_Outcome):
    correlation = property(lambda self: self.statistic)


class TTest(_Outcome):
    df: Array


class Regression(_Line):
    intercept_stderr: Array


def _correlation(x: Array, y: Array) -> tuple[Array, Array]:
    """Pearson's coefficient of two vectors, and its two-sided p-value."""
    r, freedom = np.corrcoef(x, y)[0, 1], x.shape[0] - 2
    return r, 2 * special.betaincc(freedom / 2, freedom / 2, (1 + np.abs(r)) / 2) if freedom else np.float64(1)


def _vectors(name: str, *samples: Array) -> list[Array]:
    vectors = [*map(inexact, samples)]
    if any(vector.ndim != 1 for vector in vectors):
        raise unsupported(f"stats.{name}", "on several samples at once", "Pass one pair of vectors at a time.")
    return vectors


@defines(stats.pearsonr)
def pearsonr(x: Array, y: Array) -> Any:
    return Correlation(*_correlation(*_vectors("pearsonr", x, y)))


@defines(stats.linregress)
def linregress(x: Array, y: Array) -> Any:
    x, y = _vectors("linregress", x, y)
    (xx, xy), (_, yy) = np.cov(x, y, bias=True)
    slope, (r, p) = xy / xx, _correlation(x, y)
    error = np.sqrt((1 - r) * (1 + r) * yy / xx / (x.shape[0] - 2)) if x.shape[0] > 2 else np.float64(0)
    result = Regression(slope, np.mean(y) - slope * np.mean(x), r, p, error)
    result.intercept_stderr = error * np.sqrt(np.mean(x * x))
    return result


def _t_test(difference: Array, variance: Array, freedom: Array, alternative: str) -> TTest:
    t = difference / np.sqrt(variance)
    tail, sides = option("alternative", alternative, {"less": (t, 1), "greater": (-t, 1), "two-sided": (-np.abs(t), 2)})
    result = TTest(t, sides * special.stdtr(freedom, tail))
    result.df = np.broadcast_to(freedom, np.shape(t))[()]
    return result


def _paired_test(differences: Array, axis: Any, alternative: str) -> TTest:
    n = count_along(differences, axis)
    return _t_test(np.mean(differences, axis=axis), np.var(differences, axis=axis, ddof=1) / n, n - 1, alternative)


@defines(stats.ttest_1samp)
def ttest_1samp(a: Array, popmean: Array, axis: Any = 0, *, alternative: str = "two-sided") -> TTest:
    a, popmean = inexact(a), inexact(popmean)
    if count_along(np.reshape(popmean, (1,) * (a.ndim - popmean.ndim) + popmean.shape), axis) != 1:
        raise ValueError("`popmean.shape[axis]` must equal 1.")
    return _paired_test(a - popmean, axis, alternative)


@defines(stats.ttest_rel)
def ttest_rel(a: Array, b: Array, axis: Any = 0, *, alternative: str = "two-sided") -> TTest:
    return _paired_test(inexact(a) - inexact(b), axis, alternative)


@defines(stats.ttest_ind)
def ttest_ind(a: Array, b: Array, *, axis: Any = 0, equal_var: bool = True, alternative: str = "two-sided") -> TTest:
    a, b = inexact(a), inexact(b)
    (m, u), (n, v) = ((count_along(x, axis), np.var(x, axis=axis)) for x in (a, b))
    if equal_var:
        variance, freedom = (m * u + n * v) / (m + n - 2) * (1 / m + 1 / n), m + n - 2
    else:
        u, v = u / (m - 1), v / (n - 1)
        variance, freedom = u + v, (u + v) ** 2 / (u * u / (m - 1) + v * v / (n - 1))
    return _t_test(np.mean(a, axis=axis) - np.mean(b, axis=axis), variance, freedom, alternative)
