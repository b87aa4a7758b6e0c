"""Kernel density estimates."""

from typing import Any

import numpy as np

from ..op import Array
from ..table import defines
from .common import StandIn, define_methods, double, option, unsupported
from .library import stats
from .special_entropy import logsumexp
from .stats_multivariate import Normal


class KernelDensity(StandIn):
    """`scipy.stats.gaussian_kde`. Each column of `dataset` is a point."""

    def __init__(self, dataset: Array, weights: Array, covariance: Array) -> None:
        self.dataset, self.weights, self.covariance = dataset, weights, covariance
        self.d, self.n = dataset.shape

    def _title(self) -> str:
        return "stats.gaussian_kde"

    def _has(self, name: str) -> bool:
        return name in ("factor", "neff") or hasattr(stats.gaussian_kde, name)

    def logpdf(self, x: Array) -> Array:
        points = np.atleast_2d(double(x))
        if points.shape[0] != self.d and points.shape != (1, self.d):
            raise ValueError(f"points have dimension {points.shape[0]}, dataset has dimension {self.d}")
        points = np.reshape(points, (self.d, -1))
        kernels = Normal(cov=self.covariance)._log_density(points.T[:, None] - self.dataset.T)
        return logsumexp(kernels, axis=1, b=self.weights)

    def evaluate(self, points: Array) -> Array:
        return np.exp(self.logpdf(points))

    def pdf(self, x: Array) -> Array:
        return self.evaluate(x)

    __call__ = evaluate


@defines(stats.gaussian_kde)
def kernel_density(dataset: Array, bw_method: Any = None, weights: Array = None) -> KernelDensity:
    dataset = np.atleast_2d(double(dataset))
    weights = np.ones(dataset.shape[1]) if weights is None else double(weights)
    weights, d = weights / np.sum(weights), dataset.shape[0]
    if callable(bw_method):
        raise unsupported("stats.gaussian_kde", "with a function as bw_method", "Pass the factor that it returns.")
    if bw_method is None or isinstance(bw_method, str):
        scale = option("bw_method", bw_method or "scott", {"scott": 1, "silverman": (d + 2) / 4})
        bw_method = np.power(scale / np.sum(weights * weights), -1 / (d + 4))
    return KernelDensity(dataset, weights, bw_method**2 * np.atleast_2d(np.cov(dataset, aweights=weights)))


define_methods(
    stats.gaussian_kde,
    lambda plain: KernelDensity(plain.dataset, plain.weights, plain.covariance),
    *("__call__", "evaluate", "pdf", "logpdf"),
)
