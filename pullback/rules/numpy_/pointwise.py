"""NumPy's functions that act entry by entry but are not ufuncs."""

import math

import numpy as np

from ..arrays import array, asarray, is_array
from ..op import Array, Op, Rule, dtype_of, operand
from ..shaping import strong
from ..table import defines, elementwise, on_values
from ..ufuncs import deliver
from .floating import as_floating, is_complex


@defines(np.clip)
def clip(
    a: Array, a_min: Array = None, a_max: Array = None, out: Array = None, *, min: Array = None, max: Array = None
) -> Array:
    if (a_min is not None or a_max is not None) and (min is not None or max is not None):
        raise ValueError("Passing `min` or `max` keyword argument when `a_min` and `a_max` are provided is forbidden.")
    low, high = a_min if min is None else min, a_max if max is None else max
    a = strong(a)
    if low is None and high is None:
        return deliver(np.positive(a), out)
    a = a if low is None else np.maximum(a, operand(low))
    return deliver(a if high is None else np.minimum(a, operand(high)), out)


@defines(np.round, np.around)
def rounded(a: Array, decimals: int = 0, out: Array = None) -> Array:
    a = operand(a)
    if dtype_of(a).kind != "f":
        return deliver(on_values(np.round)(a, decimals), out)
    scale = 10.0 ** abs(decimals)
    return deliver(np.rint(a * scale) / scale if decimals >= 0 else np.rint(a / scale) * scale, out)


defines(np.fix)(lambda x, out=None: deliver(np.trunc(operand(x)), out))

_SINC_SERIES = [(-1) ** k / math.factorial(2 * k + 1) for k in range(8, 0, -1)]


@defines(np.sinc)
def sinc(x: Array) -> Array:
    """Near zero the derivatives of sin(t) / t cancel, and those of its series do not."""
    t = math.pi * as_floating(x)
    is_near = np.abs(t) < 0.5
    square, far = np.square(np.where(is_near, t, 0)), np.where(is_near, 1, t)
    series: Array = 0
    for coefficient in _SINC_SERIES:
        series = (series + coefficient) * square
    return np.where(is_near, 1 + series, np.sin(far) / far)[()]


def bessel_i(x: Array, order: int) -> Array:
    """The modified Bessel function, from its series. The terms have one sign, so nothing cancels."""
    if order == 0:
        return np.i0(x)[()]
    half = np.asarray(x, float) / 2
    total = term = half**order / math.factorial(order)
    k = 0
    while np.any(np.abs(term) > 1e-17 * np.abs(total)):
        k += 1
        term = term * (half * half / (k * (k + order)))
        total = total + term
    return total.astype(np.result_type(x))


_bessel: Op = elementwise(
    bessel_i,
    lambda g, y, x, order: g * (_bessel(x, order=abs(order - 1)) / 2 + _bessel(x, order=order + 1) / 2),
    overflows=True,
)
defines(np.i0)(lambda x: _bessel(as_floating(x), order=0))


@defines(np.kaiser)
def kaiser(M: int, beta: Array) -> Array:
    beta = asarray(beta, float)
    offsets = np.linspace(-1, 1, M) if M != 1 else np.zeros(1)
    return np.i0(beta * np.sqrt(1 - offsets**2)) / np.i0(beta)


@defines(np.angle)
def angle(z: Array, deg: bool = False) -> Array:
    z = as_floating(z)
    radians = np.arctan2(z.imag, z.real) if is_complex(z) else np.signbit(z) * z.dtype.type(math.pi)
    return radians * (180 / math.pi) if deg else radians


@defines(np.unwrap)
def unwrap(p: Array, discont: Array = None, axis: int = -1, *, period: Array = 2 * math.pi) -> Array:
    p = as_floating(p)
    turns = np.rint((on_values(np.unwrap)(p, discont, axis, period=period) - p) / period)
    return p + turns * period


@defines(np.nan_to_num)
def nan_to_num(x: Array, copy: bool = True, nan: Array = 0.0, posinf: Array = None, neginf: Array = None) -> Array:
    given, x = x, asarray(x)
    if x.dtype.kind not in "fc":
        return array(x)[()] if copy else x[()]
    largest = np.finfo(x.dtype).max

    def mended(part: Array) -> Array:
        part = np.where(part == np.inf, largest if posinf is None else operand(posinf), part)
        part = np.where(part == -np.inf, -largest if neginf is None else operand(neginf), part)
        return np.where(np.isnan(part), operand(nan), part)

    found = asarray(mended(x.real) + 1j * mended(x.imag) if is_complex(x) else mended(x), x.dtype)
    if not copy and is_array(given):
        found = deliver(found, given)
    return found if found.ndim else found[()]


@defines(np.real_if_close)
def real_if_close(a: Array, tol: float = 100) -> Array:
    a = asarray(a)
    if not is_complex(a):
        return a
    return a.real if np.all(np.abs(a.imag) < (tol * np.finfo(a.dtype).eps if tol > 1 else tol)) else a


def _complex_where(x: Array, is_outside: Rule) -> Array:
    """`np.emath` turns a whole real array complex if any entry lies outside the real domain."""
    x = as_floating(x)
    return x.astype(np.result_type(x.dtype, np.complex64)) if not is_complex(x) and np.any(is_outside(x)) else x


def _complex_if_negative(x: Array) -> Array:
    return _complex_where(x, lambda x: x < 0)


def _define_continued(name: str, domain: Rule) -> None:
    defines(getattr(np.emath, name))(lambda x: getattr(np, name)(domain(x)))


for _name in ("sqrt", "log", "log2", "log10"):
    _define_continued(_name, _complex_if_negative)
for _name in ("arcsin", "arccos", "arctanh"):
    _define_continued(_name, lambda x: _complex_where(x, lambda x: np.abs(x) > 1))
defines(np.emath.logn)(lambda n, x: np.log(_complex_if_negative(x)) / np.log(_complex_if_negative(n)))
defines(np.emath.power)(lambda x, p: np.power(_complex_if_negative(x), asarray(p)))
