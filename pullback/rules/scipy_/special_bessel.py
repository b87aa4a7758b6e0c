"""Bessel functions, by their recurrences in the order. These have no division, so they hold at zero."""

from typing import Any

import numpy as np

from ..elementary import require_real
from ..op import Array, Op, Rule, operand
from ..table import defines, elementwise
from .common import double, no_partial
from .library import special

_RECURRENCES = {  # 2 f'(v) = below * f(v - 1) + above * f(v + 1)
    "jv": (1, -1),
    "yv": (1, -1),
    "hankel1": (1, -1),
    "hankel2": (1, -1),
    "iv": (1, 1),
    "kv": (-1, -1),
}
LARGE = 50.0  # times 1 + v**2: from here on the recurrence of a scaled function cancels, and its series converges fast


def _derivative(name: str, v: Array, z: Array, n: int = 1) -> Array:
    if n < 0:
        raise ValueError("n must be a non-negative integer")
    if n == 0:
        return getattr(special, name)(v, z)
    below, above = _RECURRENCES[name]
    return 0.5 * (below * _derivative(name, v - 1, z, n - 1) + above * _derivative(name, v + 1, z, n - 1))


def _scaled_slope(function: np.ufunc, sign: int, y: Array, v: Array, x: Array) -> Array:
    """The slope of exp(-|x|) I(v, x) if `sign` is 1, or of exp(x) K(v, x) if it is -1."""
    require_real(f"scipy.special.{function.__name__}", x)
    recurred = sign * (0.5 * (function(v - 1, x) + function(v + 1, x)) - np.sign(x) * y)
    is_large = np.abs(x) > LARGE * (1 + v * v)
    inverse = 1 / np.where(is_large, x, LARGE * (1 + v * v))
    term, total, weighted = 1.0, 1.0, 0.5
    for k in range(1, 14):
        term = term * -sign * (4 * v * v - (2 * k - 1) ** 2) / (8 * k) * np.abs(inverse)
        total, weighted = total + term, weighted + (k + 0.5) * term
    return np.where(is_large, -y * inverse * weighted / total, recurred)


def _k_by_order(g: Array, y: Array, v: Array, x: Array) -> Array:
    """K(v, x) is half the integral of exp(v t - x cosh t) over the line, so its log-derivative is the mean of t."""
    require_real("scipy.special.kv", x)
    v, x = np.expand_dims(double(v), -1), np.expand_dims(double(x), -1)
    peak = np.arcsinh(np.abs(v) / x)
    # Past `peak + width` the integrand is below exp(-45) of its largest value; the trapezoid rule is then exact.
    curvature = np.hypot(v, x)
    width = np.arccosh(1 + 45 / curvature)
    start = np.where(curvature > 200, np.maximum(peak - 2 * width, 0), 0)
    t = start + (peak + width - start) * ((np.arange(200) + 0.5) / 200)
    log_height = -2 * x * np.sinh(0.5 * (t + peak)) * np.sinh(0.5 * (t - peak)) - np.abs(v) * peak
    rising, falling = np.exp(log_height + v * t), np.exp(log_height - v * t)
    return g * y * np.sum(t * (rising - falling), axis=-1) / np.sum(rising + falling, axis=-1)


def _define_family(name: str) -> None:
    by_order = _k_by_order if name == "kv" else no_partial(f"special.{name}", "v")
    elementwise(getattr(special, name), by_order, lambda g, y, v, z: g * _derivative(name, v, z), overflows=True)
    derivatives = getattr(special, name.replace("ankel", "").removesuffix("v") + "vp")
    defines(derivatives)(lambda v, z, n=1: _derivative(name, operand(v), operand(z), n))


for _name in _RECURRENCES:
    _define_family(_name)
elementwise(special.ive, no_partial("special.ive", "v"), lambda g, y, v, x: g * _scaled_slope(special.ive, 1, y, v, x))
elementwise(special.kve, _k_by_order, lambda g, y, v, x: g * _scaled_slope(special.kve, -1, y, v, x))
elementwise(special.yn, None, lambda g, y, n, x: g * _derivative("yv", np.trunc(n), x))
elementwise(special.kn, None, lambda g, y, n, x: g * _derivative("kv", np.trunc(n), x))
elementwise(special.j0, lambda g, y, x: -g * special.j1(x))
elementwise(special.y0, lambda g, y, x: -g * special.y1(x))
elementwise(special.i0, lambda g, y, x: g * special.i1(x), overflows=True)
elementwise(special.k0, lambda g, y, x: -g * special.k1(x))
elementwise(special.j1, lambda g, y, x: g * _derivative("jv", 1.0, x))
elementwise(special.y1, lambda g, y, x: g * _derivative("yv", 1.0, x))
elementwise(special.i1, lambda g, y, x: g * _derivative("iv", 1.0, x), overflows=True)
elementwise(special.k1, lambda g, y, x: g * _derivative("kv", 1.0, x))
elementwise(special.i0e, lambda g, y, x: g * _scaled_slope(special.ive, 1, y, 0.0, x))
elementwise(special.i1e, lambda g, y, x: g * _scaled_slope(special.ive, 1, y, 1.0, x))
elementwise(special.k0e, lambda g, y, x: g * _scaled_slope(special.kve, -1, y, 0.0, x))
elementwise(special.k1e, lambda g, y, x: g * _scaled_slope(special.kve, -1, y, 1.0, x))


def _define_spherical(function: Rule, below: int, above: int) -> Op:
    def slope(n: Array, z: Array) -> Array:
        return (below * n * op(np.maximum(n - 1, 0), z) + above * (n + 1) * op(n + 1, z)) / (2 * n + 1)

    op: Op = elementwise(function, None, lambda g, y, n, z: g * slope(n, z))

    @defines(function)
    def body(n: Any, z: Array, derivative: bool = False) -> Array:
        return (slope if derivative else op)(operand(n), operand(z))

    return op


spherical_j = _define_spherical(special.spherical_jn, 1, -1)
_define_spherical(special.spherical_yn, 1, -1)
_define_spherical(special.spherical_in, 1, 1)
_define_spherical(special.spherical_kn, -1, -1)
