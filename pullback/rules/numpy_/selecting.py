"""Picking elements by position or by condition."""

from typing import Any

import numpy as np

from ..arrays import asarray
from ..indexing import getitem, holding
from ..op import Array, dtype_of, operand, reach, refuse, shape_of
from ..shaping import along
from ..table import defines, on_values
from ..ufuncs import deliver, store
from .axes import array_and_axis, broadcast_arrays


def as_positions(indices: Any, extent: Any, mode: str = "raise") -> Array:
    """Integer indices into an axis, treated as `mode` says where they fall outside it."""
    indices = operand(indices)
    if dtype_of(indices).kind == "b" or 0 in shape_of(indices):
        indices = asarray(indices, np.intp)
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"clipmode must be one of 'clip', 'raise', or 'wrap' (got {mode!r})")
    if mode == "clip":
        return np.minimum(np.maximum(indices, 0), extent - 1)
    return indices % extent if mode == "wrap" else indices


@defines(np.take)
def take(a: Array, indices: Any, axis: int | None = None, out: Array = None, mode: str = "raise") -> Array:
    a, axis = array_and_axis(a, axis)
    indices = as_positions(indices, a.shape[axis], mode)
    taken = getitem(a, index=along(axis, indices))
    return deliver(asarray(taken, order="C") if shape_of(indices) else taken.copy(), out)


def index_along_axis(arr: Array, indices: Array, axis: int) -> tuple[Array, ...]:
    if arr.ndim != indices.ndim:
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    return tuple(
        indices if i == axis else np.arange(n).reshape(-1, *(1,) * (arr.ndim - 1 - i)) for i, n in enumerate(arr.shape)
    )


@defines(np.take_along_axis)
def take_along_axis(arr: Array, indices: Array, axis: int | None = -1) -> Array:
    arr, axis = array_and_axis(arr, axis)
    return getitem(arr, index=index_along_axis(arr, indices, axis))


@defines(np.compress)
def compress(condition: Array, a: Array, axis: int | None = None, out: Array = None) -> Array:
    if np.ndim(condition := operand(condition)) != 1:
        raise ValueError("condition must be a 1-d array")
    return take(a, np.nonzero(condition)[0], axis, out)


defines(np.extract)(lambda condition, arr: compress(np.reshape(operand(condition), -1), arr))


def checked_choice(a: Array, count: int) -> Array:
    return np.choose(a, np.arange(count))


@defines(np.choose)
def choose(a: Array, choices: Any, out: Array = None, mode: str = "raise") -> Array:
    options = [*map(operand, choices)]
    a = as_positions(a, len(options), mode)
    if mode == "raise":
        a = on_values(checked_choice)(a, len(options))
    return deliver(select([a == i for i in range(len(options))], options, options[0])[()], out)


@defines(np.select)
def select(condlist: Any, choicelist: Any, default: Array = 0) -> Array:
    if len(condlist) != len(choicelist):
        raise ValueError("list of cases must be same length as list of conditions")
    dtype = np.result_type(*map(operand, choicelist), operand(default))
    chosen = asarray(default, dtype)
    for condition, choice in reversed([*zip(condlist, choicelist)]):
        if dtype_of(condition := operand(condition)).kind != "b":
            raise TypeError("invalid entry in condlist: should be boolean ndarray")
        chosen = np.where(condition, asarray(choice, dtype), chosen)
    return chosen


@defines(np.piecewise, always=True)
def piecewise(x: Array, condlist: Any, funclist: Any, *args: Any, **kw: Any) -> Array:
    """Each function sees only its own piece, as in NumPy: it may count them, or fail elsewhere."""
    x = asarray(x)
    is_single = not np.iterable(condlist) or x.ndim and not np.iterable(next(iter(condlist)))
    conditions = [asarray(condition, bool) for condition in ([condlist] if is_single else condlist)]
    if len(funclist) == len(conditions) + 1:
        conditions.append(~np.any(np.stack(broadcast_arrays(*conditions)), axis=0))
    if len(funclist) != len(conditions):
        raise ValueError(f"with {len(conditions)} condition(s), as many functions or one more are expected")
    y = np.zeros(x.shape, x.dtype)
    for condition, piece in zip(conditions, funclist):
        if callable(piece):
            if not (inside := getitem(x, index=condition)).size:
                continue
            piece = reach(piece)(inside, *args, **kw)
        y = holding(y, piece, condition)
        store(y, condition, piece)
    return y


@defines(np.trim_zeros)
def trim_zeros(filt: Array, trim: str = "fb") -> Array:
    if len(shape_of(operand(filt))) != 1:
        raise refuse("np.trim_zeros is differentiated only for a vector.", "Slice the array by np.nonzero of it.")
    kept, trim = np.flatnonzero(operand(filt)), trim.lower()
    if not kept.size:
        return filt[:0]
    return filt[kept[0] if "f" in trim else None : kept[-1] + 1 if "b" in trim else None]
