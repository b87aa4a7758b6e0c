"""Building an array from several: the stacking functions, `block`, `r_` and `c_`, and inserting or deleting."""

from typing import Any

import numpy as np

from ..arrays import array, asarray
from ..op import Array, Tracer, operand, refuse
from ..shaping import broadcast, concatenate, strong, with_extent
from ..table import DEFINITIONS, defines
from .axes import array_and_axis, at_least, fixed, moveaxis
from .selecting import take


@defines(np.vstack)
def vstack(tup: Any, *, dtype: Any = None, casting: str = "same_kind") -> Array:
    return concatenate([at_least(2, part) for part in tup], 0, dtype=dtype, casting=casting)


@defines(np.hstack)
def hstack(tup: Any, *, dtype: Any = None, casting: str = "same_kind") -> Array:
    parts = [at_least(1, part) for part in tup]
    return concatenate(parts, int(parts[0].ndim > 1), dtype=dtype, casting=casting)


if hasattr(np, "row_stack"):  # deprecated
    defines(np.row_stack)(vstack)
defines(np.dstack)(lambda tup: concatenate([at_least(3, part) for part in tup], 2))


@defines(np.column_stack)
def column_stack(tup: Any) -> Array:
    return concatenate([part if part.ndim > 1 else at_least(2, part).T for part in map(asarray, tup)], 1)


defines(np.append)(lambda arr, values, axis=None: concatenate([strong(arr), strong(values)], axis))


def _depth(blocks: Any) -> int:
    if type(blocks) is tuple:
        raise TypeError("Only lists can be used to arrange blocks, not tuples")
    if type(blocks) is not list:
        return 0
    if len(depths := {*map(_depth, blocks)}) != 1:
        raise ValueError("List depths are mismatched, or a list of blocks is empty")
    return depths.pop() + 1


def _largest_ndim(blocks: Any) -> int:
    return max(map(_largest_ndim, blocks)) if type(blocks) is list else np.ndim(blocks)


@defines(np.block)
def block(arrays: Any) -> Array:
    depth = _depth(arrays)
    ndim = max(depth, _largest_ndim(arrays))

    def assembled(blocks: Any, level: int) -> Array:
        if not level:
            return array(blocks, copy=None if depth else True, ndmin=ndim)
        return concatenate([assembled(part, level - 1) for part in blocks], -level)

    return assembled(arrays, depth)


@defines((type(np.r_), "__getitem__"), (type(np.c_), "__getitem__"))
def concatenated_items(self: Any, key: Any) -> Array:
    """`np.r_[...]` and `np.c_[...]`."""
    items = [*key] if isinstance(key, tuple) else [key]
    axis, ndmin, place = self.axis, self.ndmin, self.trans1d
    if isinstance(items[0], str):
        if items[0] in ("r", "c"):
            raise refuse("This directive makes an np.matrix, which is not traced.", "Reshape the plain result.")
        given = [*map(int, items.pop(0).split(","))]
        axis, ndmin, place = given + [axis, ndmin, place][len(given) :]
    values = [_range_of(item) if isinstance(item, slice) else operand(item) for item in items]
    dtype, parts = np.result_type(*values), []
    for value in values:
        part, ndim = array(value, dtype, copy=None, ndmin=ndmin), np.ndim(value)
        if place != -1 and 0 < ndim < ndmin:  # the item's own axes start at `place`
            first = place if place >= 0 else place + ndmin - ndim + 1
            part = moveaxis(part, range(-ndim, 0), range(first, first + ndim))
        parts.append(part)
    return concatenate(parts, axis)


def _range_of(item: slice) -> Array:
    start, step = 0 if item.start is None else item.start, 1 if item.step is None else item.step
    function = np.linspace if isinstance(step, complex) else np.arange
    args = start, item.stop, int(abs(step)) if isinstance(step, complex) else step
    return (DEFINITIONS[function] if any(isinstance(arg, Tracer) for arg in args) else function)(*args)


def _plain_index(obj: Any) -> Any:
    return obj if isinstance(obj, slice) else fixed(obj)


@defines(np.delete)
def delete(arr: Array, obj: Any, axis: int | None = None) -> Array:
    arr, axis = array_and_axis(arr, axis)
    return take(arr, np.delete(np.arange(arr.shape[axis]), _plain_index(obj)), axis)


@defines(np.insert)
def insert(arr: Array, obj: Any, values: Array, axis: int | None = None) -> Array:
    arr, axis = array_and_axis(arr, axis)
    n, obj = arr.shape[axis], _plain_index(obj)
    places = np.arange(*obj.indices(n)) if isinstance(obj, slice) else np.asarray(obj)
    if places.dtype == bool:
        places = np.flatnonzero(places)
    values = array(values, arr.dtype, copy=None, ndmin=arr.ndim)
    if not places.ndim:
        values = moveaxis(values, 0, axis)
    count = values.shape[axis] if places.size == 1 else places.size
    values = broadcast(values, shape=with_extent(arr, axis, count))
    order = np.insert(np.arange(n), places.astype(np.intp), np.arange(n, n + count))
    return take(concatenate([arr, values], axis), order, axis)
