"""The methods of a distribution in one variable, frozen or not: location, scale, and the ends of the support."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from ..op import Array, Rule, no_rule, reach, top_trace
from ..table import defines
from .common import StandIn, checked, double, unsupported
from .library import Absent, stats, stats_distributions
from .stats_continuous import CONTINUOUS
from .stats_discrete import DISCRETE
from .stats_tails import Family


def _identity(dist: Any) -> tuple[Any, ...]:
    """A subclass may have another density, and another instance other ends, as `vonmises_line` has."""
    return type(dist), dist.a, dist.b


_FAMILIES = {
    _identity(dist): family
    for name, family in (CONTINUOUS | DISCRETE).items()
    if not isinstance(dist := getattr(stats, name), Absent)
}
_TAIL_LIMITS = {"cdf": (0.0, 1.0), "sf": (1.0, 0.0), "logcdf": (-np.inf, 0.0), "logsf": (0.0, -np.inf)}


@functools.cache
def _signature(shapes: str | None, is_discrete: bool) -> inspect.Signature:
    defaults: dict[str, Any] = dict.fromkeys((shapes or "").replace(",", " ").split(), inspect.Parameter.empty)
    defaults |= {"loc": 0} if is_discrete else {"loc": 0, "scale": 1}
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    return inspect.Signature([inspect.Parameter(name, kind, default=default) for name, default in defaults.items()])


class Frozen(StandIn):
    """A distribution with its parameters, some of which may be traced."""

    def __init__(self, dist: Any, /, *args: Any, **kwds: Any) -> None:
        self.dist, self.args, self.kwds = dist, args, kwds
        self._is_discrete = isinstance(dist, stats.rv_discrete)
        if _identity(dist) not in _FAMILIES:
            raise no_rule(f"scipy.stats.{dist.name}")
        self._family: Family = _FAMILIES[_identity(dist)]
        bound = _signature(dist.shapes, self._is_discrete).bind(*args, **kwds)
        bound.apply_defaults()
        given = {name: double(value) for name, value in bound.arguments.items()}
        self._loc, self._scale = given.pop("loc"), given.pop("scale", 1.0)
        self._shapes = tuple(given.values())
        self._ends = self._family.ends(*self._shapes)

    def _title(self) -> str:
        return f"stats.{self.dist.name}"

    def _has(self, name: str) -> bool:
        return hasattr(self.dist, name)

    def _formula(self, name: str) -> Rule:
        formula: Rule | None = getattr(self._family, name, None) or getattr(self._family.tails, name, None)
        if formula is None:
            raise no_rule(f"scipy.stats.{self.dist.name}.{name}")
        return formula

    def _finished(self, result: Array) -> Array:
        """`result`, broadcast against the parameters, and NaN where they are invalid."""
        valid = self._family.valid(*self._shapes) & (self._scale > 0) & (self._loc == self._loc)
        return np.multiply(result, np.where(valid, 1.0, np.nan))

    def _standard(self, x: Array) -> Array:
        return (double(x) - self._loc) / self._scale

    def _inside(self, formula: Rule, z: Array, is_outside: Array) -> Array:
        """`formula` at `z`. Outside the support a point within takes its place, to keep slopes finite."""
        low, high = self._ends
        if self._is_discrete:
            harmless = low
        else:
            low = np.where(np.isinf(low), np.where(np.isinf(high), -1, high - 2), low)
            harmless = 0.5 * (low + np.where(np.isinf(high), low + 2, high))
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            return formula(np.where(is_outside, harmless, z), *self._shapes)

    def _log_density(self, z: Array) -> Array:
        low, high = self._ends
        is_outside = (z <= low) | (z >= high) if self._family.is_open else (z < low) | (z > high) | np.isinf(z)
        if self._family.limit:
            is_limit, limit = self._family.limit(z, *self._shapes)
            is_outside = is_outside | is_limit
        log = self._inside(self._family.log_density, z, is_outside)
        # An end at which the density vanishes counts as outside, and takes its slopes from that side.
        log = np.where(is_outside | (log == -np.inf), -np.inf, log)
        return np.where(is_limit, limit, log) if self._family.limit else log

    def logpdf(self, x: Array) -> Array:
        z, is_unbounded = self._standard(x), self._family.support == (-np.inf, np.inf)
        log = self._family.log_density(z, *self._shapes) if is_unbounded else self._log_density(z)
        return self._finished(log - np.log(np.abs(self._scale)))

    def pdf(self, x: Array) -> Array:
        return self._finished(np.exp(self._log_density(self._standard(x))) / self._scale)

    def _at_counts(self, formula: Rule, k: Array, elsewhere: float) -> Array:
        z, (low, high) = self._standard(k), self._ends
        count = np.floor(z)
        is_outside = (z < low) | (z > high) | (count < z) | np.isinf(z)
        return self._finished(np.where(is_outside, elsewhere, self._inside(formula, count, is_outside)))

    def logpmf(self, k: Array) -> Array:
        return self._at_counts(self._family.log_density, k, -np.inf)

    def pmf(self, k: Array) -> Array:
        return self._at_counts(self._family.mass, k, 0.0) if self._family.mass else np.exp(self.logpmf(k))

    def _tail(self, name: str, x: Array) -> Array:
        z, (low, high) = self._standard(x), self._ends
        z = np.floor(z) if self._is_discrete else z
        is_below, is_above = z < low if self._is_discrete else z <= low, z >= high
        inside = self._inside(self._formula(name), z, is_below | is_above)
        below, above = _TAIL_LIMITS[name]
        return self._finished(np.where(is_below, below, np.where(is_above, above, inside)))

    def cdf(self, x: Array) -> Array:
        return self._tail("cdf", x)

    def sf(self, x: Array) -> Array:
        return self._tail("sf", x)

    def logcdf(self, x: Array) -> Array:
        return self._tail("logcdf", x)

    def logsf(self, x: Array) -> Array:
        return self._tail("logsf", x)

    def _placed(self, z: Array) -> Array:
        is_infinite = np.isinf(z)
        return self._finished(np.where(is_infinite, z, np.where(is_infinite, 0, z) * self._scale + self._loc))

    def _quantile(self, name: str, q: Array, at_zero: Array, at_one: Array) -> Array:
        q = double(q)
        z = self._formula(name)(np.where((q > 0) & (q < 1), q, 0.5), *self._shapes)
        z = np.where(q == 0, at_zero, np.where(q == 1, at_one, z))
        return self._placed(z * np.where((q >= 0) & (q <= 1), 1, np.nan))

    def ppf(self, q: Array) -> Array:
        return self._quantile("ppf", q, *self._ends)

    def isf(self, q: Array) -> Array:
        return self._quantile("isf", q, *self._ends[::-1])

    def median(self) -> Array:
        return self.ppf(0.5)

    def interval(self, confidence: Array) -> tuple[Array, Array]:
        level = double(confidence)
        level = checked(level, (level < 0) | (level > 1), complaint="confidence must be between 0 and 1 inclusive")
        return self.ppf((1 - level) / 2), self.ppf((1 + level) / 2)

    def support(self) -> tuple[Array, Array]:
        return self._placed(self._ends[0]), self._placed(self._ends[1])

    def mean(self) -> Array:
        return self._placed(self._formula("mean")(*self._shapes))

    def var(self) -> Array:
        return self._finished(self._formula("var")(*self._shapes) * self._scale**2)

    def std(self) -> Array:
        return np.sqrt(self.var())

    def entropy(self) -> Array:
        return self._finished(self._formula("entropy")(*self._shapes) + np.log(self._scale))

    def rvs(self, size: Any = None, random_state: Any = None) -> Array:
        """The draws that SciPy would make, as a function of loc and scale."""
        if self._is_discrete or top_trace(*self._shapes):
            remedy = "Only loc and scale can be. Draw uniform numbers and pass them through ppf."
            raise unsupported(f"stats.{self.dist.name}.rvs", "with respect to a shape parameter", remedy)
        if size is None:
            size = np.broadcast_shapes(*map(np.shape, (*self._shapes, self._loc, self._scale)))
        return self._placed(reach(self.dist.rvs)(*self._shapes, size=size, random_state=random_state))


def _define_method(name: str, point: str | None) -> None:
    """`point` is the name of the first argument, if the method has one."""
    method: Callable[..., Any] = getattr(Frozen, name)

    def split(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        if point is None or args:
            return args[: point is not None], args[point is not None :]
        return (kwargs.pop("k" if "k" in kwargs else point),), ()

    @defines((stats.rv_continuous, name), (stats.rv_discrete, name))
    def unfrozen(dist: Any, /, *args: Any, **kwargs: Any) -> Any:
        first, parameters = split(args, kwargs)
        return method(Frozen(dist, *parameters, **kwargs), *first)

    if point is not None:

        @defines((stats_distributions.rv_frozen, name))
        def frozen(plain: Any, /, *args: Any, **kwargs: Any) -> Any:
            return method(Frozen(plain.dist, *plain.args, **plain.kwds), *args, **kwargs)


for _point, _names in {
    "x": "logpdf pdf cdf sf logcdf logsf",
    "k": "logpmf pmf",
    "q": "ppf isf",
    "confidence": "interval",
    None: "median support mean var std entropy",
}.items():
    for _name in _names.split():
        _define_method(_name, _point)

defines(*[(kind, name) for kind in (stats.rv_continuous, stats.rv_discrete) for name in ("__call__", "freeze")])(Frozen)


@defines((stats.rv_continuous, "rvs"))
def draws(dist: Any, /, *args: Any, size: Any = None, random_state: Any = None, **kwargs: Any) -> Array:
    count = dist.numargs + 2  # size may follow loc and scale by position
    return Frozen(dist, *args[:count], **kwargs).rvs(args[count] if len(args) > count else size, random_state)
