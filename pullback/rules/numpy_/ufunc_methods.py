"""`reduce`, `accumulate`, `reduceat`, `outer` and `at`, for every ufunc that has a rule."""

import functools
import itertools
import math
from typing import Any

import numpy as np

from ...errors import name_of
from ..arrays import asarray
from ..indexing import getitem, holding, scatter
from ..op import Array, dtype_of, no_rule, operand
from ..reductions import as_dtype, axes_of
from ..shaping import along, concatenate, reshape, stack, with_extent
from ..table import DEFINITIONS, UFUNC_METHODS, UFUNC_OPS, on_values
from ..ufuncs import deliver, store
from .axes import array_and_axis, fixed, moveaxis
from .selecting import take

_REDUCTIONS: dict[Any, Any] = {np.add: np.sum, np.multiply: np.prod, np.maximum: np.max, np.minimum: np.min}
_ACCUMULATIONS: dict[Any, Any] = {np.add: np.cumsum, np.multiply: np.cumprod}
_ASSOCIATIVE = {*_REDUCTIONS, np.fmax, np.fmin, np.logaddexp, np.logaddexp2, np.hypot}
_NEUTRAL: dict[Any, float] = {np.fmax: math.nan, np.fmin: math.nan}


def _has_no_derivative(ufunc: Any, a: Array) -> bool:
    if ufunc not in UFUNC_OPS and ufunc not in DEFINITIONS:
        raise no_rule(name_of(ufunc))
    return dtype_of(a).kind not in "fc" or ufunc in UFUNC_OPS and not UFUNC_OPS[ufunc].pullbacks


def _folded(ufunc: Any, rows: Array) -> Array:
    """The reduction over the first axis: by halves, where the grouping does not matter."""
    while ufunc in _ASSOCIATIVE and len(rows) > 2:
        half = len(rows) // 2
        pairs = ufunc(rows[:half], rows[half : 2 * half])
        rows = concatenate([pairs, rows[-1:]]) if len(rows) % 2 else pairs
    return functools.reduce(ufunc, rows) if len(rows) > 1 else rows[0].copy()


def _log_sum_exp(a: Array, axis: tuple[int, ...]) -> Array:
    shift = on_values(np.max)(a, axis=axis, keepdims=True)
    shift = np.where(np.isfinite(shift), shift, 0)
    sums = np.sum(np.exp(a - shift), axis=axis)
    is_empty = sums == 0  # every term is -inf
    return np.where(is_empty, -np.inf, np.log(np.where(is_empty, 1, sums))) + np.squeeze(shift, axis)


def reduce(
    ufunc: Any,
    array: Array,
    axis: Any = 0,
    dtype: Any = None,
    out: Array = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Array:
    a = asarray(array, dtype)
    axes = axes_of(a, axis if a.ndim else None)
    options = {"axis": axes, "keepdims": keepdims, "where": where} | ({} if initial is None else {"initial": initial})
    if ufunc in _REDUCTIONS:
        return _REDUCTIONS[ufunc](a, out=out, **options)
    if ufunc in (np.logical_and, np.logical_or) and initial is None:
        return (np.all if ufunc is np.logical_and else np.any)(a, out=out, **options)
    if _has_no_derivative(ufunc, a):
        return deliver(on_values(ufunc.reduce)(a, **options), out)
    if len(axes) > 1 and ufunc not in _ASSOCIATIVE:
        raise ValueError(f"reduction operation '{ufunc.__name__}' is not reorderable, so takes at most one axis")
    others = tuple(n for i, n in enumerate(a.shape) if i not in axes)
    count = math.prod(a.shape[i] for i in axes)

    def as_rows(x: Array) -> Array:
        return reshape(moveaxis(np.broadcast_to(x, a.shape), axes, range(len(axes))), shape=(count, *others))

    if initial is None and (where is not True or count == 0 or ufunc is np.hypot and count == 1):
        if (initial := ufunc.identity) is None:
            raise ValueError(f"reduction operation '{ufunc.__name__}' has no identity, so it needs `initial` here")
    start = None if initial is None else np.broadcast_to(asarray(initial, a.dtype), others)
    if where is not True and ufunc not in _ASSOCIATIVE:
        result: Array = start
        for row, is_used in zip(as_rows(a), as_rows(where)):
            result = np.where(is_used, ufunc(result, row), result)[()]
    else:
        rows = as_rows(a if where is True else np.where(where, a, _NEUTRAL.get(ufunc, ufunc.identity)))
        rows = rows if start is None else concatenate([start[None], rows])
        result = _log_sum_exp(rows, (0,)) if ufunc is np.logaddexp else _folded(ufunc, rows)
    return deliver(np.expand_dims(result, axes) if keepdims else result, out)


def accumulate(ufunc: Any, array: Array, axis: int = 0, dtype: Any = None, out: Array = None) -> Array:
    a, axis = array_and_axis(asarray(array, dtype), axis)
    if ufunc in _ACCUMULATIONS:
        return _ACCUMULATIONS[ufunc](a, axis=axis, out=out)
    if _has_no_derivative(ufunc, a):
        return deliver(on_values(ufunc.accumulate)(a, axis), out)
    rows, reach = moveaxis(a, axis, 0), 1
    if len(rows) < 2:
        return deliver(a.copy(), out)
    if ufunc not in _ASSOCIATIVE:
        return deliver(stack([*itertools.accumulate(rows, ufunc)], axis), out)
    while reach < len(rows):  # each entry covers twice as many terms after every turn
        rows, reach = concatenate([rows[:reach], ufunc(rows[:-reach], rows[reach:])]), 2 * reach
    return deliver(moveaxis(rows, 0, axis), out)


def reduceat(ufunc: Any, array: Array, indices: Any, axis: int = 0, dtype: Any = None, out: Array = None) -> Array:
    a, axis = array_and_axis(asarray(array, dtype), axis)
    if _has_no_derivative(ufunc, a):
        return deliver(on_values(ufunc.reduceat)(a, indices, axis), out)
    starts = np.array(fixed(indices), np.intp)
    if ((starts < 0) | (starts >= a.shape[axis])).any():
        raise IndexError(f"index out-of-bounds in {ufunc.__name__}.reduceat [0, {a.shape[axis]})")
    lengths = np.maximum(np.diff(starts, append=a.shape[axis]), 1)
    if ufunc is not np.add and starts.size:
        pieces = [a[along(axis, slice(start, start + n))] for start, n in zip(starts.tolist(), lengths.tolist())]
        return stack([reduce(ufunc, piece, axis) for piece in pieces], axis, out)
    segments = np.repeat(np.arange(starts.size), lengths)
    terms = take(a, np.arange(segments.size) + (starts + lengths - np.cumsum(lengths))[segments], axis)
    return deliver(scatter(terms, index=along(axis, segments), shape=with_extent(a, axis, starts.size)), out)


def outer(ufunc: Any, a: Array, b: Array, /, **kwargs: Any) -> Array:
    a, b = asarray(a), asarray(b)
    return ufunc(a[(..., *(None,) * b.ndim)], b, **kwargs)


def at(ufunc: Any, a: Array, indices: Any, *b: Array) -> None:
    if ufunc is np.add:
        return store(a, indices, b[0], accumulate=True)
    if ufunc is np.subtract:  # converted first, because negating would wrap an unsigned integer round
        return store(a, indices, -as_dtype(b[0], np.result_type(a.dtype, operand(b[0]))), accumulate=True)
    named = [np.broadcast_to(i, a.shape)[indices] for i in np.indices(a.shape, sparse=True)]
    values = [np.reshape(np.broadcast_to(operand(value), named[0].shape), -1) for value in b]
    places = np.ravel(np.ravel_multi_index(named, a.shape))
    # Each turn takes the next mention of every element, so that no element is named twice in it.
    order = np.argsort(places, kind="stable")
    turns = np.arange(places.size) - np.searchsorted(places[order], places[order])
    # `a` is read once and written once: a plain array cannot be read here after it has received a traced value.
    touched, slots = np.unique(places, return_inverse=True)
    index = np.unravel_index(touched, a.shape)
    held = holding(getitem(a, index=index), *values)
    for turn in np.split(order[np.argsort(turns, kind="stable")], np.cumsum(np.bincount(turns))[:-1]):
        store(held, slots[turn], ufunc(getitem(held, index=slots[turn]), *(value[turn] for value in values)))
    store(a, index, held)


UFUNC_METHODS.update(reduce=reduce, accumulate=accumulate, reduceat=reduceat, outer=outer, at=at)
