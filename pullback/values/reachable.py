"""The numbers that a value holds anywhere, also where they are no leaves: in a plain object, a table or a closure."""

import contextlib
import functools
from collections import deque
from collections.abc import Container, Iterable, Iterator
from types import FunctionType, MethodType, ModuleType
from typing import Any

from ..rules.op import Array, carried
from .fields import slot_names
from .trees import number_kind


def _parts(value: Any) -> Iterable[Any]:
    kind = type(value)
    if isinstance(value, type | ModuleType) or kind.__module__ == "logging":
        return
    if kind.__module__.startswith("pullback.compiler"):
        yield from map(getattr(value, "__dict__", {}).get, ("real", "_real"))  # what it stands for
    elif kind is FunctionType:
        yield value.__defaults__
        for cell in value.__closure__ or ():
            with contextlib.suppress(ValueError):  # an empty cell
                yield cell.cell_contents
    elif kind is MethodType:
        yield value.__self__
    elif isinstance(value, functools.partial):
        yield from (value.func, value.args, value.keywords)
    elif hasattr(kind, "__pandas_priority__") and hasattr(kind, "to_numpy"):
        if value.ndim > 1:
            yield from (column for _, column in value.items())
        else:
            yield value.to_numpy() if (numbers := carried(value)) is None else numbers
    elif isinstance(value, dict | list | tuple | deque):
        yield from value.values() if isinstance(value, dict) else value
    else:
        yield from (getattr(value, name, None) for name in slot_names(kind))
        yield from getattr(value, "__dict__", {}).values()


def reached(value: Any, owner: Any = None, instead: Any = None) -> Iterator[Any]:
    waiting, seen = [value], dict[int, Any]()
    while waiting:
        part = waiting.pop()
        yield (part := instead if part is owner else part)
        if not number_kind(part) and part is not None and id(part) not in seen:
            seen[id(part)] = part
            waiting += _parts(part)


def floats_in(value: Any, owner: Any = None, instead: Any = None) -> list[Array]:
    """In a fixed order. A reference to `owner` counts as one to `instead`."""
    return [part for part in reached(value, owner, instead) if number_kind(part) in ("f", "c")]


def refers_to_itself(value: Any) -> bool:
    """As through a `lambda` over `self`. A copy of it then still refers to the original."""
    parts = [part for part in _parts(value) if type(part) is not MethodType or part.__self__ is not value]
    return any(part is value for part in reached(parts))


def is_bypass(owner: Any, name: str, originals: Container[int], known: Container[int]) -> bool:
    """Whether this attribute is a helper or a closure that holds one of the `originals`, and so goes round its copy.

    `known` has the ids of the copies too. An original that `refers_to_itself` is checked at each read instead.
    """
    value = getattr(owner, "__dict__", {}).get(name)
    if id(value) in known or type(value) is MethodType and value.__self__ is owner:  # a copy has that bound anew
        return False
    waiting, seen = [value], dict[int, Any]()
    while waiting:
        if id(part := waiting.pop()) in originals:
            if isinstance(part, list | dict) or not refers_to_itself(part):
                return True
        elif not (number_kind(part) or id(part) in seen or id(part) in known):
            seen[id(part)] = part
            waiting += _parts(part)
    return False
