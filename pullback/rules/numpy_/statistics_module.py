"""The functions of `statistics` that work in exact fractions or in C. The others are followed as they are."""

import math
import statistics
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ..arrays import asarray
from ..op import Array, Rule, reach, top_trace
from ..scalars import to_float
from ..table import defines, elementwise


def _of_data(function: Any, at_least: int = 1) -> Callable[[Rule], Rule]:
    """The data may be a generator, so only running it shows whether it is traced."""

    def register(body: Rule) -> Rule:
        @defines(function, always=True)
        def on_any_data(data: Iterable[Any], *args: Any, **kwargs: Any) -> Any:
            data = data if isinstance(data, np.ndarray) else [*data]
            if top_trace(data, *args, *kwargs.values()) is None:
                return function(data, *args, **kwargs)
            if len(values := asarray(data)) < at_least:
                raise statistics.StatisticsError(f"{function.__name__} requires at least {at_least} data points")
            return to_float(body(values, *args, **kwargs))

        return body

    return register


def _deviations(x: Array, centre: Array) -> Array:
    return x - (np.mean(x) if centre is None else centre)


_of_data(statistics.mean)(np.mean)
_of_data(statistics.fmean)(lambda x, weights=None: np.average(x, weights=None if weights is None else [*weights]))
_of_data(statistics.median)(np.median)
_of_data(statistics.variance, 2)(lambda x, xbar=None: np.sum(_deviations(x, xbar) ** 2) / (len(x) - 1))
_of_data(statistics.pvariance)(lambda x, mu=None: np.mean(_deviations(x, mu) ** 2))
_of_data(statistics.stdev, 2)(lambda x, xbar=None: np.linalg.norm(_deviations(x, xbar)) / math.sqrt(len(x) - 1))
_of_data(statistics.pstdev)(lambda x, mu=None: np.linalg.norm(_deviations(x, mu)) / math.sqrt(len(x)))


@_of_data(statistics.geometric_mean)
def geometric_mean(x: Array) -> Array:
    if np.any(x <= 0):
        raise statistics.StatisticsError("geometric mean requires positive numbers")
    return np.exp(np.mean(np.log(x)))


@_of_data(statistics.harmonic_mean)
def harmonic_mean(x: Array, weights: Any = None) -> Array:
    if np.any(x < 0):
        raise statistics.StatisticsError("harmonic mean does not support negative values")
    weights = np.ones(x.shape) if weights is None else asarray([*weights])
    return np.sum(weights) / np.sum(weights / x)


@defines(vars(statistics.NormalDist)["from_samples"].__func__, always=True)
def from_samples(cls: Any, data: Iterable[Any]) -> Any:
    data = [*data]
    if top_trace(data) is None:
        return cls.from_samples(data)
    return reach(cls)(reach(statistics.mean)(data), reach(statistics.stdev)(data))


def normal_quantile(p: float) -> float:
    import statistics

    return statistics.NormalDist().inv_cdf(p)


normal_quantile_op = elementwise(normal_quantile, lambda g, z, p: g * (math.sqrt(math.tau) * np.exp(z * z / 2)))
defines(statistics.NormalDist.inv_cdf, always=True)(lambda self, p: self._mu + normal_quantile_op(p) * self._sigma)
