"""Running products, whose derivative is a linear recurrence and so needs no division by the factors."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..arrays import asarray
from ..op import Array, Op, Rule
from ..reductions import backwards, define_running
from ..shaping import with_extent
from ..table import defines, general
from ..ufuncs import deliver
from .floating import sliced


def linear_recurrence(factors: Array, terms: Array, axis: int) -> Array:
    """`r[i] = factors[i] * r[i - 1] + terms[i]` along an axis, from `r[0] = terms[0]`."""
    factors = np.moveaxis(factors, axis, 0).copy()
    sums = np.moveaxis(terms, axis, 0).astype(np.result_type(factors, terms))
    factors[:1] = 1
    products = np.cumprod(factors, axis=0)
    sizes, limit = np.abs(products), np.finfo(sums.dtype).max ** 0.25
    if np.all((sizes > 1 / limit) & (sizes < limit)):
        return np.moveaxis(products * np.cumsum(sums / products, axis=0), 0, axis)
    span = 1
    while span < len(sums):  # each pass doubles the number of terms that an entry has gathered
        sums[span:] += factors[span:] * sums[:-span]
        factors[span:] = factors[span:] * factors[:-span]
        span *= 2
    return np.moveaxis(sums, 0, axis)


def _delayed(x: Array, axis: int, first: int) -> Array:
    """`x` moved one place along the axis."""
    return np.concatenate([np.full_like(sliced(x, axis, None, 1), first), sliced(x, axis, None, -1)], axis=axis)


def _from_the_end(factors: Array, g: Array, axis: int) -> Array:
    """The transpose of the recurrence."""
    return backwards(recurrence(_delayed(backwards(factors, axis), axis, 1), backwards(g, axis), axis=axis), axis)


def _recurrence_pullback(g: Array, r: Array, factors: Array, terms: Array, axis: int) -> tuple[Array, Array]:
    by_terms = _from_the_end(factors, g, axis)
    return by_terms * _delayed(r, axis, 0), by_terms


recurrence: Op = general(linear_recurrence, joint=_recurrence_pullback)
running_product = general(np.cumprod, lambda g, y, x, axis: _from_the_end(x, g, axis) * _delayed(y, axis, 1))


define_running(np.cumprod, running_product)


def _define_cumulative(function: Any, accumulate: Rule, identity: int) -> None:
    @defines(function)
    def body(
        x: Array, /, *, axis: int | None = None, dtype: Any = None, out: Array = None, include_initial: bool = False
    ) -> Array:
        x = asarray(x)
        if axis is None and x.ndim > 1:
            raise ValueError("For arrays which have more than one dimension ``axis`` argument is required.")
        found = accumulate(x, axis, dtype)
        if include_initial:
            along = normalize_axis_index(axis or 0, found.ndim)
            shape = with_extent(found, along, 1)
            found = np.concatenate([np.full_like(found, identity, shape=shape), found], axis=along)
        return deliver(found, out)


_define_cumulative(np.cumulative_sum, np.cumsum, 0)
_define_cumulative(np.cumulative_prod, np.cumprod, 1)
