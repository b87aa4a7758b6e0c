"""What the SciPy families share."""

import functools
import inspect
import itertools
import operator
from collections.abc import Callable, Mapping, Sequence
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from ..indexing import getitem
from ..op import Array, Rule, Wrapper, dtype_of, no_rule, operand, refuse
from ..table import Definition, defines, general
from .library import lacking


def inexact(value: Any) -> Array:
    """`value` as an operand with a shape and a floating dtype."""
    value = operand(value)
    return value if isinstance(value, np.ndarray) and dtype_of(value).kind in "fc" else np.multiply(value, 1.0)


def double(value: Any) -> Array:
    """`value` in double precision, in which much of SciPy works whatever it is given."""
    value = inexact(value)
    dtype = np.promote_types(dtype_of(value), np.float64)
    return value if dtype_of(value) == dtype else value.astype(dtype)


def unsupported(name: str, case: str, remedy: str) -> Exception:
    return refuse(f"scipy.{name} cannot be differentiated {case}.", remedy)


def no_partial(name: str, parameter: str) -> Rule:
    """The rule for an operand whose derivative exists but is not known. It runs only if that one is asked for."""

    def rule(*args: Any, **params: Any) -> Array:
        remedy = f"Pass pb.without_derivative({parameter}) if it is a constant here."
        raise unsupported(name, f"with respect to its argument {parameter}", remedy)

    return rule


def option(name: str, value: Any, meanings: Mapping[Any, Any]) -> Any:
    """What `value` means for the parameter `name`."""
    if value not in meanings:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, meanings))}, not {value!r}.")
    return meanings[value]


def unless(x: Array, is_wrong: Array, complaint: str) -> Array:
    if np.any(is_wrong):
        raise ValueError(complaint)
    return np.positive(x)


# SciPy's checks on its input. The value passes through the check, so compiled code makes it too.
checked = general(unless, lambda g, y, x, is_wrong, complaint: g, None)


def weighted_corners(values: Array, taps: Sequence[Sequence[tuple[Array, Array]]]) -> Array:
    """Interpolate along several axes at once. `taps` lists, for each axis, the (index, weight) that contribute."""
    terms = (
        functools.reduce(operator.mul, weights, getitem(values, index=index))
        for index, weights in (zip(*corner) for corner in itertools.product(*taps))
    )
    return functools.reduce(operator.add, terms)


_signature = functools.cache(inspect.signature)


def defines_by_keyword(function: Rule, always: bool = False) -> Callable[[Rule], Rule]:
    """`defines`, for a body that takes every argument by the name that the installed SciPy gives it."""

    def register(body: Rule) -> Rule:
        handle = Definition(function, body)

        @defines(function, always=always)
        def named(*args: Any, **kwargs: Any) -> Any:
            return handle(**_signature(function).bind_partial(*args).arguments, **kwargs)

        return body

    return register


@functools.cache
def _called(name: str) -> type:
    """Something that an error will call by this name."""
    return type(name, (), {})


def _refusing_other_arguments(method: Rule) -> Rule:
    @functools.wraps(method)
    def call(self: "StandIn", /, *args: Any, **kwargs: Any) -> Any:
        name = f"scipy.{self._title()}.{method.__name__}"
        return Definition(_called(name), MethodType(method, self))(*args, **kwargs)

    return call


class StandIn(Wrapper):
    """What takes the place of one of SciPy's objects. It refuses the members and the arguments that it lacks."""

    def __init_subclass__(cls) -> None:
        for name, member in [*vars(cls).items()]:
            if type(member) is FunctionType and (name == "__call__" or not name.startswith("_")):
                setattr(cls, name, _refusing_other_arguments(member))

    def _title(self) -> str:
        """SciPy's name for the object, less the `scipy.`."""
        raise NotImplementedError

    def _has(self, name: str) -> bool:
        """Whether SciPy's object has this member."""
        raise NotImplementedError

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not self._has(name):
            raise AttributeError(f"the differentiated {type(self).__name__} has no attribute {name!r}")
        raise no_rule(f"scipy.{self._title()}.{name}")


def define_methods(kind: type, convert: Rule, *names: str) -> None:
    """The methods of SciPy's own object, for when only their arguments are traced. `convert` gives its stand-in."""

    def call(name: str, plain: Any, /, *args: Any, **kwargs: Any) -> Any:
        try:
            stand_in = convert(plain)
        except AttributeError as error:  # some objects keep what defines them in undocumented attributes
            raise lacking(f"{kind.__name__}.{error.name}") from error
        return getattr(stand_in, name)(*args, **kwargs)

    for name in names:
        defines((kind, name))(functools.partial(call, name))
