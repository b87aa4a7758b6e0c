"""Averages, variances, covariances and ranges."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..arrays import array, asarray
from ..op import Array, Rule, Tracer, operand
from ..reductions import Axes, as_dtype, axes_of
from ..scalars import with_value
from ..shaping import conjugate, same_shape
from ..table import defines
from ..ufuncs import deliver
from .floating import as_floating, is_complex, real_dtype, squared_magnitude
from .norms import length


def _at_least_zero(count: Array) -> Array:
    """A Python number stays one, so that dividing by it leaves float32 as it is."""
    return count * (count > 0)


def _variance(deviations: Array, axes: Axes, keepdims: bool, freedom: Array) -> Array:
    return np.sum(squared_magnitude(deviations), axis=axes, keepdims=keepdims) / freedom


def _standard_deviation(deviations: Array, axes: Axes, keepdims: bool, freedom: Array) -> Array:
    return length(deviations, axes, keepdims) / np.sqrt(freedom)


def _define_spread(function: Any, measure: Rule, skips_nan: bool) -> None:
    @defines(function)
    def body(
        a: Array,
        axis: Any = None,
        dtype: Any = None,
        out: Array = None,
        ddof: Any = 0,
        keepdims: bool = False,
        *,
        where: Any = True,
        mean: Array = None,
        correction: Any = None,
    ) -> Array:
        if correction is not None and ddof != 0:
            raise ValueError("ddof and correction can't be provided simultaneously.")
        a = as_floating(a)
        a = a if is_complex(a) else as_dtype(a, dtype)
        axes = axes_of(a, axis)
        if skips_nan:
            where = ~np.isnan(a) & where
        deviations = a - (np.mean(a, axes, keepdims=True, where=where) if mean is None else operand(mean))
        if where is True:
            count = math.prod(a.shape[i] for i in axes)
        else:
            deviations = np.where(where, deviations, 0)
            count = np.sum(np.broadcast_to(where, a.shape), axis=axes, keepdims=keepdims)
        freedom = _at_least_zero(count - (ddof if correction is None else correction))
        if skips_nan:
            freedom = np.where(freedom > 0, freedom, np.nan)
        spread = measure(deviations, axes, bool(keepdims), freedom)
        return deliver(as_dtype(spread, real_dtype(deviations) if dtype is None else dtype), out)


_define_spread(np.var, _variance, skips_nan=False)
_define_spread(np.std, _standard_deviation, skips_nan=False)
_define_spread(np.nanvar, _variance, skips_nan=True)
_define_spread(np.nanstd, _standard_deviation, skips_nan=True)


def aligned_weights(weights: Array, a: Array, axis: Any) -> Array:
    """Weights given for the reduced axes alone, in a shape that broadcasts against `a`."""
    weights = asarray(weights)
    if weights.ndim == a.ndim and (axis is None or same_shape(weights.shape, a.shape)):
        return np.broadcast_to(weights, a.shape)
    if axis is None:
        raise TypeError("Axis must be specified when shapes of a and weights differ.")
    axes = normalize_axis_tuple(axis, a.ndim)
    if weights.shape != tuple(a.shape[i] for i in axes):
        raise ValueError("Shape of weights must be consistent with shape of a along specified axis.")
    in_order = np.transpose(weights, sorted(range(len(axes)), key=axes.__getitem__))
    return np.expand_dims(in_order, tuple(i for i in range(a.ndim) if i not in axes))


@defines(np.average)
def average(
    a: Array, axis: Any = None, weights: Array = None, returned: bool = False, *, keepdims: bool = False
) -> Any:
    a = as_floating(a)
    if weights is None:
        found = np.mean(a, axis, keepdims=keepdims)
        weight = math.prod(a.shape[i] for i in axes_of(a, axis))
    else:
        weights = aligned_weights(weights, a, axis)
        weights = as_dtype(weights, np.result_type(a.dtype, weights.dtype))
        weight = np.sum(weights, axis, keepdims=keepdims)
        if not isinstance(vanishes := np.any(weight == 0), Tracer) and vanishes:
            raise ZeroDivisionError("Weights sum to zero, can't be normalized")
        found = np.sum(a * weights, axis, keepdims=keepdims) / weight
    return (found, np.zeros_like(found)[()] + as_dtype(asarray(weight), found.dtype)) if returned else found


@defines(np.ptp)
def peak_to_peak(a: Array, axis: Any = None, out: Array = None, keepdims: bool = False) -> Array:
    a = operand(a)
    return deliver(np.max(a, axis, keepdims=keepdims) - np.min(a, axis, keepdims=keepdims), out)


def _as_rows(samples: Array, rowvar: bool, dtype: Any, keeps_one_row: bool) -> Array:
    samples = asarray(samples)
    if samples.ndim > 2:
        raise ValueError("m and y must have at most 2 dimensions")
    rows = array(samples, np.result_type(samples.dtype, float) if dtype is None else dtype, copy=None, ndmin=2)
    return rows if rowvar or samples.ndim < 2 or keeps_one_row and rows.shape[0] == 1 else rows.T


# Before NumPy 2.2, cov took a single row for one variable even when told that the variables are columns.
_ONE_ROW_IS_A_VARIABLE = np.lib.NumpyVersion(np.__version__) < "2.2.0"


@defines(np.cov)
def covariance(
    m: Array,
    y: Array = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Array = None,
    aweights: Array = None,
    *,
    dtype: Any = None,
) -> Array:
    rows = _as_rows(m, rowvar, dtype, _ONE_ROW_IS_A_VARIABLE)
    if y is not None:
        rows = np.concatenate([rows, _as_rows(y, rowvar, dtype, True)])
    if ddof is None:
        ddof = 0 if bias else 1
    given = [asarray(weights, float) for weights in (fweights, aweights) if weights is not None]
    weights: Array = math.prod(given) if given else None
    deviations = rows - average(rows, 1, weights, keepdims=True)
    count = np.sum(weights) if given else rows.shape[1]
    freedom = count - (ddof if aweights is None else ddof * np.sum(weights * given[-1]) / count)
    weighted = deviations * weights if given else deviations
    found = as_dtype(deviations @ conjugate(weighted).T / _at_least_zero(freedom), dtype)
    return np.reshape(found, ()) if rows.shape[0] == 1 else found


@defines(np.corrcoef)
def correlation(x: Array, y: Array = None, rowvar: bool = True, *, dtype: Any = None) -> Array:
    """NumPy clips the result to [-1, 1]. That only mends rounding, and no kink belongs in the derivative."""
    c = covariance(x, y, rowvar, dtype=dtype)
    if not c.ndim:
        return c / c
    diagonal = np.arange(c.shape[0])
    deviations = np.sqrt(c[diagonal, diagonal].real)
    ratios = c / deviations[:, None] / deviations
    return ratios if is_complex(c) else with_value(ratios, np.clip(ratios, -1, 1))
