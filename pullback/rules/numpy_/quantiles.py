"""Medians, quantiles and percentiles, with and without missing values."""

import math
from typing import Any

import numpy as np

from ..arrays import asarray
from ..op import PYTHON_NUMBERS, Array, Tracer, operand
from ..reductions import Axes, axes_of
from ..table import defines, on_values
from ..ufuncs import deliver
from .floating import as_floating
from .moments import aligned_weights
from .ties import sharing_ties

# Hyndman and Fan's (alpha, beta), for the methods that are continuous in q.
_PLOTTING_POSITIONS = {
    "interpolated_inverted_cdf": (0, 1),
    "hazen": (1 / 2, 1 / 2),
    "weibull": (0, 0),
    "linear": (1, 1),
    "median_unbiased": (1 / 3, 1 / 3),
    "normal_unbiased": (3 / 8, 3 / 8),
}
_PICK_A_POINT = ("lower", "higher", "nearest", "inverted_cdf", "closest_observation")


class _Sorted:
    """The data as sorted rows, one for each entry of the result. Sorting puts NaN last."""

    def __init__(self, a: Array, axis: Any, skips_nan: bool) -> None:
        self.axes: Axes = axes_of(a, axis)
        self.others = tuple(i for i in range(a.ndim) if i not in self.axes)
        self.shape = tuple(a.shape[i] for i in self.others)
        self.unsorted = self.as_rows(a)
        self.rows = sharing_ties(np.sort(self.unsorted))
        if self.rows.shape[1] == 0:
            self.rows = np.full_like(self.rows, np.nan, shape=(self.rows.shape[0], 1))
        self.last = np.maximum(np.sum(~np.isnan(self.rows), axis=1) - 1, 0)  # where each row's last number is
        self.is_spoiled = False if skips_nan else np.isnan(self.rows[:, -1])

    def as_rows(self, a: Array) -> Array:
        size = math.prod(a.shape[i] for i in self.axes)
        return np.reshape(np.transpose(a, self.others + self.axes), (math.prod(self.shape), size))

    def at(self, positions: Array) -> Array:
        return self.rows[np.arange(self.rows.shape[0]), positions]

    def result(self, found: Array, leading: tuple[int, ...], keepdims: bool) -> Array:
        found = np.reshape(np.where(self.is_spoiled, np.nan, found), leading + self.shape)
        return (np.expand_dims(found, tuple(len(leading) + i for i in self.axes)) if keepdims else found)[()]


def stepped_positions(rows: Array, q: Array, method: str, weights: Array) -> Array:
    """Where the methods that jump put each quantile: NumPy's own answer, for data that are their own ranks."""
    ranks = np.where(np.isnan(rows), np.nan, np.argsort(np.argsort(rows, kind="stable")))
    return np.nan_to_num(np.nanquantile(ranks, q, axis=1, method=method, weights=weights))  # type: ignore[call-overload]


def _interpolated(data: _Sorted, positions: Array, is_continuous: bool, dtype: Any) -> Array:
    """Each half of an interval is measured from its own end, so that a data point comes out exactly."""
    below, above = np.floor(positions).astype(np.intp), np.ceil(positions).astype(np.intp)
    if is_continuous:  # on a data point the slope in q needs a whole interval
        below = np.minimum(below, np.maximum(data.last - 1, 0))
        above = np.minimum(below + 1, data.last)
    low, high = data.at(below), data.at(above)
    fraction = asarray(positions - below, dtype)
    return np.where(fraction < 0.5, low + (high - low) * fraction, high - (high - low) * (1 - fraction))


def _define_quantile(function: Any, whole: int, skips_nan: bool) -> None:
    @defines(function)
    def body(
        a: Array,
        q: Array,
        axis: Any = None,
        out: Array = None,
        overwrite_input: bool = False,
        method: str = "linear",
        keepdims: bool = False,
        *,
        weights: Array = None,
    ) -> Array:
        a, q = as_floating(a), operand(q)
        is_continuous = method in _PLOTTING_POSITIONS and weights is None
        keeps_dtype = q.__class__ in PYTHON_NUMBERS or method in _PICK_A_POINT
        keeps_dtype = keeps_dtype or (whole, method) == (1, "linear") and q.dtype.kind in "iu"
        q = asarray(q) / whole
        if not isinstance(is_valid := np.all((q >= 0) & (q <= 1)), Tracer) and not is_valid:
            raise ValueError(f"q must be in the range [0, {whole}]")
        data = _Sorted(a, axis, skips_nan)
        if is_continuous:
            alpha, beta = _PLOTTING_POSITIONS[method]
            positions = np.expand_dims(q, -1) * (data.last + (2 - alpha - beta)) + (alpha - 1)
            positions = np.where(positions < 0, 0, np.where(positions > data.last, data.last, positions))
        else:
            if weights is not None:
                weights = data.as_rows(np.broadcast_to(aligned_weights(weights, a, axis), a.shape))
            positions = on_values(stepped_positions)(data.unsorted, q, method, weights)
        dtype = a.dtype if keeps_dtype else np.result_type(a.dtype, q.dtype)
        found = _interpolated(data, positions, is_continuous, dtype)
        return deliver(data.result(found, q.shape, keepdims), out)


def _define_median(function: Any, skips_nan: bool) -> None:
    @defines(function)
    def body(
        a: Array, axis: Any = None, out: Array = None, overwrite_input: bool = False, keepdims: bool = False
    ) -> Array:
        data = _Sorted(as_floating(a), axis, skips_nan)
        middle = data.at(data.last // 2) / 2 + data.at((data.last + 1) // 2) / 2
        return deliver(data.result(middle, (), keepdims), out)


_define_quantile(np.quantile, 1, skips_nan=False)
_define_quantile(np.percentile, 100, skips_nan=False)
_define_quantile(np.nanquantile, 1, skips_nan=True)
_define_quantile(np.nanpercentile, 100, skips_nan=True)
_define_median(np.median, skips_nan=False)
_define_median(np.nanmedian, skips_nan=True)
