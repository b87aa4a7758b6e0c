"""Fits the polynomials of the vectorised functions. Run it to write pullback/native/maths/coefficients.py."""

import textwrap
from pathlib import Path

import mpmath as mp
import numpy as np

TARGET = Path(__file__).parents[2] / "pullback/native/maths/coefficients.py"
NODES = 48
DIGITS = {64: 53, 32: 24}
HEADER = '''"""Constants by the precision in bits, written by tests/native/make_coefficients.py.

A polynomial is a truncated Chebyshev series, highest power first. A number in parts has so few digits in all but the
last that their products with a short factor are exact.
"""

# fmt: off
'''


def rounded(number, bits):
    return float(str(np.float32(number))) if bits == 32 else float(number)


def fit(function, low, high, share, precisions=(64,)):
    """The shortest series whose error, times the greatest `share` of it that reaches the result, is a small part of
    an ulp."""
    middle, radius = (mp.mpf(low) + high) / 2, (mp.mpf(high) - low) / 2
    angles = [mp.pi * (j + 0.5) / NODES for j in range(NODES)]
    values = [function(middle + radius * mp.cos(angle)) for angle in angles]
    series = [mp.fdot(values, [mp.cos(n * angle) for angle in angles]) * (2 if n else 1) / NODES for n in range(NODES)]
    scaled, polynomials = np.polynomial.Polynomial([-middle / radius, 1 / radius]), {}
    for bits in precisions:
        length = next(
            n for n in range(2, NODES) if share * mp.fsum(series[n:], absolute=True) < 0.2 / 2 ** DIGITS[bits]
        )
        powers = np.polynomial.chebyshev.chebval(scaled, np.array(series[:length], object)).coef
        polynomials[bits] = [rounded(coefficient, bits) for coefficient in powers[::-1]]
    return polynomials


def in_parts(number, *lengths, bits=64):
    parts = []
    for length in lengths:
        with mp.workprec(length):
            parts.append(+number)
        number -= parts[-1]
    return {bits: [*map(float, parts), rounded(number, bits)]}


def of_square(function):
    return lambda z: function(mp.sqrt(z))


def erfcx_part(s):
    t = (s + 1) / 2
    x = 4 * t / (1 - t)
    return ((x + 0.5) * mp.exp(x * x) * mp.erfc(x) - 0.5) / t


def erfinv_ratio(w):
    x = mp.sqrt(-mp.expm1(-w))
    log_of_tail = -w - mp.log1p(x)
    return mp.findroot(lambda y: mp.log(mp.erfc(y)) - log_of_tail, mp.sqrt(w)) / x


def stirling_part(u):
    return (mp.loggamma(1 / u) + (1 / u - 0.5) * mp.log(u) + 1 / u - mp.log(2 * mp.pi) / 2) / u


def on_half_line(function):
    return lambda t: function(6 / (1 - t) - 3)


def tables():
    """The name, the description and the numbers of each."""
    both, ln2, ln10, root = (64, 32), mp.log(2), mp.log(10), mp.findroot(mp.digamma, 1.5)
    yield "LN2", "log(2)", in_parts(ln2, 40) | in_parts(ln2, 15, bits=32)
    yield "LOG2_E", "1 / log(2)", in_parts(1 / ln2, 26)
    yield "LOG10_E", "1 / log(10)", in_parts(1 / ln10, 26)
    yield "LOG10_2", "log10(2)", in_parts(ln2 / ln10, 40)
    yield "HALF_PI", "pi / 2", in_parts(mp.pi / 2, 37, 37)
    yield "DIGAMMA_ROOT", "the positive zero of digamma", in_parts(root, 53)

    yield "EXP", "(exp(r) - 1 - r) / r**2", fit(lambda r: (mp.expm1(r) - r) / r**2, -0.347, 0.347, 0.4, both)
    tanh = of_square(lambda r: (mp.tanh(r) - r) / r**3)
    yield "TANH", "(tanh(r) - r) / r**3, in r**2", fit(tanh, 0, 0.0301, 0.03, both)
    log = of_square(lambda s: 2 * (mp.atanh(s) - s) / s**3)
    yield "LOG", "2 (atanh(s) - s) / s**3, in s**2", fit(log, 0, 0.02944, 0.015, both)
    yield "CBRT", "cbrt(1 + f), to six digits", fit(lambda f: mp.cbrt(1 + f), -0.293, 0.415, 2e-11)
    sin = of_square(lambda r: (mp.sin(r) - r) / r**3)
    yield "SIN", "(sin(r) - r) / r**3, in r**2", fit(sin, 0, 0.617, 0.5, both)
    cos = of_square(lambda r: (mp.cos(r) - 1 + r * r / 2) / r**4)
    yield "COS", "(cos(r) - 1 + r**2 / 2) / r**4, in r**2", fit(cos, 0, 0.617, 0.4, both)
    arctan = of_square(lambda t: (mp.atan(t) - t) / t**3)
    yield "ARCTAN", "(arctan(t) - t) / t**3, in t**2 - 1/2", fit(lambda v: arctan(v + 0.5), -0.5, 0.5, 1)

    yield "ERF", "erf(x) / x - 1, in x**2", fit(of_square(lambda x: mp.erf(x) / x - 1), 0, 1, 1)
    yield "ERFCX", "((x + 1/2) erfcx(x) - 1/2) / t, in 2 t - 1, where t = x / (x + 4)", fit(erfcx_part, -1, 1, 1)
    centre = lambda v: erfinv_ratio(v + 3)
    yield "ERFINV_CENTRE", "erfinv(x) / x, in w - 3, where w = -log(1 - x**2)", fit(centre, -3, 3, 1)
    tail = lambda v: erfinv_ratio((v + 4.25) ** 2) / (v + 4.25)
    yield "ERFINV_TAIL", "erfinv(x) / (x sqrt(w)), in sqrt(w) - 4.25", fit(tail, -1.81, 1.75, 1)
    far = lambda v: erfinv_ratio(w := mp.exp(v + 5)) / mp.sqrt(w)
    yield "ERFINV_FAR", "the same, in log(w) - 5", fit(far, -1.42, 1.62, 1)

    log_gamma = lambda v: mp.loggamma(1.75 + v) / (v - 0.25)
    yield "LOG_GAMMA", "gammaln(2 + f) / f, in f + 1/4", fit(log_gamma, -0.5, 0.5, 4)
    stirling = of_square(stirling_part)
    yield "STIRLING", "x (gammaln(x) - Stirling's formula), in 1 / x**2", fit(stirling, 0, 8.25**-2, 0.1)
    digamma = on_half_line(lambda x: (mp.digamma(x) - mp.log1p((x - root) * 0.375)) * x / (x - root))
    yield "DIGAMMA", "(digamma(x) - log1p(3/8 d)) x / d, in 1 - 6 / (x + 3), where d = x - root", fit(digamma, -1, 1, 1)
    trigamma = on_half_line(lambda x: mp.polygamma(1, x + 1) * (x + 0.5))
    yield "TRIGAMMA", "(x + 1/2) trigamma(x + 1), in 1 - 6 / (x + 3)", fit(trigamma, -1, 1, 1)


def module_text():
    lines = []
    with mp.workprec(200):
        for name, description, by_precision in tables():
            lines.append(f"{name}: dict[int, tuple[float, ...]] = {{  # {description}")
            for bits, numbers in by_precision.items():
                lines += textwrap.wrap(
                    f"{bits}: {tuple(numbers)},", 120, initial_indent=" " * 4, subsequent_indent=" " * 9
                )
            lines.append("}")
    return HEADER + "\n".join(lines) + "\n"


if __name__ == "__main__":
    TARGET.write_text(module_text())
