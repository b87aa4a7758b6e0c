"""What describes a family of distributions, and ways to get all its tail functions from one or two."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..op import Array, Rule
from .library import special


class Tails(NamedTuple):
    """Each is a function of a point inside the support (or a probability) and then the shape parameters."""

    cdf: Rule
    sf: Rule
    logcdf: Rule
    logsf: Rule
    ppf: Rule | None
    isf: Rule | None

    def swapped(self) -> "Tails":
        return Tails(self.sf, self.cdf, self.logsf, self.logcdf, self.isf, self.ppf)


def all_positive(*shapes: Array) -> Array:
    valid: Array = True
    for shape in shapes:
        valid = valid & (shape > 0)
    return valid


@dataclass(frozen=True)
class Family:
    """A standard distribution. A density or a tail takes a point, then the shapes; the rest only those."""

    log_density: Rule
    tails: Tails | None
    support: tuple[float, float] | Callable[..., tuple[Array, Array]] = (0, np.inf)
    mean: Rule | None = None
    var: Rule | None = None
    entropy: Rule | None = None
    valid: Rule = all_positive
    mass: Rule | None = None  # in place of exp(log_density), which has no slope where it is zero
    is_open: bool = False  # the density is zero at the ends of the support, whatever its formula says
    # For a formula that is 0 * inf at the upper end, for one shape: where that is, and the log density near there.
    limit: Callable[..., tuple[Array, Array]] | None = None

    def ends(self, *shapes: Array) -> tuple[Array, Array]:
        return self.support(*shapes) if callable(self.support) else self.support


def _log_of(tail: Rule, other: Rule) -> Rule:
    def log_tail(*args: Array) -> Array:
        p = tail(*args)
        is_small = p < 0.5
        return np.where(is_small, np.log(p), np.log1p(-np.where(is_small, 0, other(*args))))

    return log_tail


def from_both(cdf: Rule, sf: Rule, ppf: Rule | None = None, isf: Rule | None = None) -> Tails:
    return Tails(cdf, sf, _log_of(cdf, sf), _log_of(sf, cdf), ppf, isf)


def from_special(cdf: Rule, sf: Rule, ppf: Rule, isf: Rule) -> Tails:
    """From functions of scipy.special, which take the shape parameters first."""
    return from_both(*(lambda z, *shapes, f=f: f(*shapes, z) for f in (cdf, sf, ppf, isf)))


def from_logs(logcdf: Rule, logsf: Rule, ppf: Rule | None = None, isf: Rule | None = None) -> Tails:
    return Tails(lambda *args: np.exp(logcdf(*args)), lambda *args: np.exp(logsf(*args)), logcdf, logsf, ppf, isf)


def log_complement(log_p: Array) -> Array:
    """log(1 - p)."""
    is_small = log_p < -0.7
    return np.where(is_small, np.log1p(-np.exp(np.where(is_small, log_p, -1))), np.log(-np.expm1(log_p)))


def symmetric(cdf: Rule, ppf: Rule, logcdf: Rule | None = None) -> Tails:
    sf = lambda z, *shapes: cdf(-z, *shapes)
    log = logcdf or _log_of(cdf, sf)
    return Tails(cdf, sf, log, lambda z, *shapes: log(-z, *shapes), ppf, lambda *args: -ppf(*args))


def mapped(base: Tails, to_base: Rule, from_base: Rule, base_shapes: Rule = lambda *shapes: ()) -> Tails:
    """The tails of a variable that the increasing function `to_base` turns into one with the tails `base`."""

    def tail(function: Any) -> Rule:
        return lambda z, *shapes: function(to_base(z, *shapes), *base_shapes(*shapes))

    def quantile(function: Any) -> Rule:
        return lambda q, *shapes: from_base(function(q, *base_shapes(*shapes)), *shapes)

    cdf, sf, logcdf, logsf = map(tail, base[:4])
    return Tails(cdf, sf, logcdf, logsf, quantile(base.ppf), quantile(base.isf))


NORMAL = symmetric(special.ndtr, special.ndtri, special.log_ndtr)
LOGISTIC = symmetric(special.expit, special.logit, special.log_expit)
GAMMA = from_special(special.gammainc, special.gammaincc, special.gammaincinv, special.gammainccinv)
BETA = from_special(special.betainc, special.betaincc, special.betaincinv, special.betainccinv)
UNIFORM = from_both(lambda z: z, lambda z: 1 - z, lambda q: q, lambda q: 1 - q)
EXPONENTIAL = Tails(
    cdf=lambda z: -np.expm1(-z),
    sf=lambda z: np.exp(-z),
    logcdf=lambda z: log_complement(-z),
    logsf=lambda z: -z,
    ppf=lambda q: -np.log1p(-q),
    isf=lambda q: -np.log(q),
)
