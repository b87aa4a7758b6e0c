"""Integrals of sampled values."""

import numpy as np

from ..op import Array, operand
from ..table import defines
from .common import inexact
from .library import integrate


def _along_last(y: Array, x: Array, dx: Array, axis: int) -> tuple[Array, Array]:
    """The samples and the widths between them, both along the last axis."""
    y = np.moveaxis(inexact(y), axis, -1)
    if x is None:
        dx = operand(dx)
        dx = np.moveaxis(dx, axis, -1) if np.ndim(dx) == y.ndim else dx
        return y, dx * np.ones(y.shape[-1] - 1, y.real.dtype)
    x = operand(x)
    x = x if x.ndim == 1 else np.moveaxis(x, axis, -1)
    if x.shape[-1] != y.shape[-1]:
        raise ValueError("If given, length of x along axis must be the same as y.")
    return y, x[..., 1:] - x[..., :-1]


def _trapezoids(y: Array, widths: Array) -> Array:
    return widths * (y[..., 1:] + y[..., :-1]) / 2.0


@defines(integrate.trapezoid)
def trapezoid(y: Array, x: Array = None, dx: Array = 1.0, axis: int = -1) -> Array:
    return np.trapezoid(operand(y), None if x is None else operand(x), dx, axis)


@defines(integrate.cumulative_trapezoid)
def cumulative_trapezoid(
    y: Array, x: Array = None, dx: Array = 1.0, axis: int = -1, initial: int | None = None
) -> Array:
    if initial not in (None, 0):
        raise ValueError("`initial` must be `None` or `0`.")
    y, widths = _along_last(y, x, dx, axis)
    sums = np.cumsum(_trapezoids(y, widths), axis=-1)
    if initial is not None:
        sums = np.concatenate([np.zeros((*sums.shape[:-1], 1), sums.dtype), sums], axis=-1)
    return np.moveaxis(sums, -1, axis)


def _ratio(a: Array, b: Array) -> Array:
    """SciPy takes zero where two samples coincide."""
    return np.where(b != 0, a / np.where(b != 0, b, 1), 0)


@defines(integrate.simpson)
def simpson(y: Array, x: Array = None, *, dx: Array = 1.0, axis: int = -1) -> Array:
    y, widths = _along_last(y, x, dx, axis)
    count = y.shape[-1]
    if count <= 2:
        return np.sum(_trapezoids(y, widths), axis=-1)
    paired = (count - 1) // 2 * 2
    h0, h1 = widths[..., 0:paired:2], widths[..., 1:paired:2]
    first, middle, last = y[..., 0:paired:2], y[..., 1:paired:2], y[..., 2 : paired + 1 : 2]
    ratio, span = _ratio(h0, h1), h0 + h1
    parabolas = first * (2 - _ratio(1.0, ratio)) + middle * span * _ratio(span, h0 * h1) + last * (2 - ratio)
    total = np.sum(span / 6 * parabolas, axis=-1)
    if count % 2:
        return total
    h0, h1 = widths[..., -2], widths[..., -1]  # the odd interval lies under the parabola through the last three points
    return (
        total
        + y[..., -1] * _ratio(2 * h1**2 + 3 * h0 * h1, 6 * (h0 + h1))
        + y[..., -2] * _ratio(h1**2 + 3 * h0 * h1, 6 * h0)
        - y[..., -3] * _ratio(h1**3, 6 * h0 * (h0 + h1))
    )
