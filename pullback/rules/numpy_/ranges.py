"""Evenly spaced values whose ends are being differentiated."""

import operator
from typing import Any

import numpy as np

from ..arrays import asarray
from ..op import Array, dtype_of, operand, top_trace
from ..reductions import as_dtype
from ..table import defines, on_values
from .axes import common_shape, moveaxis


def _down_first_axis(values: Array, ndim: int) -> Array:
    return values.reshape(-1, *(1,) * ndim)


@defines(np.linspace)
def linspace(
    start: Array,
    stop: Array,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
) -> Any:
    start, stop, num = operand(start), operand(stop), operator.index(num)
    if num < 0:
        raise ValueError(f"Number of samples, {num}, must be non-negative.")
    working, intervals = np.result_type(start, stop, 1.0), num - endpoint
    start, stop = asarray(start, working), asarray(stop, working)
    counts = _down_first_axis(np.arange(num, dtype=np.finfo(working).dtype), len(common_shape(start, stop)))
    step = (stop - start) / max(intervals, 1)
    samples = counts * step + start
    if endpoint and num > 1:
        samples = np.where(counts == intervals, stop, samples)  # exactly, whatever the rounding
    samples = moveaxis(samples, 0, axis) if axis else samples
    samples = as_dtype(np.floor(samples) if dtype is not None and np.dtype(dtype).kind in "iu" else samples, dtype)
    return (samples, step if intervals > 0 else np.nan) if retstep else samples


@defines(np.logspace)
def logspace(
    start: Array,
    stop: Array,
    num: int = 50,
    endpoint: bool = True,
    base: Array = 10.0,
    dtype: Any = None,
    axis: int = 0,
) -> Array:
    start, stop, base = operand(start), operand(stop), operand(base)
    if np.ndim(base):
        start, stop, base = np.broadcast_arrays(start, stop, base)
        base = np.expand_dims(base, axis)
    return asarray(np.power(base, linspace(start, stop, num, endpoint, axis=axis)), dtype, "C")


@defines(np.geomspace)
def geomspace(
    start: Array, stop: Array, num: int = 50, endpoint: bool = True, dtype: Any = None, axis: int = 0
) -> Array:
    on_values(np.geomspace)(start, stop, 0)  # raises if an end is zero
    working = np.result_type(asarray(start), asarray(stop), 1.0, np.float64 if dtype is None else dtype)
    start, stop = asarray(start, working), asarray(stop, working)
    sign = np.sign(start)
    samples = sign * logspace(np.log10(start / sign), np.log10(stop / sign), num, endpoint)
    counts = _down_first_axis(np.arange(num), samples.ndim - 1)
    samples = np.where(counts == 0, start, np.where(counts == num - endpoint, stop, samples))
    return as_dtype(moveaxis(samples, 0, axis), dtype)


@defines(np.arange)
def arange(start: Array = 0, stop: Array = None, step: Array = None, dtype: Any = None) -> Array:
    """The length is a constant, so `stop` has no derivative."""
    start, stop = (0, start) if stop is None else (start, stop)
    step = 1 if step is None else step
    values = on_values(np.arange)(start, stop, step, dtype=dtype)
    if top_trace(start, step) is None or dtype_of(values).kind not in "fc":
        return values
    counts = np.arange(len(values), dtype=values.dtype)
    return as_dtype(start + counts * ((start + step) - start), values.dtype)  # NumPy rounds its step this way
