"""`clip`, `where` and `mask`. pandas indexes with a mask, which compiled code must assume; np.where needs none."""

import functools
from typing import Any

import numpy as np
import pandas as pd

from ..op import PLAIN, Array, Rule, Tracer, carried, dtype_of, shape_of, top_trace
from ..reductions import as_dtype
from ..table import defines
from .calls import pandas_call
from .labelled import LABELLED, array_of, has_labels_of, labelled_like


def _is_traced(*values: Any) -> bool:
    return top_trace(*values) is not None or any(carried(value) is not None for value in values)


def _paired(owner: Any, *operands: Any) -> list[Array] | None:
    """The numbers of each, if the owner's are floats of one type and position alone pairs the operands with them."""

    def is_paired(value: Any) -> bool:
        if isinstance(value, LABELLED):
            return has_labels_of(value, owner)
        return (type(value) in PLAIN or isinstance(value, Tracer)) and shape_of(value) in ((), owner.shape)

    dtypes = {getattr(dtype, "numpy_dtype", dtype) for dtype in np.ravel([owner.dtypes])}
    if len(dtypes) != 1 or dtypes.pop().kind != "f" or not all(map(is_paired, operands)):
        return None
    return [*map(array_of, (owner, *operands))]


def _clipped(owner: Any, lower: Any = None, upper: Any = None) -> Array | None:
    if (numbers := _paired(owner, -np.inf if lower is None else lower, np.inf if upper is None else upper)) is None:
        return None
    x, low, high = numbers
    if lower is not None and upper is not None and not (shape_of(low) or shape_of(high)):  # pandas puts these in order
        low, high = (as_dtype(np.where(high < low, b, a), x.dtype) for a, b in ((low, high), (high, low)))
    floored = x.copy() if lower is None else np.where(x < low, low, x)
    return floored if upper is None else np.where(floored > high, high, floored)


def _chosen(owner: Any, cond: Any, other: Any = np.nan, *, keeps: bool = True) -> Array | None:
    numbers = _paired(owner, cond, other)
    if numbers is None or dtype_of(numbers[1]).kind != "b" or not shape_of(numbers[1]):
        return None
    x, mask, other = numbers
    return np.where(mask, x, other) if keeps else np.where(mask, other, x)


def _define_selection(name: str, select: Rule) -> None:
    @defines((pd.Series, name), (pd.DataFrame, name), always=True)
    def selection(owner: Any, *args: Any, **kwargs: Any) -> Any:
        has_traced_argument = _is_traced(*args, *kwargs.values())
        is_simple = len(args) <= 2 and kwargs.keys() <= {"lower", "upper", "cond", "other"}
        if is_simple and (has_traced_argument or _is_traced(owner)):
            if (chosen := select(owner, *args, **kwargs)) is not None:
                return labelled_like(chosen, owner, owner)
        method = getattr(owner, name)
        return pandas_call(method, owner, args, kwargs) if has_traced_argument else method(*args, **kwargs)


_define_selection("clip", _clipped)
_define_selection("where", _chosen)
_define_selection("mask", functools.partial(_chosen, keeps=False))
