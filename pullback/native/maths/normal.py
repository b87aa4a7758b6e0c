"""The error function, the normal distribution, and their inverses."""

import math

from .coefficients import ERF, ERFCX, ERFINV_CENTRE, ERFINV_FAR, ERFINV_TAIL
from .exponential import exp
from .logarithmic import log, log_of_sum
from .real import Real


def _exp_of_square(size: Real, factor: float) -> Real:
    """`exp(factor * size**2)` for a power of two `factor`. A rounded square would cost hundreds of ulp in the tail."""
    size = size.at_most(40.0)
    high = size.leading(26)
    return exp(high * high * factor, (size - high) * (size + high) * factor)


def _erfcx_of_positive(x: Real) -> Real:
    """`(x + 1/2) erfcx(x)` is nearly constant, and smooth in `t` all the way to infinity."""
    finite = x.at_most(1e300)
    t = finite / (finite + 4.0)
    return t.times_plus(t.times_plus(2.0, -1.0).polynomial(ERFCX), 0.5) / (x + 0.5)


def _erfc_of_positive(x: Real) -> Real:
    return _erfcx_of_positive(x) * _exp_of_square(x, -1.0)


def erf(x: Real) -> Real:
    near_zero = x.times_plus((x * x).polynomial(ERF), x)
    return near_zero.unless_any(
        abs(x) > 1.0, lambda: (1.0 - _erfc_of_positive(abs(x).at_most(6.0))).with_sign_of(x), False
    )


def erfc(x: Real) -> Real:
    tail = _erfc_of_positive(abs(x))
    return tail.unless(x < 0.0, 2.0 - tail)


def erfcx(x: Real) -> Real:
    mirrored = _erfcx_of_positive(abs(x))
    return mirrored.unless_any(x < 0.0, lambda: _exp_of_square(abs(x), 1.0).times_plus(2.0, -mirrored), False)


def _normal_tail(x: Real) -> tuple[Real, Real]:
    """The probability beyond `|x|`, without and with its factor `exp(-x**2 / 2)`."""
    scaled = _erfcx_of_positive(abs(x) * math.sqrt(0.5)) * 0.5
    return scaled, scaled * _exp_of_square(abs(x), -0.5)


def ndtr(x: Real) -> Real:
    _, tail = _normal_tail(x)
    return tail.unless(x > 0.0, 1.0 - tail)


def log_ndtr(x: Real) -> Real:
    (scaled, tail), is_right = _normal_tail(x), x > 0.0
    logarithm = log_of_sum(x.like(0.0).unless(is_right, 1.0), scaled.unless(is_right, -tail))
    return (x * -0.5).times_plus(x, logarithm).unless(is_right, -abs(logarithm))


def _inverse(x: Real, one_less_square: Real) -> Real:
    """`erfinv(x)`. Over `x` it is smooth in `log(1 - x**2)`, and the caller knows that difference to full precision."""
    w = -log(one_less_square)

    def in_tail() -> Real:
        root = w.sqrt()
        far_out = lambda: (log(w) - 5.0).polynomial(ERFINV_FAR).unless(w.equals(math.inf), 1.0)
        return (root - 4.25).polynomial(ERFINV_TAIL).unless_any(w > 36.0, far_out) * root

    return (w - 3.0).polynomial(ERFINV_CENTRE).unless_any(w > 6.0, in_tail) * x


def erfinv(x: Real) -> Real:
    return _inverse(x, (1.0 - x) * (x + 1.0))


def erfcinv(y: Real) -> Real:
    return _inverse(1.0 - y, y * (2.0 - y))


def ndtri(p: Real) -> Real:
    return _inverse(p.times_plus(2.0, -1.0), p * 4.0 * (1.0 - p)) * math.sqrt(2)
