"""Interpolating B-splines, under their present name and those of FITPACK."""

from typing import Any

import numpy as np

from ..indexing import scatter
from ..op import Array
from ..table import defines
from .common import checked, define_methods, double, option, unsupported
from .interpolate_curves import Interpolant, Spline, basis, samples
from .library import interpolate
from .linalg_banded import solve_banded

_NAMED_ENDS = {"natural": [(2, 0.0)], "clamped": [(1, 0.0)], "not-a-knot": [], None: []}
_OUTSIDE = {"extrapolate": 0, "zeros": 1, "raise": 2, "const": 3, 0: 0, 1: 1, 2: 2, 3: 3}


def _knots(x: Array, k: int, has_end_conditions: bool) -> Array:
    if has_end_conditions:
        inner = x[1:-1]
    elif k % 2:
        inner = x[(k + 1) // 2 : -(k + 1) // 2]
    else:
        inner = ((x[1:] + x[:-1]) / 2)[k // 2 : -k // 2]
    return np.concatenate([x[:1]] * (k + 1) + [inner] + [x[-1:]] * (k + 1))


@defines(interpolate.make_interp_spline)
def interpolating_spline(
    x: Array, y: Array, k: int = 3, t: Array = None, bc_type: Any = None, axis: int = 0, check_finite: bool = True
) -> Spline:
    x, y, axis = samples(x, y, axis)
    if bc_type == "periodic":
        raise unsupported("interpolate.make_interp_spline", "with periodic ends", "Use CubicSpline, which has them.")
    if k == 0:
        if t is not None or bc_type is not None:
            raise ValueError("Too much info for k=0: t and bc_type can only be None.")
        return Spline(np.concatenate([x, x[-1:]]), y, 0, True, axis)
    ends = (bc_type, bc_type) if bc_type is None or isinstance(bc_type, str) else bc_type
    start, stop = (option("bc_type", end, _NAMED_ENDS) if end is None or isinstance(end, str) else end for end in ends)
    t = _knots(x, k, bool(start or stop)) if t is None else double(t)
    n = t.shape[0] - k - 1
    if n != x.shape[0] + len(start) + len(stop):
        raise ValueError(f"The number of derivatives at boundaries does not match: expected {n - x.shape[0]}.")

    def conditions(at: Array, end: Any) -> list[tuple[Array, int, Array]]:
        return [(at, order, np.broadcast_to(double(value), (1, *y.shape[1:]))) for order, value in end]

    equations = [*conditions(x[:1], start), (x, 0, y), *conditions(x[-1:], stop)]
    firsts, values = zip(*(basis(t, k, at, order) for at, order, _ in equations))
    columns = np.concatenate(firsts) + np.arange(k + 1)[:, None]
    entries = np.concatenate([np.stack(part) for part in values], axis=1)
    band = scatter(entries, index=(k + np.arange(n) - columns, columns), shape=(2 * k + 1, n))
    right = np.concatenate([wanted for _, _, wanted in equations])
    c = solve_banded((k, k), band, np.reshape(right, (n, -1)), check_finite=check_finite)
    return Spline(t, np.reshape(c, right.shape), k, True, axis)


class Fitpack(Interpolant):
    _kind = "UnivariateSpline"

    def __init__(self, spline: Any, ext: Any) -> None:
        self._spline, self.ext = spline, option("ext", ext, _OUTSIDE)

    def __call__(self, x: Array, nu: int = 0, ext: Any = None) -> Array:
        x, (start, stop) = double(x), self._spline._ends()
        ext, is_outside = self.ext if ext is None else option("ext", ext, _OUTSIDE), (x < start) | (x > stop)
        if ext == 2:
            x = checked(x, is_outside, complaint="Found x value not in the domain")
        elif ext == 3 and nu == 0:  # FITPACK extrapolates a derivative all the same
            x = np.where(x < start, start, np.where(x > stop, stop, x))
        values = self._spline(x, nu)
        return np.where(is_outside, 0, values) if ext == 1 else values

    def derivative(self, n: int = 1) -> "Fitpack":
        return Fitpack(self._spline.derivative(n), 1 if self.ext == 3 else self.ext)

    def antiderivative(self, n: int = 1) -> "Fitpack":
        return Fitpack(self._spline.antiderivative(n), self.ext)

    def integral(self, a: Array, b: Array) -> Array:
        return self._spline.integrate(a, b, extrapolate=False)[()]


def require_interpolation(name: str, s: Any) -> None:
    if s is None or s != 0:
        raise unsupported(f"interpolate.{name}", "when it smooths, because its knots then jump", "Pass s=0.")


@defines(interpolate.InterpolatedUnivariateSpline)
def fitpack_spline(x: Array, y: Array, *, k: int = 3, ext: Any = 0) -> Fitpack:
    return Fitpack(interpolating_spline(x, y, k), ext)


@defines(interpolate.UnivariateSpline)
def univariate_spline(x: Array, y: Array, *, k: int = 3, s: Any = None, ext: Any = 0) -> Fitpack:
    require_interpolation("UnivariateSpline", s)
    return fitpack_spline(x, y, k=k, ext=ext)


@defines(interpolate.splrep)
def splrep(x: Array, y: Array, *, k: int = 3, s: Any = None) -> tuple[Array, Array, int]:
    require_interpolation("splrep", s or 0)
    spline = interpolating_spline(x, y, k)
    return spline.t, np.concatenate([spline.c, np.zeros(k + 1)]), k


@defines(interpolate.splev)
def splev(x: Array, tck: Any, der: int = 0, ext: int = 0) -> Any:
    t, c, k = getattr(tck, "tck", tck)
    curves = [Fitpack(Spline(double(t), row, k, True, 0), ext) for row in np.atleast_2d(double(c))]
    return curves[0](x, der) if np.ndim(double(c)) == 1 else [curve(x, der) for curve in curves]


def _from_fitpack(plain: Any) -> Fitpack:
    knots, c = plain.get_knots(), plain.get_coeffs()
    k = len(c) - len(knots) + 1
    return Fitpack(Spline(np.pad(knots, k, "edge"), c, k, True, 0), plain.ext)


define_methods(interpolate.UnivariateSpline, _from_fitpack, "__call__", "integral")
