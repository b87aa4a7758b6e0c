"""Reading from an array and writing into one."""

from typing import Any

import numpy as np

from .op import Array, Op, Shape, Tracer, dtype_of, shape_of, top_trace
from .shaping import fit, reshape
from .table import discrete, linear
from .ufuncs import store


def is_basic(index: Any) -> bool:
    """Whether `index` holds no arrays, so that it names each element at most once."""
    if type(index) is tuple:
        return all(map(is_basic, index))
    return not isinstance(index, list | range) and not shape_of(index) and type(index) not in (bool, np.bool_)


def holding(array: Array, *values: Any) -> Array:
    """`array`, which the caller gives up, in a form into which `values` can be stored."""
    trace = top_trace(array, *values)
    return array if trace is None else trace.hold(array)


def add_into(total: Array, index: Any, g: Array) -> Array:
    """The pullback of reading `x[index]`: add `g` there, in place. Returns the total."""
    total = holding(total, g, index)
    if type(total) is np.ndarray and is_basic(index):
        total[index] += g
    else:
        store(total, index, g, accumulate=True)
    return total


def surviving_writes(shape: Shape, index: Any) -> Array:
    """Which of the elements that `index` names are not named again later in it."""
    parts = index if isinstance(index, tuple) else (index,)
    if all(np.asarray(part).dtype.kind in "iu" for part in parts):  # costs nothing along a long axis
        places = np.ravel_multi_index(parts, shape[: len(parts)], mode="wrap")
        rest = shape[len(parts) :]
    else:
        grids: Any = np.indices(shape, sparse=True)
        places = np.ravel_multi_index([np.broadcast_to(grid, shape)[index] for grid in grids], shape)
        rest = ()
    survives = np.zeros(places.size, bool)
    survives[places.size - 1 - np.unique(places.ravel()[::-1], return_index=True)[1]] = True
    return np.broadcast_to(survives.reshape(places.shape + (1,) * len(rest)), places.shape + rest)


def stored_cotangent(g: Array, value: Array, survives: Array | None) -> Array:
    """The cotangent of `value`, given the cotangent `g` of the places that it was stored in."""
    if survives is not None:
        g = np.where(survives, g, 0)
    if (missing := len(shape_of(value)) - len(shape_of(g))) > 0:  # NumPy drops leading axes of length one
        g = reshape(g, shape=(1,) * missing + shape_of(g))
    return fit(g, value)


def _getitem(x: Array, index: Any) -> Array:
    return np.asarray(x)[index]


def scattered(values: Array, index: Any, shape: Shape) -> Array:
    """Zeros of `shape`, with `values` added at `index`."""
    total = np.zeros(shape, np.result_type(values))
    np.add.at(total, index, values)
    return total


getitem: Op = linear(_getitem, lambda g, x, index: scatter(g, index=index, shape=shape_of(x)), view=True)
scatter: Op = linear(scattered, lambda g, x, index, shape: getitem(g, index=index))

discrete(np.nonzero)


def zeros_for(value: Array) -> Array:
    if any(isinstance(n, Tracer) for n in shape_of(value)):  # an extent that compiled code reads at run time
        return np.zeros_like(value)
    return np.zeros(shape_of(value), dtype_of(value))
