"""Logarithms with guarded zeros, losses, power transforms, and sums of exponentials."""

import math
from typing import Any

import numpy as np

from ..op import Array, Op, dtype_of, operand
from ..table import defines, elementwise
from .common import inexact
from .library import special


def _ratio(x: Array, y: Array) -> Array:
    """x / y, with 0 / 0 = 0 because 0 * log(y) is constant in y."""
    return x / (y + ((x == 0) & (y == 0)))


def _log_ratio(x: Array, y: Array) -> Array:
    """log(x / y), also where the quotient would overflow or underflow."""
    quotient = np.divide(x, y)
    is_safe = (quotient > 1e-30) & (quotient < 1e30)
    return np.where(is_safe, np.log(np.where(is_safe, quotient, 1)), np.log(x) - np.log(y))


def exprel_derivative(x: Array, order: int) -> Array:
    """The integral of t**order * exp(x t) over [0, 1]."""
    return special.hyp1f1(order + 1, order + 2, x) / (order + 1)


def log1p_ratio_derivative(x: Array, order: int) -> Array:
    """A derivative of log1p(x) / x, which is smooth through zero."""
    scale = (-1) ** order * math.factorial(order) / (order + 1)
    is_small = np.abs(x) < 0.5
    large = np.where(is_small, 1, x)
    recurred = np.log1p(large) / large
    for n in range(1, order + 1):
        recurred = (math.factorial(n - 1) * (-1) ** (n - 1) / (1 + large) ** n - n * recurred) / large
    return np.where(is_small, scale * special.hyp2f1(order + 1, order + 1, order + 2, -x * is_small), recurred).astype(
        recurred.dtype
    )[()]


_exprel: Op = elementwise(exprel_derivative, lambda g, y, x, order: g * _exprel(x, order=order + 1))
_log1p_ratio: Op = elementwise(log1p_ratio_derivative, lambda g, y, x, order: g * _log1p_ratio(x, order=order + 1))


def log1p_scaled(x: Array, c: Array) -> Array:
    """log1p(c x) / c, which is x at c = 0. It inverts x * exprel(c x)."""
    return x * _log1p_ratio(c * x, order=0)


elementwise(special.xlogy, lambda g, y, a, b: g * np.log(b), lambda g, y, a, b: g * _ratio(a, b))
elementwise(special.xlog1py, lambda g, y, a, b: g * np.log1p(b), lambda g, y, a, b: g * _ratio(a, 1 + b))
elementwise(special.entr, lambda g, y, x: -g * (np.log(x) + 1))
elementwise(special.rel_entr, lambda g, y, p, q: g * (_log_ratio(p, q) + 1), lambda g, y, p, q: -g * _ratio(p, q))
elementwise(special.kl_div, lambda g, y, p, q: g * _log_ratio(p, q), lambda g, y, p, q: g * (1 - _ratio(p, q)))
elementwise(
    special.huber,
    lambda g, y, delta, r: g * np.maximum(np.abs(r) - delta, 0),
    lambda g, y, delta, r: g * np.where(np.abs(r) <= delta, r, delta * np.sign(r)),
)
elementwise(
    special.pseudo_huber,
    lambda g, y, delta, r: g * (y / delta) ** 2 / np.hypot(delta, r),
    lambda g, y, delta, r: g * delta * (r / np.hypot(delta, r)),
)
elementwise(special.exprel, lambda g, y, x: g * _exprel(x, order=1), overflows=True)
elementwise(special.cosm1, lambda g, y, x: -g * np.sin(x))
elementwise(special.exp10, lambda g, y, x: g * y * math.log(10), overflows=True)
elementwise(special.sindg, lambda g, y, x: g * special.cosdg(x) * (math.pi / 180))
elementwise(special.cosdg, lambda g, y, x: -g * special.sindg(x) * (math.pi / 180))
elementwise(special.tandg, lambda g, y, x: g * (1 + y * y) * (math.pi / 180))
for _name in ("log1p", "expm1", "exp2", "cbrt"):
    defines(getattr(special, _name))(getattr(np, _name))


def _boxcox_by_power(log_x: Array, power: Array) -> Array:
    at_zero = np.isinf(log_x) & (power > 0)  # there the transform is -1 / power
    log_x = np.where(at_zero, 0, log_x)
    return np.where(at_zero, 1 / np.where(at_zero, power, 1) ** 2, log_x * log_x * _exprel(power * log_x, order=1))


elementwise(
    special.boxcox,
    lambda g, y, x, power: g * np.power(x, power - 1),
    lambda g, y, x, power: g * _boxcox_by_power(np.log(x), power),
)
elementwise(
    special.boxcox1p,
    lambda g, y, x, power: g * np.power(1 + x, power - 1),
    lambda g, y, x, power: g * _boxcox_by_power(np.log1p(x), power),
)
defines(special.inv_boxcox)(lambda y, power: np.exp(log1p_scaled(operand(y), operand(power))))
defines(special.inv_boxcox1p)(lambda y, power: np.expm1(log1p_scaled(operand(y), operand(power))))


def _shift(x: Array, axis: Any) -> Array:
    """A constant near the largest entry, to subtract before exponentiating. Rounding up makes it a constant."""
    peak = np.ceil(np.max(np.real(x), axis=axis, keepdims=True))
    return np.where(np.isfinite(peak), peak, 0)


@defines(special.logsumexp)
def logsumexp(a: Array, axis: Any = None, b: Array = None, keepdims: bool = False, return_sign: bool = False) -> Any:
    a = inexact(a)
    a = a if a.ndim else np.reshape(a, 1)
    if b is None:
        shift = _shift(a, axis)
        terms = np.exp(a - shift)
    else:
        b = operand(b)
        shift = _shift(np.where(b == 0, -np.inf, a), axis)
        overflows = np.real(a) - shift > math.log(np.finfo(dtype_of(a)).max)
        terms = b * np.exp(np.where((b == 0) & overflows, -np.inf, a - shift))
    total = np.sum(terms, axis=axis, keepdims=keepdims)
    # A sum of impossible events stays impossible nearby, so it has no slope to spoil the other entries with.
    is_zero = total == 0
    log = np.log(np.where(is_zero, 1, np.abs(total) if return_sign else total))
    log = np.where(is_zero, -np.inf, log + np.reshape(shift, np.shape(total)))[()]
    return (log, np.sign(total)) if return_sign else log


@defines(special.softmax)
def softmax(x: Array, axis: Any = None) -> Array:
    x = inexact(x)
    terms = np.exp(x - _shift(x, axis))
    return terms / np.sum(terms, axis=axis, keepdims=True)


@defines(special.log_softmax)
def log_softmax(x: Array, axis: Any = None) -> Array:
    x = inexact(x)
    shifted = x - _shift(x, axis)
    return shifted - np.log(np.sum(np.exp(shifted), axis=axis, keepdims=True))
