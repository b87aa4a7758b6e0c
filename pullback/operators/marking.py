"""Marking functions and classes: `differentiable`."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from types import MethodType
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, overload

from ..errors import bad_input
from ..rules.op import reach
from ..values.fields import MARKED, TangentVector
from ..values.point import Wrt
from .combinators import Composable, Pullback
from .wrappers import Wraps

P = ParamSpec("P")
Q = ParamSpec("Q")
R = TypeVar("R")
T = TypeVar("T")
ENGINES = ("auto", "closures", "source", "native")


class Differentiable(Wraps, Composable, Generic[P, R]):
    """A function with its choice of `wrt` and engine. Calling it is calling the function."""

    def __init__(self, function: Callable[P, R], wrt: Wrt, engine: str) -> None:
        functools.update_wrapper(self, function, updated=())
        self.function, self.wrt, self.engine = function, wrt, engine
        self.parts = (function,)

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return reach(self.function)(*args, **kwargs)  # type: ignore[no-any-return]

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...
    @overload
    def __get__(
        self: Differentiable[Concatenate[Any, Q], R], instance: object, owner: type | None = None
    ) -> Differentiable[Q, R]: ...
    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        """A bound method keeps the engine, and a `wrt` that selects the same parameters."""
        if instance is None:
            return self

        def bound(name: Any) -> Any:
            if type(name) is not int or name < 0:
                return name
            return name - 1 if name else next(iter(inspect.signature(self.function).parameters))

        wrt = tuple(map(bound, self.wrt)) if isinstance(self.wrt, tuple | list) else bound(self.wrt)
        return Differentiable(MethodType(self.function, instance), wrt, self.engine)

    def with_pullback(self, /, *args: Any, **kwargs: Any) -> tuple[Any, Pullback]:
        """The pullback answers for every positional argument, whatever the default `wrt`."""
        from .reverse import value_with_pullback  # which is built on this module

        return value_with_pullback(Differentiable(self.function, None, self.engine), *args, **kwargs)  # type: ignore[no-any-return]

    def is_made_of_primitives(self) -> bool:
        return False


@overload
def differentiable(target: type[T], /) -> type[T]: ...  # type: ignore[overload-overlap]
@overload
def differentiable(
    target: Callable[P, R], /, *, wrt: Wrt = None, engine: str | None = None
) -> Differentiable[P, R]: ...
@overload
def differentiable(
    *, wrt: Wrt = None, engine: str | None = None
) -> Callable[[Callable[P, R]], Differentiable[P, R]]: ...


def differentiable(target: Any = None, /, *, wrt: Wrt = None, engine: str | None = None) -> Any:
    """Mark a function, or a class whose instances are to be differentiated.

    `wrt` sets the operators' default. `engine` is "auto", "closures", "source" or "native".
    """
    if engine is not None and engine not in ENGINES:
        raise bad_input(f"There is no engine {engine!r}.", f"Use one of {', '.join(map(repr, ENGINES))}.")
    if target is None:
        return functools.partial(differentiable, wrt=wrt, engine=engine)
    if isinstance(target, type):
        setattr(target, MARKED, True)
        target.TangentVector = TangentVector  # type: ignore[attr-defined]
        return target
    if not callable(target):
        raise bad_input(f"A {type(target).__name__} is not a function or a class.", "Give wrt= and engine= by keyword.")
    usual = target.engine if isinstance(target, Differentiable) else "auto"
    return Differentiable(*unmarked(target, wrt), engine or usual)


def unmarked(f: Any, wrt: Wrt) -> tuple[Callable[..., Any], Wrt]:
    """The function under any `@differentiable`, and the `wrt` that applies to it."""
    if not callable(f):
        raise bad_input(f"A {type(f).__name__} is not a function.", "Pass the function, then its arguments.")
    return (f.function, f.wrt if wrt is None else wrt) if isinstance(f, Differentiable) else (f, wrt)
