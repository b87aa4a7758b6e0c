"""Diagonals, triangles and sliding windows."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.stride_tricks import sliding_window_view

from ..arrays import asarray
from ..indexing import scatter
from ..op import Array, refuse
from ..shaping import along, broadcast
from ..table import defines, linear
from .axes import fixed, moveaxis


def diagonal_places(rows: int, columns: int, offset: int) -> tuple[Array, Array]:
    top, left = max(-offset, 0), max(offset, 0)
    steps = np.arange(min(rows - top, columns - left))
    return steps + top, steps + left


def diagonal_view(x: Array, offset: int) -> Array:
    return np.diagonal(x, offset, -2, -1)


def window_view(x: Array, size: int, axis: int) -> Array:
    return np.lib.stride_tricks.sliding_window_view(x, size, axis)


def _onto_diagonal(g: Array, x: Array, offset: int) -> Array:
    return scatter(g, index=(..., *diagonal_places(x.shape[-2], x.shape[-1], offset)), shape=x.shape)


def _overlap_and_add(g: Array, x: Array, size: int, axis: int) -> Array:
    places = np.arange(g.shape[axis])[:, None] + np.arange(size)
    return scatter(moveaxis(g, -1, axis + 1), index=along(axis, places), shape=x.shape)


# These are views in NumPy, so they show later writes to the array; indexing with arrays would copy.
strided_diagonal = linear(diagonal_view, _onto_diagonal, view=True)
windows = linear(window_view, _overlap_and_add, view=True)


@defines(np.diagonal)
def diagonal(a: Array, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    a = moveaxis(a, (axis1, axis2), (-2, -1))
    if not a.flags.c_contiguous:
        a, offset = a.mT, -offset
    if not a.flags.c_contiguous:
        return strided_diagonal(a, offset=offset)
    rows, columns = a.shape[-2:]
    top, left = max(-offset, 0), max(offset, 0)
    start, count = top * columns + left, max(min(rows - top, columns - left), 0)
    line = np.reshape(a, (*a.shape[:-2], rows * columns))[..., start : start + count * (columns + 1) : columns + 1]
    return broadcast(line, shape=line.shape)  # which makes it read-only


@defines(np.trace)
def trace(a: Array, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None, out: Array = None) -> Array:
    a = moveaxis(a, (axis1, axis2), (-2, -1))
    return np.sum(a[(..., *diagonal_places(a.shape[-2], a.shape[-1], offset))], axis=-1, dtype=dtype, out=out)


defines(np.linalg.diagonal)(lambda x, /, *, offset=0: diagonal(x, offset, -2, -1))
defines(np.linalg.trace)(lambda x, /, *, offset=0, dtype=None: trace(x, offset, -2, -1, dtype))


@defines(np.diag)
def diag(v: Array, k: int = 0) -> Array:
    v = asarray(v)
    if v.ndim not in (1, 2):
        raise ValueError("Input must be 1- or 2-d.")
    if v.ndim == 2:
        return diagonal(v, k)
    n = v.shape[0] + abs(k)
    return scatter(v, index=diagonal_places(n, n, k), shape=(n, n))


defines(np.diagflat)(lambda v, k=0: diag(np.reshape(asarray(v), -1), k))


def _on_or_below(m: Array, k: int) -> Array:
    return np.tri(m.shape[-2:][0], m.shape[-1], k, bool)  # a vector stands for each row of a square


@defines(np.tril)
def tril(m: Array, k: int = 0) -> Array:
    m = asarray(m)
    return np.where(_on_or_below(m, k), m, m.dtype.type(0))


@defines(np.triu)
def triu(m: Array, k: int = 0) -> Array:
    m = asarray(m)
    return np.where(_on_or_below(m, k - 1), m.dtype.type(0), m)


@defines(sliding_window_view)
def sliding_windows(x: Array, window_shape: Any, axis: Any = None, *, writeable: bool = False) -> Array:
    if writeable:
        raise refuse("A write through overlapping windows cannot be followed.", "Write into the array itself.")
    x, sizes = asarray(x), np.ravel(fixed(window_shape)).tolist()
    axes = range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim, allow_duplicate=True)
    if len(sizes) != len(axes):
        raise ValueError(f"Must provide a window size for each axis: got {len(sizes)} for {len(axes)} axes")
    for size, direction in zip(sizes, axes):
        x = windows(x, size=size, axis=direction)
    return x
