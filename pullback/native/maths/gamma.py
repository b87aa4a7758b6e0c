"""The logarithms of the gamma and beta functions, and the first two derivatives of the former."""

import math

from .circular import sine_and_cosine_of_half_turns
from .coefficients import DIGAMMA, DIGAMMA_ROOT, LOG_GAMMA, STIRLING, TRIGAMMA
from .logarithmic import log, log_of_sum
from .real import Mask, Real, called

LARGE = 8.25  # from here on, Stirling's series
LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


def _stirling_remainder(x: Real) -> Real:
    reciprocal = 1.0 / x
    return reciprocal * (reciprocal * reciprocal).polynomial(STIRLING)


def gammaln(x: Real) -> Real:
    """A small `x` is taken to `2 + f` by `gamma(x + 1) = x gamma(x)`. Both zeros then keep their digits."""
    _, whole = (x + 0.25).nearest_multiple(1.0)
    f, is_large = x - whole, x >= LARGE
    factors = x.unless(whole < 1.0, x.times_plus(x, x)).unless(whole > 1.0, 1.0)
    for step in range(2, int(LARGE)):
        factors = factors.unless(whole > step, factors * (f + step))
    logarithm = log(factors.unless(is_large, x))
    small = f.times_plus((f + 0.25).polynomial(LOG_GAMMA), logarithm.unless(whole < 2.0, 0.0 - logarithm))
    large = (x - 0.5).times_plus(logarithm - 1.0, _stirling_remainder(x) + (LOG_ROOT_TWO_PI - 0.5))
    result = small.unless(is_large, large).unless_unusual(x < 0.0, "lgamma", x)
    return result.unless(x.equals(-math.inf), x)  # as in SciPy


def betaln(a: Real, b: Real) -> Real:
    """For a large argument the three logarithms would cancel, so Stirling's formulas are subtracted by hand."""
    p, q = a.unless(b < a, b), b.unless(b < a, a)
    do_poles_cancel = _is_pole(p) & _is_pole(-q) & (p + q <= 0.0) & (p > -math.inf)
    p = p.unless(do_poles_cancel, 1.0 - p - q)

    def log_gamma(x: Real) -> Real:
        return called(gammaln, x, may_copy=False)[0]

    total, of_p = p + q, log_gamma(p)

    def asymptotic() -> Real:
        fraction, are_both_large = p / total, p >= LARGE
        shared = (q - 0.5).times_plus(log_of_sum(1.0, -fraction), _stirling_remainder(q) - _stirling_remainder(total))
        log_total = log(total)
        of_both = (p - 0.5).times_plus(
            log(fraction), log_total.times_plus(-0.5, _stirling_remainder(p) + LOG_ROOT_TWO_PI)
        )
        return shared + p.times_plus(1.0 - log_total, of_p).unless(are_both_large, of_both)

    is_large = (q >= LARGE) & (total >= LARGE)
    result = of_p.unless_any(~is_large, lambda: of_p + (log_gamma(q) - log_gamma(total)), False)
    result = result.unless_any(is_large, asymptotic, False).unless(q.equals(math.inf) & (p < q), p * -math.inf)
    return result.unless(_is_pole(p) | _is_pole(q), math.inf)


def _towards_infinity(x: Real) -> Real:
    """Takes the positive numbers to [-1, 1]."""
    return 1.0 - 6.0 / (x + 3.0)


def _is_pole(x: Real) -> Mask:
    return (x <= 0.0) & x.equals(x.intrinsic("rint"))


def digamma(x: Real) -> Real:
    """Two terms that vanish at the root and share their sign: a logarithm for large `x`, and the pole at zero."""
    is_negative, (high, low) = x < 0.0, x.pick(DIGAMMA_ROOT)
    y = abs(x).unless(is_negative, 1.0 - x)
    distance = y - high - low
    with_pole = (distance * _towards_infinity(y).polynomial(DIGAMMA) / y).unless(y.equals(math.inf), y)
    result = with_pole + log_of_sum(1.0, distance * 0.375)

    def reflected() -> Real:
        sine, cosine = sine_and_cosine_of_half_turns(x)
        return (result - cosine * math.pi / sine).unless(_is_pole(x), math.nan)

    return result.unless_any(is_negative, reflected).unless(x.equals(0.0), result.with_sign_of(-x))


def trigamma(x: Real) -> Real:
    is_negative = x < 0.0
    y = x.unless(is_negative, 1.0 - x)
    result = (_towards_infinity(y).polynomial(TRIGAMMA) / (y + 0.5)) + 1.0 / (y * y)

    def reflected() -> Real:
        ratio = math.pi / sine_and_cosine_of_half_turns(x)[0]
        return ratio.times_plus(ratio, -result).unless(_is_pole(x), math.inf)

    return result.unless_any(is_negative, reflected)
