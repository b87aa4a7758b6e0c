"""Sums, products and extremes along axes."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from .arrays import astype
from .op import PYTHON_NUMBERS, Array, Op, dtype_of, operand, shape_of
from .shaping import along, reshape
from .table import defines, general, linear
from .ufuncs import deliver

Axes = tuple[int, ...]


def axes_of(x: Array, axis: Any) -> Axes:
    ndim = len(shape_of(x))
    if axis is None or not ndim and axis in (0, -1):  # NumPy lets a number be reduced along its "only" axis
        return tuple(range(ndim))
    return tuple(sorted(normalize_axis_tuple(axis, ndim)))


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
    return x[along(axis, slice(None, None, -1))]


total = linear(np.sum, lambda g, x, axis, keepdims: kept(g, axis, keepdims))  # `fit` broadcasts it
largest = general(np.max, _shared_among_ties, selects=True)
smallest = general(np.min, _shared_among_ties, selects=True)
product = general(np.prod, _products_of_the_others)
any_true = Op("any", np.any, "discrete")
all_true = Op("all", np.all, "discrete")
running_total: Op = linear(np.cumsum, lambda g, x, axis: backwards(running_total(backwards(g, axis), axis=axis), axis))


def as_dtype(a: Array, dtype: Any) -> Array:
    a = operand(a)
    return a if dtype is None or dtype_of(a) == dtype else astype(a, dtype)


def _as_start(initial: Any, like: Array) -> Array:
    """`initial` takes the type of the reduction, and has no say in it."""
    is_weak = initial.__class__ in PYTHON_NUMBERS and dtype_of(like).kind in "fc"
    return initial if is_weak else as_dtype(initial, dtype_of(like))


def _reduce(op: Op, ufunc: Any, a: Array, axis: Any, keepdims: Any, initial: Any, where: Any) -> Array:
    a = operand(a)
    if where is not True:
        if initial is None and ufunc.identity is None:
            raise ValueError(f"reduction operation '{ufunc.__name__}' needs `initial` to use a `where` mask")
        a = np.where(where, a, _as_start(initial if ufunc.identity is None else ufunc.identity, a))
    axes = axes_of(a, axis)
    if initial is not None and ufunc.identity is None and any(a.shape[i] == 0 for i in axes):
        op, ufunc = total, np.add  # zeros of the right shape, to add `initial` to
    result = op(a, axis=axes, keepdims=bool(keepdims))
    return result if initial is None else ufunc(result, _as_start(initial, result))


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
        return deliver(as_dtype(_reduce(op, ufunc, as_dtype(a, dtype), axis, keepdims, initial, where), dtype), out)


def _define_extreme(functions: tuple[Any, ...], op: Op, ufunc: Any) -> None:
    @defines(*functions)
    def body(
        a: Array, axis: Any = None, out: Array = None, keepdims: bool = False, initial: Any = None, where: Any = True
    ) -> Array:
        return deliver(_reduce(op, ufunc, a, axis, keepdims, initial, where), out)


def _define_test(function: Any, op: Op, ufunc: Any) -> None:
    @defines(function)
    def body(a: Array, axis: Any = None, out: Array = None, keepdims: bool = False, *, where: Any = True) -> Array:
        a = operand(a)
        return deliver(_reduce(op, ufunc, a if dtype_of(a).kind == "b" else a != 0, axis, keepdims, None, where), out)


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
    if dtype is None and dtype_of(a) == np.float16:  # whose sum would soon overflow
        return deliver(as_dtype(mean(a, axis, np.float32, None, keepdims, where=where), np.float16), out)
    sums = np.sum(a, axis=axis, keepdims=keepdims, where=where)
    if where is True:
        count = math.prod(a.shape[i] for i in axes_of(a, axis))
    else:
        count = np.sum(np.broadcast_to(where, shape_of(a)), axis=axis, keepdims=keepdims, dtype=sums.real.dtype)
    return deliver(as_dtype(sums / count, dtype), out)


def define_running(function: Any, op: Op) -> None:
    """`np.cumsum` or `np.cumprod`."""

    @defines(function)
    def body(a: Array, axis: int | None = None, dtype: Any = None, out: Array = None) -> Array:
        a = as_dtype(a, dtype)
        if axis is None or not shape_of(a):
            a = np.reshape(a, -1)
        return deliver(as_dtype(op(a, axis=normalize_axis_index(axis or 0, a.ndim)), dtype), out)


define_running(np.cumsum, running_total)
