"""Conversions that ask for a layout or a type, and other views of the same memory."""

import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ..arrays import array, asarray
from ..indexing import scatter
from ..op import Array, Shape, refuse
from ..shaping import as_shape, broadcast, conjugate
from ..surface import ATTRIBUTES, METHODS
from ..table import defines, discrete, linear, on_values
from .axes import common_shape, fixed

defines(np.ascontiguousarray)(lambda a, dtype=None: array(a, dtype, copy=None, order="C", ndmin=1))
defines(np.asfortranarray)(lambda a, dtype=None: array(a, dtype, copy=None, order="F", ndmin=1))
discrete(np.bool_, *(np.dtype(code).type for code in np.typecodes["AllInteger"]))


@defines(np.asarray_chkfinite)
def checked_finite(a: Array, dtype: Any = None, order: str | None = None) -> Array:
    on_values(np.asarray_chkfinite)(a)
    return asarray(a, dtype, order)


@defines(np.require)
def require(a: Array, dtype: Any = None, requirements: Any = None) -> Array:
    wanted = {name.upper()[0] for name in requirements or ()}
    converted = asarray(a, dtype, "F" if "F" in wanted else "C" if "C" in wanted else None)
    return array(converted) if any(not converted.flags[name] for name in wanted & {"W", "O"}) else converted


@defines(np.broadcast)
class Broadcast:
    """What `np.broadcast` gives for traced arrays."""

    def __init__(self, *arrays: Array) -> None:
        self.arrays = np.broadcast_arrays(*map(asarray, arrays))
        self.shape, self.numiter = common_shape(*self.arrays), len(arrays)
        self.size, self.ndim = math.prod(self.shape), len(self.shape)

    def __iter__(self) -> Any:
        return zip(*(a.flat for a in self.arrays))


def reinterpreted(x: Array, dtype: np.dtype[Any]) -> Array:
    """Pairs of reals as complex numbers, or the reverse."""
    return (x if x.strides[-1] == x.itemsize else np.ascontiguousarray(x)).view(dtype)


def strided_view(x: Array, shape: Shape, steps: Shape) -> Array:
    return np.lib.stride_tricks.as_strided(x, shape, [step * x.strides[0] for step in steps])


def _add_by_steps(g: Array, x: Array, shape: Shape, steps: Shape) -> Array:
    return scatter(g, index=np.tensordot(steps, np.indices(shape), 1), shape=x.shape)


reinterpret: Any = linear(
    reinterpreted, lambda g, x, dtype: conjugate(reinterpret(conjugate(g), dtype=x.dtype)), view=True
)
stride = linear(strided_view, _add_by_steps, view=True)


def view(a: Array, dtype: Any = None) -> Array:
    if dtype is None or dtype is np.ndarray or np.dtype(dtype) == a.dtype:
        return a[...]
    if {np.dtype(dtype).kind, a.dtype.kind} != {"f", "c"} or np.finfo(dtype).bits != np.finfo(a.dtype).bits:
        raise refuse(
            f"Viewing the bits of a differentiated {a.dtype} array as {np.dtype(dtype)} would lose its derivative.",
            "Convert the values with .astype, or view pb.without_derivative(x) if x is a constant here.",
        )
    return reinterpret(a, dtype=np.dtype(dtype))


@defines(as_strided)
def strided(x: Array, shape: Any, strides: Any, subok: bool = False, writeable: bool = True) -> Array:
    x, shape, strides = asarray(x), as_shape(shape), fixed(strides)
    steps = tuple(distance // x.itemsize for distance in strides)
    is_inside = sum((n - 1) * step for n, step in zip(shape, steps, strict=True)) < x.size
    if not (x.flags.c_contiguous and is_inside and all(d >= 0 and d % x.itemsize == 0 for d in strides)):
        raise refuse(
            "as_strided is differentiated only for forward steps that stay inside a C-contiguous array.",
            "Use sliding_window_view, or pass np.ascontiguousarray(x) and its strides.",
        )
    found = stride(np.reshape(x, -1), shape=shape, steps=steps)
    return found if writeable else broadcast(found, shape=shape)


METHODS["view"] = view
METHODS["compress"] = lambda a, condition, axis=None, out=None: np.compress(condition, a, axis, out)
METHODS["setflags"] = lambda a, write: setattr(a.flags, "writeable", write)
METHODS["to_device"] = lambda a, device, /: a
ATTRIBUTES["device"] = lambda a: "cpu"
