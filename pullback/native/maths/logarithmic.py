"""Logarithms, the inverse hyperbolic functions, powers and roots."""

import math

from .coefficients import CBRT, LN2, LOG, LOG2_E, LOG10_2, LOG10_E
from .exponential import exp
from .real import Real

HUGE = 2.0**60  # beside this, 1 is lost


def _exponent_and_excess(x: Real) -> tuple[Real, Real]:
    """`k` and `f` in `x = 2**k * (1 + f)`, with `1 + f` within a factor sqrt(2) of 1, for a normal number."""
    code, bits = x.code, x.bits()
    exponent = code.binary("ashr", code.binary("sub", bits, x.bits_of(math.sqrt(0.5))), x.format.nmant)
    f = x.from_bits(code.binary("sub", bits, code.binary("shl", exponent, x.format.nmant))) - 1.0
    return x.from_bits(code.binary("add", exponent, x.bits_of(x.rounder))) - x.rounder, f


def _exponent_and_excess_of_any(x: Real) -> tuple[Real, Real]:
    is_subnormal = x < float(x.format.smallest_normal)
    k, f = _exponent_and_excess(x.unless(is_subnormal, x * 2.0**54))
    return k.unless(is_subnormal, k - 54.0), f


def _log_terms(x: Real) -> tuple[Real, Real, Real, Real, Real]:
    """The terms of `log(x) = k log(2) + f - half_square + s * series`."""
    k, f = _exponent_and_excess_of_any(x)
    s, half_square = f / (f + 2.0), f * f * 0.5
    z = s * s
    return k, f, half_square, s, z.times_plus(z.polynomial(LOG), half_square)


def _with_edges(logarithm: Real, x: Real) -> Real:
    return logarithm.unless(~(x < math.inf), x).unless(x.equals(0.0), -math.inf).unless(x < 0.0, math.nan)


def log(x: Real, correction: Real | float = 0.0) -> Real:
    """`correction` is a small addition to the result."""
    (k, f, half_square, s, series), (high, low) = _log_terms(x), x.pick(LN2)
    small = s.times_plus(series, k.times_plus(low, correction))
    return _with_edges(k.times_plus(high, f - (half_square - small)), x)


def log_of_sum(zero_or_one: Real | float, x: Real) -> Real:
    """`log` in some lanes and `log1p` in others."""
    total = x + zero_or_one
    return log(total, (x - (total - zero_or_one)) / total)


def log1p(x: Real) -> Real:
    return log_of_sum(1.0, x).unless(x.equals(0.0), x)


def _log_to_base(x: Real, of_two: tuple[float, ...], of_e: tuple[float, ...]) -> Real:
    """The large products are exact, so that a power of the base gives a whole number."""
    k, f, half_square, s, series = _log_terms(x)
    high = (f - half_square).leading(26)
    low = s.times_plus(series, f - high - half_square)
    whole, part = k * of_two[0], high * of_e[0]
    rough = whole + part
    small = low.times_plus(of_e[0], (high + low).times_plus(of_e[1], k * of_two[1]))
    return _with_edges(rough + (whole - rough + part + small), x)


def log2(x: Real) -> Real:
    return _log_to_base(x, (1.0, 0.0), x.pick(LOG2_E))


def log10(x: Real) -> Real:
    return _log_to_base(x, x.pick(LOG10_2), x.pick(LOG10_E))


def logit(p: Real) -> Real:
    is_small = p < 0.25  # elsewhere the odds less one are exact enough, and keep their digits near p = 1/2
    return log_of_sum(p.like(1.0).unless(is_small, 0.0), p.times_plus(2.0, -1.0).unless(is_small, p) / (1.0 - p))


def _log1p_or_doubled(x: Real, excess: Real) -> Real:
    """`log1p(excess)`, which for a huge `x` is `log(2 x)` though `excess` overflows."""
    is_huge = x > HUGE
    logarithm = log_of_sum(1.0, excess.unless(is_huge, x))
    return logarithm.unless(is_huge, logarithm + math.log(2))


def arcsinh(x: Real) -> Real:
    size, square = abs(x), x * x
    return _log1p_or_doubled(size, size + square / ((square + 1.0).sqrt() + 1.0)).with_sign_of(x)


def arccosh(x: Real) -> Real:
    t = x - 1.0
    return _log1p_or_doubled(x, t + t.times_plus(t, t + t).sqrt()).unless(x < 1.0, math.nan)


def arctanh(x: Real) -> Real:
    size = abs(x)
    return (log_of_sum(1.0, (size + size) / (1.0 - size)) * 0.5).with_sign_of(x)


def log_in_two_parts(x: Real) -> tuple[Real, Real]:
    """Of a positive normal number."""
    (k, f), ln2 = _exponent_and_excess(x), x.pick(LN2)
    reciprocal = 1.0 / (f + 2.0)
    s = f * reciprocal
    s_error = (-s).exact_times_plus(f, f - s * 2.0) * reciprocal
    z = s * s
    whole, tail = k * ln2[0], (s * z).times_plus(z.polynomial(LOG), k.times_plus(ln2[1], s_error * (z + 1.0) * 2.0))
    rough = whole + s * 2.0
    tail = tail + (s * 2.0 - (rough - whole))
    high = rough + tail
    return high, tail - (high - rough)


def power(x: Real, y: Real, high: Real, low: Real) -> Real:
    """`exp(y log x)`, with the logarithm and the product each held as a sum of two doubles."""
    product = y * high
    error = y.times_plus(low, y.exact_times_plus(high, -product))
    is_usual = (x >= 2.0**-1022) & (x < math.inf) & (abs(y) <= 32.0) & (abs(product) <= 700.0)
    return exp(product, error).unless_unusual(~is_usual, "pow", x, y)


def cbrt(x: Real) -> Real:
    """A guess with so few digits that its square is exact, and then a series. The root of a cube comes out exact."""
    size = abs(x)
    k, f = _exponent_and_excess_of_any(size)
    third, whole = k.nearest_multiple(3.0)
    left_over = whole.times_plus(-3.0, k)
    scale = x.power_of_two(third) * x.like(1.0).unless(left_over > 0.0, 2 ** (1 / 3)).unless(
        left_over < 0.0, 2 ** (-1 / 3)
    )
    guess = (f.polynomial(CBRT) * scale).leading(26)
    gap = size / (guess * guess) - guess
    root = gap.times_plus((gap / guess).times_plus(-1 / 9, 1 / 3), guess)
    return root.with_sign_of(x).unless(size.equals(0.0) | ~(size < math.inf), x)


def hypot(a: Real, b: Real) -> Real:
    squares = a.times_plus(a, b * b)
    is_tiny = (squares < 1e-290) & (abs(a) + abs(b) > 0.0)
    return squares.sqrt().unless_unusual(is_tiny | ~(squares <= 1e290), "hypot", a, b)
