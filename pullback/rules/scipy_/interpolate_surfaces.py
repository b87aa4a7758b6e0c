"""Interpolation in several variables: splines on a rectangle, and scattered points."""

from typing import Any

import numpy as np

from ..indexing import getitem
from ..op import Array
from ..table import defines, on_values
from .common import define_methods, double, unsupported, weighted_corners
from .interpolate_curves import Interpolant, basis, column, placed
from .interpolate_splines import interpolating_spline, require_interpolation
from .library import interpolate, spatial


class Surface(Interpolant):
    _kind = "BivariateSpline"

    def __init__(self, knots: tuple[Array, Array], c: Array, degrees: tuple[int, int]) -> None:
        self._knots, self.degrees = knots, degrees
        self._c = np.reshape(c, tuple(t.shape[0] - k - 1 for t, k in zip(knots, degrees)))

    def ev(self, xi: Array, yi: Array, dx: int = 0, dy: int = 0) -> Array:
        taps = []
        for t, k, x, nu in zip(self._knots, self.degrees, (double(xi), double(yi)), (dx, dy)):
            first, values = basis(t, k, np.where(x < t[0], t[0], np.where(x > t[-1], t[-1], x)), nu)
            taps.append([(first + i, value) for i, value in enumerate(values)])
        return placed(weighted_corners(self._c, taps), 0, 0)

    def __call__(self, x: Array, y: Array, dx: int = 0, dy: int = 0, grid: bool = True) -> Array:
        if grid:
            x, y = np.reshape(double(x), (-1, 1)), np.reshape(double(y), (1, -1))
        return self.ev(x, y, dx, dy)


@defines(interpolate.RectBivariateSpline)
def surface(x: Array, y: Array, z: Array, *, kx: int = 3, ky: int = 3, s: Any = 0) -> Surface:
    require_interpolation("RectBivariateSpline", s)
    along_x = interpolating_spline(x, z, kx)
    along_both = interpolating_spline(y, along_x.c.T, ky)
    return Surface((along_x.t, along_both.t), along_both.c.T, (kx, ky))


define_methods(
    interpolate.BivariateSpline, lambda plain: Surface(plain.tck[:2], plain.tck[2], plain.degrees), "__call__", "ev"
)


def enclosing_corners(points: Array, x: Array) -> tuple[Array, Array]:
    """The corners of the simplex around each x, and whether there is one."""
    triangulation = spatial.Delaunay(points)
    cells = triangulation.find_simplex(x)
    return triangulation.simplices[cells], cells >= 0


def _stacked(points: Any) -> Array:
    return np.stack(np.broadcast_arrays(*map(double, points)), -1) if isinstance(points, tuple) else double(points)


@defines(interpolate.griddata)
def griddata(points: Any, values: Array, xi: Any, method: str = "linear", fill_value: Array = np.nan) -> Array:
    points, values, x = _stacked(points), double(values), _stacked(xi)
    if method != "linear" or points.ndim < 2 or points.shape[-1] < 2:
        raise unsupported("interpolate.griddata", "in this form", 'Use method="linear", in two dimensions or more.')
    points = np.reshape(points, (-1, points.shape[-1]))
    x = x if x.ndim > 1 or isinstance(xi, tuple) else np.reshape(x, (-1, points.shape[-1]))
    corners, is_inside = on_values(enclosing_corners)(points, x)
    offsets = getitem(points, index=corners) - x[..., None, :]
    # The barycentric weights add up to one, and cancel the corners' offsets.
    equations = np.concatenate([np.ones((*corners.shape, 1)), offsets], axis=-1).mT
    weights = np.linalg.solve(equations, np.eye(corners.shape[-1])[0])
    mixed = np.sum(column(weights, values) * getitem(values, index=corners), axis=x.ndim - 1)
    return np.where(column(is_inside, values), mixed, fill_value)
