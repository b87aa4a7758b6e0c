"""Which attributes of an object are differentiated, and the type of an object's derivative."""

from __future__ import annotations

import dataclasses
import functools
import operator
import typing
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from ..errors import bad_input

MARKED = "__pullback_differentiable__"
_traits: weakref.WeakKeyDictionary[type, tuple[frozenset[str], frozenset[str]]] = weakref.WeakKeyDictionary()


def no_derivative(default: Any = dataclasses.MISSING, **options: Any) -> Any:
    """Mark an attribute as a constant: `name: T = no_derivative(default)` or `name: Annotated[T, no_derivative]`.

    The keywords are those of `dataclasses.field`.
    """
    metadata = {**options.pop("metadata", {}), "no_derivative": True}
    return dataclasses.field(default=default, metadata=metadata, **options)


def is_float_annotation(annotation: Any) -> bool:
    return annotation is float or (isinstance(annotation, str) and annotation == "float")


def attribute_traits(kind: type) -> tuple[frozenset[str], frozenset[str]]:
    """The attributes of a class that are marked `no_derivative`, and those that are annotated `float`."""
    if kind not in _traits:
        constant, real = set(), set()
        for owner in kind.__mro__:
            for name, field in {**vars(owner), **vars(owner).get("__dataclass_fields__", {})}.items():
                if isinstance(field, dataclasses.Field) and field.metadata.get("no_derivative"):
                    constant.add(name)
            for name, annotation in getattr(owner, "__annotations__", {}).items():
                marks = annotation if isinstance(annotation, str) else repr(typing.get_args(annotation)[1:])
                if "no_derivative" in marks:
                    constant.add(name)
                if is_float_annotation(getattr(annotation, "__forward_arg__", annotation)):
                    real.add(name)
        _traits[kind] = frozenset(constant), frozenset(real)
    return _traits[kind]


def is_cached(value: Any, name: str) -> bool:
    """Whether the attribute only remembers a result, which a copy with other leaves must work out anew."""
    return isinstance(getattr(type(value), name, None), functools.cached_property)


def slot_names(kind: type) -> list[str]:
    return [name for owner in kind.__mro__ for name in vars(owner).get("__slots__", ()) if name[:2] != "__"]


def attribute_names(value: Any) -> tuple[str, ...]:
    """The attributes of a dataclass or of a `@differentiable` object that have derivatives."""
    kind = type(value)
    if dataclasses.is_dataclass(kind):
        names = [field.name for field in dataclasses.fields(kind)]
    else:
        names = [*slot_names(kind), *getattr(value, "__dict__", ())]
    constant = attribute_traits(kind)[0]
    return tuple(name for name in names if name not in constant and not is_cached(value, name) and hasattr(value, name))


def combine(function: Callable[..., Any], first: Any, *others: Any) -> Any:
    """`function` of the corresponding leaves of tangents."""
    if first is None:
        return None
    if isinstance(first, TangentVector):
        return TangentVector(**combine(function, vars(first), *map(vars, others)))
    if not isinstance(first, dict | list | tuple):
        return function(first, *others)
    if any(other.keys() != first.keys() if isinstance(first, dict) else len(other) != len(first) for other in others):
        raise bad_input("These tangent vectors have different structures.", "Combine tangents of like values.")
    if isinstance(first, dict):
        return {key: combine(function, first[key], *(other[key] for other in others)) for key in first}
    parts = [combine(function, *group) for group in zip(first, *others)]
    return type(first)._make(parts) if hasattr(first, "_make") else type(first)(parts)


class TangentVector:
    """The derivative of an object: the same attribute names, with `+`, `-` and scaling."""

    __array_ufunc__ = None  # so that `np.float64(2) * tangent` comes to __rmul__
    __pullback_differentiable__ = True

    def __init__(self, /, **parts: Any) -> None:
        vars(self).update(parts)

    if typing.TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def __add__(self, other: TangentVector) -> Any:
        return combine(operator.add, self, other) if isinstance(other, TangentVector) else NotImplemented

    def __radd__(self, other: object) -> Any:
        return self * 1 if type(other) is int and other == 0 else NotImplemented  # where `sum` starts

    def __sub__(self, other: TangentVector) -> Any:
        return combine(operator.sub, self, other) if isinstance(other, TangentVector) else NotImplemented

    def __neg__(self) -> Any:
        return combine(operator.neg, self)

    def __mul__(self, scale: Any) -> Any:
        return NotImplemented if isinstance(scale, TangentVector) else combine(lambda leaf: leaf * scale, self)

    __rmul__ = __mul__

    def __truediv__(self, scale: Any) -> Any:
        return combine(lambda leaf: leaf / scale, self)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, TangentVector) or vars(self).keys() != vars(other).keys():
            return False
        agreements: list[bool] = []
        combine(lambda a, b: agreements.append(bool(np.array_equal(a, b))), self, other)
        return all(agreements)

    def __repr__(self) -> str:
        return f"TangentVector({', '.join(f'{name}={part!r}' for name, part in vars(self).items())})"
