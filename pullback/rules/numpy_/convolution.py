"""`np.convolve` and `np.correlate`."""

from typing import Any

import numpy as np

from ..arrays import array, asarray
from ..op import Array, Op
from ..shaping import conjugate
from ..table import bilinear, defines


def convolution_window(a: Array, v: Array, start: int, stop: int) -> Array:
    """`np.convolve(a, v)[start:stop]`, at the cost of those entries alone."""
    if len(v) > len(a):
        a, v = v, a
    margin = np.zeros(len(v) - 1, a.dtype)
    return np.convolve(np.concatenate([margin, a, margin])[start : stop + len(margin)], v, "valid")


def _transposed(g: Array, other: Array, size: int, start: int) -> Array:
    first = other.shape[0] - 1 - start
    return window(g, other[::-1], start=first, stop=first + size)


window: Op = bilinear(
    convolution_window,
    lambda g, y, a, v, start, stop: _transposed(g, v, a.shape[0], start),
    lambda g, y, a, v, start, stop: _transposed(g, a, v.shape[0], start),
)


def _sequence(x: Array) -> Array:
    x = array(x, copy=None, ndmin=1)
    if x.ndim != 1 or x.shape[0] == 0:
        raise ValueError("The sequences must be one-dimensional and not empty.")
    return x


@defines(np.convolve)
def convolve(a: Array, v: Array, mode: Any = "full") -> Array:
    a, v = _sequence(a), _sequence(v)
    short, long = sorted((a.shape[0], v.shape[0]))
    if mode in ("full", 2):
        return window(a, v, start=0, stop=long + short - 1)
    if mode in ("same", 1):
        return window(a, v, start=(short - 1) // 2, stop=(short - 1) // 2 + long)
    if mode in ("valid", 0):
        return window(a, v, start=short - 1, stop=long)
    raise ValueError(f"mode must be one of 'valid', 'same', or 'full' (got {mode!r})")


@defines(np.correlate)
def correlate(a: Array, v: Array, mode: Any = "valid") -> Array:
    a, v = _sequence(a), conjugate(_sequence(v))
    if a.shape[0] < v.shape[0]:  # NumPy swaps the two, which shifts the middle that "same" keeps
        return asarray(convolve(a[::-1], v, mode)[::-1], order="C")
    return convolve(a, v[::-1], mode)
