"""The trigonometric functions and their inverses."""

import math

from ..llvm.code import F64, Value
from .coefficients import ARCTAN, COS, HALF_PI, SIN
from .real import Mask, Real

REDUCIBLE = 1e5  # beyond this, three parts of pi/2 are too few


def _quadrant_sine_cosine(x: Real) -> tuple[Value, Real, Real]:
    """`k`, `sin(r)` and `cos(r)`, where `x = k pi/2 + r`. The subtraction cancels, so it is always done in doubles."""
    wide, dtype = x.to(F64), x.value.dtype
    (k, multiple), (high, middle, low) = wide.nearest_multiple(math.pi / 2), wide.pick(HALF_PI)
    r, rest = multiple.times_plus(-middle, multiple.times_plus(-high, wide)).to(dtype), multiple * -low
    z = r * r
    cosine = z.times_plus(z.times_plus(z.polynomial(COS), -0.5), 1.0)
    if dtype == F64:
        return k, r + (r * z).times_plus(z.polynomial(SIN), rest), cosine
    return x.code.recast("trunc", k, x.bits().dtype), (r * z).times_plus(z.polynomial(SIN), r), cosine


def _is_odd(x: Real, k: Value) -> Mask:
    return Mask(x.code, x.code.binary("icmp ne", x.code.binary("and", k, 1), 0))


def _in_quadrant(k: Value, sine: Real, cosine: Real) -> Real:
    code = sine.code
    sign = code.binary("shl", code.binary("and", k, 2), sine.format.bits - 2)
    return sine.from_bits(code.binary("xor", sine.unless(_is_odd(sine, k), cosine).bits(), sign))


def _unless_far(result: Real, name: str, x: Real) -> Real:
    return result.unless_unusual(abs(x) > REDUCIBLE, name, x)


def sine_and_cosine(x: Real) -> tuple[Real, Real]:
    """Of an angle that is reducible."""
    k, sine, cosine = _quadrant_sine_cosine(x)
    return _in_quadrant(k, sine, cosine), _in_quadrant(x.code.binary("add", k, 1), sine, cosine)


def sin(x: Real, sine: Real, cosine: Real) -> Real:
    return _unless_far(sine.unless(x.equals(0.0), x), "sin", x)


def cos(x: Real, sine: Real, cosine: Real) -> Real:
    return _unless_far(cosine, "cos", x)


def tan(x: Real) -> Real:
    k, sine, cosine = _quadrant_sine_cosine(x)
    is_odd = _is_odd(x, k)
    return _unless_far((sine.unless(is_odd, -cosine) / cosine.unless(is_odd, sine)).unless(x.equals(0.0), x), "tan", x)


def sine_and_cosine_of_half_turns(x: Real) -> tuple[Real, Real]:
    """`sin(pi x)` and `cos(pi x)`, up to a sign that they share."""
    fraction = x - x.intrinsic("rint")
    is_steep = abs(fraction) > 0.25
    _, sine, cosine = _quadrant_sine_cosine(abs(fraction).unless(is_steep, 0.5 - abs(fraction)) * math.pi)
    return sine.unless(is_steep, cosine).with_sign_of(fraction), cosine.unless(is_steep, sine)


def _acute_angle(rise: Real, run: Real) -> Real:
    """Neither is negative, and their ratio is defined."""
    is_steep = rise > run
    t = rise.unless(is_steep, run) / run.unless(is_steep, rise)
    angle = (t * t * t).times_plus(t.times_plus(t, -0.5).polynomial(ARCTAN), t)
    return angle.unless(is_steep, math.pi / 2 - angle)


def _cosine_of_arcsin(x: Real) -> Real:
    return ((1.0 - x) * (x + 1.0)).sqrt()


def arctan(x: Real) -> Real:
    return _acute_angle(abs(x), x.like(1.0)).with_sign_of(x)


def arcsin(x: Real) -> Real:
    return _acute_angle(abs(x), _cosine_of_arcsin(x)).with_sign_of(x)


def arccos(x: Real) -> Real:
    angle = _acute_angle(_cosine_of_arcsin(x), abs(x))
    return angle.unless(x < 0.0, math.pi - angle)


def arctan2(y: Real, x: Real) -> Real:
    rise, run = abs(y), abs(x)
    angle = _acute_angle(rise, run).unless(rise.equals(run), x.like(math.pi / 4).unless(rise.equals(0.0), 0.0))
    return angle.unless(x.like(1.0).with_sign_of(x) < 0.0, math.pi - angle).with_sign_of(y)
