"""Distances between points. A metric takes two arrays that broadcast, and reduces their last axis."""

import math
from typing import Any

import numpy as np

from ..indexing import getitem
from ..numpy_.floating import squared_magnitude
from ..op import Array, Rule, reach
from ..table import defines
from ..ufuncs import deliver
from .common import checked, defines_by_keyword, double, inexact, unsupported
from .library import spatial, special
from .library import spatial_distance as distance

_NOT_DISTANCES = "A distance matrix must be symmetric, with zeros on its diagonal."


def _total(terms: Array, w: Array) -> Array:
    return np.sum(terms if w is None else terms * inexact(w), axis=-1)


def _root(total: Array, p: Array = 2) -> Array:
    """Like a norm, a distance has gradient 0 where it is 0."""
    is_zero = total == 0
    safe = np.where(is_zero, 1, total)
    return np.where(is_zero, 0, np.sqrt(safe) if isinstance(p, int) and p == 2 else np.power(safe, 1 / p))[()]


def sqeuclidean(u: Array, v: Array, w: Array = None) -> Array:
    return _total(squared_magnitude(u - v), w)


def euclidean(u: Array, v: Array, w: Array = None) -> Array:
    return _root(sqeuclidean(u, v, w))


def cityblock(u: Array, v: Array, w: Array = None) -> Array:
    return _total(np.abs(u - v), w)


def chebyshev(u: Array, v: Array, w: Array = None) -> Array:
    return np.max(np.abs(u - v) if w is None else np.where(inexact(w) > 0, np.abs(u - v), 0), axis=-1)


def minkowski(u: Array, v: Array, p: Array = 2, w: Array = None) -> Array:
    return chebyshev(u, v, w) if p == np.inf else _root(_total(np.power(np.abs(u - v), p), w), p)


def cosine(u: Array, v: Array, w: Array = None) -> Array:
    return 1 - _total(u * v, w) / np.sqrt(_total(u * u, w) * _total(v * v, w))


def correlation(u: Array, v: Array, w: Array = None, centered: bool = True) -> Array:
    if centered:
        u, v = (x - np.expand_dims(_total(x, w) / (x.shape[-1] if w is None else np.sum(w)), -1) for x in (u, v))
    return cosine(u, v, w)


def seuclidean(u: Array, v: Array, V: Array) -> Array:
    return euclidean(u, v, 1 / inexact(V))


def mahalanobis(u: Array, v: Array, VI: Array) -> Array:
    return _root(np.sum((u - v) @ inexact(VI) * (u - v), axis=-1))


def canberra(u: Array, v: Array, w: Array = None) -> Array:
    sizes = np.abs(u) + np.abs(v)
    return _total(np.abs(u - v) / (sizes + (sizes == 0)), w)


def braycurtis(u: Array, v: Array, w: Array = None) -> Array:
    return cityblock(u, v, w) / cityblock(u, -v, w)


def jensenshannon(p: Array, q: Array, base: Array = None) -> Array:
    p, q = p / np.sum(p, axis=-1, keepdims=True), q / np.sum(q, axis=-1, keepdims=True)
    middle = (p + q) / 2
    divergence = np.sum(special.rel_entr(p, middle) + special.rel_entr(q, middle), axis=-1) / 2
    return _root(divergence if base is None else divergence / np.log(base))


_METRICS: dict[str, Rule] = {
    metric.__name__: metric
    for metric in (
        *(sqeuclidean, euclidean, cityblock, chebyshev, minkowski, cosine, correlation),
        *(seuclidean, mahalanobis, canberra, braycurtis, jensenshannon),
    )
}


def _define_between_two(metric: Rule) -> None:
    @defines_by_keyword(getattr(distance, metric.__name__))
    def body(u: Array, v: Array, **options: Any) -> Array:
        return metric(inexact(u), inexact(v), **options)


for _metric in _METRICS.values():
    if _metric is not jensenshannon:
        _define_between_two(_metric)


@defines(distance.jensenshannon)
def along_an_axis(p: Array, q: Array, base: Array = None, *, axis: int = 0) -> Array:
    return jensenshannon(np.moveaxis(inexact(p), axis, -1), np.moveaxis(inexact(q), axis, -1), base)


def _measure(metric: Any, u: Array, v: Array, samples: list[Array], options: dict[str, Any]) -> Array:
    """The distances between the points of `u` and `v`. Two metrics take their default scale from all `samples`."""
    if getattr(metric, "__name__", "") in _METRICS and metric is getattr(distance, metric.__name__):
        metric = metric.__name__  # as in SciPy, it then gets the default scale too
    if callable(metric):
        u, v = np.broadcast_arrays(u, v)
        pairs = zip(np.reshape(u, (-1, u.shape[-1])), np.reshape(v, (-1, v.shape[-1])))
        return np.reshape(np.stack([reach(metric)(a, b, **options) for a, b in pairs]), u.shape[:-1])
    name = metric.lower()
    if name not in _METRICS:
        raise unsupported("spatial.distance", f"with the metric {metric!r}", f"Use one of {', '.join(_METRICS)}.")
    if name == "seuclidean" and options.get("V") is None:
        options["V"] = np.var(np.concatenate(samples), axis=0, ddof=1)
    if name == "mahalanobis" and options.get("VI") is None:
        options["VI"] = np.linalg.inv(np.atleast_2d(np.cov(np.concatenate(samples).T)))
    return _METRICS[name](u, v, **options)


def _points(*tables: Array) -> list[Array]:
    points = [*map(double, tables)]
    if any(table.ndim != 2 or table.shape[1] != points[0].shape[1] for table in points):
        raise ValueError("The points must be 2-dimensional arrays with the same number of columns.")
    return points


@defines(distance.cdist)
def cdist(XA: Array, XB: Array, metric: Any = "euclidean", *, out: Array = None, **kwargs: Any) -> Array:
    a, b = _points(XA, XB)
    return deliver(_measure(metric, a[:, None], b[None], [a, b], kwargs), out)


@defines(distance.pdist)
def pdist(X: Array, metric: Any = "euclidean", *, out: Array = None, **kwargs: Any) -> Array:
    (points,) = _points(X)
    first, second = (getitem(points, index=index) for index in np.triu_indices(len(points), 1))
    return deliver(_measure(metric, first, second, [points], kwargs), out)


@defines(spatial.distance_matrix)
def distance_matrix(x: Array, y: Array, p: Array = 2) -> Array:
    return cdist(x, y, "minkowski", p=p)


@defines(distance.squareform)
def squareform(X: Array, force: str = "no", checks: bool = True) -> Array:
    X = inexact(X)
    if X.ndim != {"tomatrix": 1, "tovector": 2}.get(force.lower(), X.ndim):
        raise ValueError(f"Forcing {force!r}, but the input has {X.ndim} dimensions.")
    if X.ndim != 1:
        if X.ndim != 2 or X.shape[0] != X.shape[1]:
            raise ValueError("The matrix argument must be square.")
        if checks:
            X = checked(X, (X != X.T) | np.eye(len(X), dtype=bool) & (X != 0), complaint=_NOT_DISTANCES)
        return getitem(X, index=np.triu_indices(len(X), 1))
    n = (1 + math.isqrt(1 + 8 * len(X))) // 2
    if n * (n - 1) != 2 * len(X):
        raise ValueError("Incompatible vector size. It must be a binomial coefficient n choose 2 for some n >= 2.")
    places = np.zeros((n, n), int)
    places[np.triu_indices(n, 1)] = np.arange(1, len(X) + 1)
    return getitem(np.concatenate([np.zeros(1, X.dtype), X]), index=places + places.T)
