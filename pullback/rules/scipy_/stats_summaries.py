"""Statistics of a sample."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

from ..op import Array
from ..table import defines, discrete
from .common import inexact, unsupported

discrete(stats.rankdata)


class Correlation(NamedTuple):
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
    return Correlation(*_correlation(*_vectors("pearsonr", x, y)))


@defines(stats.linregress)
def linregress(x: Array, y: Array) -> Any:
    x, y = _vectors("linregress", x, y)
    (xx, xy), (_, yy) = np.cov(x, y, bias=True)
    slope, (r, p) = xy / xx, _correlation(x, y)
    error = np.sqrt((1 - r) * (1 + r) * yy / xx / (x.shape[0] - 2)) if x.shape[0] > 2 else np.float64(0)
    return Regression(slope, np.mean(y) - slope * np.mean(x), r, p, error)
