"""Making an instance of the user's class, in such a way that an engine sees its constructor run."""

import dataclasses
import functools
from collections.abc import Callable
from types import FunctionType, MethodType, SimpleNamespace
from typing import Any

from .loader import is_generated


def has_generated_init(kind: type) -> bool:
    init = kind.__init__  # type: ignore[misc]
    return dataclasses.is_dataclass(kind) and type(init) is FunctionType and is_generated(init.__code__)


def is_partial(value: object) -> bool:
    return type(value).__call__ is functools.partial.__call__


def has_plain_setattr(value: object) -> bool:
    setter: Any = type(value).__setattr__
    return setter is object.__setattr__ or setter is SimpleNamespace.__setattr__


def construct(reach: Callable[[Any], Any], kind: Any, /, *args: Any, **kwargs: Any) -> Any:
    """`kind(*args, **kwargs)`, with each Python method that it runs passed through `reach`."""
    if type(kind).__call__ is not type.__call__:
        return kind(*args, **kwargs)
    instance = object.__new__(kind) if kind.__new__ is object.__new__ else reach(kind.__new__)(kind, *args, **kwargs)
    if not isinstance(instance, kind):
        return instance
    if not has_generated_init(kind):
        if kind.__init__ is not object.__init__:
            reach(kind.__init__)(instance, *args, **kwargs)
        elif kind.__new__ is object.__new__ and (args or kwargs):
            raise TypeError(f"{kind.__name__}() takes no arguments")
    elif hasattr(kind, "__post_init__"):
        # The generated __init__ has no source, so it fills a stand-in, and we make its last call ourselves.
        stand_in = _StandIn()
        kind.__init__(stand_in, *args, **kwargs)
        extra = vars(stand_in).pop("__post_init_args__")
        for name, value in vars(stand_in).items():
            object.__setattr__(instance, name, value)
        reach(MethodType(kind.__post_init__, instance))(*extra)
    else:
        kind.__init__(instance, *args, **kwargs)
    return instance


class _StandIn:
    def __post_init__(self, *args: Any) -> None:
        self.__post_init_args__ = args
