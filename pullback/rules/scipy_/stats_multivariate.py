"""Distributions in several variables. As in SciPy, only the lower triangle of a covariance is read."""

import functools
import math
from typing import Any

import numpy as np
from scipy.special import betaln, gammaln, psi, xlogy

from ..op import Array
from ..shaping import same_extent
from ..table import Definition, defines, on_values
from .common import StandIn, checked, define_methods, double
from .library import Absent, stats
from .linalg_solving import mirrored, solve_triangular
from .special_error import LOG_ROOT_TWO_PI
from .special_gamma import multigammaln


def is_singular(matrix: Array) -> Array:
    """Whether SciPy would treat a covariance as singular."""
    spectrum = np.linalg.eigvalsh(matrix)
    return spectrum[0] <= 1e6 * np.finfo(float).eps * spectrum[-1]


def _square(matrix: Array, dim: Any) -> Array:
    """A covariance that may be given as a number or as its diagonal."""
    if isinstance(matrix, stats.Covariance):
        return matrix.covariance
    matrix = double(matrix)
    return matrix if matrix.ndim == 2 else matrix * np.eye(dim)


def _half_log_det(factor: Array) -> Array:
    return np.sum(np.log(np.diagonal(factor, axis1=-2, axis2=-1)), axis=-1)


class _Multivariate(StandIn):
    _name: str
    _attributes: tuple[str, ...]  # of SciPy's frozen object: the arguments that make this one

    def _title(self) -> str:
        return f"stats.{self._name}"

    def _has(self, name: str) -> bool:
        return hasattr(getattr(stats, self._name), name)

    def _log_density(self, x: Array) -> Array:
        raise NotImplementedError

    def logpdf(self, x: Array) -> Array:
        return np.squeeze(self._log_density(double(x)))[()]

    def pdf(self, x: Array) -> Array:
        return np.exp(self.logpdf(x))


class _Elliptical(_Multivariate):
    def _locate(self, center: Array, spread: Array, allow_singular: bool) -> tuple[Array, Array]:
        if center is None:
            center = np.zeros((getattr(spread, "shape", None) or np.shape(spread) or (1,))[0])
        self._center = np.reshape(double(center), -1)
        self.dim = self._center.shape[0]
        matrix = read = _square(spread, self.dim)
        if allow_singular:
            complaint = f"scipy.stats.{self._name} cannot be differentiated with a singular covariance."
            read = checked(matrix, on_values(is_singular)(matrix), complaint=complaint)
        self._factor = np.linalg.cholesky(read)
        return self._center, matrix

    def _squared_distance(self, x: Array) -> Array:
        if x.ndim == 0 or x.ndim == 1 and same_extent(self.dim, 1):
            x = np.expand_dims(x, -1)
        offsets = x - self._center
        whitened = solve_triangular(self._factor, np.reshape(offsets, (-1, self.dim)).T, lower=True, check_finite=False)
        return np.reshape(np.sum(whitened * whitened, axis=0), offsets.shape[:-1])


class Normal(_Elliptical):
    _name, _attributes = "multivariate_normal", ("mean", "cov", "allow_singular")

    def __init__(self, mean: Array = None, cov: Array = 1, allow_singular: bool = False) -> None:
        self.mean, self.cov = self._locate(mean, cov, allow_singular)

    def _log_density(self, x: Array) -> Array:
        return -0.5 * self._squared_distance(x) - _half_log_det(self._factor) - self.dim * LOG_ROOT_TWO_PI

    def entropy(self) -> Array:
        return _half_log_det(self._factor) + self.dim * (LOG_ROOT_TWO_PI + 0.5)


class Student(_Elliptical):
    _name, _attributes = "multivariate_t", ("loc", "shape", "df", "allow_singular")

    def __init__(self, loc: Array = None, shape: Array = 1, df: Array = 1, allow_singular: bool = False) -> None:
        self.loc, self.shape = self._locate(loc, shape, allow_singular)
        df = double(1 if df is None else df)
        self.df = checked(df, df <= 0, complaint="'df' must be greater than zero.")

    def _log_density(self, x: Array) -> Array:
        is_normal, distance, half = np.isinf(self.df), self._squared_distance(x), self.dim / 2
        df = np.where(is_normal, 1, self.df)
        # The beta function keeps the digits that a difference of two gammaln would lose for a large df.
        log = gammaln(half) - betaln(df / 2, half) - half * np.log(df / 2) - (df / 2 + half) * np.log1p(distance / df)
        return np.where(is_normal, -0.5 * distance, log) - _half_log_det(self._factor) - self.dim * LOG_ROOT_TWO_PI


class Dirichlet(_Multivariate):
    _name, _attributes = "dirichlet", ("alpha",)

    def __init__(self, alpha: Array) -> None:
        if (alpha := double(alpha)).ndim != 1:
            raise ValueError("Parameter vector 'a' must be one dimensional.")
        self.alpha = checked(alpha, alpha <= 0, complaint="All parameters must be greater than 0")
        self._total = np.sum(alpha)
        self._log_beta = np.sum(gammaln(self.alpha)) - gammaln(self._total)

    def _log_density(self, x: Array) -> Array:
        if same_extent(x.shape[0] + 1, self.alpha.shape[0]):
            x = np.concatenate([x, 1 - np.sum(x, axis=0, keepdims=True)])
        if x.shape[0] != self.alpha.shape[0]:
            raise ValueError("Vector 'x' must have as many entries as parameter vector 'a', or one fewer.")
        is_off = (x < 0) | (np.abs(np.sum(x, axis=0) - 1) > 1e-9)
        x = checked(x, is_off, complaint="The input vector 'x' must lie within the normal simplex.")
        return np.sum(xlogy(self.alpha - 1, x.T), axis=-1) - self._log_beta

    def mean(self) -> Array:
        return self.alpha / self._total

    def var(self) -> Array:
        return self.alpha * (self._total - self.alpha) / (self._total**2 * (self._total + 1))

    def entropy(self) -> Array:
        spread = (self._total - self.alpha.shape[0]) * psi(self._total)
        return self._log_beta + spread - np.sum((self.alpha - 1) * psi(self.alpha))


class Multinomial(_Multivariate):
    _name, _attributes = "multinomial", ("n", "p")

    def __init__(self, n: Array, p: Array) -> None:
        p = double(p)
        is_off = np.abs(np.sum(p, axis=-1) - 1) > 1e-6
        self.n, self.p = np.floor(double(n)), checked(p, is_off, complaint="The rows of p must sum to 1.")

    def logpmf(self, x: Array) -> Array:
        x = double(x)
        counts = np.maximum(np.floor(x), 0)
        is_outside = np.any(counts != x, axis=-1) | (np.sum(x, axis=-1) != self.n)
        log = gammaln(self.n + 1) + np.sum(xlogy(counts, self.p) - gammaln(counts + 1), axis=-1)
        return np.where(is_outside, -np.inf, log)[()]

    def pmf(self, x: Array) -> Array:
        return np.exp(self.logpmf(x))


class Wishart(_Multivariate):
    _name, _attributes = "wishart", ("df", "scale")

    def __init__(self, df: Array, scale: Array) -> None:
        self.dim = (np.shape(double(scale)) or (1,))[0]
        complaint = "Degrees of freedom must be greater than the dimension of the scale matrix minus 1."
        self.df, self.scale = checked(double(df), df <= self.dim - 1, complaint=complaint), _square(scale, self.dim)

    def _points(self, x: Array) -> Array:
        """SciPy stacks them along the last axis."""
        return np.moveaxis(np.reshape(x, (self.dim, self.dim, -1)), -1, 0)

    def _log_kernel(self, numerator: Array, denominator: Array, x: Array) -> Array:
        above, below, own = (_half_log_det(np.linalg.cholesky(matrix)) for matrix in (numerator, denominator, x))
        trace = np.linalg.trace(np.linalg.solve(mirrored(denominator, lower=True), numerator))
        constant = self.df * self.dim / 2 * math.log(2) + multigammaln(self.df / 2, self.dim)
        return self.df * (above - below) - (self.dim + 1) * own - 0.5 * trace - constant

    def _log_density(self, x: Array) -> Array:
        x = self._points(x)
        return self._log_kernel(x, self.scale, x)


class InverseWishart(Wishart):
    _name = "invwishart"

    def _log_density(self, x: Array) -> Array:
        x = self._points(x)
        return self._log_kernel(mirrored(self.scale, lower=True), x, x)


def _define(kind: type[_Multivariate], example: tuple[Any, ...], densities: str, summaries: str = "") -> None:
    """SciPy names the classes only in private, so an `example` of the parameters finds the frozen one."""
    if isinstance(dist := getattr(stats, kind._name), Absent):
        return
    generator, frozen = type(dist), type(dist(*example))
    freeze = Definition(generator, kind)  # refuses the keywords that `kind` lacks; a seed matters only to rvs
    defines((generator, "__call__"))(lambda _, /, *args, seed=None, **kwargs: freeze(*args, **kwargs))

    def density(name: str, _: Any, /, x: Array, *args: Any, **kwargs: Any) -> Array:
        return getattr(freeze(*args, **kwargs), name)(x)

    def summary(name: str, _: Any, /, *args: Any, **kwargs: Any) -> Array:
        return getattr(freeze(*args, **kwargs), name)()

    for names, body in ((densities, density), (summaries, summary)):
        for name in names.split():
            defines((generator, name))(functools.partial(body, name))
    define_methods(frozen, lambda plain: kind(*[getattr(plain, a) for a in kind._attributes]), *densities.split())


_define(Normal, (), "logpdf pdf", "entropy")
_define(Student, (), "logpdf pdf")
_define(Dirichlet, ([1, 1],), "logpdf pdf", "mean var entropy")
_define(Multinomial, (1, [0.5, 0.5]), "logpmf pmf")
_define(Wishart, (1, 1), "logpdf pdf")
_define(InverseWishart, (1, 1), "logpdf pdf")
