"""Statistics of a sample."""

import operator
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

from ..op import Array
from ..scalars import to_int
from ..table import defines, discrete
from .common import inexact, unsupported

discrete(stats.rankdata, stats.spearmanr, stats.kendalltau)

_UPPER_QUARTILE = float(special.ndtri(0.75))


class Outcome(NamedTuple):
    statistic: Array
    pvalue: Array


class Regression(NamedTuple):
    slope: Array
    intercept: Array
    rvalue: Array
    pvalue: Array
    stderr: Array


def _count(a: Array, axis: Any) -> Any:
    return a.size if axis is None else a.shape[axis]


@defines(stats.moment)
def central_moment(a: Array, order: int = 1, axis: Any = 0) -> Array:
    a = inexact(a)
    return np.mean((a - np.mean(a, axis=axis, keepdims=True)) ** order, axis=axis)


@defines(stats.skew)
def skew(a: Array, axis: Any = 0, bias: bool = True) -> Array:
    a = inexact(a)
    n, biased = _count(a, axis), central_moment(a, 3, axis) / np.power(central_moment(a, 2, axis), 1.5)
    return biased if bias or n <= 2 else (n * (n - 1)) ** 0.5 / (n - 2) * biased


@defines(stats.kurtosis)
def kurtosis(a: Array, axis: Any = 0, fisher: bool = True, bias: bool = True) -> Array:
    a = inexact(a)
    n, ratio = _count(a, axis), central_moment(a, 4, axis) / central_moment(a, 2, axis) ** 2
    excess = ratio - 3 if bias or n <= 3 else ((n * n - 1) * ratio - 3 * (n - 1) ** 2) / ((n - 2) * (n - 3))
    return excess if fisher else excess + 3


@defines(stats.zscore)
def zscore(a: Array, axis: Any = 0, ddof: int = 0) -> Array:
    a = inexact(a)
    return (a - np.mean(a, axis=axis, keepdims=True)) / np.std(a, axis=axis, ddof=ddof, keepdims=True)


@defines(stats.sem)
def standard_error(a: Array, axis: Any = 0, ddof: int = 1) -> Array:
    a = inexact(a)
    return np.std(a, axis=axis, ddof=ddof) / _count(a, axis) ** 0.5


@defines(stats.gmean)
def geometric_mean(a: Array, axis: Any = 0, *, weights: Array = None) -> Array:
    return np.exp(np.average(np.log(inexact(a)), axis, None if weights is None else inexact(weights)))


@defines(stats.hmean)
def harmonic_mean(a: Array, axis: Any = 0, *, weights: Array = None) -> Array:
    return 1 / np.average(1 / inexact(a), axis, None if weights is None else inexact(weights))


@defines(stats.entropy)
def entropy(pk: Array, qk: Array = None, base: Array = None, axis: int = 0) -> Array:
    weights = [inexact(pk)] if qk is None else [inexact(pk), inexact(qk)]
    shape = np.broadcast_shapes(*(w.shape for w in weights))
    shares = [w / np.sum(np.broadcast_to(w, shape), axis=axis, keepdims=True) for w in weights]
    nats = np.sum((special.entr if qk is None else special.rel_entr)(*shares), axis=axis)
    return nats if base is None else nats / np.log(base)


@defines(stats.boxcox)
def boxcox(x: Array, lmbda: Array) -> Array:
    return special.boxcox(inexact(x), lmbda)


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
    return Outcome(*_correlation(*_vectors("pearsonr", x, y)))


@defines(stats.linregress)
def linregress(x: Array, y: Array) -> Any:
    x, y = _vectors("linregress", x, y)
    (xx, xy), (_, yy) = np.cov(x, y, bias=True)
    slope, (r, p) = xy / xx, _correlation(x, y)
    error = np.sqrt((1 - r) * (1 + r) * yy / xx / (x.shape[0] - 2)) if x.shape[0] > 2 else np.float64(0)
    return Regression(slope, np.mean(y) - slope * np.mean(x), r, p, error)


@defines(stats.variation)
def variation(a: Array, axis: Any = 0, *, ddof: int = 0) -> Array:
    return np.std(inexact(a), axis=axis, ddof=ddof) / np.mean(inexact(a), axis=axis)


def _unit(scale: Any, for_normal_data: float) -> Array:
    return {"normal": for_normal_data}[scale.lower()] if isinstance(scale, str) else scale


@defines(stats.median_abs_deviation)
def median_abs_deviation(x: Array, axis: Any = 0, *, scale: Any = 1.0) -> Array:
    deviations = np.abs(inexact(x) - np.median(inexact(x), axis=axis, keepdims=True))
    return np.median(deviations, axis=axis) / _unit(scale, _UPPER_QUARTILE)


@defines(stats.iqr)
def iqr(x: Array, axis: Any = None, rng: Any = (25, 75), scale: Any = 1.0) -> Array:
    low, high = (np.percentile(inexact(x), level, axis=axis) for level in rng)
    return np.abs(high - low) / _unit(scale, 2 * _UPPER_QUARTILE)


@defines(stats.trim_mean)
def trim_mean(a: Array, proportiontocut: float, axis: Any = 0) -> Array:
    ordered = np.sort(inexact(a), axis=axis)
    ordered = np.moveaxis(ordered, axis or 0, 0)
    cut = operator.index(to_int(proportiontocut * ordered.shape[0]))
    if 2 * cut > ordered.shape[0]:
        raise ValueError("Proportion too big.")
    return np.mean(ordered[cut : ordered.shape[0] - cut], axis=0)


def _t_test(difference: Array, variance: Array, freedom: Array, alternative: str) -> Outcome:
    t = difference / np.sqrt(variance)
    tail, sides = {"less": (t, 1), "greater": (-t, 1), "two-sided": (-np.abs(t), 2)}[alternative]
    return Outcome(t, sides * special.stdtr(freedom, tail))


@defines(stats.ttest_1samp)
def ttest_1samp(a: Array, popmean: Array, axis: Any = 0, *, alternative: str = "two-sided") -> Outcome:
    a = inexact(a) - inexact(popmean)
    n = _count(a, axis)
    return _t_test(np.mean(a, axis=axis), np.var(a, axis=axis, ddof=1) / n, n - 1, alternative)


defines(stats.ttest_rel)(
    lambda a, b, axis=0, *, alternative="two-sided": ttest_1samp(a, b, axis, alternative=alternative)
)


@defines(stats.ttest_ind)
def ttest_ind(a: Array, b: Array, *, axis: Any = 0, equal_var: bool = True, alternative: str = "two-sided") -> Outcome:
    a, b = inexact(a), inexact(b)
    (m, u), (n, v) = ((_count(x, axis), np.var(x, axis=axis, ddof=1)) for x in (a, b))
    if equal_var:
        variance, freedom = ((m - 1) * u + (n - 1) * v) / (m + n - 2) * (1 / m + 1 / n), m + n - 2
    else:
        variance = u / m + v / n
        freedom = variance**2 / ((u / m) ** 2 / (m - 1) + (v / n) ** 2 / (n - 1))
    return _t_test(np.mean(a, axis=axis) - np.mean(b, axis=axis), variance, freedom, alternative)
