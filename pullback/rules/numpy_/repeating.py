"""Repeating, rolling and padding."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..arrays import array, asarray, full, is_fortran
from ..op import Array, operand, refuse
from ..shaping import along, as_shape, broadcast, concatenate, reshape, with_extent
from ..table import defines
from .axes import array_and_axis, broadcast_arrays, fixed, flip
from .selecting import take


@defines(np.repeat)
def repeat(a: Array, repeats: Any, axis: int | None = None) -> Array:
    a, axis = array_and_axis(np.atleast_1d(operand(a)), axis)
    n, repeats = a.shape[axis], fixed(repeats)
    if type(repeats) is not int or repeats < 0:
        return take(a, np.repeat(np.arange(n), repeats), axis)
    spread = broadcast(np.expand_dims(a, axis + 1), shape=with_extent(a, axis, n, repeats))
    return reshape(array(spread, order="C"), shape=with_extent(a, axis, n * repeats))


@defines(np.tile)
def tile(A: Array, reps: Any) -> Array:
    reps = as_shape(reps)
    a = array(A, copy=None, ndmin=len(reps))
    pairs = [*zip((1,) * (a.ndim - len(reps)) + reps, a.shape)]
    spread = broadcast(np.expand_dims(a, tuple(range(0, 2 * a.ndim, 2))), shape=sum(pairs, ()))
    return reshape(array(spread, order="C"), shape=tuple(map(math.prod, pairs)))


@defines(np.resize)
def resize(a: Array, new_shape: Any) -> Array:
    a, shape = np.reshape(operand(a), -1), as_shape(new_shape)
    if not a.size:
        return np.zeros_like(a, shape=shape)
    return take(a, np.arange(math.prod(shape)).reshape(shape), mode="wrap")


@defines(np.roll)
def roll(a: Array, shift: Any, axis: Any = None) -> Array:
    a = asarray(a)
    if axis is None:
        return reshape(roll(np.reshape(a, -1), shift, 0), shape=a.shape)
    axes = normalize_axis_tuple(axis, a.ndim, allow_duplicate=True)
    shifts = [*shift] if np.iterable(shift) else [shift]
    for i, direction in np.broadcast(range(len(shifts)), axes):
        steps = shifts[i] if not isinstance(shifts[i], float) else int(shifts[i])
        cut = -steps % a.shape[direction] if a.shape[direction] != 0 else 0
        a = concatenate([a[along(direction, slice(cut, None))], a[along(direction, slice(cut))]], direction)
    return a


@defines(np.meshgrid)
def meshgrid(*xi: Array, copy: bool = True, sparse: bool = False, indexing: str = "xy") -> tuple[Array, ...]:
    if indexing not in ("xy", "ij"):
        raise ValueError("Valid values for `indexing` are 'xy' and 'ij'.")
    axes = [1, 0, *range(2, len(xi))] if indexing == "xy" and len(xi) > 1 else range(len(xi))
    grids = tuple(np.reshape(operand(x), [-1 if i == axis else 1 for i in range(len(xi))]) for x, axis in zip(xi, axes))
    if not sparse:
        grids = broadcast_arrays(*grids)
    return tuple(array(grid, order="C") for grid in grids) if copy else grids


defines(np.ix_)(lambda *args: meshgrid(*map(_selection, args), copy=False, sparse=True, indexing="ij"))


def _selection(positions: Array) -> Array:
    positions = asarray(positions)
    return np.nonzero(positions)[0] if positions.dtype == bool else positions


_STATISTICS: dict[str, Any] = {"maximum": np.max, "minimum": np.min, "mean": np.mean, "median": np.median}
_KEYWORD_OF_MODE = {
    "constant": "constant_values",
    "linear_ramp": "end_values",
    "reflect": "reflect_type",
    "symmetric": "reflect_type",
    **dict.fromkeys(_STATISTICS, "stat_length"),
    **dict.fromkeys(("edge", "wrap", "empty")),
}


def _for_each_side(values: Any, ndim: int) -> Array:
    return np.broadcast_to(operand(values), (ndim, 2))


def _odd_reflection(a: Array, width: int, axis: int, skip: int) -> Array:
    """What goes before `a`, reflected through its first value, as often as it takes."""
    period, length = a.shape[axis] - skip, a.shape[axis]
    if not period:
        return broadcast(a, shape=with_extent(a, axis, width))
    while (missing := length + width - a.shape[axis]) > 0:
        mirrored = flip(a[along(axis, slice(skip, skip + min(missing, period)))], axis)
        a = concatenate([2 * a[along(axis, slice(1))] - mirrored, a], axis)
    return a[along(axis, slice(width))]


def _border(a: Array, width: int, axis: int, mode: str, option: Any) -> Array:
    """What goes before `a` along `axis`."""
    shape = with_extent(a, axis, width)
    if mode in ("constant", "empty"):
        return full(shape, option, a.dtype)
    if mode in _STATISTICS:
        near = a if option is None else a[along(axis, slice(fixed(option)))]
        level = _STATISTICS[mode](near, axis=axis, keepdims=True)
        return full(shape, np.rint(level) if level.dtype != a.dtype else level, a.dtype)
    if mode == "edge":
        return broadcast(a[along(axis, slice(1))], shape=shape)
    if mode == "linear_ramp":
        ramp = (np.arange(width) / width).reshape(-1, *(1,) * (a.ndim - 1 - axis))
        ramp = option + ramp * (a[along(axis, slice(1))] - option)
        return asarray(np.floor(ramp) if a.dtype.kind in "iu" else ramp, a.dtype)
    return _odd_reflection(a, width, axis, skip=int(mode == "reflect"))


@defines(np.pad)
def pad(array: Array, pad_width: Any, mode: Any = "constant", **kwargs: Any) -> Array:
    if callable(mode):
        raise refuse("np.pad cannot be differentiated with a function as its mode.", "Use one of the named modes.")
    if mode not in _KEYWORD_OF_MODE or kwargs.keys() - {_KEYWORD_OF_MODE[mode]}:
        raise ValueError(f"mode {mode!r} with the keywords {[*kwargs]} is not supported")
    a = original = asarray(array)
    if isinstance(pad_width, dict):
        by_axis = {axis % a.ndim: np.broadcast_to(fixed(width), 2) for axis, width in pad_width.items()}
        pad_width = [by_axis.get(axis, (0, 0)) for axis in range(a.ndim)]
    widths = _for_each_side(fixed(pad_width), a.ndim)
    if widths.dtype.kind != "i":
        raise TypeError("`pad_width` must be of integral type.")
    if (widths < 0).any():
        raise ValueError("index can't contain negative values")
    option = next(iter(kwargs.values()), None if mode in _STATISTICS else 0)
    only_copies = mode == "wrap" or mode in ("reflect", "symmetric") and option != "odd"
    options = None if option is None or isinstance(option, str) else _for_each_side(option, a.ndim)
    for axis, (before, after) in enumerate(widths.tolist()):
        first, last = (None, None) if options is None else options[axis]
        if only_copies:
            a = take(a, np.pad(np.arange(a.shape[axis]), (before, after), mode), axis)
        elif before or after:
            head = [_border(a, before, axis, mode, first)] if before else []
            tail = [flip(_border(flip(a, axis), after, axis, mode, last), axis)] if after else []
            a = concatenate([*head, a, *tail], axis)
    return a.copy() if a is original else asarray(a, order="F" if is_fortran(original) else "C")
