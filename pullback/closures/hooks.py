"""What rewritten code calls for loads, stores and operators. `syntax/rewrite.py` shows where."""

import functools
import operator
import sys
from collections.abc import Callable, Iterator
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from ..rules.arithmetic import OPERATORS
from ..rules.deferring import converts_operand, is_array_like, repeats
from ..rules.op import (
    CARRIED_READS,
    CARRIERS,
    PLAIN,
    Rule,
    Tracer,
    Wrapper,
    carried,
    current_trace,
    noted_view,
    operand,
    top_trace,
)
from ..rules.surface import ATTRIBUTES
from ..rules.table import load_families, method_definition
from ..rules.ufuncs import foreign_handler, store
from ..syntax.constructors import has_plain_setattr
from ..syntax.loader import is_opaque
from ..syntax.rewrite import OPERATOR_NAMES
from . import losses, shortcuts
from .calls import Calls, is_traced
from .keeping import watch
from .shadows import SHADOWS as shadows
from .shadows import load, load_all
from .traced import TracedArray, TracedScalar, plain

_NUMERIC = PLAIN | {TracedScalar, TracedArray}
_BUILTIN = _NUMERIC | {list, tuple, dict, str, range, ModuleType}

call = Calls(sys.modules[__name__]).resolve
memo_test = losses.memo_test


def result(value: Any) -> Any:
    return load(value) if shadows else value


def _own_method(value: Any, name: str) -> Rule | None:
    """A special method that the user's class defines in Python, with hooks."""
    method = getattr(type(value), name, None)
    return call(method) if type(method) is FunctionType and not is_opaque(method.__module__) else None


def item(container: Any, index: Any) -> Any:
    if type(container) not in _BUILTIN:
        if method := _own_method(container, "__getitem__"):
            return method(container, index)
        if (definition := method_definition(container, "__getitem__")) and is_traced(index := load_all(index)):
            return definition(container, index)
    return load(container[index]) if shadows else container[index]


def set_item(container: Any, index: Any, value: Any) -> None:
    if shadows:
        container, value = load(container), load_all(value) if isinstance(container, np.ndarray) else value
    if type(container) is np.ndarray and type(value) not in PLAIN:
        if is_traced(value):
            return store(container, index, value)
    elif type(container) not in _BUILTIN:
        if method := _own_method(container, "__setitem__"):
            method(container, index, value)
            return
        if (definition := method_definition(container, "__setitem__")) and is_traced(value):
            definition(container, index, value)
            return
    elif type(container) in (list, dict) and (twins := _twins_of(container)):
        container[index] = value = [*value] if type(index) is slice else value
        for other, part in twins.repeats(container, index, value):
            other[index] = part
        return
    container[index] = value


def _twins_of(container: Any) -> Any:
    twins = getattr(current_trace.get(), "twins", None)
    return twins if twins is not None and id(container) in twins.known else None


def attribute(owner: Any, name: str) -> Any:
    if type(owner) not in _BUILTIN:
        if (twins := getattr(current_trace.get(), "twins", None)) is not None and id(owner) in twins.known:
            twins.require_followed(owner, name)
        if name == "values" and (array := carried(owner)) is not None:
            return array
        if name == "values" and hasattr(type(owner), "__pandas_priority__"):
            return result(noted_view(owner.values))
        if name in CARRIED_READS.get(type(owner), ()) and (inside := carried(owner)) is not None:
            return getattr(inside, name)
        try:
            return result(_own_attribute(owner, name))
        except AttributeError:
            if not hasattr(type(owner), "__getattr__"):
                raise
        return result(call(type(owner).__getattr__)(owner, name))
    return load(getattr(owner, name)) if shadows else getattr(owner, name)


def _own_attribute(owner: Any, name: str) -> Any:
    """The look-up that comes before `__getattr__`, with hooks on the user's properties."""
    instance: Any = owner
    holder: Any = type(owner)
    if holder is super and not isinstance(owner.__self__, type):
        instance, holder = owner.__self__, super(owner.__thisclass__, owner.__self_class__)
    getter = getattr(holder, name, None)
    if type(getter) is property and getter.fget is not None and not is_opaque(type(instance).__module__):
        return call(getter.fget)(instance)
    if type(getter) is functools.cached_property and name not in vars(instance):
        return vars(instance).setdefault(name, call(getter.func)(instance))
    return type(owner).__getattribute__(owner, name)  # type: ignore[call-arg]


def set_attribute(owner: Any, name: str, value: Any) -> None:
    setter = getattr(type(owner), name, None)
    if type(setter) is property and setter.fset is not None and has_plain_setattr(owner):
        call(setter.fset)(owner, value)
    elif name == "flat" and isinstance(owner, np.ndarray) and top_trace(owner, value):
        load_families()
        ATTRIBUTES["flat"](owner)[:] = value
    else:
        setattr(owner, name, value)
        if (twins := _twins_of(owner)) and (has_plain_setattr(owner) or name in getattr(owner, "__dict__", ())):
            for other, part in twins.repeats(owner, name, getattr(owner, name)):
                object.__setattr__(other, name, part)
        if type(value) is TracedScalar and type(attributes := getattr(owner, "__dict__", None)) is dict:
            watch(attributes)


class _Target:
    """Turns the statement `target[key] = value` into a call."""

    __slots__ = ("owner", "write")

    def __init__(self, owner: Any, write: Callable[[Any, Any, Any], None]) -> None:
        self.owner, self.write = owner, write

    def __setitem__(self, key: Any, value: Any) -> None:
        self.write(self.owner, key, value)


def items(container: Any) -> Any:
    if type(container) is dict:
        watch(container)
    return container if type(container) in (list, dict) and not _twins_of(container) else _Target(container, set_item)


def attributes(owner: Any) -> _Target:
    return _Target(owner, set_attribute)


def item_place(container: Any, index: Any) -> tuple[Any, ...]:
    return set_item, container, index, item(container, index)


def attribute_place(owner: Any, name: str) -> tuple[Any, ...]:
    return set_attribute, owner, name, attribute(owner, name)


def update(place: tuple[Any, ...], operation: Rule, value: Any) -> None:
    write, owner, key, current = place
    write(owner, key, operation(current, value))


def _rows(array: Any) -> Iterator[Any]:
    """The array may gain a shadow while it is iterated over."""
    for position, row in enumerate(array):
        yield load(array)[position] if shadows else row


def iterable(value: Any) -> Any:
    if type(value) is np.ndarray and value.dtype.kind in "fc" and value.ndim:
        return _rows(value)
    method = None if type(value) in _BUILTIN else _own_method(value, "__iter__")
    return value if method is None else method(value)


def by_own_method(name: str, otherwise: Rule) -> Rule:
    """A function of one value that the user's class may define, such as `abs`."""

    def hook(*args: Any, **kwargs: Any) -> Any:
        method = len(args) == 1 and type(args[0]) not in _BUILTIN and _own_method(args[0], name)
        return method(*args) if method else otherwise(*args, **kwargs)

    return hook


negative = by_own_method("__neg__", operator.neg)
positive = by_own_method("__pos__", operator.pos)
invert = by_own_method("__invert__", operator.invert)


def _opened(value: Any) -> Any:
    """The numbers that NumPy would find in an array-like object, read through hooks if its class is the user's."""
    if method := _own_method(value, "__array__"):
        return method(value)
    if _own_method(value, "__getitem__") and is_array_like(value):
        return [*map(_opened, iterable(value))]
    return load_all(value)


def _operator_hook(name: str, in_place: bool) -> Rule:
    function = getattr(operator, f"__{'i' * in_place}{name}__")
    own_names = [f"__i{name}__"] * in_place + [f"__{name}__"]

    def hook(a: Any, b: Any) -> Any:
        if shadows:
            a, b = load(a), load(b)
        if type(a) in _NUMERIC and type(b) in _NUMERIC:
            return load(function(a, b)) if shadows else function(a, b)
        if in_place and type(a) is list:
            watch(a)
        return result(unusual(a, b))

    def unusual(a: Any, b: Any) -> Any:
        if isinstance(b, Tracer) and isinstance(a, np.ndarray) and not b._is_constant():
            operand(a)  # refuses a masked array or a matrix, before its own method takes the tracer apart
        if type(a) is str:
            return losses.formatted(a, b) if name == "mod" else function(a, plain(b))
        if name == "mul" and (repeats(a, b) or repeats(b, a)):
            return function(a, b)
        if converts_operand(a, b):
            return function(a, operand(b) if is_traced(b := _opened(b)) else b)
        if isinstance(b, Tracer | Wrapper) and (handler := foreign_handler((a,))):
            return handler(function if type(a) in CARRIERS else getattr(operator, f"__{name}__"), a, b)
        if name == "matmul" and CARRIERS.keys() & {type(a), type(b)} and is_traced((a, b)):
            if handler := foreign_handler((a, b)):
                return handler(operator.matmul, a, b)
        if type(b) is not type(a) and isinstance(b, type(a)):
            return function(a, b)  # a subclass has priority; Python knows how
        methods = [method for own in own_names if (method := _own_method(a, own))]
        for method in methods:
            if (outcome := method(a, b)) is not NotImplemented:
                return outcome
        if (methods or type(a) in (int, float) or isinstance(a, Tracer)) and (method := _own_method(b, f"__r{name}__")):
            if (outcome := method(b, a)) is not NotImplemented:
                return outcome
        if converts_operand(b, a) and not in_place and is_traced(a := _opened(a)):
            return function(operand(a), b)
        return function(a, b)

    return hook


for _name in OPERATOR_NAMES.values():
    globals()[f"__{_name}__"] = _operator_hook(_name, in_place=False)
    globals()[f"__i{_name}__"] = _operator_hook(_name, in_place=True)
for _name in ("add", "sub", "mul", "truediv", "pow"):
    globals()[f"__{_name}__"] = shortcuts.binary(OPERATORS[_name], globals()[f"__{_name}__"])
