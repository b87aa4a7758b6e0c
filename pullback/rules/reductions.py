"""Sums, products and extremes along axes."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from .op import Array, Op, dtype_of, operand, shape_of
from .shaping import reshape
from .table import defines, general, linear
from .ufuncs import deliver

Axes = tuple[int, ...]


def axes_of(x: Array, axis: Any) -> Axes:
    ndim = len(shape_of(x))
    return tuple(range(ndim)) if axis is None else tuple(sorted(normalize_axis_tuple(axis, ndim)))


def kept(reduced: Array, axis: Axes, keepdims: bool) -> Array:
    """A reduction's result, in a shape that broadcasts against what was reduced."""
    return reduced if keepdims or axis == tuple(range(len(axis))) else np.expand_dims(reduced, axis)


def _shared_among_ties(g: Array, y: Array, x: Array, axis: Axes, keepdims: bool) -> Array:
    wins = x == kept(y, axis, keepdims)
    ties = np.sum(wins, axis=axis, keepdims=True, dtype=x.dtype)
    return np.where(wins, kept(g, axis, keepdims) / ties, 0)


def _products_of_the_others(g: Array, y: Array, x: Array, axis: Axes, keepdims: bool) -> Array:
    """Running products from both ends, because dividing y by x fails at zeros."""
    last = tuple(range(-len(axis), 0))
    moved = np.moveaxis(x, axis, last)
    rows = reshape(moved, shape=(*moved.shape[: x.ndim - len(axis)], math.prod(x.shape[i] for i in axis)))
    one = np.ones_like(rows[..., :1])
    before = np.cumprod(np.concatenate([one, rows[..., :-1]], axis=-1), axis=-1)
    after = np.cumprod(np.concatenate([one, rows[..., :0:-1]], axis=-1), axis=-1)[..., ::-1]
    return kept(g, axis, keepdims) * np.moveaxis(reshape(before * after, shape=moved.shape), last, axis)


def backwards(x: Array, axis: int) -> Array:
    return x[(slice(None),) * axis + (slice(None, None, -1),)]


total = linear(np.sum, lambda g, x, axis, keepdims: kept(g, axis, keepdims))  # `fit` broadcasts it
largest = general(np.max, _shared_among_ties, selects=True)
smallest = general(np.min, _shared_among_ties, selects=True)
product = general(np.prod, _products_of_the_others)
any_true = Op("any", np.any, "discrete")
all_true = Op("all", np.all, "discrete")
running_total: Op = linear(np.cumsum, lambda g, x, axis: backwards(running_total(backwards(g, axis), axis=axis), axis))


def _reduce(op: Op, ufunc: Any, a: Array, axis: Any, out: Array, keepdims: Any, initial: Any, where: Any) -> Array:
    a = operand(a)
    if where is not True:
        if initial is None and ufunc.identity is None:
            raise ValueError(f"reduction operation '{ufunc.__name__}' needs `initial` to use a `where` mask")
        a = np.where(where, a, initial if ufunc.identity is None else ufunc.identity)
    axes = axes_of(a, axis)
    if initial is not None and ufunc.identity is None and any(a.shape[i] == 0 for i in axes):
        return deliver(total(a, axis=axes, keepdims=bool(keepdims)) + initial, out)
    result = op(a, axis=axes, keepdims=bool(keepdims))
    return deliver(result if initial is None else ufunc(result, initial), out)


def as_dtype(a: Array, dtype: Any) -> Array:
    a = operand(a)
    return a if dtype is None or dtype_of(a) == dtype else a.astype(dtype)


def _define_accumulation(function: Any, op: Op, ufunc: Any) -> None:
    @defines(function)
    def body(
        a: Array,
        axis: Any = None,
        dtype: Any = None,
        out: Array = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> Array:
        return as_dtype(_reduce(op, ufunc, as_dtype(a, dtype), axis, out, keepdims, initial, where), dtype)


def _define_extreme(functions: tuple[Any, ...], op: Op, ufunc: Any) -> None:
    @defines(*functions)
    def body(
        a: Array, axis: Any = None, out: Array = None, keepdims: bool = False, initial: Any = None, where: Any = True
    ) -> Array:
        return _reduce(op, ufunc, a, axis, out, keepdims, initial, where)


def _define_test(function: Any, op: Op, ufunc: Any) -> None:
    @defines(function)
    def body(a: Array, axis: Any = None, out: Array = None, keepdims: bool = False, *, where: Any = True) -> Array:
        a = operand(a)
        return _reduce(op, ufunc, a if dtype_of(a).kind == "b" else a != 0, axis, out, keepdims, None, where)


_define_accumulation(np.sum, total, np.add)
_define_accumulation(np.prod, product, np.multiply)
_define_extreme((np.max, np.amax), largest, np.maximum)
_define_extreme((np.min, np.amin), smallest, np.minimum)
_define_test(np.any, any_true, np.logical_or)
_define_test(np.all, all_true, np.logical_and)


@defines(np.mean)
def mean(
    a: Array, axis: Any = None, dtype: Any = None, out: Array = None, keepdims: bool = False, *, where: Any = True
) -> Array:
    a = as_dtype(a, dtype)
    sums = np.sum(a, axis=axis, keepdims=keepdims, where=where)
    if where is True:
        return deliver(sums / math.prod(a.shape[i] for i in axes_of(a, axis)), out)
    count = np.sum(np.broadcast_to(where, a.shape), axis=axis, keepdims=keepdims, dtype=sums.real.dtype)
    return deliver(sums / count, out)


@defines(np.cumsum)
def cumsum(a: Array, axis: int | None = None, dtype: Any = None, out: Array = None) -> Array:
    a = as_dtype(a, dtype)
    if axis is None:
        a = np.reshape(a, -1)
    return deliver(running_total(a, axis=normalize_axis_index(axis or 0, a.ndim)), out)
