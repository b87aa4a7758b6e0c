"""The operations that rearrange an array or change its type, and fitting a cotangent to its value."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from .op import PYTHON_NUMBERS, Array, Op, Shape, Tracer, are_views_of_one_array, dtype_of, operand, refuse, shape_of
from .table import defines, linear
from .ufuncs import deliver, require_cast


def same_extent(a: Any, b: Any) -> bool:
    """Whether two extents are known to be equal. In compiled code they may be run-time integers."""
    return (a == b) is True


def same_shape(a: Shape, b: Shape) -> bool:
    return len(a) == len(b) and all(map(same_extent, a, b))


def along(axis: int, index: Any) -> tuple[Any, ...]:
    """The index that applies `index` to a non-negative `axis`."""
    return (slice(None),) * axis + (index,)


def with_extent(x: Array, axis: int, *extents: Any) -> Shape:
    """The shape of `x`, with `extents` in place of a non-negative `axis`."""
    return (*x.shape[:axis], *extents, *x.shape[axis + 1 :])


def sum_to(g: Array, shape: Shape) -> Array:
    """Undo broadcasting: sum `g` over the axes along which a value of `shape` was repeated."""
    extra = len(shape_of(g)) - len(shape)
    if extra > 0:
        g = np.sum(g, axis=tuple(range(extra)))
    repeated = tuple(i for i, (n, m) in enumerate(zip(shape, shape_of(g))) if same_extent(n, 1) > same_extent(m, 1))
    return np.sum(g, axis=repeated, keepdims=True) if repeated else g


def cast(x: Array, dtype: np.dtype[Any]) -> Array:
    """`x` with the given dtype. A real value takes the real part of a complex cotangent."""
    if getattr(x, "dtype", None) is dtype:
        return x
    if dtype_of(x).kind == "c" and dtype.kind != "c":
        x = x.real
    return x if dtype_of(x) == dtype and type(x) not in PYTHON_NUMBERS else convert(x, dtype=dtype)


def strong(x: Any) -> Array:
    """An operand of a function that makes an array of a Python number, whose precision then counts in promotion."""
    x = operand(x)
    return convert(x, dtype=dtype_of(x)) if x.__class__ in PYTHON_NUMBERS else x


def conjugate(x: Array) -> Array:
    return np.conjugate(x) if dtype_of(x).kind == "c" else x


def fit(g: Array, like: Array) -> Array:
    """A rule's result, with the shape and dtype of the value that it belongs to."""
    shape = shape_of(like)
    if not same_shape(shape_of(g), shape):
        if len(shape_of(g)) >= len(shape):
            g = sum_to(g, shape)
        if not same_shape(shape_of(g), shape):
            g = broadcast(g, shape=shape)
    return cast(g, dtype_of(like))


def _reshape(x: Array, shape: Shape) -> Array:
    return np.asarray(x).reshape(shape)


def _convert(x: Array, dtype: np.dtype[Any]) -> Array:
    return x.astype(dtype) if type(x) is np.ndarray else dtype.type(x)


def _split_cotangent(g: Array, y: Array, *parts: Array, axis: int) -> list[Array]:
    ends = [0, *itertools.accumulate(part.shape[axis] for part in parts)]
    return [g[along(axis, slice(start, stop))] for start, stop in itertools.pairwise(ends)]


def _unstack_cotangent(g: Array, y: Array, *parts: Array, axis: int) -> list[Array]:
    return [g[along(axis, i)] for i in range(len(parts))]


def _stack(*parts: Array, axis: int) -> Array:
    return np.array(parts) if axis == 0 else np.stack(parts, axis)


def _inverse(axes: Sequence[int]) -> tuple[int, ...]:
    return tuple(sorted(range(len(axes)), key=axes.__getitem__))


reshape: Op = linear(_reshape, lambda g, x, shape: reshape(g, shape=shape_of(x)), view=True)
permute: Op = linear(np.transpose, lambda g, x, axes: permute(g, axes=_inverse(axes)), view=True)
broadcast = linear(np.broadcast_to, lambda g, x, shape: g, view=True)  # `fit` does the summing
convert = linear(_convert, lambda g, x, dtype: g)  # always a copy; `fit` converts the cotangent back
real = linear(np.real, lambda g, x: g, view=True)
imag = linear(np.imag, lambda g, x: -1j * g, view=True)
join = Op("concatenate", lambda *parts, axis: np.concatenate(parts, axis), "linear", joint=_split_cotangent)
pile = Op("stack", _stack, "linear", joint=_unstack_cotangent)


def as_shape(shape: Any) -> Shape:
    if isinstance(shape, Tracer):
        return tuple(shape) if shape.shape else (shape,)  # type: ignore[arg-type]
    return tuple(n if isinstance(n, Tracer) else n.__index__() for n in (shape if np.iterable(shape) else [shape]))


@defines(np.reshape)
def reshaped(a: Array, /, shape: Any, order: str = "C", *, copy: bool | None = None) -> Array:
    a, shape = operand(a), as_shape(shape)
    if order == "F":
        return np.transpose(reshaped(np.transpose(a), shape[::-1], copy=copy))
    if order != "C":
        raise refuse(f"order={order!r} depends on the layout in memory, which is not traced.", 'Use "C" or "F".')
    if copy:
        a = convert(reshaped(a, -1), dtype=dtype_of(a))
    elif copy is not None and shape_of(a) and not a.flags.c_contiguous:
        raise refuse("copy=False is differentiated only for a contiguous array.", "Leave that keyword out.")
    if any(same_extent(n, -1) for n in shape):
        known = math.prod(n for n in shape if not same_extent(n, -1))
        if same_extent(known, 0):
            raise ValueError(f"cannot reshape an array of shape {shape_of(a)} into shape {shape}")
        missing = math.prod(shape_of(a)) if same_extent(known, 1) else math.prod(shape_of(a)) // known
        shape = tuple(missing if same_extent(n, -1) else n for n in shape)
    return reshape(a, shape=shape)


@defines(np.ravel)
def ravel(a: Array, order: str = "C") -> Array:
    flat = reshaped(a, -1, order)
    # Unlike reshape, ravel copies unless its result can be contiguous.
    return flat.copy() if isinstance(flat, Tracer) and not flat.flags.c_contiguous else flat  # type: ignore[attr-defined]


@defines(np.transpose)
def transpose(a: Array, axes: Any = None) -> Array:
    a = operand(a)
    ndim = len(shape_of(a))
    return permute(a, axes=tuple(reversed(range(ndim))) if axes is None else normalize_axis_tuple(axes, ndim))


@defines(np.swapaxes)
def swapaxes(a: Array, axis1: int, axis2: int) -> Array:
    axes = list(range(np.ndim(a)))
    i, j = normalize_axis_index(axis1, len(axes)), normalize_axis_index(axis2, len(axes))
    axes[i], axes[j] = j, i
    return transpose(a, axes)


@defines(np.matrix_transpose, np.linalg.matrix_transpose)
def matrix_transpose(x: Array, /) -> Array:
    return swapaxes(x, -1, -2)


@defines(np.expand_dims)
def expand_dims(a: Array, axis: Any) -> Array:
    a = operand(a)
    ndim = len(shape_of(a)) + (len(axis) if isinstance(axis, tuple | list) else 1)
    new = normalize_axis_tuple(axis, ndim)
    if not shape_of(a):
        return reshape(a, shape=(1,) * ndim)
    return a[tuple(None if i in new else slice(None) for i in range(ndim))]


@defines(np.broadcast_to)
def broadcast_to(array: Array, shape: Any) -> Array:
    return broadcast(array, shape=as_shape(shape))


@defines(np.real)
def real_part(val: Array) -> Array:
    val = operand(val)
    return real(val) if dtype_of(val).kind == "c" else val


@defines(np.imag)
def imaginary_part(val: Array) -> Array:
    val = operand(val)
    return imag(val) if dtype_of(val).kind == "c" else np.zeros_like(val)[()]


def _joined(op: Op, parts: list[Array], axis: int, out: Array, dtype: Any, casting: str) -> Array:
    result = op(*parts, axis=(axis := normalize_axis_index(axis, len(shape_of(parts[0])) + (op is pile))))
    if dtype is not None or casting != "same_kind":
        for part in parts:
            require_cast(part, result.dtype if dtype is None else np.dtype(dtype), casting)
    if any(are_views_of_one_array(part, out) for part in parts) and same_shape(result.shape, out.shape):
        start = 0
        for part in parts:  # as in NumPy, each is read after those before it have been written
            stop = start + (1 if op is pile else part.shape[axis])
            deliver(part, out[(*[slice(None)] * axis, start if op is pile else slice(start, stop), ...)], casting)
            start = stop
        return out
    return deliver(result if dtype is None else result.astype(dtype, copy=False), out, casting)


@defines(np.concatenate)
def concatenate(
    arrays: Any, /, axis: int | None = 0, out: Array = None, *, dtype: Any = None, casting: str = "same_kind"
) -> Array:
    parts = [*map(operand, arrays)]
    if axis is None:
        if dtype is None and any(part.__class__ in PYTHON_NUMBERS for part in parts):
            common = np.result_type(*parts)
            parts = [cast(part, common) for part in parts]
        parts = [reshaped(part, -1) for part in parts]
    return _joined(join, parts, axis or 0, out, dtype, casting)


@defines(np.stack)
def stack(arrays: Any, axis: int = 0, out: Array = None, *, dtype: Any = None, casting: str = "same_kind") -> Array:
    return _joined(pile, [*map(operand, arrays)], axis, out, dtype, casting)


defines(np.shape)(lambda a: shape_of(operand(a)))
defines(np.ndim)(lambda a: len(shape_of(operand(a))))
defines(np.size)(lambda a, axis=None: math.prod(np.shape(a)) if axis is None else np.shape(a)[axis])
