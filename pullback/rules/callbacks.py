"""What the rule for a solver needs from an engine: a user's function may read traced values from its closure."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from ..errors import NotDifferentiableError, message
from .op import Array, Op, Rule, current_trace, refuse, shape_of, top_trace, unwrapped
from .scalars import with_value as with_value
from .shaping import reshape
from .table import general, on_values

T = TypeVar("T")
MAX_ATTEMPTS = 10


class Expansion:
    """A callback to first order in the traced values that it reads, on the innermost trace that has any.

    What the methods give is constant on that trace. It may still be traced by outer ones.
    """

    displacement: Array  # a vector of zeros that moves as those values do

    def of(self, value: Array) -> tuple[Array, Array]:
        """A value named when the expansion was made, and its Jacobian: a column for each displacement."""
        raise NotImplementedError

    def at(self, *args: Any) -> tuple[Array, Array]:
        """The callback's result, and its Jacobian."""
        raise NotImplementedError

    def along(self, *args: Any, state: Array, slopes: Array) -> tuple[Array, Array]:
        """The same of `callback(*args, state)`, where `state` has the Jacobian `slopes`."""
        raise NotImplementedError


class Callback:
    """A function that a solver calls many times. This base class serves where no trace is current."""

    tracing: int = 0  # how many traces the results have depended on
    reads: int = 0  # how many traced values they have read
    has_decided = False  # whether any call has branched on a traced value

    def __init__(self, function: Rule) -> None:
        self.function = function

    @property
    def is_traced(self) -> bool:
        """Whether a traced value has had any say in the calls so far."""
        return bool(self.tracing) or self.has_decided

    def value(self, *args: Any) -> Any:
        """The plain result. The call leaves no trace."""
        result = self.function(*args)
        if trace := top_trace(result):
            raise refuse(
                "A solver's callback holds differentiated values, in a thread that did not begin the differentiation.",
                "Call the solver in that thread.",
                trace,
            )
        return result

    def expansion(self, *values: Array) -> Expansion | None:
        """In `values` and all that the calls so far have read. None if none of it is traced."""
        return None

    def state_slopes(self, *args: Any, state: Array, seed: Array = None) -> Array:
        """The plain Jacobian of `callback(*args, state)` in `state`, times `seed`."""
        raise NotImplementedError

    def decisions(self, *args: Any, state: Array = None) -> tuple[Any, Array]:
        """The outcomes of all that a call decides from `state` and from traced values, and its plain result."""
        raise NotImplementedError

    def depth(self, value: Array) -> int:
        """How many traces `value` depends on: the highest order of derivative that can be taken through it."""
        return 0


def callback(function: Rule, *values: Any, keeps_stores: bool = False) -> Callback:
    """`function`, which calls the user's through `reach`, for a solver that was also given `values`.

    With `keeps_stores`, a call that writes into a traced array from outside does leave a trace.
    """
    trace = current_trace.get() or top_trace(*values)
    return Callback(function) if trace is None else trace.callback(function, keeps_stores)


def values_of(value: Any) -> Any:
    """The plain numbers and arrays, to hand to a solver."""
    if type(value) is dict:
        return {key: values_of(part) for key, part in value.items()}
    return on_values(lambda *given: given)(unwrapped(value))[0]


@functools.cache
def first_order(count: int) -> Op:
    """`op(value, *inputs, *jacobians)`: the value, whose slope in each input is known as a matrix."""

    def pullback(i: int, g: Array, y: Array, value: Array, *rest: Array) -> Array:
        return reshape(reshape(g, shape=(np.size(g),)) @ rest[count + i], shape=shape_of(rest[i]))

    def differential(tangents: Any, y: Array, value: Array, *rest: Array) -> Array:
        terms = [j @ reshape(t, shape=(np.size(t),)) for t, j in zip(tangents[1:], rest[count:]) if t is not None]
        return reshape(sum(terms[1:], terms[0]), shape=shape_of(y)) if terms else None

    pullbacks = (functools.partial(pullback, i) for i in range(count))
    return Op("first_order", _first, "general", (None, *pullbacks), differential=differential, role="given_slope")


def _first(value: Array, *rest: Array) -> Array:
    return value


def unusable(value: Array, source: Array, cause: str, remedy: str) -> Array:
    """The plain `value`, which depends on `source` in an unknown way. Relying on its derivative is an error."""
    error = NotDifferentiableError(message(cause, remedy))

    def pullback(g: Array, y: Array, source: Array) -> Array:
        if np.any(values_of(g)):
            raise error
        return np.zeros_like(values_of(source))

    def differential(tangents: Any, y: Array, source: Array) -> Array:
        raise error

    return general(lambda source: value, pullback, differential=differential)(source)


def left_behind(value: Array, sources: Sequence[Array], what: str, remedy: str) -> Array:
    """Like `unusable`, for what is most often never read: so in forward mode it is a NaN, and no error yet."""
    error = NotDifferentiableError(message(f"The result depends on {what}, which has no derivative.", remedy))

    def pullback(g: Array, y: Array, *sources: Array) -> list[None]:
        if np.any(values_of(g)):
            raise error
        return [None] * len(sources)

    nan = np.nan * value
    return Op(what, lambda *_: value, "general", joint=pullback, differential=lambda *_: 1 * nan)(*sources)


def expanded(function: Callback, solve: Callable[[Expansion | None], T], *values: Array) -> T:
    """`solve(expansion)`, run again if it finds that the callback reads more traced values on some branch."""
    for _ in range(MAX_ATTEMPTS):
        expansion = function.expansion(*values)
        known = function.tracing, function.reads
        result = solve(expansion)
        if known == (function.tracing, function.reads):
            return result
    raise refuse(
        "A solver's callback reads new differentiated values each time that it is run.",
        "Make the callback depend on nothing but its arguments and values that stay fixed during the solve.",
    )


def advanced(function: Callback, slope: Rule, t: Array, y: Array, step: Array) -> Array:
    """`y(t + step)` where `y' = slope(t, y)`, for a traced step whose value is zero.

    One Runge-Kutta step of order n then gives the first n derivatives exactly.
    """
    if not function.depth(step):
        return y
    k1 = slope(t, y)
    order = function.depth([y, step, k1])
    if order == 1:
        return y + step * values_of(k1)  # k1 itself may have an infinite slope, as at a turning point
    if order > 4:
        raise refuse("Derivatives in a limit of integration stop at the fourth order.", "Substitute a fixed interval.")
    k2 = slope(t + step / 2, y + step / 2 * k1)
    k3 = slope(t + step / 2, y + step / 2 * k2)
    return y + step / 6 * (k1 + 2 * k2 + 2 * k3 + slope(t + step, y + step * k3))


def require_no_moving_jump(probe: Callable[[float], tuple[Any, Array]], points: Sequence[float], remedy: str) -> None:
    """Where an integrand jumps at a place that moves, the integral of its derivative misses a term.

    `probe` gives a callback's decisions and its result. Wherever the decisions change, bisection tells a jump
    from a kink.
    """
    samples = [(point, *probe(point)) for point in points]
    sizes = np.abs([value for _, _, value in samples])
    negligible = 1e-5 * np.max(sizes, axis=0, where=np.isfinite(sizes), initial=0)
    finest = 1e-14 * max(abs(points[0]), abs(points[-1]))
    intervals = [*zip(samples, samples[1:])]
    while intervals:
        low, high = intervals.pop()
        if low[1] == high[1] or not np.any(np.abs(high[2] - low[2]) > negligible):
            continue
        if abs(high[0] - low[0]) > finest:
            middle = ((point := (low[0] + high[0]) / 2), *probe(point))
            intervals += [(low, middle), (middle, high)]
        elif min(abs(low[0] - points[0]), abs(high[0] - points[-1])) > 1e6 * finest:
            raise refuse(
                f"The function being integrated (for a higher derivative, its slope) jumps at {low[0]:.6g}, "
                "and that place moves with the values being differentiated.",
                remedy,
            )
