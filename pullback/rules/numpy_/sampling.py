"""Random draws. With the generator's state fixed, a draw is a function of its parameters.

Each definition takes from the generator exactly what a plain call would, so the stream stays the same.
"""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator, RandomState

from ..arrays import asarray
from ..op import Array, Rule, operand, reach, refuse, top_trace
from ..scalars import to_float
from ..shaping import as_shape
from ..table import defines, general, on_values
from ..ufuncs import deliver, store
from .axes import common_shape
from .selecting import take


def _draw(rng: Any, name: str, *args: Any, **kwargs: Any) -> Any:
    """A draw with no derivative, made so that the engine sees its side effect."""
    method = getattr(rng, name)
    return (reach if top_trace(*args, *kwargs.values()) is None else on_values)(method)(*args, **kwargs)


def _defines_method(name: str) -> Callable[[Rule], Rule]:
    return defines(*((kind, name) for kind in (Generator, RandomState) if hasattr(kind, name)))


def non_negative(scale: Array) -> Array:
    if np.any(scale < 0):
        raise ValueError("scale < 0")
    return scale * 1.0


checked_scale = general(non_negative, lambda g, y, scale: g)


def _define_family(name: str, standard: str, transform: Rule, **defaults: Any) -> None:
    """`rng.name(*parameters)` is `transform(rng.standard(), *parameters)`; None marks a required parameter."""
    parameter, kind = inspect.Parameter, inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature(
        [parameter(key, kind, default=parameter.empty if value is None else value) for key, value in defaults.items()]
        + [parameter("size", kind, default=None)]
    )

    @_defines_method(name)
    def body(self: Any, /, *args: Any, **kwargs: Any) -> Array:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        *given, size = bound.arguments.values()
        parameters = [asarray(value, float) for value in given]
        shape = common_shape(*parameters) if size is None else as_shape(size)
        parameters = [np.broadcast_to(value, shape) for value in parameters]  # they may not outgrow `size`
        if name == "gamma":
            base = by_rejection(_draw(self, standard, parameters[0], size=shape), parameters[0])
        else:
            base = _draw(self, standard, size=shape)
        sample = transform(base, *parameters)
        return to_float(sample) if size is None and not shape else asarray(sample)


def gamma_draw(z: Array, shape: Array) -> Array:
    return z * 1.0


def _by_shape(g: Array, y: Array, z: Array, shape: Array) -> Array:
    raise refuse(
        "A gamma draw is not a smooth function of its shape parameter: it is made by rejection.",
        "Differentiate the scale only, or transform a uniform draw with an inverse distribution function.",
    )


by_rejection = general(gamma_draw, None, _by_shape)


def _shifted_and_scaled(z: Array, loc: Array, scale: Array) -> Array:
    return loc + checked_scale(scale) * z


def _triangular(u: Array, left: Array, mode: Array, right: Array) -> Array:
    is_left = u <= (mode - left) / (right - left)
    distance = np.sqrt((right - left) * np.where(is_left, u * (mode - left), (1 - u) * (right - mode)))
    return np.where(is_left, left + distance, right - distance)


for _name in ("normal", "laplace", "logistic", "gumbel"):
    _define_family(_name, _name, _shifted_and_scaled, loc=0.0, scale=1.0)
for _name in ("exponential", "rayleigh"):
    _define_family(_name, _name, lambda z, scale: checked_scale(scale) * z, scale=1.0)
_define_family("uniform", "uniform", lambda u, low, high: low + (high - low) * u, low=0.0, high=1.0)
_define_family("lognormal", "normal", lambda *given: np.exp(_shifted_and_scaled(*given)), mean=0.0, sigma=1.0)
_define_family("gamma", "standard_gamma", lambda z, shape, scale: checked_scale(scale) * z, shape=None, scale=1.0)
_define_family("weibull", "exponential", lambda e, a: np.power(e, 1 / checked_scale(a)), a=None)
_define_family("pareto", "exponential", lambda e, a: np.expm1(e / checked_scale(a)), a=None)
_define_family("power", "exponential", lambda e, a: np.power(-np.expm1(-e), 1 / checked_scale(a)), a=None)
_define_family("triangular", "uniform", _triangular, left=None, mode=None, right=None)


@_defines_method("multivariate_normal")
def multivariate_normal(self: Any, mean: Array, cov: Array, size: Any = None, *, method: str = "svd") -> Array:
    mean, cov = asarray(mean, float), asarray(cov, float)
    if mean.ndim != 1 or cov.shape != mean.shape * 2:
        raise ValueError("mean must be a vector, and cov a square matrix of the same length")
    z = _draw(self, "standard_normal", (*(() if size is None else as_shape(size)), *mean.shape))
    if method == "cholesky":
        return mean + z @ np.linalg.cholesky(cov).T
    if method == "eigh":
        variances, directions = np.linalg.eigh(cov)
    elif method == "svd":
        left, variances, right = np.linalg.svd(cov)
        directions = left if isinstance(self, Generator) else right.T
    else:
        raise ValueError("method must be one of {'eigh', 'svd', 'cholesky'}")
    return mean + z @ (directions * np.sqrt(abs(variances))).T


def _define_counting(name: str) -> None:
    """Whole numbers are step functions of their parameters."""
    _defines_method(name)(lambda self, /, *args, **kwargs: _draw(self, name, *args, **kwargs))


for _name in ("binomial", "geometric", "logseries", "multinomial", "negative_binomial", "poisson", "zipf"):
    _define_counting(_name)


@_defines_method("choice")
def choice(self: Any, a: Any, size: Any = None, replace: bool = True, p: Array = None, **options: Any) -> Array:
    if top_trace(a) is None or not np.iterable(a):
        return _draw(self, "choice", a, size, replace, p, **options)
    axis = options.pop("axis", 0)
    return take(a, _draw(self, "choice", operand(a).shape[axis], size, replace, p, **options), axis)


@_defines_method("permutation")
def permutation(self: Any, x: Array, axis: int = 0) -> Array:
    if not np.iterable(x):
        return _draw(self, "permutation", x)
    return take(x, _draw(self, "permutation", operand(x).shape[axis]), axis)


@_defines_method("shuffle")
def shuffle(self: Any, x: Any, axis: int = 0) -> None:
    if isinstance(x, np.ndarray):
        return store(x, ..., permutation(self, x, axis))
    for i, item in enumerate([x[j] for j in _draw(self, "permutation", len(x))]):
        x[i] = item


@_defines_method("permuted")
def permuted(self: Any, x: Array, *, axis: int | None = None, out: Array = None) -> Array:
    x = asarray(x)
    return deliver(take(x, _draw(self, "permuted", np.arange(x.size).reshape(x.shape), axis=axis)), out)
