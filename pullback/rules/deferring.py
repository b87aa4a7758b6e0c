"""Leaving an operation to another kind of array, such as one with units, where an ndarray would leave it."""

from collections.abc import Sequence
from types import WrapperDescriptorType
from typing import Any

import numpy as np

from .op import PLAIN, PYTHON_NUMBERS, Rule, Tracer, Wrapper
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


def is_array_like(value: Any) -> bool:
    """Whether NumPy makes an array of this object's numbers, as of a list."""
    kind = type(value)
    is_sequence = hasattr(kind, "__len__") and hasattr(kind, "__getitem__")
    return (is_sequence or hasattr(kind, "__array__")) and not isinstance(value, Wrapper | dict | str | bytes)


def _is_foreign_array(value: Any) -> bool:
    return _is_unknown(type(value)) and is_array_like(value) and not isinstance(value, np.ndarray)


def converts_operand(a: Any, b: Any) -> bool:
    """Whether an operator of `a` makes an array of `b`, and so never tries the reflected method of `b`."""
    if not _is_foreign_array(b) or claims_operators(b) or overrides(type(b), "__array_ufunc__"):
        return False
    return isinstance(a, np.ndarray | np.generic)


def leaves_to_operand(a: Any, b: Any) -> bool:
    """Whether `a` is one of Python's own numbers, which know nothing of an array-like object such as a `poly1d`."""
    return type(b) not in (list, tuple, range) and _is_foreign_array(b) and a.__class__ in PYTHON_NUMBERS


def repeats(count: Any, other: Any) -> bool:
    """Whether `count * other` is as `n * [0]`, which Python does itself."""
    is_built_in = type(getattr(type(other), "__rmul__", None)) is WrapperDescriptorType
    return is_built_in and isinstance(other, Sequence) and isinstance(count, int | np.integer)


def _through_numpy(function: Rule, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """An engine calls a definition directly, which would bypass the other array's `__array_function__`."""
    if type(function) is _DISPATCHING_FUNCTION:
        for arg in (*args, *kwargs.values()):
            for kind in {*map(type, arg)} if type(arg) in (list, tuple) else (type(arg),):
                if overrides(kind, "__array_function__"):
                    return function(*args, **kwargs)
    return NotImplemented


INTERCEPTORS.append(_through_numpy)
