"""The functions that call the user's own function. That may hold traced values even if no argument does."""

import itertools
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..arrays import array, asarray
from ..op import Array, Rule, Shape, Tracer, reach, top_trace
from ..table import defines, on_values


def _as_array(value: Any) -> Array:
    """Plain values may be anything here: text, or objects."""
    return np.asanyarray(value) if top_trace(value) is None else asarray(value)


def _assembled(results: list[Any], shape: Shape, dtype: Any = None) -> Array:
    """An array from a result for each of its places. As in NumPy, the first result decides the type."""
    dtype = dtype or _as_array(results[0]).dtype.char
    if top_trace(results) is not None:
        stacked = array(results, dtype)
    else:
        stacked = np.fromiter(results, object) if np.dtype(dtype) == np.dtype(object) else np.array(results, dtype)
    return np.reshape(stacked, (*shape, *stacked.shape[1:]))


def _as_python(element: Any) -> Any:
    is_number = isinstance(element, np.generic | Tracer)
    return element.item() if is_number else element


@defines((np.vectorize, "__call__"), always=True)
def vectorized(self: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not callable(self.pyfunc):  # `@np.vectorize(otypes=...)` is still being given its function
        return self(*args, **kwargs)
    given: dict[Any, Any] = {**dict(enumerate(args)), **kwargs}
    if any(isinstance(value, np.ma.MaskedArray) for value in given.values()):
        return self(*args, **kwargs)  # only NumPy keeps the mask; it cannot convert a traced value unnoticed
    arrays = {key: _as_array(value) for key, value in given.items() if key not in self.excluded}
    function = reach(self.pyfunc)
    if not arrays:
        return function(*args, **kwargs)
    core_ndims = [0] * len(arrays)
    if self.signature:
        core_ndims = [len(re.findall(r"\w+", core)) for core in re.findall(r"\(.*?\)", self.signature.split("->")[0])]
    splits = {key: a.ndim - n for (key, a), n in zip(arrays.items(), core_ndims, strict=True)}
    shape = np.broadcast_shapes(*(a.shape[: splits[key]] for key, a in arrays.items()))
    if 0 in shape:
        return on_values(self)(*args, **kwargs)
    arrays = {key: np.broadcast_to(a, (*shape, *a.shape[splits[key] :])) for key, a in arrays.items()}

    def call(index: Shape, convert: Rule = lambda element: element) -> Any:
        values = given | {key: convert(a[index]) for key, a in arrays.items()}
        return function(*map(values.get, range(len(args))), **{name: values[name] for name in kwargs})

    if self.signature:
        results = [*map(call, np.ndindex(shape))]
        first = results[0]
    else:
        # To learn the types, NumPy calls the function on the first element, and again unless it caches.
        first = None if self.otypes else call((0,) * len(shape))
        cached = [first] if self.cache and not self.otypes else []
        results = cached + [call(index, _as_python) for index in itertools.islice(np.ndindex(shape), len(cached), None)]
    count = len(self.otypes) if self.otypes else len(first) if isinstance(first, tuple) else 1
    dtypes = self.otypes or [_as_array(part).dtype.char for part in (first if count > 1 else [first])]
    if count == 1:
        return _assembled(results, shape, dtypes[0])
    return tuple(_assembled([*parts], shape, dtype) for parts, dtype in zip(zip(*results), dtypes))


@defines(np.apply_along_axis, always=True)
def apply_along_axis(func1d: Rule, axis: int, arr: Array, *args: Any, **kwargs: Any) -> Array:
    arr = _as_array(arr)
    lines, function = np.moveaxis(arr, axis, -1), reach(func1d)
    if 0 in lines.shape[:-1]:
        raise ValueError("Cannot apply_along_axis when any iteration dimensions are 0")
    # Each result is copied at once, because the function may return the same buffer every time.
    results = [_as_array(function(lines[index], *args, **kwargs)).copy() for index in np.ndindex(lines.shape[:-1])]
    stacked = _assembled([result[()] for result in results], lines.shape[:-1], results[0].dtype)
    new = range(arr.ndim - 1, stacked.ndim)
    return np.moveaxis(stacked, new, [i - new.start + axis % arr.ndim for i in new])


@defines(np.apply_over_axes, always=True)
def apply_over_axes(func: Rule, a: Array, axes: Any) -> Array:
    a = _as_array(a)
    for axis in axes if np.iterable(axes) else [axes]:
        axis += a.ndim * (axis < 0)
        result = reach(func)(a, axis)
        if a.ndim - np.ndim(result) not in (0, 1):
            raise ValueError("function is not returning an array of the correct shape")
        a = result if np.ndim(result) == a.ndim else np.expand_dims(result, axis)
    return a


@defines(np.fromfunction, always=True)
def fromfunction(function: Rule, shape: Shape, *, dtype: Any = float, **kwargs: Any) -> Any:
    return reach(function)(*np.indices(shape, dtype), **kwargs)


@defines(np.fromiter, always=True)
def fromiter(iter: Iterable[Any], dtype: Any, count: int = -1) -> Array:
    items = [*itertools.islice(iter, count if count >= 0 else None)]
    if top_trace(items) is None:
        return np.fromiter(items, dtype, count)
    if len(items) < count:
        raise ValueError(f"iterator too short: Expected {count} but iterator had only {len(items)} items.")
    return np.reshape(array(items, np.dtype(dtype).base), (len(items), *np.dtype(dtype).shape))
