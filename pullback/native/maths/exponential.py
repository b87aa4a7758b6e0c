"""Exponentials and the hyperbolic functions."""

import math

from ..llvm.code import Value
from .coefficients import EXP, LN2, TANH
from .real import Real


def _reduced(x: Real, share: float) -> tuple[Value, Real, Real]:
    """`x = k share log(2) + rough + rest`, where `rough` is exact. A result near zero would show the sum's rounding."""
    k, multiple = x.nearest_multiple(share * math.log(2))
    high, low = x.pick(LN2)
    return k, multiple.times_plus(-share * high, x), multiple * (-share * low)


def _scaled_exp(k: Value, r: Real) -> Real:
    """`2**k exp(r)`. The power is two factors, so that results near either end of the range round rightly."""
    half = r.code.binary("ashr", k, 1)
    scale = r.power_of_two(half)
    excess = (r * r).times_plus(r.polynomial(EXP), r)
    return excess.times_plus(scale, scale) * r.power_of_two(r.code.binary("sub", k, half))


def _within_range(x: Real, log_of_two: float) -> Real:
    """Beyond these limits the exponential is zero or infinite."""
    least, greatest = x.format.minexp - x.format.nmant - 2, x.format.maxexp + 1
    return x.at_least(least * log_of_two).at_most(greatest * log_of_two)


def exp(x: Real, correction: Real | None = None) -> Real:
    """`correction` is a small addition to `x`, which would be lost in their sum."""
    x, (high, low) = _within_range(x, math.log(2)), x.pick(LN2)
    k, multiple = x.nearest_multiple(math.log(2))
    r = multiple.times_plus(-low, multiple.times_plus(-high, x))
    return _scaled_exp(k, r if correction is None else r + correction)


def exp2(x: Real) -> Real:
    x = _within_range(x, 1.0)
    k, whole = x.nearest_multiple(1.0)
    return _scaled_exp(k, (x - whole) * math.log(2))


def _quarter_expm1(x: Real) -> Real:
    """A quarter, so as to stay finite a little beyond the point at which `sinh` overflows."""
    k, rough, rest = _reduced(x.at_most((x.format.maxexp + 1.25) * math.log(2)), 1.0)
    r, scale = rough + rest, x.power_of_two(k, -2)
    return (rough + (r * r).times_plus(r.polynomial(EXP), rest)).times_plus(scale, scale - 0.25)


def expm1(x: Real) -> Real:
    return (_quarter_expm1(x.at_least(-40.0)) * 4.0).unless(abs(x) < 1e-17, x)


def sinh(x: Real) -> Real:
    quarter = _quarter_expm1(abs(x))
    return (quarter / (quarter + 0.25)).times_plus(0.5, quarter * 2.0).with_sign_of(x).unless(abs(x) < 1e-17, x)


def cosh(x: Real) -> Real:
    quarter = _quarter_expm1(abs(x)) + 0.25
    return quarter.times_plus(2.0, 0.125 / quarter)


def tanh(x: Real) -> Real:
    """With `|x| = k log(2) / 2 + r`, `t = tanh(r)` and `w = 2**-k`, the addition formula gives `(a + b t) / (b + a t)`,
    where `a = 1 - w` and `b = 1 + w`. That is near `a**2`, so only the difference goes through the division.
    """
    minus_k, rough, rest = _reduced(abs(x).at_most(20.0), -0.5)
    r = rough + rest
    z = r * r
    t = rough + (r * z).times_plus(z.polynomial(TANH), rest)
    w = x.power_of_two(minus_k)
    a, b = 1.0 - w, w + 1.0
    difference = (a * a).times_plus(-a, b).times_plus(t, a * w * w) / a.times_plus(t, b)
    return a.times_plus(a, difference).with_sign_of(x)
