"""The part of `math` that NumPy has no ufunc for, and `cmath`. None of it needs SciPy."""

import cmath
import functools
import math
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..op import Array
from ..scalars import define_math, scalar, to_complex, to_float
from ..table import DEFINITIONS, UFUNC_OPS, defines, discrete, elementwise, on_values

TWO_OVER_ROOT_PI = 2 / math.sqrt(math.pi)


def polygamma(n: int, x: float) -> float:
    """The n-th derivative of the digamma function at a positive number: a recurrence, then Stirling's series."""
    total, x = 0.0, np.float64(x)
    while x < 15 + n:
        total, x = total + math.factorial(n) / x ** (n + 1), x + 1
    total += math.factorial(n) / (2 * x ** (n + 1)) + (math.factorial(n - 1) / x**n if n else -np.log(x))
    for k, bernoulli in enumerate((1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510), 1):
        total += bernoulli * math.factorial(2 * k + n - 1) / math.factorial(2 * k) / x ** (2 * k + n)
    return total if n % 2 else -total


polygamma_op: Any = elementwise(polygamma, None, lambda g, y, n, x: g * polygamma_op(n + 1, x))


def digamma(x: Array) -> Array:
    """Negative numbers are reflected: digamma(x) = digamma(1 - x) - pi cot(pi x)."""
    is_negative = x < 0
    angle = math.pi * np.where(is_negative, x - np.rint(x), 0.5)
    reflection = np.where(is_negative, math.pi * np.cos(angle) / np.sin(angle), 0)
    return polygamma_op(0, np.where(is_negative, 1 - x, x)) - reflection


def _define_scalar(function: Any, *partials: Any, **traits: Any) -> None:
    op = elementwise(function, *partials, **traits)
    defines(function)(lambda *args: op(*map(scalar, args)))


_define_scalar(math.erf, lambda g, y, x: g * (TWO_OVER_ROOT_PI * np.exp(-x * x)))
_define_scalar(math.erfc, lambda g, y, x: g * (-TWO_OVER_ROOT_PI * np.exp(-x * x)))
_define_scalar(math.lgamma, lambda g, y, x: g * digamma(x))
_define_scalar(math.gamma, lambda g, y, x: g * y * digamma(x))
_define_scalar(math.remainder, lambda g, y, a, b: g, lambda g, y, a, b: -g * np.rint((a - y) / b))
define_math(math.nextafter, UFUNC_OPS[np.nextafter])
defines(math.modf)(lambda x, /: tuple(map(to_float, np.modf(scalar(x)))))


@defines(math.frexp)
def mantissa_and_exponent(x: Array, /) -> tuple[Array, Array]:
    exponent = on_values(math.frexp)(x)[1]
    return DEFINITIONS[math.ldexp](x, -exponent), exponent


@defines(math.prod)
def product(factors: Iterable[Array], /, *, start: Array = 1) -> Array:
    return functools.reduce(operator.mul, factors, start)


def sum_of_products(p: Iterable[Array], q: Iterable[Array], /) -> Array:
    return sum(a * b for a, b in zip(p, q, strict=True))


if hasattr(math, "sumprod"):  # from Python 3.12
    defines(math.sumprod, always=True)(sum_of_products)
if hasattr(math, "fma"):  # from Python 3.13
    _define_scalar(math.fma, lambda g, y, a, b, c: g * b, lambda g, y, a, b, c: g * a, lambda g, y, a, b, c: g)


def _on_complex(function: Any) -> Any:
    op = UFUNC_OPS[getattr(np, function.__name__)].spelled(function)
    return lambda z, /: op(to_complex(scalar(z)))


for _name in "exp log10 sqrt sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh".split():
    defines(getattr(cmath, _name))(_on_complex(getattr(cmath, _name)))
discrete(cmath.isnan, cmath.isinf, cmath.isfinite, cmath.isclose)
_complex_log = _on_complex(cmath.log)


@defines(cmath.log)
def complex_logarithm(z: Array, base: Array = None, /) -> Array:
    return _complex_log(z) if base is None else _complex_log(z) / _complex_log(base)


@defines(cmath.phase)
def phase(z: Array, /) -> Array:
    z = to_complex(scalar(z))
    return DEFINITIONS[math.atan2](z.imag, z.real)


defines(cmath.polar)(lambda z, /: (to_float(abs(scalar(z))), phase(z)))
defines(cmath.rect)(lambda r, phi, /: to_complex(scalar(r) * np.exp(1j * to_float(scalar(phi)))))
