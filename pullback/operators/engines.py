"""An operator applied to a function, as a function that runs on the right engine."""

from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any

from ..closures.recording import Recording
from ..rules.op import current_trace
from ..syntax.constructors import is_partial
from ..syntax.loader import PerCode
from ..values.point import Linearization, Point, Wrt, keywords_alone
from .marking import Differentiable, unmarked
from .outcomes import MISS, Failed
from .versions import Versions

Linearize = Callable[[Point], Linearization]
Compute = Callable[..., Any]  # (linearize, point, **options) -> the operator's result

_versions: PerCode[dict[Any, Versions]] = PerCode()
_trace_now = current_trace.get


def code_of(function: Any) -> Any:
    """What versions are filed under, so that a lambda or a bound method made anew for each call finds them."""
    while type(function) is not FunctionType:
        if isinstance(function, Differentiable | Derived):
            function = function.function
        elif type(function) is MethodType or is_partial(function):
            function = function.__func__ if type(function) is MethodType else function.func
        elif parts := getattr(function, "parts", None):
            function = parts[0]
        else:
            return type(function)
    return function.__code__


class Derived:
    unmirrored = ("_versions", "_target", "engine")  # what the compiler need not guard

    def __init__(self, compute: Compute, function: Any, wrt: Wrt, options: dict[str, Any]) -> None:
        self.compute, self.function, self.options = compute, function, options
        self._target, wrt = unmarked(function, wrt)
        self.wrt = tuple(wrt) if type(wrt) is list else wrt
        self.engine: str = function.engine if type(function) in (Differentiable, Derived) else "auto"
        known, key = _versions.get(code := code_of(function), dict), (compute, repr(self.wrt), self.engine)
        self._versions = known.get(key) or known.setdefault(key, Versions(compute, self.wrt, self.engine, code))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if (trace := _trace_now()) is not None:
            linearize = getattr(trace, "linearize", Recording)
            return self.compute(linearize, Point(self.function, args, kwargs, self.wrt), **self.options)
        try:
            for entry in self._versions.entries:
                if (result := entry(self._target, args, kwargs, self.options)) is not MISS:
                    return result
        except Failed as error:
            failure = error.with_traceback(None)  # or this frame and the error would keep each other alive
        else:
            return self._versions.after_miss((self._target, args, kwargs, self.options))
        return self._versions.after_failure((self._target, args, kwargs, self.options), entry, failure)

    def __reduce__(self) -> Any:
        return Derived, (self.compute, self.function, self.wrt, self.options)


def operate(compute: Compute, f: Any, args: tuple[Any, ...], kwargs: dict[str, Any], wrt: Wrt, **options: Any) -> Any:
    derived = Derived(compute, f, wrt, options)
    if not args and kwargs:
        raise keywords_alone(kwargs)
    return derived(*args, **kwargs) if args else derived
