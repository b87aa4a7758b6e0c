"""Finite differences and the trapezoid rule."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ..arrays import asarray
from ..op import Array, operand, shape_of
from ..shaping import with_extent
from ..table import defines
from .floating import as_floating, sliced


@defines(np.diff)
def diff(a: Array, n: int = 1, axis: int = -1, prepend: Array = None, append: Array = None) -> Array:
    if n == 0:
        return a
    if n < 0:
        raise ValueError(f"order must be non-negative but got {n!r}")
    a = asarray(a)
    if not a.ndim:
        raise ValueError("diff requires input that is at least one dimensional")
    axis = normalize_axis_index(axis, a.ndim)
    if prepend is not None or append is not None:
        edge = with_extent(a, axis, 1)
        parts = [asarray(part) for part in (prepend, a, append) if part is not None]
        a = np.concatenate([part if part.ndim else np.broadcast_to(part, edge) for part in parts], axis=axis)
    for _ in range(n):
        later, earlier = sliced(a, axis, 1), sliced(a, axis, None, -1)
        a = later != earlier if a.dtype.kind == "b" else later - earlier
    return a


@defines(np.ediff1d)
def ediff1d(ary: Array, to_end: Array = None, to_begin: Array = None) -> Array:
    steps = diff(np.reshape(operand(ary), -1))
    parts = [np.reshape(operand(part), -1) for part in (to_begin, steps, to_end) if part is not None]
    return np.concatenate(parts, dtype=steps.dtype)


def _slopes_along(f: Array, spacing: Array, axis: int, edge_order: int) -> Array:
    """The slopes of the parabolas through neighbouring points, from divided differences."""
    if f.shape[axis] < edge_order + 1:
        raise ValueError("Shape of array too small to calculate a numerical gradient.")
    is_even = not shape_of(spacing)
    if not is_even:
        if spacing.shape != (f.shape[axis],):
            raise ValueError("when 1d, distances must match the length of the corresponding dimension")
        spacing = np.expand_dims(diff(as_floating(spacing)), tuple(i for i in range(f.ndim) if i != axis))
    chords = diff(f, axis=axis) / spacing
    before, after = (spacing, spacing) if is_even else (sliced(spacing, axis, None, -1), sliced(spacing, axis, 1))
    if is_even:  # the middle point has no weight, and a NaN there must not spread
        inside = (sliced(f, axis, 2) - sliced(f, axis, None, -2)) / (2 * spacing)
    else:
        inside = (after * sliced(chords, axis, None, -1) + before * sliced(chords, axis, 1)) / (before + after)
    first, last = sliced(chords, axis, None, 1), sliced(chords, axis, -1)
    if edge_order == 2:  # a chord's slope is the mean of the parabola's slopes at its ends
        first, last = 2 * first - sliced(inside, axis, None, 1), 2 * last - sliced(inside, axis, -1)
    return np.concatenate([first, inside, last], axis=axis, dtype=f.dtype)


@defines(np.gradient)
def gradient(f: Array, *varargs: Array, axis: Any = None, edge_order: int = 1) -> Any:
    f = as_floating(f)
    axes = tuple(range(f.ndim)) if axis is None else normalize_axis_tuple(axis, f.ndim)
    spacings = [*map(operand, varargs)] or [1.0]
    if len(spacings) == 1 and not shape_of(spacings[0]):
        spacings *= len(axes)
    if len(spacings) != len(axes):
        raise TypeError("invalid number of arguments")
    if edge_order > 2:
        raise ValueError("'edge_order' greater than 2 not supported")
    slopes = tuple(_slopes_along(f, spacing, along, edge_order) for spacing, along in zip(spacings, axes))
    return slopes[0] if len(axes) == 1 else slopes


@defines(np.trapezoid)
def trapezoid(y: Array, x: Array = None, dx: Array = 1.0, axis: int = -1) -> Array:
    y = asarray(y)
    along = normalize_axis_index(axis, y.ndim)
    if x is None:
        widths = operand(dx)
    elif (x := asarray(x)).ndim == 1:
        widths = diff(x)[(slice(None),) + (None,) * (y.ndim - 1 - along)]
    else:
        widths = diff(x, axis=axis)
    return np.sum(widths * (sliced(y, along, 1) + sliced(y, along, None, -1)) / 2.0, axis=axis)
