"""The functions and methods that write into an array, and `.flat`."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..arrays import array, asarray
from ..indexing import getitem
from ..op import Array, Wrapper, are_views_of_one_array, dtype_of, operand, refuse, shape_of
from ..surface import ATTRIBUTES, METHODS
from ..table import defines
from ..ufuncs import require_cast, store
from .axes import array_and_axis
from .repeating import resize
from .selecting import as_positions, index_along_axis
from .sorting import partition, sort


def _flat_place(a: Array, index: Any) -> tuple[Array, Any]:
    """An array that shares the memory of `a`, and the index into it that `a.flat[index]` means."""
    if a.flags.c_contiguous:
        return np.reshape(a, -1), index
    if isinstance(index, slice) or index is ...:
        return a, np.unravel_index(np.arange(a.size)[index], a.shape)
    index = operand(index)
    index = np.flatnonzero(index) if dtype_of(index).kind == "b" else index + a.size * (index < 0)
    return a, np.unravel_index(index, a.shape)


def _require_no_crossing(a: Array, index: Any, values: Array) -> None:
    """For a store in which NumPy takes no copy first, so that it may read an entry that it has overwritten."""
    if not are_views_of_one_array(a, values):
        return
    if (addresses := a._addresses()) is not None:
        written = np.ravel(addresses[index])
        read = np.resize(values._addresses(), written.shape)
        moved = {place: turn for turn, place in reversed([*enumerate(written)]) if place != read[turn]}
        if all(moved.get(place, turn) >= turn for turn, place in enumerate(read)):
            return
    raise refuse(
        "The values are a view of the array that they go into, and here NumPy may overwrite them as it reads.",
        "Store a .copy() of them.",
    )


def write_flat(a: Array, index: Any, values: Array) -> None:
    """`a.flat[index] = values`, which repeats or cuts the values rather than broadcast them."""
    target, index = _flat_place(a, index)
    values = operand(values)
    if shape_of(values):
        if not values.size:
            return
        _require_no_crossing(target, index, values)
        shape = shape_of(getitem(target, index=index))
        values = np.reshape(values, shape) if values.size == math.prod(shape) else resize(values, shape)
    store(target, index, values)


class Flat(Wrapper):
    """What `.flat` gives for a traced array."""

    def __init__(self, base: Array) -> None:
        self.base, self.index = asarray(base), 0

    def _operand(self) -> Array:
        return np.ravel(self.base)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        return getattr(ufunc, method)(*(self._operand() if value is self else value for value in inputs), **kwargs)

    def copy(self) -> Array:
        return self.base.flatten()

    def __len__(self) -> int:
        return int(self.base.size)

    def __iter__(self) -> Iterator[Array]:
        return self

    def __next__(self) -> Array:
        if self.index >= len(self):
            raise StopIteration
        self.index += 1
        return self[self.index - 1]

    def __getitem__(self, index: Any) -> Array:
        source, index = _flat_place(self.base, index)
        found = getitem(source, index=index)
        return found.copy() if shape_of(found) else found

    def __setitem__(self, index: Any, values: Array) -> None:
        write_flat(self.base, index, values)


ATTRIBUTES["flat"] = Flat
defines((np.flatiter, "__setitem__"))(lambda self, index, values: write_flat(self.base, index, values))
defines(np.ndenumerate)(lambda arr: zip(np.ndindex(shape_of(operand(arr))), Flat(arr)))


@defines(np.put)
def put(a: Array, ind: Any, v: Array, mode: str = "raise") -> None:
    write_flat(a, as_positions(ind, a.size, mode), array(v))


@defines(np.put_along_axis)
def put_along_axis(arr: Array, indices: Array, values: Array, axis: int | None) -> None:
    if axis is None:
        return write_flat(arr, indices, np.broadcast_to(array(values), indices.shape))
    store(arr, index_along_axis(arr, indices, array_and_axis(arr, axis)[1]), values)


@defines(np.putmask)
def putmask(a: Array, /, mask: Array, values: Array) -> None:
    copyto(a, resize(values, a.shape), "unsafe", np.reshape(asarray(mask, bool), a.shape))


@defines(np.place)
def place(arr: Array, mask: Array, vals: Array) -> None:
    write_flat(arr, np.flatnonzero(np.reshape(operand(mask), arr.shape)), vals)


@defines(np.copyto)
def copyto(dst: Array, src: Array, casting: Any = "same_kind", where: Array = True) -> None:
    src = operand(src)
    require_cast(src, dst.dtype, casting)
    store(dst, ..., src if where is True else np.where(where, src, dst))


@defines(np.fill_diagonal)
def fill_diagonal(a: Array, val: Array, wrap: bool = False) -> None:
    if a.ndim < 2 or a.ndim > 2 and len({*a.shape}) > 1:
        raise ValueError("array must be at least 2-d, and beyond that all its dimensions must be of equal length")
    if wrap and a.ndim == 2:
        return write_flat(a, slice(None, None, a.shape[1] + 1), val)
    steps, val = np.arange(min(a.shape)), operand(val)
    _require_no_crossing(a, (steps,) * a.ndim, val)
    store(a, (steps,) * a.ndim, val if shape_of(val) in ((), steps.shape) else resize(val, steps.shape))


METHODS["sort"] = lambda a, axis=-1, kind=None, *, stable=None: store(a, ..., sort(a, axis, kind, stable=stable))
METHODS["partition"] = lambda a, kth, axis=-1, kind="introselect": store(a, ..., partition(a, kth, axis))
