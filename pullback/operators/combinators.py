"""Building differentiable functions from others, by chaining their pullbacks.

Nothing here traces anything. Each function offers `with_pullback(*args) -> (value, pullback)`, and a combinator
calls those of its parts on the way forward and their pullbacks, in the opposite order, on the way back.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

from ..errors import bad_input
from ..rules.op import reach
from ..values.fields import combine

Function = Callable[..., Any]
Pullback = Callable[[Any], Any]


class Composable:
    """A function that knows how to give its pullback, and can be chained with `>>`."""

    parts: tuple[Function, ...] = ()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError

    def with_pullback(self, /, *args: Any, **kwargs: Any) -> tuple[Any, Pullback]:
        raise NotImplementedError

    def is_made_of_primitives(self) -> bool:
        return all(isinstance(part, Composable) and part.is_made_of_primitives() for part in self.parts)

    def __rshift__(self, then: Function) -> Chain:
        if hasattr(then, "__rrshift__") and not isinstance(then, Composable):
            return NotImplemented  # a model: a Chain would hide its parameters
        return chain(self, then)

    def __rrshift__(self, first: Function) -> Chain:
        return chain(first, self)


def _with_pullback(part: Function, /, *args: Any, **kwargs: Any) -> tuple[Any, Pullback]:
    """A part that is a plain function has no pullback of its own, so an engine finds it."""
    from .marking import differentiable  # which is built on this module

    return (part if isinstance(part, Composable) else differentiable(part)).with_pullback(*args, **kwargs)


class Combinator(Composable):
    def __init__(self, *parts: Any) -> None:
        if not parts or not all(map(callable, parts)):
            raise bad_input("A combinator joins one or more functions.", "Pass the functions, not their results.")
        self.parts: tuple[Any, ...] = parts

    def _shares(self, pullbacks: tuple[Pullback, ...], cotangents: Any) -> tuple[Any, ...]:
        """What each part's pullback makes of its own cotangent. None stands for zero."""
        each = [None] * len(pullbacks) if cotangents is None else cotangents
        if len(each) != len(pullbacks):
            raise bad_input(f"{self!r} has {len(pullbacks)} results.", "Give its pullback a cotangent for each.")
        return tuple(pull(cotangent) for pull, cotangent in zip(pullbacks, each))

    def __repr__(self) -> str:
        return f"{type(self).__name__}{self.parts!r}"


class Chain(Combinator):
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        value = reach(self.parts[0])(*args, **kwargs)
        for part in self.parts[1:]:
            value = reach(part)(value)
        return value

    def with_pullback(self, /, *args: Any, **kwargs: Any) -> tuple[Any, Pullback]:
        value, first = _with_pullback(self.parts[0], *args, **kwargs)
        pullbacks = [first]
        for part in self.parts[1:]:
            value, pull = _with_pullback(part, value)
            pullbacks.append(pull)

        def pullback(cotangent: Any) -> Any:
            for pull in reversed(pullbacks):
                cotangent = pull(cotangent)
            return cotangent

        return value, pullback


class FanOut(Combinator):
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return tuple(reach(part)(*args, **kwargs) for part in self.parts)

    def with_pullback(self, /, *args: Any, **kwargs: Any) -> tuple[Any, Pullback]:
        values, pullbacks = zip(*(_with_pullback(part, *args, **kwargs) for part in self.parts))

        def pullback(cotangents: Any) -> Any:
            # The input was used by every part, so its cotangents are summed.
            return functools.reduce(functools.partial(combine, operator.add), self._shares(pullbacks, cotangents))

        return values, pullback


class Parallel(Combinator):
    def _paired(self, args: tuple[Any, ...]) -> Any:
        inputs = args[0] if len(args) == 1 else args
        if not isinstance(inputs, tuple | list) or len(inputs) != len(self.parts):
            raise bad_input(f"parallel has {len(self.parts)} parts.", "Give it a tuple with one input for each.")
        return zip(self.parts, inputs)

    def __call__(self, /, *args: Any) -> Any:
        return tuple(reach(part)(x) for part, x in self._paired(args))

    def with_pullback(self, /, *args: Any) -> tuple[Any, Pullback]:
        values, pullbacks = zip(*(_with_pullback(part, x) for part, x in self._paired(args)))
        return values, functools.partial(self._shares, pullbacks)


def chain(*functions: Function) -> Chain:
    """`chain(f, g)(x)` is `g(f(x))`: f, then g. Also written `f >> g`."""
    return Chain(*(part for f in functions for part in (f.parts if isinstance(f, Chain) else [f])))


def compose(*functions: Function) -> Chain:
    """`compose(f, g)(x)` is `f(g(x))`: f after g."""
    return chain(*reversed(functions))


def fan_out(*functions: Function) -> FanOut:
    """`fan_out(f, g)(x)` is `(f(x), g(x))`. Its pullback sums those of the parts."""
    return FanOut(*functions)


def parallel(*functions: Function) -> Parallel:
    """`parallel(f, g)((x, y))` is `(f(x), g(y))`."""
    return Parallel(*functions)
