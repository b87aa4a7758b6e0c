"""Trading time for memory: `recompute`."""

import functools
from typing import Any, TypeVar

from ..errors import bad_input
from ..rules.op import reach
from .combinators import Function
from .forward import value_with_differential
from .primitives import Primitive
from .reverse import value_with_pullback
from .wrappers import Wraps

T = TypeVar("T")


def _with_pullback(function: Function, /, *args: Any, **kwargs: Any) -> tuple[Any, Function]:
    def pullback(cotangent: Any) -> tuple[Any, ...]:
        parts = value_with_pullback(function, *args, **kwargs)[1](cotangent)
        return (None, parts) if len(args) == 1 else (None, *parts)

    return reach(function)(*args, **kwargs), pullback


def _with_differential(function: Function, /, *args: Any, **kwargs: Any) -> tuple[Any, Function]:
    value, differential = value_with_differential(function, *args, **kwargs)
    return value, lambda _, *tangents: differential(*tangents)


_recomputed = Primitive(_with_pullback)
_recomputed.name, _recomputed.forward_rule = "A function under recompute", _with_differential


class Recomputed(Wraps, functools.partial[Any]):
    """To the engines a partial call of the primitive; to the user, the function that was decorated."""


def recompute(what: T) -> T:
    """Save memory in reverse mode by computing things twice.

    `recompute(f)` is `f`, keeping only its arguments and running again in the reverse pass; pass it every
    differentiated value as an argument. `for t in recompute(range(n))` makes compiled code keep about
    2 sqrt(n) turns of the loop in place of all n.
    """
    if isinstance(what, range):
        return what  # the compiler knows this call
    if not callable(what):
        raise bad_input(f"recompute got a {type(what).__name__}.", "Give it a function, or the range of a loop.")
    return functools.update_wrapper(Recomputed(_recomputed, what), what, updated=())  # type: ignore[return-value]


recompute.checkpoints_loops = True  # type: ignore[attr-defined]
