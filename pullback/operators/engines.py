"""Running an operator on an engine."""

from collections.abc import Callable
from typing import Any

from ..closures.recording import Recording
from ..errors import bad_input
from ..values.point import Linearization, Point, Wrt
from .marking import Differentiable

Linearize = Callable[[Point], Linearization]
Compute = Callable[..., Any]  # (linearize, point, **options) -> the operator's result


class Derived:
    """An operator applied to a function: itself a function of that function's arguments."""

    def __init__(self, compute: Compute, function: Any, wrt: Wrt, options: dict[str, Any]) -> None:
        if not callable(function):
            raise bad_input(f"A {type(function).__name__} is not a function.", "Pass the function, then its arguments.")
        self.compute, self.function, self.options = compute, function, options
        self.wrt = function.wrt if wrt is None and isinstance(function, Differentiable) else wrt

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.compute(Recording, Point(self.function, args, kwargs, self.wrt), **self.options)


def operate(compute: Compute, f: Any, args: tuple[Any, ...], kwargs: dict[str, Any], wrt: Wrt, **options: Any) -> Any:
    derived = Derived(compute, f, wrt, options)
    if not args and kwargs:
        raise bad_input(
            f"The point is given by keywords alone ({', '.join(kwargs)}).",
            "Pass the first argument by position, or pass no arguments to get a function.",
        )
    return derived(*args, **kwargs) if args else derived
