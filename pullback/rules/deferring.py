"""Leaving an operation to another kind of array, such as one with units, where an ndarray would leave it."""

from typing import Any

import numpy as np

from .op import PLAIN, Rule, Tracer
from .table import INTERCEPTORS

_DISPATCHING_FUNCTION: Any = type(np.sum)


def _is_unknown(kind: type) -> bool:
    """pandas has rules of its own, and a Dask array means what the array that it computes does."""
    return kind not in PLAIN and not issubclass(kind, Tracer) and not kind.__module__.startswith(("pandas", "dask."))


def overrides(kind: type, protocol: str) -> bool:
    """Whether a type that has no rules here has its own `__array_ufunc__` or `__array_function__`."""
    usual = getattr(np.ndarray, protocol)
    return _is_unknown(kind) and getattr(kind, protocol, usual) is not usual


def claims_operators(value: Any) -> bool:
    """Whether `array * value` is left to `value.__rmul__`."""
    if hasattr(type(value), "__array_ufunc__"):
        return type(value).__array_ufunc__ is None
    return _is_unknown(type(value)) and getattr(value, "__array_priority__", 0) > 0


def _through_numpy(function: Rule, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """An engine calls a definition directly, which would bypass the other array's `__array_function__`."""
    if type(function) is _DISPATCHING_FUNCTION:
        for arg in (*args, *kwargs.values()):
            for kind in {*map(type, arg)} if type(arg) in (list, tuple) else (type(arg),):
                if overrides(kind, "__array_function__"):
                    return function(*args, **kwargs)
    return NotImplemented


INTERCEPTORS.append(_through_numpy)
