"""Sorting and sets. The order is a constant; the values that it picks keep their derivatives."""

from typing import Any

import numpy as np

from ..arrays import asarray
from ..op import Array, Rule, operand
from ..shaping import concatenate
from ..table import defines, on_values
from .axes import array_and_axis
from .selecting import take, take_along_axis


@defines(np.sort)
def sort(a: Array, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None) -> Array:
    """Every kind of sort gives the same values; a stable one sends the derivatives of ties the same way each time."""
    np.sort([0], kind=kind, stable=stable)  # type: ignore[arg-type]  # NumPy checks the two
    a, axis = array_and_axis(a, axis)
    return take_along_axis(a, np.argsort(a, axis, kind="stable"), axis)


@defines(np.sort_complex)
def sort_complex(a: Array) -> Array:
    return asarray(sort(a), np.sort_complex(np.zeros(0, asarray(a).dtype)).dtype)


def partition_order(a: Array, kth: Any, axis: int) -> Array:
    """The order that `np.partition` leaves, which need not be that of `np.argpartition`."""
    order = np.empty(a.shape, np.intp)
    places = np.argsort(np.partition(a, kth, axis), axis, kind="stable")
    np.put_along_axis(order, places, np.argsort(a, axis, kind="stable"), axis)
    return order


@defines(np.partition)
def partition(a: Array, kth: Any, axis: int | None = -1, kind: str = "introselect") -> Array:
    a, axis = array_and_axis(a, axis)
    return take_along_axis(a, on_values(partition_order)(a, kth, axis), axis)


@defines(np.unique)
def unique(
    ar: Array,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    ar = operand(ar)
    _, first, *others = on_values(np.unique)(ar, True, return_inverse, return_counts, axis, equal_nan=equal_nan)
    extras = [first, *others] if return_index else others
    return (take(ar, first, axis), *extras) if extras else take(ar, first, axis)


def _define_named_unique(function: Rule, *wanted: bool) -> None:
    result = type(function([0.0]))
    defines(function)(lambda x, /: result(*unique(x, *wanted, equal_nan=False)))


_define_named_unique(np.unique_all, True, True, True)
_define_named_unique(np.unique_inverse, False, True, False)
_define_named_unique(np.unique_counts, False, False, True)
defines(np.unique_values)(lambda x, /: unique(x, equal_nan=False))
defines(np.union1d)(lambda ar1, ar2: unique(concatenate([ar1, ar2], None)))


@defines(np.intersect1d)
def intersection(ar1: Array, ar2: Array, assume_unique: bool = False, return_indices: bool = False) -> Any:
    values, first, second = on_values(np.intersect1d)(ar1, ar2, assume_unique, True)
    common = asarray(take(ar1, first), values.dtype)
    return (common, first, second) if return_indices else common


@defines(np.setdiff1d)
def difference(ar1: Array, ar2: Array, assume_unique: bool = False) -> Array:
    values = np.reshape(operand(ar1), -1) if assume_unique else unique(ar1)
    return np.compress(np.isin(values, operand(ar2), invert=True), values)


@defines(np.setxor1d)
def symmetric_difference(ar1: Array, ar2: Array, assume_unique: bool = False) -> Array:
    return sort(concatenate([difference(ar1, ar2, assume_unique), difference(ar2, ar1, assume_unique)]))
