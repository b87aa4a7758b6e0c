"""Elementary functions of doubles, without branches, for any number of lanes.

One algorithm serves every width, so a value that is computed twice comes out the same. The polynomials are
Chebyshev fits on the reduced interval, highest power first.
"""

import math
from collections.abc import Callable, Sequence

from .code import F64, I64, WIDE, Code, Value, constant

_ROUNDER = 1.5 * 2.0**52  # adding this leaves the nearest integer in the low bits
_LN2 = (0.6931471805592082, 7.371002565167799e-13)  # in parts whose products with a small integer are exact
_HALF_PI = (1.5707963267341256, 6.077100506303966e-11, 2.0222662487959506e-21)
_REDUCIBLE = 1e5  # beyond this, three parts of pi/2 are too few
# fmt: off
_EXP = (  # (exp(r) - 1 - r) / r**2
    2.09147553258932e-09, 2.5105312729622103e-08, 2.755727347871858e-07, 2.755725517000089e-06, 2.480158732567746e-05,
    0.0001984126987500228, 0.0013888888888883711, 0.008333333333326084, 0.04166666666666667, 0.1666666666666667, 0.5,
)
_LOG = (  # (2 atanh(s) / s - 2) / z, with z = s**2
    0.1461703754879165, 0.1533167403016786, 0.18182890556695602, 0.2222221111514416, 0.2857142862609589,
    0.3999999999989924, 0.666666666666667,
)
_SIN = (  # (sin(r) / r - 1) / z, with z = r**2
    1.5917848524808262e-10, -2.5051127944014188e-08, 2.755731608381636e-06, -0.00019841269836722418,
    0.008333333333330925, -0.16666666666666666,
)
_COS = (  # (cos(r) - 1 + z / 2) / z**2
    -1.1382456778061306e-11, 2.0876143827993133e-09, -2.7557317260008837e-07, 2.480158729874307e-05,
    -0.0013888888888887382, 0.041666666666666664,
)
# fmt: on


class Real:
    """A double with Python's operators, so that the algorithms below read as formulas."""

    def __init__(self, code: Code, value: Value) -> None:
        self.code, self.value = code, value

    def of(self, other: "Real | float") -> Value:
        return other.value if isinstance(other, Real) else constant(other, F64, self.value.lanes)

    def _new(self, value: Value) -> "Real":
        return Real(self.code, value)

    def __add__(self, other: "Real | float") -> "Real":
        return self._new(self.code.binary("fadd", self.value, self.of(other)))

    def __sub__(self, other: "Real | float") -> "Real":
        return self._new(self.code.binary("fsub", self.value, self.of(other)))

    def __mul__(self, other: "Real | float") -> "Real":
        return self._new(self.code.binary("fmul", self.value, self.of(other)))

    def __truediv__(self, other: "Real | float") -> "Real":
        return self._new(self.code.binary("fdiv", self.value, self.of(other)))

    def __abs__(self) -> "Real":
        return self._new(self.code.intrinsic("fabs", self.value))

    def times_plus(self, factor: "Real | float", term: "Real | float") -> "Real":
        return self._new(self.code.intrinsic("fmuladd", self.value, self.of(factor), self.of(term)))

    def exact_times_plus(self, factor: "Real", term: "Real") -> "Real":
        """With one rounding, even on a machine that must emulate that."""
        return self._new(self.code.intrinsic("fma", self.value, factor.value, term.value))

    def compare(self, predicate: str, other: "Real | float") -> Value:
        return self.code.binary(f"fcmp {predicate}", self.value, self.of(other))

    def unless(self, condition: Value, instead: "Real | float") -> "Real":
        return self._new(self.code.select(condition, self.of(instead), self.value))

    def clamped(self, low: float, high: float) -> "Real":
        raised = self.unless(self.compare("olt", low), low)
        return raised.unless(raised.compare("ogt", high), high)

    def bits(self) -> Value:
        return self.code.recast("bitcast", self.value, I64)

    def from_bits(self, bits: Value) -> "Real":
        return self._new(self.code.recast("bitcast", bits, F64))

    def polynomial(self, coefficients: Sequence[float]) -> "Real":
        """Even and odd powers in two chains, which halves the latency."""
        square, halves = self * self, []
        for part in (coefficients[-1::-2][::-1], coefficients[-2::-2][::-1]):
            total = self._new(self.of(part[0]))
            for coefficient in part[1:]:
                total = total.times_plus(square, coefficient)
            halves.append(total)
        return halves[1].times_plus(self, halves[0])


def _reduced(x: Real, unit: Sequence[float]) -> tuple[Value, Real]:
    """The integer `k` and the remainder of `x = k * unit + r`."""
    shifted = x.times_plus(1 / math.fsum(unit), _ROUNDER)
    k = shifted - _ROUNDER
    for part in unit:
        x = k.times_plus(-part, x)
    return x.code.binary("sub", shifted.bits(), 0x4338000000000000), x


def _power_of_two(like: Real, k: Value, bias: int = 1023) -> Real:
    return like.from_bits(like.code.binary("shl", like.code.binary("add", k, bias), 52))


def _expm1_near_zero(r: Real) -> Real:
    return (r * r).times_plus(r.polynomial(_EXP), r)


def exp(x: Real, correction: Real | None = None) -> Real:
    k, r = _reduced(x.clamped(-746.0, 710.0), _LN2)
    r = r if correction is None else r + correction
    half = x.code.binary("ashr", k, 1)  # two factors, so that results near either end of the range round rightly
    scale = _power_of_two(x, half)
    return _expm1_near_zero(r).times_plus(scale, scale) * _power_of_two(x, x.code.binary("sub", k, half))


def expm1(x: Real) -> Real:
    k, r = _reduced(x.clamped(-40.0, 710.0), _LN2)
    scale = _power_of_two(x, k, 1022)
    return (_expm1_near_zero(r).times_plus(scale, scale - 0.5) * 2.0).unless(abs(x).compare("olt", 1e-17), x)


def tanh(x: Real) -> Real:
    twice = abs(x) * -2.0
    k, r = _reduced(twice.unless(twice.compare("olt", -40.0), -40.0), _LN2)
    scale = _power_of_two(x, k)
    near_zero = _expm1_near_zero(r)
    below, above = (near_zero.times_plus(scale, scale + one) for one in (-1.0, 1.0))
    return Real(x.code, x.code.intrinsic("copysign", (below / above).value, x.value))


def _exponent_and_excess(x: Real) -> tuple[Real, Real]:
    """`k` and `f` in `x = 2**k * (1 + f)`, with `1 + f` within a factor sqrt(2) of 1."""
    code, bits = x.code, x.bits()
    exponent = code.binary("ashr", code.binary("sub", bits, 0x3FE6A09E667F3BCD), 52)
    f = x.from_bits(code.binary("sub", bits, code.binary("shl", exponent, 52))) - 1.0
    return x.from_bits(code.binary("add", exponent, 0x4338000000000000)) - _ROUNDER, f


def log(x: Real, correction: Real | None = None) -> Real:
    is_tiny = x.compare("olt", 2.0**-1022)
    k, f = _exponent_and_excess(x.unless(is_tiny, x * 2.0**54))
    k = k.unless(is_tiny, k - 54.0)
    s, half_square = f / (f + 2.0), f * f * 0.5
    z = s * s
    small = s.times_plus(z.times_plus(z.polynomial(_LOG), half_square), k.times_plus(_LN2[1], correction or 0.0))
    result = k.times_plus(_LN2[0], f - (half_square - small))
    result = result.unless(x.compare("ueq", math.inf), x).unless(x.compare("oeq", 0.0), -math.inf)
    return result.unless(x.compare("olt", 0.0), math.nan)


def log1p(x: Real) -> Real:
    u = x + 1.0
    return log(u, (x - (u - 1.0)) / u).unless(x.compare("oeq", 0.0), x)


def _sine(x: Real, quarter_turns: int, name: str) -> Real:
    code = x.code
    k, r = _reduced(x, _HALF_PI)
    k, z = code.binary("add", k, quarter_turns), r * r
    sine = (r * z).times_plus(z.polynomial(_SIN), r).unless(r.compare("oeq", 0.0), r)
    cosine = z.times_plus(z.times_plus(z.polynomial(_COS), -0.5), 1.0)
    unsigned = sine.unless(code.binary("icmp ne", code.binary("and", k, 1), 0), cosine)
    result = x.from_bits(code.binary("xor", unsigned.bits(), code.binary("shl", code.binary("and", k, 2), 62)))
    result = result.unless(x.compare("oeq", 0.0), 1.0 if quarter_turns else x)
    return _unless_unusual(result, abs(x).compare("ugt", _REDUCIBLE), name, x)


def _unless_unusual(result: Real, is_unusual: Value, name: str, *args: Real) -> Real:
    """The C library answers for the rare lanes that the quick algorithm does not cover."""
    code, value = result.code, result.value
    code.do(f"store {value}, ptr {(held := code.alloca(value.type))}")
    with code.when(code.any_of(is_unusual), is_rare=True):
        exact = by_lane(code, name, *(arg.value for arg in args))
        code.do(f"store {code.select(is_unusual, exact, value)}, ptr {held}")
    return Real(code, value._replace(text=code.load(value.type, held)))


def hypot(a: Real, b: Real) -> Real:
    code, squares = a.code, a.times_plus(a, b * b)
    is_tiny = code.binary("and", squares.compare("olt", 1e-290), (abs(a) + abs(b)).compare("one", 0.0))
    root = Real(code, code.intrinsic("sqrt", squares.value))
    return _unless_unusual(root, code.binary("or", is_tiny, squares.compare("ugt", 1e290)), "hypot", a, b)


def power(x: Real, y: Real) -> Real:
    """`exp(y log x)`, with the logarithm and the product each held as a sum of two doubles."""
    code = x.code
    k, f = _exponent_and_excess(x)
    reciprocal = Real(code, x.of(1.0)) / (f + 2.0)
    s = f * reciprocal
    s_error = (s * -1.0).exact_times_plus(f, f - s * 2.0) * reciprocal
    z = s * s
    whole, tail = k * _LN2[0], (s * z).times_plus(z.polynomial(_LOG), k.times_plus(_LN2[1], s_error * (z + 1.0) * 2.0))
    rough = whole + s * 2.0
    tail = tail + (s * 2.0 - (rough - whole))
    high = rough + tail
    product = y * high
    error = y.times_plus(tail - (high - rough), y.exact_times_plus(high, product * -1.0))
    is_unusual = code.binary("or", x.compare("ult", 2.0**-1022), x.compare("oeq", math.inf))
    is_unusual = code.binary(
        "or", is_unusual, code.binary("or", abs(y).compare("ugt", 32.0), abs(product).compare("ugt", 700.0))
    )
    return _unless_unusual(exp(product, error), is_unusual, "pow", x, y)


def by_lane(code: Code, name: str, *args: Value) -> Value:
    """A function of the C library."""
    lanes = args[0].lanes
    calls = [Value(code.call("double", name, *(code.lane(arg, i) for arg in args)), F64) for i in range(lanes)]
    return code.assemble(calls, lanes)


VECTORISED: dict[str, Callable[..., Real]] = {
    "pow": power,
    "hypot": hypot,
    "exp": exp,
    "expm1": expm1,
    "tanh": tanh,
    "log": log,
    "log1p": log1p,
    "sin": lambda x: _sine(x, 0, "sin"),
    "cos": lambda x: _sine(x, 1, "cos"),
}


def call(code: Code, name: str, *args: Value) -> Value:
    """Each function is defined once for each width. The attributes #0 say whether LLVM copies it into its callers."""
    module, own = code.module, f"{name}_{args[0].suffix}"
    if own not in module.parts:
        inner, parameters = Code(module), [arg._replace(text=f"%x{i}") for i, arg in enumerate(args)]
        result = VECTORISED[name](*(Real(inner, parameter) for parameter in parameters)).value
        header = f"define internal {result.type} @{own}({', '.join(map(str, parameters))}) #0 {WIDE}"
        module.parts[own] = f"{header} {{\nstart:\n{inner.text()}\nret {result}\n}}"
    return args[0]._replace(text=code.call(args[0].type, own, *args))
