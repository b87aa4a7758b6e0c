"""Piecewise cubics through given points. They differ only in how they choose the slope at each knot."""

from typing import Any

import numpy as np

from ..elementary import require_real
from ..indexing import scatter
from ..op import Array
from ..table import defines
from .common import checked, double, option, unsupported
from .interpolate_curves import Piecewise, column, samples
from .library import interpolate
from .linalg_banded import solve_banded

_NAMED_ENDS = {"natural": (2, 0.0), "clamped": (1, 0.0)}


def _chords(x: Array, y: Array) -> tuple[Array, Array]:
    """The width of each interval, in a shape that broadcasts against y, and the slope across it."""
    if x.shape[0] < 2:
        raise ValueError("`x` must contain at least 2 elements.")
    widths = column(x[1:] - x[:-1], y)
    return widths, (y[1:] - y[:-1]) / widths


def _hermite(x: Array, y: Array, slopes: Array, extrapolate: Any, axis: int) -> Piecewise:
    widths, chords = _chords(x, y)
    bend = (slopes[:-1] + slopes[1:] - 2 * chords) / widths
    c = np.stack([bend / widths, (chords - slopes[:-1]) / widths - bend, slopes[:-1], y[:-1]])
    return Piecewise(c, x, extrapolate, axis)


@defines(interpolate.CubicHermiteSpline)
def hermite_spline(x: Array, y: Array, dydx: Array, axis: int = 0, extrapolate: Any = None) -> Piecewise:
    x, y, axis = samples(x, y, axis)
    return _hermite(x, y, np.moveaxis(double(dydx), axis, 0), extrapolate, axis)


def _end_equation(end: Any, h: Array, chords: Array, sign: int) -> tuple[Array, Array, Array]:
    """(a, b, c) in `a * the end's slope + b * the next slope = c`. `h` and `chords` run inward from that end."""
    if end == "parabola":
        return 1.0, 1.0, 2 * chords[0]
    if end == "not-a-knot":
        if len(h) == 1:
            return 1.0, 0.0, chords[0]
        span = h[0] + h[1]
        return h[1], span, ((h[0] + 2 * span) * h[1] * chords[0] + h[0] ** 2 * chords[1]) / span
    order, value = option("bc_type", end, _NAMED_ENDS) if isinstance(end, str) else end
    if order not in (1, 2):
        raise ValueError("The specified derivative order must be 1 or 2.")
    value = np.broadcast_to(double(value), chords.shape[1:])
    return (1.0, 0.0, value) if order == 1 else (2.0, 1.0, 3 * chords[0] + sign * value * h[0] / 2)


def _solved(solve: Any, right: Array) -> Array:
    return np.reshape(solve(np.reshape(right, (right.shape[0], -1))), right.shape)


def _periodic_slopes(h: Array, chords: Array) -> Array:
    n, before = h.shape[0], np.roll(h, 1)
    rows = np.arange(n)
    index = rows, np.stack([(rows - 1) % n, rows, (rows + 1) % n])
    matrix = scatter(np.stack([h, 2 * (before + h), before]), index=index, shape=(n, n))
    right = 3 * (column(h, chords) * np.roll(chords, 1, axis=0) + column(before, chords) * chords)
    slopes = _solved(lambda b: np.linalg.solve(matrix, b), right)
    return np.concatenate([slopes, slopes[:1]])


@defines(interpolate.CubicSpline)
def cubic_spline(x: Array, y: Array, axis: int = 0, bc_type: Any = "not-a-knot", extrapolate: Any = None) -> Piecewise:
    x, y, axis = samples(x, y, axis)
    (widths, chords), h = _chords(x, y), x[1:] - x[:-1]
    start, stop = (bc_type, bc_type) if isinstance(bc_type, str) else bc_type
    if start == "periodic":
        is_open = np.abs(y[0] - y[-1]) > 1e-15 * (1 + np.abs(y[-1]))
        chords = checked(chords, is_open, complaint="The first and last `y` of a periodic spline must be identical.")
        return _hermite(x, y, _periodic_slopes(h, chords), "periodic" if extrapolate is None else extrapolate, axis)
    if start == stop == "not-a-knot" and x.shape[0] == 3:  # the two conditions coincide
        start = stop = "parabola"
    first, last = _end_equation(start, h, chords, -1), _end_equation(stop, h[::-1], chords[::-1], 1)
    bands = [0.0, first[1]], h[:-1], [first[0]], 2 * (h[:-1] + h[1:]), [last[0]], h[1:], [last[1], 0.0]
    matrix = np.reshape(np.concatenate([*map(double, bands)]), (3, -1))
    inner = 3 * (widths[1:] * chords[:-1] + widths[:-1] * chords[1:])
    right = np.concatenate([np.expand_dims(first[2], 0), inner, np.expand_dims(last[2], 0)])
    return _hermite(x, y, _solved(lambda b: solve_banded((1, 1), matrix, b), right), extrapolate, axis)


def _monotone_end(h: Array, chords: Array) -> Array:
    slope = ((2 * h[:1] + h[1:2]) * chords[:1] - h[:1] * chords[1:2]) / (h[:1] + h[1:2])
    overshoots = (np.sign(chords[:1]) != np.sign(chords[1:2])) & (np.abs(slope) > 3 * np.abs(chords[:1]))
    return np.where(np.sign(slope) != np.sign(chords[:1]), 0, np.where(overshoots, 3 * chords[:1], slope))


@defines(interpolate.PchipInterpolator)
def monotone_cubic(x: Array, y: Array, axis: int = 0, extrapolate: Any = None) -> Piecewise:
    x, y, axis = samples(x, y, axis)
    require_real("scipy.interpolate.PchipInterpolator", y)
    h, chords = _chords(x, y)
    if x.shape[0] == 2:
        return _hermite(x, y, np.concatenate([chords, chords]), extrapolate, axis)
    left, right, left_weight, right_weight = chords[:-1], chords[1:], 2 * h[1:] + h[:-1], h[1:] + 2 * h[:-1]
    is_monotone = np.sign(left) * np.sign(right) > 0
    denominator = np.where(is_monotone, left_weight * right + right_weight * left, 1)
    inner = np.where(is_monotone, (left_weight + right_weight) * left * (right / denominator), 0)
    slopes = np.concatenate([_monotone_end(h, chords), inner, _monotone_end(h[::-1], chords[::-1])])
    return _hermite(x, y, slopes, extrapolate, axis)


@defines(interpolate.pchip_interpolate)
def pchip_interpolate(xi: Array, yi: Array, x: Array, der: Any = 0, axis: int = 0) -> Any:
    curve = monotone_cubic(xi, yi, axis)
    return [curve(x, nu) for nu in der] if np.iterable(der) else curve(x, der)


@defines(interpolate.Akima1DInterpolator)
def akima(x: Array, y: Array, axis: int = 0, *, method: str = "akima", extrapolate: Any = None) -> Piecewise:
    if method not in ("akima", "makima"):
        raise unsupported("interpolate.Akima1DInterpolator", f"with method={method!r}", 'Use "akima" or "makima".')
    x, y, axis = samples(x, y, axis)
    m = _chords(x, y)[1]
    if x.shape[0] == 2:
        return _hermite(x, y, np.concatenate([m, m]), extrapolate or False, axis)
    for _ in range(2):
        m = np.concatenate([2 * m[:1] - m[1:2], m, 2 * m[-1:] - m[-2:-1]])
    changes = np.abs(m[1:] - m[:-1]) + (0.5 * np.abs(m[1:] + m[:-1]) if method == "makima" else 0)
    total = changes[2:] + changes[:-2]
    is_curved = total > 1e-9 * np.max(total)
    blend = m[1:-2] + changes[:-2] / np.where(is_curved, total, 1) * (m[2:-1] - m[1:-2])
    return _hermite(x, y, np.where(is_curved, blend, 0.5 * (m[3:] + m[:-3])), extrapolate or False, axis)
