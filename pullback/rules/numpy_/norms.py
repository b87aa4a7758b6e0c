"""Norms of vectors and matrices. A norm has the gradient 0 at the origin."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..op import Array, Tracer
from ..reductions import Axes, axes_of, kept, total
from ..table import defines, elementwise, on_values
from .floating import as_floating, real_dtype, squared_magnitude


def root_of_squares(scaled_squares: Array, squares: Array, scale: Array) -> Array:
    """The root of a sum of squares. Its slope comes from the same sum taken of `scale * x`, which cannot underflow."""
    return np.sqrt(squares)


def _root_slope(g: Array, y: Array, scaled_squares: Array, squares: Array, scale: Array) -> Array:
    return g / (2 * scale * np.sqrt(np.where(scaled_squares == 0, np.inf, scaled_squares)))


_root = elementwise(root_of_squares, _root_slope, None, None)


def length(x: Array, axes: Axes, keepdims: bool = False) -> Array:
    """The Euclidean norm of a floating array."""
    squares = total(squared_magnitude(x), axis=axes, keepdims=keepdims)
    limits = np.finfo(x.dtype)
    one, underflows = limits.dtype.type(1), squares < limits.tiny
    if not isinstance(underflows, Tracer) and not underflows.any():
        return _root(squares, squares, one)
    scale = np.where(underflows, np.ldexp(one, int(0.7 * limits.maxexp)), one)
    scaled_squares = total(squared_magnitude(x * kept(scale, axes, keepdims)), axis=axes, keepdims=keepdims)
    return _root(scaled_squares, squares, scale)


def dominant_magnitude(sizes: Array, axes: Axes, is_positive: bool) -> Array:
    """The entry that dominates a sum of powers, or 1 if it is zero or infinite."""
    peak = np.max(sizes, axes, keepdims=True, initial=0) if is_positive else np.min(sizes, axes, keepdims=True)
    return np.where((peak > 0) & np.isfinite(peak), peak, 1)


def _power_norm(x: Array, p: Array, axes: Axes) -> Array:
    """Dividing by the dominant entry, a constant, keeps high powers in range."""
    sizes = np.abs(x)
    peak = on_values(dominant_magnitude)(sizes, axes, bool(p > 0))
    is_zero = (np.all if p > 0 else np.any)(sizes == 0, axis=axes, keepdims=True)
    powers = np.sum(np.power(np.where(is_zero, 1, sizes / peak), p), axis=axes, keepdims=True)
    return np.where(is_zero, 0, peak * np.power(powers, 1 / p)).astype(real_dtype(x), copy=False)


def _vector_norm(x: Array, order: Any, axes: Axes, keepdims: bool) -> Array:
    if isinstance(order, str):
        raise ValueError(f"Invalid norm order '{order}' for vectors")
    if not isinstance(order, Tracer):
        if order is None or order == 2:
            return length(x, axes, keepdims)
        if order == 0:
            return np.sum(x != 0, axis=axes, keepdims=keepdims, dtype=real_dtype(x))
        if order == 1:
            return np.sum(np.abs(x), axis=axes, keepdims=keepdims)
    if order in (np.inf, -np.inf):
        return (np.max if order > 0 else np.min)(np.abs(x), axis=axes, keepdims=keepdims)
    found = _power_norm(x, order, axes)
    return found if keepdims else np.sum(found, axis=axes)


def _matrix_norm(x: Array, order: Any) -> Array:
    """The norm over the last two axes."""
    if order in (None, "fro", "f"):
        return length(x, (x.ndim - 2, x.ndim - 1))
    if order == "nuc":
        return np.sum(np.linalg.svdvals(x), axis=-1)
    if order in (2, -2):
        return np.linalg.svdvals(x)[..., 0 if order > 0 else -1][()]
    if order in (1, -1, np.inf, -np.inf):
        return (np.max if order > 0 else np.min)(np.sum(np.abs(x), axis=-2 if abs(order) == 1 else -1), axis=-1)
    raise ValueError("Invalid norm order for matrices.")


@defines(np.linalg.norm)
def norm(x: Array, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Array:
    x = as_floating(x)
    axes = tuple(range(x.ndim)) if axis is None else normalize_axis_tuple(axis, x.ndim)
    if len(axes) == 1 or ord is None and axis is None:
        return _vector_norm(x, ord, axes, bool(keepdims))
    if len(axes) != 2:
        raise ValueError("Improper number of dimensions to norm.")
    others = tuple(i for i in range(x.ndim) if i not in axes)
    found = _matrix_norm(x if axes == (x.ndim - 2, x.ndim - 1) else np.transpose(x, others + axes), ord)
    return np.expand_dims(found, axes) if keepdims else found


@defines(np.linalg.vector_norm)
def vector_norm(x: Array, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Array:
    x = as_floating(x)
    return _vector_norm(x, ord, axes_of(x, axis), bool(keepdims))


@defines(np.linalg.matrix_norm)
def matrix_norm(x: Array, /, *, keepdims: bool = False, ord: Any = "fro") -> Array:
    return norm(x, ord, (-2, -1), keepdims)


@defines(np.linalg.cond)
def condition_number(x: Array, p: Any = None) -> Array:
    x = as_floating(x)
    if p in (None, 2, -2):
        values = np.linalg.svdvals(x)
        return values[..., -1] / values[..., 0] if p == -2 else values[..., 0] / values[..., -1]
    is_singular = np.linalg.slogdet(x).sign == 0
    invertible = np.where(np.expand_dims(is_singular, (-2, -1)), np.eye(x.shape[-1], dtype=x.dtype), x)
    return np.where(is_singular, np.inf, _matrix_norm(x, p) * _matrix_norm(np.linalg.inv(invertible), p))[()]
