"""Piecewise polynomials and B-splines whose knots, coefficients or query points are traced."""

import math
from typing import Any

import numpy as np

from ..arrays import array, asarray
from ..indexing import getitem
from ..op import Array
from ..table import defines
from .common import StandIn, checked, define_methods, double, unsupported
from .library import interpolate


def column(values: Array, like: Array) -> Array:
    """`values`, with an axis of length one for each axis of `like` after its first."""
    return np.reshape(values, (*np.shape(values), *[1] * (np.ndim(like) - 1)))


def placed(values: Array, query_ndim: int, axis: int) -> Array:
    """Move the axes of the query, which come first, to where the interpolated axis was."""
    if axis:
        values = np.moveaxis(values, tuple(range(query_ndim)), tuple(range(axis, axis + query_ndim)))
    return asarray(values)


def cell_of(knots: Array, x: Array, side: Any = "right") -> Array:
    """The interval between knots in which each x lies, or the nearest one."""
    return np.clip(np.searchsorted(knots, x, side) - 1, 0, knots.shape[0] - 2)


def samples(x: Array, y: Array, axis: int) -> tuple[Array, Array, int]:
    """Checked copies of the data, with the interpolated axis first."""
    x, y = double(x), double(y)
    if x.ndim != 1 or x.shape[0] != y.shape[axis]:
        raise ValueError(f"`x` must be 1-dimensional, and as long as `y` is along axis {axis}.")
    x = checked(x, ~(x[1:] > x[:-1]), complaint="`x` must be strictly increasing sequence.")
    return x, array(np.moveaxis(y, axis, 0)), axis % y.ndim


class Interpolant(StandIn):
    _kind: str  # SciPy's class

    def _title(self) -> str:
        return f"interpolate.{self._kind}"

    def _has(self, name: str) -> bool:
        return hasattr(getattr(interpolate, self._kind), name)


class Curve(Interpolant):
    """What the two kinds of curve share."""

    axis: int
    extrapolate: Any

    def _ends(self) -> tuple[Array, Array]:
        raise NotImplementedError

    def _degree(self) -> int:
        raise NotImplementedError

    def _at(self, x: Array, nu: int) -> Array:
        raise NotImplementedError

    def _slope(self) -> "Curve":
        raise NotImplementedError

    def _integral(self) -> "Curve":
        raise NotImplementedError

    def __call__(self, x: Array, nu: int = 0, extrapolate: Any = None) -> Array:
        x, (start, stop) = double(x), self._ends()
        extrapolate = self.extrapolate if extrapolate is None else extrapolate
        if extrapolate == "periodic":
            x = start + (x - start) % (stop - start)
        if nu < 0:
            raise ValueError("Order of derivative cannot be negative")
        values = self._at(x, nu)
        if not extrapolate or nu >= self._degree():  # a piece that is constant would not pass a NaN on
            is_inside = x == x if extrapolate else (x >= start) & (x <= stop)
            values = np.where(np.reshape(is_inside, (*x.shape, *[1] * (np.ndim(values) - x.ndim))), values, np.nan)
        return placed(values, x.ndim, self.axis)

    def derivative(self, nu: int = 1) -> "Curve":
        return self.antiderivative(-nu) if nu <= 0 else self._slope().derivative(nu - 1)

    def antiderivative(self, nu: int = 1) -> "Curve":
        curve = self.derivative(-nu) if nu < 0 else self
        for _ in range(nu):
            curve = curve._integral()
            curve.extrapolate = False if self.extrapolate == "periodic" else self.extrapolate
        return curve

    def integrate(self, a: Array, b: Array, extrapolate: Any = None) -> Array:
        integral, (start, stop) = self._integral(), self._ends()
        extrapolate = self.extrapolate if extrapolate is None else extrapolate

        def up_to(x: Array) -> Array:
            if extrapolate != "periodic":
                return integral(x, extrapolate=extrapolate)
            turns = np.floor((x - start) / (stop - start))
            return integral(x, extrapolate="periodic") + turns * integral(stop, extrapolate=True)

        return asarray(up_to(double(b)) - up_to(double(a)))


class Piecewise(Curve):
    """`scipy.interpolate.PPoly`: `c[i, j]` multiplies a power of `x - self.x[j]`, the highest first."""

    _kind = "PPoly"

    def __init__(self, c: Array, x: Array, extrapolate: Any, axis: int) -> None:
        self.c, self.x, self.extrapolate, self.axis = c, x, True if extrapolate is None else extrapolate, axis

    def _ends(self) -> tuple[Array, Array]:
        return self.x[0], self.x[-1]

    def _degree(self) -> int:
        return len(self.c) - 1

    def _at(self, x: Array, nu: int) -> Array:
        cell = cell_of(self.x, x)
        offset, degree = column(x - getitem(self.x, index=cell), self.c[0]), self._degree()
        total = 0.0 * getitem(self.c[0], index=cell) if nu > degree else None
        for i in range(degree - nu + 1):
            term = getitem(self.c[i], index=cell) * math.perm(degree - i, nu)
            total = term if total is None else total * offset + term
        return total

    def _slope(self) -> Curve:
        rows = [self.c[i] * (self._degree() - i) for i in range(max(self._degree(), 1))]
        return Piecewise(np.stack(rows), self.x, self.extrapolate, self.axis)

    def _integral(self) -> Curve:
        rows = [row / (len(self.c) - i) for i, row in enumerate(self.c)]
        widths, areas = column(self.x[1:] - self.x[:-1], rows[0]), 0.0
        for row in rows:
            areas = (areas + row) * widths
        before = np.concatenate([np.zeros_like(rows[0][:1]), np.cumsum(areas, axis=0)[:-1]])
        return Piecewise(np.stack([*rows, before]), self.x, self.extrapolate, self.axis)


def basis(t: Array, k: int, x: Array, nu: int = 0) -> tuple[Array, list[Array]]:
    """The number of the first B-spline that is not zero at each x, and the `nu`th derivatives of the k + 1 that are."""
    first = cell_of(t[k : t.shape[0] - k], x)
    near = [getitem(t, index=first + i) for i in range(1, 2 * k + 1)]
    values = [np.ones(np.shape(x)) * (nu <= k)]
    for degree in range(1, k + 1):
        raised = []
        carried: Array = 0.0
        for i, value in enumerate(values):
            left, right = near[k + i - degree], near[k + i]
            share = value / (right - left)
            falling, rising = (right - x, x - left) if degree <= k - nu else (-degree, degree)
            raised.append(carried + share * falling)
            carried = share * rising
        values = [*raised, carried]
    return first, values


class Spline(Curve):
    """As in SciPy, `c` may have more rows than the knots have use for."""

    _kind = "BSpline"

    def __init__(self, t: Array, c: Array, k: int, extrapolate: Any, axis: int) -> None:
        self.t, self.c, self.k, self.extrapolate, self.axis = t, c, k, extrapolate, axis

    @property
    def tck(self) -> tuple[Array, Array, int]:
        return self.t, self.c, self.k

    def _ends(self) -> tuple[Array, Array]:
        return self.t[self.k], self.t[-self.k - 1]

    def _degree(self) -> int:
        return self.k

    def _at(self, x: Array, nu: int) -> Array:
        first, values = basis(self.t, self.k, x, nu)
        terms = [column(value, self.c) * getitem(self.c, index=first + i) for i, value in enumerate(values)]
        return sum(terms[1:], terms[0])

    def _used(self) -> Array:
        return self.c[: self.t.shape[0] - self.k - 1]

    def _slope(self) -> Curve:
        t, c, k = self.t, self._used(), self.k
        if not k:
            raise ValueError("Order of derivative must be <= order of spline")
        widths = t[k + 1 : -1] - t[1 : -k - 1]
        widths = checked(widths, widths == 0, complaint="The spline has repeated knots, and is not differentiable.")
        slopes = np.concatenate([k * (c[1:] - c[:-1]) / column(widths, c), *[np.zeros_like(c[:1])] * k])
        return Spline(t[1:-1], slopes, k - 1, self.extrapolate, self.axis)

    def _integral(self) -> Curve:
        t, c, k = self.t, self._used(), self.k
        areas = np.cumsum(c * column(t[k + 1 :] - t[: -k - 1], c), axis=0) / (k + 1)
        c = np.concatenate([np.zeros_like(areas[:1]), areas, *[areas[-1:]] * (k + 2)])
        return Spline(np.concatenate([t[:1], t, t[-1:]]), c, k + 1, self.extrapolate, self.axis)

    def integrate(self, a: Array, b: Array, extrapolate: Any = None) -> Array:
        extrapolate = self.extrapolate if extrapolate is None else extrapolate
        if not extrapolate:  # unlike a piecewise polynomial, it then counts as zero outside
            a, b = (np.clip(double(limit), *self._ends()) for limit in (a, b))
        if extrapolate == "periodic":
            raise unsupported("interpolate.BSpline.integrate", "when it is periodic", "Integrate within one period.")
        return super().integrate(a, b, True)


@defines(interpolate.PPoly)
def piecewise(c: Array, x: Array, extrapolate: Any = None, axis: int = 0) -> Piecewise:
    c, x = double(c), double(x)
    if c.shape[axis + 1] != x.shape[0] - 1:
        raise ValueError("number of coefficients != len(x)-1")
    x = checked(x, x[1:] < x[:-1], complaint="A PPoly can be differentiated only if its breakpoints increase.")
    return Piecewise(array(np.moveaxis(c, (axis, axis + 1), (0, 1))), x, extrapolate, axis)


@defines(interpolate.BSpline)
def spline(t: Array, c: Array, k: int, extrapolate: Any = True, axis: int = 0) -> Spline:
    t, c = double(t), double(c)
    if c.shape[axis] < t.shape[0] - k - 1:
        raise ValueError("Knots, coefficients and degree are inconsistent.")
    t = checked(t, t[1:] < t[:-1], complaint="Knots must be in a non-decreasing order.")
    return Spline(t, array(np.moveaxis(c, axis, 0)), k, extrapolate, axis % c.ndim)


def _from_ppoly(plain: Any) -> Curve:
    if plain.x[0] > plain.x[-1]:
        raise unsupported("interpolate.PPoly", "with decreasing breakpoints", "Build it from increasing ones.")
    return Piecewise(plain.c, plain.x, plain.extrapolate, plain.axis)


define_methods(interpolate.PPoly, _from_ppoly, "__call__", "integrate")
define_methods(
    interpolate.BSpline,
    lambda plain: Spline(plain.t, plain.c, plain.k, plain.extrapolate, plain.axis),
    "__call__",
    "integrate",
)
