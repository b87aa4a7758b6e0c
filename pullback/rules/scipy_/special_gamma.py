"""The gamma and beta functions, and what is built from them."""

import math

import numpy as np

from ..arrays import asarray
from ..elementary import require_real
from ..op import Array, Op, operand
from ..table import defines, elementwise
from .common import checked, inexact, no_partial, unsupported
from .library import special


def hurwitz_zeta(s: Array, q: Array) -> Array:
    return special.zeta(s, q)


zeta: Op = elementwise(hurwitz_zeta, no_partial("special.zeta", "x"), lambda g, y, s, q: -g * s * zeta(s + 1, q))


def trigamma(x: Array) -> Array:
    require_real("scipy.special.digamma", x)
    return zeta(2.0, x)


def digamma_step(x: Array, step: Array) -> Array:
    """digamma(x + step) - digamma(x). For large x the two cancel, so their asymptotic series are subtracted."""
    is_large = np.minimum(x, x + step) > 100
    a = np.where(is_large, x, 100 + np.abs(step))
    u, v = 1 / a, 1 / (a + step)
    series = 1 / 2 + (u + v) * (1 / 12 - (u * u + v * v) / 120 + (u**4 + (u * v) ** 2 + v**4) / 252)
    asymptotic = np.log1p(step * u) + step * u * v * series
    return np.where(is_large, asymptotic, special.psi(x + step) - special.psi(x))


def _reciprocal_gamma_slope(g: Array, y: Array, x: Array) -> Array:
    """On the left the reflection formula holds the zeros of 1 / gamma apart from the poles of digamma."""
    is_left = np.real(x) < 0.5
    mirrored = np.where(is_left, 1 - x, 1)
    left = special.gamma(mirrored) * (np.cos(np.pi * x) - special.psi(mirrored) * np.sin(np.pi * x) / np.pi)
    return g * np.where(is_left, left, -y * special.psi(np.where(is_left, 1, x)))


elementwise(special.gamma, lambda g, y, x: g * y * special.psi(x), overflows=True)
elementwise(special.gammaln, lambda g, y, x: g * special.psi(x))
elementwise(special.loggamma, lambda g, y, x: g * special.psi(x))
elementwise(special.gammasgn)
elementwise(special.rgamma, _reciprocal_gamma_slope)
elementwise(special.psi, lambda g, y, x: g * trigamma(x))
elementwise(special.betaln, lambda g, y, a, b: -g * digamma_step(a, b), lambda g, y, a, b: -g * digamma_step(b, a))
elementwise(
    special.beta, lambda g, y, a, b: -g * y * digamma_step(a, b), lambda g, y, a, b: -g * y * digamma_step(b, a)
)
elementwise(special.poch, lambda g, y, z, m: g * y * digamma_step(z, m), lambda g, y, z, m: g * y * special.psi(z + m))
elementwise(
    special.binom,
    lambda g, y, n, k: g * y * digamma_step(n - k + 1, k),
    lambda g, y, n, k: g * y * (special.psi(n - k + 1) - special.psi(k + 1)),
)


@defines(special.zeta)
def zeta_function(x: Array, q: Array = None) -> Array:
    if q is None:
        raise unsupported("special.zeta", "with respect to x", "Only the argument q of zeta(x, q) can be.")
    return zeta(x, q)


@defines(special.polygamma)
def polygamma(n: Array, x: Array) -> Array:
    n, x = np.floor(operand(n)), operand(x)
    order = np.where(n == 0, 1, n)
    higher = np.power(-1.0, order + 1) * special.gamma(order + 1.0) * zeta(order + 1.0, x)
    return asarray(np.where(n == 0, special.psi(x), higher))


@defines(special.multigammaln)
def multigammaln(a: Array, d: int) -> Array:
    a = checked(a := inexact(a), a <= (d - 1) / 2, complaint="condition a > 0.5 * (d-1) not met")
    terms = special.gammaln(np.expand_dims(a, -1) - np.arange(d) / 2)
    return np.sum(terms, axis=-1) + d * (d - 1) / 4 * math.log(math.pi)


@defines(special.factorial)
def factorial(n: Array) -> Array:
    n = operand(n)
    return np.where(n < 0, 0, special.gamma(np.where(n < 0, 0, n) + 1.0))[()]


@defines(special.comb)
def combinations(N: Array, k: Array, *, repetition: bool = False) -> Array:
    n, k = operand(N), operand(k)
    if repetition:
        n = n + k - 1
    is_empty = (k > n) | (n < 0) | (k < 0)
    return np.where(is_empty, 0, special.binom(np.where(is_empty, 1, n), np.where(is_empty, 0, k)))[()]
