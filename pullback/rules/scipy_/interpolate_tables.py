"""Looking values up in a table: `interp1d`, and regular grids."""

from typing import Any

import numpy as np

from ..arrays import array
from ..indexing import getitem
from ..op import Array
from ..shaping import along, cast, same_extent
from ..table import defines
from .common import checked, define_methods, double, inexact, unsupported, weighted_corners
from .interpolate_curves import Interpolant, Spline, cell_of, column, placed
from .interpolate_splines import interpolating_spline
from .library import interpolate

_ORDERS = {"zero": 0, "slinear": 1, "quadratic": 2, "cubic": 3}
_STEPS = ("nearest", "nearest-up", "previous", "next")
_UNORDERED = "The points in each dimension must be strictly ascending or descending."


class Table(Interpolant):
    """`kind` may also be the spline itself."""

    _kind = "interp1d"

    def __init__(
        self,
        x: Array,
        y: Array,
        kind: Any = "linear",
        axis: int = -1,
        copy: bool = True,
        bounds_error: bool | None = None,
        fill_value: Any = np.nan,
        assume_sorted: bool = False,
    ) -> None:
        x, y = inexact(x), inexact(y)
        if x.ndim != 1 or x.shape[0] != y.shape[axis]:
            raise ValueError("x and y arrays must be equal in length along interpolation axis.")
        self.axis, self.fill_value = axis % y.ndim, fill_value
        if assume_sorted:
            self.x, self.y = (array(x), array(y)) if copy else (x, y)
        else:
            order = np.argsort(x, kind="stable")
            self.x, self.y = getitem(x, index=order), getitem(y, index=along(self.axis, order))
        self._rows = np.moveaxis(self.y, self.axis, 0)
        self._extrapolates = isinstance(fill_value, str) and fill_value == "extrapolate"
        if self._extrapolates and bounds_error:
            raise ValueError("Cannot extrapolate and raise at the same time.")
        self.bounds_error = not self._extrapolates if bounds_error is None else bounds_error
        if isinstance(kind, int) or kind in _ORDERS:
            kind = interpolating_spline(self.x, self._rows, _ORDERS.get(kind, kind), check_finite=False)
        elif not isinstance(kind, Spline) and kind not in ("linear", *_STEPS):
            raise NotImplementedError(f"{kind} is unsupported: Use fitpack routines for other types.")
        self._method = kind

    def _step(self, x: Array) -> Array:
        if self._method.startswith("nearest"):
            row = np.searchsorted(self.x[1:] / 2 + self.x[:-1] / 2, x, "left" if self._method == "nearest" else "right")
            return getitem(self._rows, index=row)
        last = self.x.shape[0] - 1
        row = np.searchsorted(self.x, x, "right") - 1 if self._method == "previous" else np.searchsorted(self.x, x)
        values = getitem(self._rows, index=np.clip(row, 0, last))
        return np.where(column((row < 0) | (row > last), self._rows), np.nan, values)

    def _line(self, x: Array) -> Array:
        if self._rows.ndim == 1 and self.x.dtype == self.y.dtype == float and not self._extrapolates:
            return np.interp(x, self.x, self.y)  # as SciPy does; it differs at a repeated x, and next to a NaN
        cell = cell_of(self.x, x, "left")
        left, right, low, high = (getitem(part, index=cell + i) for part in (self.x, self._rows) for i in (0, 1))
        return low + (high - low) * column((x - left) / (right - left), self._rows)

    def __call__(self, x: Array) -> Array:
        x = inexact(x)
        is_below, is_above = x < self.x[0], x > self.x[-1]
        if self.bounds_error:
            x = checked(x, is_below | is_above, complaint="A value in x_new is outside the interpolation range.")
        if isinstance(self._method, Spline):
            values = np.reshape(self._method(x), (*x.shape, *self._rows.shape[1:]))
        else:
            values = self._line(x) if self._method == "linear" else self._step(x)
        if not self._extrapolates and not self.bounds_error:
            is_pair = isinstance(self.fill_value, tuple) and len(self.fill_value) == 2
            for is_past, fill in zip((is_below, is_above), self.fill_value if is_pair else [self.fill_value] * 2):
                values = np.where(column(is_past, self._rows), cast(inexact(fill), values.dtype), values)
        return placed(values, x.ndim, self.axis)


def _from_interp1d(plain: Any) -> Table:
    """Only private attributes tell how it interpolates."""
    if (kind := plain._kind) == "spline":
        kind = Spline(plain._spline.t, plain._spline.c, plain._spline.k, True, 0)
    return Table(plain.x, plain.y, kind, plain.axis, False, plain.bounds_error, plain.fill_value, True)


class Grid(Interpolant):
    _kind = "RegularGridInterpolator"

    def __init__(
        self, points: Any, values: Array, method: str = "linear", bounds_error: bool = True, fill_value: Array = np.nan
    ) -> None:
        self.grid, self.values = tuple(map(double, points)), inexact(values)
        if tuple(knots.shape[0] for knots in self.grid) != self.values.shape[: len(self.grid)]:
            raise ValueError("The shape of the values does not match the points.")
        if any(same_extent(knots.shape[0], 1) for knots in self.grid):
            raise unsupported(self._title(), "with a single point along an axis", "Leave that axis out.")
        self.method, self.bounds_error, self.fill_value = method, bounds_error, fill_value

    def _coordinates(self, xi: Any) -> list[Array]:
        if isinstance(xi, tuple) and len(xi) > 1:
            return [*np.broadcast_arrays(*map(double, xi))]
        points = double(xi[0] if isinstance(xi, tuple) else xi)
        points = np.reshape(points, (-1, len(self.grid))) if points.ndim <= 1 else points
        return [points[..., i] for i in range(points.shape[-1])]

    def __call__(self, xi: Any, method: str | None = None) -> Array:
        method = method or self.method
        if method not in ("linear", "slinear", "nearest"):
            raise unsupported(self._title(), f"with method={method!r}", 'Use "linear".')
        taps, is_outside, like = [], False, self.values[(0,) * (len(self.grid) - 1)]
        for knots, x in zip(self.grid, self._coordinates(xi), strict=True):
            direction = np.sign(knots[-1] - knots[0])
            knots, x = direction * knots, direction * x
            knots = checked(knots, knots[1:] <= knots[:-1], complaint=_UNORDERED)
            is_outside = is_outside | (x < knots[0]) | (x > knots[-1]) | (x != x) & bool(self.bounds_error)
            cell = cell_of(knots, x)
            left, right = getitem(knots, index=cell), getitem(knots, index=cell + 1)
            share = (x - left) / (right - left)
            if method == "nearest":
                nearest = cell + np.where(direction > 0, share > 0.5, share >= 0.5)
                taps.append([(nearest, column(np.where(x == x, 1.0, np.nan), like))])
            else:
                taps.append([(cell, column(1 - share, like)), (cell + 1, column(share, like))])
        values = weighted_corners(self.values, taps)
        if self.bounds_error:
            values = checked(values, is_outside, complaint="One of the requested xi is out of bounds.")
        elif self.fill_value is not None:
            values = np.where(column(is_outside, like), self.fill_value, values)
        return placed(values, 0, 0)


@defines(interpolate.interpn)
def interpn(
    points: Any, values: Array, xi: Any, method: str = "linear", bounds_error: bool = True, fill_value: Array = np.nan
) -> Array:
    return Grid(points, values, method, bounds_error, fill_value)(xi)


defines(interpolate.interp1d)(Table)
defines(interpolate.RegularGridInterpolator)(Grid)
define_methods(interpolate.interp1d, _from_interp1d, "__call__")
define_methods(
    interpolate.RegularGridInterpolator,
    lambda plain: Grid(plain.grid, plain.values, plain.method, plain.bounds_error, plain.fill_value),
    "__call__",
)
