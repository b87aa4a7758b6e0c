"""Statistics of a sample."""

import math
import operator
from statistics import NormalDist
from typing import Any

import numpy as np

from ..op import Array
from ..reductions import axes_of
from ..scalars import to_int
from ..table import defines, discrete
from .common import inexact, option
from .library import special, stats

discrete(stats.rankdata)

_UPPER_QUARTILE = NormalDist().inv_cdf(0.75)


def count_along(a: Array, axis: Any) -> Any:
    return math.prod(a.shape[i] for i in axes_of(a, axis))


@defines(stats.moment)
def central_moment(a: Array, order: Any = 1, axis: Any = 0) -> Array:
    if np.ndim(order):
        return np.stack([central_moment(a, each, axis) for each in order])
    a = inexact(a)
    return np.mean((a - np.mean(a, axis=axis, keepdims=True)) ** order, axis=axis)


@defines(stats.skew)
def skew(a: Array, axis: Any = 0, bias: bool = True) -> Array:
    a = inexact(a)
    n, biased = count_along(a, axis), central_moment(a, 3, axis) / np.power(central_moment(a, 2, axis), 1.5)
    return biased if bias or n <= 2 else (n * (n - 1)) ** 0.5 / (n - 2) * biased


@defines(stats.kurtosis)
def kurtosis(a: Array, axis: Any = 0, fisher: bool = True, bias: bool = True) -> Array:
    a = inexact(a)
    n, ratio = count_along(a, axis), central_moment(a, 4, axis) / central_moment(a, 2, axis) ** 2
    excess = ratio - 3 if bias or n <= 3 else ((n * n - 1) * ratio - 3 * (n - 1) ** 2) / ((n - 2) * (n - 3))
    return excess if fisher else excess + 3


@defines(stats.zscore)
def zscore(a: Array, axis: Any = 0, ddof: int = 0) -> Array:
    a = inexact(a)
    return (a - np.mean(a, axis=axis, keepdims=True)) / np.std(a, axis=axis, ddof=ddof, keepdims=True)


@defines(stats.sem)
def standard_error(a: Array, axis: Any = 0, ddof: int = 1) -> Array:
    a = inexact(a)
    return np.std(a, axis=axis, ddof=ddof) / count_along(a, axis) ** 0.5


def _average(values: Array, axis: Any, weights: Array) -> Array:
    """Unlike NumPy, SciPy broadcasts the weights."""
    if weights is None:
        return np.mean(values, axis=axis)
    values, weights = np.broadcast_arrays(values, inexact(weights))
    return np.sum(values * weights, axis=axis) / np.sum(weights, axis=axis)


@defines(stats.gmean)
def geometric_mean(a: Array, axis: Any = 0, *, weights: Array = None) -> Array:
    return np.exp(_average(np.log(inexact(a)), axis, weights))


@defines(stats.hmean)
def harmonic_mean(a: Array, axis: Any = 0, *, weights: Array = None) -> Array:
    a = inexact(a)
    return 1 / _average(np.where(a < 0, np.nan, 1 / a), axis, weights)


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


@defines(stats.variation)
def variation(a: Array, axis: Any = 0, *, ddof: int = 0) -> Array:
    return np.std(inexact(a), axis=axis, ddof=ddof) / np.mean(inexact(a), axis=axis)


def _unit(scale: Any, for_normal_data: float) -> Array:
    return option("scale", scale.lower(), {"normal": for_normal_data}) if isinstance(scale, str) else scale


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
    if not 0 <= 2 * cut <= ordered.shape[0]:
        raise ValueError("The proportion must lie between 0 and 0.5.")
    mean = np.mean(ordered[cut : ordered.shape[0] - cut], axis=0)
    return np.where(np.isnan(ordered[-1]), np.nan, mean)[()]  # a NaN is sorted last, and is not to be cut off
