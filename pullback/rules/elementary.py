"""NumPy's elementwise functions."""

import math
from typing import Any

import numpy as np

from .op import Array, Op, dtype_of, operand, refuse
from .table import defines, elementwise, on_values

LN2, LN10 = math.log(2.0), math.log(10.0)


def _cosine_of_arcsin(x: Array) -> Array:
    """On a branch cut the sign of a zero imaginary part picks the side, and 1 - x would lose it."""
    return np.sqrt(-(x - 1)) * np.sqrt(x - -1) if dtype_of(x).kind == "c" else np.sqrt((1 - x) * (1 + x))


exp = elementwise(np.exp, lambda g, y, x: g * y, overflows=True)
elementwise(np.exp2, lambda g, y, x: g * y * LN2, overflows=True)
elementwise(np.expm1, lambda g, y, x: g * np.exp(x), overflows=True)
elementwise(np.log, lambda g, y, x: g / x)
elementwise(np.log2, lambda g, y, x: g / x / LN2)
elementwise(np.log10, lambda g, y, x: g / x / LN10)
elementwise(np.log1p, lambda g, y, x: g / (1 + x))
elementwise(np.sqrt, lambda g, y, x: g / (2 * y))
elementwise(np.cbrt, lambda g, y, x: g / (3 * y * y))
elementwise(np.square, lambda g, y, x: g * (2 * x), overflows=True)
elementwise(np.reciprocal, lambda g, y, x: -g * y * y, overflows=True)
elementwise(np.fabs, lambda g, y, x: g * np.sign(x))
elementwise(np.sin, lambda g, y, x: g * np.cos(x))
elementwise(np.cos, lambda g, y, x: -g * np.sin(x))
elementwise(np.tan, lambda g, y, x: g * (1 + y * y))
elementwise(np.arcsin, lambda g, y, x: g / _cosine_of_arcsin(x))
elementwise(np.arccos, lambda g, y, x: -g / _cosine_of_arcsin(x))
elementwise(np.arctan, lambda g, y, x: g / (1 + x * x))
elementwise(np.sinh, lambda g, y, x: g * np.cosh(x), overflows=True)
elementwise(np.cosh, lambda g, y, x: g * np.sinh(x), overflows=True)
elementwise(np.tanh, lambda g, y, x: g / np.cosh(x) ** 2 if dtype_of(x).kind == "c" else g * sech_squared_op(x))
elementwise(np.arcsinh, lambda g, y, x: g / (np.sqrt(1 + x * x) if dtype_of(x).kind == "c" else np.hypot(1, x)))
elementwise(np.arccosh, lambda g, y, x: g / (np.sqrt(x - 1) * np.sqrt(x + 1)))
elementwise(np.arctanh, lambda g, y, x: g / ((1 - x) * (1 + x)))
elementwise(np.conjugate, lambda g, y, x: np.conjugate(g))
elementwise(np.copysign, lambda g, y, a, b: g * np.sign(a) * np.copysign(1.0, b), None)
elementwise(np.fmod, lambda g, y, a, b: g, lambda g, y, a, b: -g * np.rint((a - y) / b))
elementwise(np.ldexp, lambda g, y, x, n: np.ldexp(g, n), None)
elementwise(np.heaviside, None, lambda g, y, x, at_zero: np.where(x == 0, g, 0), selects=True)
elementwise(np.nextafter, lambda g, y, a, b: g, None)
_convert: Any
_step: Any
for _convert in (np.deg2rad, np.radians):
    elementwise(_convert, lambda g, y, x: g * (math.pi / 180))
for _convert in (np.rad2deg, np.degrees):
    elementwise(_convert, lambda g, y, x: g * (180 / math.pi))

sign = elementwise(np.sign)
for _step in (np.floor, np.ceil, np.trunc, np.rint, np.spacing, np.signbit, np.isnan, np.isinf, np.isfinite):
    elementwise(_step)
for _step in (np.logical_and, np.logical_or, np.logical_xor, np.logical_not, np.gcd, np.lcm, np.bitwise_count):
    elementwise(_step)


def sech_squared(x: Array) -> Array:
    """The slope of tanh. Unlike 1 - tanh(x)**2, it keeps its digits in the tails."""
    decay = np.exp(-2 * np.abs(x))
    return 4 * decay / (1 + decay) ** 2


def sigmoid(x: Array) -> Array:
    decay = np.exp(-np.abs(x))
    return np.where(x >= 0, 1, decay) / (1 + decay)


sech_squared_op: Op = elementwise(sech_squared, lambda g, y, x: -2 * g * y * np.tanh(x))
sigmoid_op: Op = elementwise(sigmoid, lambda g, y, x: g * y * sigmoid_op(-x))

elementwise(np.logaddexp, lambda g, y, a, b: g * sigmoid_op(a - b), lambda g, y, a, b: g * sigmoid_op(b - a))
elementwise(
    np.logaddexp2, lambda g, y, a, b: g * sigmoid_op((a - b) * LN2), lambda g, y, a, b: g * sigmoid_op((b - a) * LN2)
)
# Dividing by y + (y == 0) gives a norm the gradient 0 at the origin.
elementwise(np.hypot, lambda g, y, a, b: g * (a / (y + (y == 0))), lambda g, y, a, b: g * (b / (y + (y == 0))))
elementwise(
    np.arctan2,
    lambda g, y, a, b: g * (b / np.hypot(a, b)) / np.hypot(a, b),
    lambda g, y, a, b: -g * (a / np.hypot(a, b)) / np.hypot(a, b),
)


def _to_winner(g: Array, y: Array, mine: Array, other: Array) -> Array:
    return np.where(mine == y, np.where(other == y, 0.5 * g, g), 0)


for _pick in (np.maximum, np.minimum, np.fmax, np.fmin):
    elementwise(_pick, _to_winner, lambda g, y, a, b: _to_winner(g, y, b, a), selects=True)

select = elementwise(
    np.where,
    None,
    lambda g, y, condition, a, b: np.where(condition, g, 0),
    lambda g, y, condition, a, b: np.where(condition, 0, g),
    selects=True,
)


@defines(np.where)
def where(condition: Array, *choices: Array) -> Any:
    condition = operand(condition)
    if not choices:
        return np.nonzero(condition)
    return select(condition if dtype_of(condition).kind == "b" else condition != 0, *choices)


@defines(np.sign)
def unit(x: Array) -> Array:
    x = operand(x)
    return np.divide(x, abs(x) + (x == 0)) if dtype_of(x).kind == "c" else sign(x)


@defines(np.float_power)
def float_power(x: Array, p: Array) -> Array:
    return np.power(np.multiply(operand(x), np.float64(1)), p)


@defines(np.divmod)
def quotient_and_remainder(a: Array, b: Array) -> tuple[Array, Array]:
    return np.floor_divide(a, b), np.remainder(a, b)


@defines(np.modf)
def fraction_and_whole(x: Array) -> tuple[Array, Array]:
    x = x if dtype_of(operand(x)).kind == "f" else np.rint(x)  # which makes floats of integers
    whole, is_infinite = np.trunc(x), np.isinf(x)
    return np.where(is_infinite, 0, x) - np.where(is_infinite, 0, whole), whole


@defines(np.frexp)
def mantissa_and_exponent(x: Array) -> tuple[Array, Array]:
    exponent = on_values(np.frexp)(x)[1]
    return np.ldexp(x, -exponent), exponent


def require_real(name: str, *values: Array) -> None:
    if any(dtype_of(value).kind == "c" for value in values):
        raise refuse(f"{name} cannot be differentiated on complex numbers.", "Work on the real and imaginary parts.")
