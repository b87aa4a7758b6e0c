"""Making arrays: conversions, copies and allocation."""

from typing import Any

import numpy as np

from .op import Array, Tracer, dtype_of, operand, refuse, shape_of, top_trace
from .shaping import as_shape, broadcast, convert, reshape
from .table import defines
from .ufuncs import require_cast


def is_array(x: Array) -> bool:
    return isinstance(x, np.ndarray)  # a tracer answers for the value that it stands for


def is_fortran(x: Array) -> bool:
    return len(shape_of(x)) > 1 and x.flags.f_contiguous and not x.flags.c_contiguous


def _laid_out(x: Array, order: str | None) -> Array:
    """A copy of `x`. The layout matters because it decides whether a later reshape is a view."""
    if order == "A":
        order = "F" if is_fortran(x) else "C"
    if order == "F":
        return _laid_out(x.T, "C").T
    if order == "C" and not x.flags.c_contiguous:
        return reshape(convert(reshape(x, shape=(x.size,)), dtype=x.dtype), shape=x.shape)
    return convert(x, dtype=x.dtype)


@defines(np.array)
def array(
    object: Any, dtype: Any = None, *, copy: bool | None = True, order: str | None = "K", ndmin: int = 0
) -> Array:
    x = given = operand(object)
    if dtype is not None and np.dtype(dtype).kind not in "biufc":
        if np.dtype(dtype).kind != "O":
            raise refuse(f"A differentiated value is converted to {np.dtype(dtype)}.", "Keep it a floating array.")
        dtype = None
    if not is_array(x):
        x, copy = reshape(x, shape=()), True
    if dtype is not None and x.dtype != dtype:
        x = convert(x.real if np.dtype(dtype).kind != "c" else x, dtype=np.dtype(dtype))
    elif copy and (x is object or not isinstance(object, list | tuple)):
        x = _laid_out(x, order)
    if order in ("C", "F") and not x.flags[order]:
        x = _laid_out(x, order)
    if copy is False and (x is not given or isinstance(object, list | tuple)):
        raise ValueError("Unable to avoid copy while creating an array as requested.")
    return x if x.ndim >= ndmin else x[(None,) * (ndmin - x.ndim)]


@defines(np.asarray, np.asanyarray)
def asarray(a: Any, dtype: Any = None, order: str | None = None, *, copy: bool | None = None) -> Array:
    """`np.asarray` for rules to call: NumPy's own does not let a tracer through."""
    return array(a, dtype, copy=copy, order=order)


@defines(np.copy)
def copied(a: Array, order: str = "K") -> Array:
    return array(a, order=order)


def astype(
    x: Array, /, dtype: Any, order: str = "K", casting: str = "unsafe", subok: bool = True, copy: bool = True
) -> Array:
    """The method, which has more keywords than the function."""
    if casting != "unsafe":
        require_cast(x, np.dtype(dtype), casting)
    converted = array(x, dtype, copy=copy or None, order=order)
    return converted if is_array(x) else converted[()]


defines(np.astype)(lambda x, dtype, /, *, copy=True: astype(x, dtype, copy=copy))


@defines(np.full)
def full(shape: Any, fill_value: Array, dtype: Any = None, order: str = "C") -> Array:
    fill_value = operand(fill_value)
    dtype = dtype_of(fill_value) if dtype is None else np.dtype(dtype)
    filled = convert(broadcast(fill_value, shape=as_shape(shape)), dtype=dtype)
    if order == "F":  # copied again, because a store through a view costs compiled code the whole array
        return convert(_laid_out(filled, "F"), dtype=dtype)
    return asarray(filled, order="C") if shape_of(fill_value) else filled


@defines(np.full_like)
def full_like(
    a: Array, fill_value: Array, dtype: Any = None, order: str = "K", subok: bool = True, shape: Any = None
) -> Array:
    """The result is traced along with `a`, so traced values can be stored into it."""
    a = operand(a)
    if order in ("K", "A"):
        order = "F" if shape is None and is_fortran(a) else "C"
    filled = full(shape_of(a) if shape is None else shape, fill_value, dtype_of(a) if dtype is None else dtype, order)
    trace = top_trace(a)
    return filled if trace is None or isinstance(filled, Tracer) else trace.hold(filled)


def _define_filled(fill: int, allocate: Any, allocate_like: Any) -> None:
    @defines(allocate)
    def filled(shape: Any, dtype: Any = None, order: str = "C") -> Array:
        return full(shape, fill, float if dtype is None else dtype, order)

    @defines(allocate_like)
    def filled_like(a: Array, dtype: Any = None, order: str = "K", subok: bool = True, shape: Any = None) -> Array:
        return full_like(a, fill, dtype, order, subok, shape)


def _define_conversion(kind: Any) -> None:
    defines(kind)(lambda x, /: asarray(x, kind) if np.ndim(x) else asarray(x, kind)[()])


_define_filled(0, np.zeros, np.zeros_like)
_define_filled(0, np.empty, np.empty_like)
_define_filled(1, np.ones, np.ones_like)

for _kind in (np.float16, np.float32, np.float64, np.longdouble, np.complex64, np.complex128, np.clongdouble):
    _define_conversion(_kind)
