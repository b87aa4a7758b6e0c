"""What the SciPy families share."""

import functools
import itertools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..indexing import getitem
from ..op import Array, Rule, dtype_of, operand, refuse
from ..table import defines, general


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


def along(axis: int, index: Any) -> tuple[Any, ...]:
    """The index that applies `index` to one axis, which must not be negative."""
    return (*[slice(None)] * axis, index)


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


def define_methods(kind: type, convert: Rule, *names: str) -> None:
    """The methods of SciPy's own object, for when only their arguments are traced."""
    for name in names:
        defines((kind, name))(
            lambda plain, /, *args, _name=name, **kwargs: getattr(convert(plain), _name)(*args, **kwargs)
        )
