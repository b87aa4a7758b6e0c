"""The densities, tails and quantiles that are too long for the table of continuous distributions."""

import math

import numpy as np
from scipy.special import betaln, gammaln, log_ndtr, ndtr, xlogy

from ..op import Array, Rule
from .library import special
from .special_entropy import log1p_scaled
from .special_error import normal_log_density
from .special_incomplete import NODES, WEIGHTS, by_node
from .stats_tails import (
    GAMMA,
    Tails,
    from_both,
    from_logs,
    log_complement,
    mapped,
)

LN2, PI = math.log(2), math.pi


def moment(exists: Array, numerator: Array, denominator: Array, otherwise: Array = np.inf) -> Array:
    return np.where(exists, numerator / np.where(exists, denominator, 1), otherwise)


def gamma_log_density(z: Array, a: Array) -> Array:
    return xlogy(a - 1, z) - z - gammaln(a)


def laplace_logcdf(z: Array) -> Array:
    return np.where(z < 0, z - LN2, np.log1p(-0.5 * np.exp(-np.where(z < 0, 0, z))))


def laplace_ppf(q: Array) -> Array:
    return np.where(q < 0.5, 1, -1) * np.log(2 * np.where(q < 0.5, q, 1 - q))


def cauchy_ppf(q: Array) -> Array:
    return np.where(q < 0.5, -1, 1) / np.tan(PI * np.where(q < 0.5, q, 1 - q))


def _at_bound(function: Rule, bound: Array, at_bottom: float, at_top: float) -> Array:
    """`function(bound)`, given its limits. An infinite bound is a constant, even as `(inf - loc) / scale`."""
    is_infinite = np.isinf(bound)
    return np.where(is_infinite, np.where(bound < 0, at_bottom, at_top), function(np.where(is_infinite, 0, bound)))


def _log_below(bound: Array) -> Array:
    return _at_bound(log_ndtr, bound, -np.inf, 0.0)


def normal_log_mass(a: Array, b: Array) -> Array:
    """log(ndtr(b) - ndtr(a)), taken in the left tail, where ndtr has its digits."""
    low, high = _log_below(np.where(a > 0, -b, a)), _log_below(np.where(a > 0, -a, b))
    return high + log_complement(low - high)


def truncated_ppf(q: Array, a: Array, b: Array) -> Array:
    sign = np.where(a > 0, -1, 1)
    log_share = np.where(a > 0, np.log1p(-q), np.log(q)) + normal_log_mass(a, b)
    return sign * special.ndtri_exp(np.logaddexp(_log_below(np.where(a > 0, -b, a)), log_share))


def truncated_mean(a: Array, b: Array) -> Array:
    mass = normal_log_mass(a, b)
    low, high = (np.exp(_at_bound(normal_log_density, bound, -np.inf, -np.inf) - mass) for bound in (a, b))
    return low - high


def skewed_cdf(z: Array, a: Array) -> Array:
    """In the light tail Owen's formula cancels, so the density is integrated there."""
    is_light = (z < 0) & (a * z < -1)
    end, skew = by_node(np.where(is_light, z, -1), np.where(is_light, a, 1))
    reach = 1 / (np.hypot(1, skew) - end * (1 + skew * skew))
    t = end - reach * NODES
    light = 2 * np.sum(reach * WEIGHTS * np.exp(normal_log_density(t) + log_ndtr(skew * t)), axis=-1)
    return np.where(is_light, light, ndtr(z) - 2 * special.owens_t(z, a))


def wald_tails() -> Tails:
    def parts(z: Array, mu: Array, sign: int) -> tuple[Array, Array]:
        root = np.sqrt(z)
        return log_ndtr(sign * (z / mu - 1) / root), 2 / mu + log_ndtr(-(z / mu + 1) / root)

    def logcdf(z: Array, mu: Array) -> Array:
        return np.logaddexp(*parts(z, mu, 1))

    def logsf(z: Array, mu: Array) -> Array:
        main, reflected = parts(z, mu, -1)
        return main + log_complement(reflected - main)

    return from_logs(logcdf, logsf)


def triangle(z: Array, c: Array, left: Array, right: Array) -> tuple[Array, Array]:
    """Which side of the peak `z` is on, and its height there as a fraction of the peak's."""
    is_left = (z < c) | (c == 1)
    return is_left, np.where(is_left, left, right) / np.where(is_left, c, 1 - c)


def triangle_tail(z: Array, c: Array, upper: bool) -> Array:
    is_left, area = triangle(z, c, z * z, (1 - z) ** 2)
    return np.where(is_left != upper, area, 1 - area)


def square_root_of_gamma(scale: Array, shape: Array) -> Tails:
    """The tails of z where scale * z**2 has a gamma distribution. Both are functions of the shape parameters."""
    return mapped(GAMMA, lambda z, *s: scale(*s) * z * z, lambda u, *s: np.sqrt(u / scale(*s)), lambda *s: (shape(*s),))


def odds_of_beta() -> Tails:
    return from_both(
        lambda z, a, b: special.betainc(a, b, z / (1 + z)),
        lambda z, a, b: special.betainc(b, a, 1 / (1 + z)),
        lambda q, a, b: special.betaincinv(a, b, q) / special.betainccinv(b, a, q),
        lambda q, a, b: special.betainccinv(a, b, q) / special.betaincinv(b, a, q),
    )


def odds_log_density(z: Array, a: Array, b: Array) -> Array:
    return xlogy(a - 1, z) - (a + b) * np.log1p(z) - betaln(a, b)


def extreme_support(c: Array) -> tuple[Array, Array]:
    end = 1 / np.where(c == 0, 1, c)
    return np.where(c < 0, end, -np.inf), np.where(c > 0, end, np.inf)


def extreme_log_density(z: Array, c: Array) -> Array:
    gumbel = log1p_scaled(z, -c)
    return (c - 1) * gumbel - np.exp(-gumbel)
