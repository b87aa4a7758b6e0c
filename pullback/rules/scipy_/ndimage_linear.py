"""Linear filters: extend the array past its edges, then slide the weights over it."""

import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from scipy import ndimage

from ..op import Array, Rule, dtype_of, operand
from ..scalars import to_int
from ..shaping import cast, conjugate
from ..table import defines
from ..ufuncs import deliver
from .common import inexact, unsupported
from .convolution import convolution, extended, flipped

FEW_WEIGHTS = 27  # up to here a sum of shifted arrays beats a call, and it compiles to one loop


def image(input: Array, output: Any) -> Array:
    """`input` in a floating type. The result of a filter has the type of `output`, or else of its input."""
    input = operand(input)
    dtype = dtype_of(input) if output is None else output.dtype if isinstance(output, np.ndarray) else np.dtype(output)
    if dtype.kind not in "fc":
        raise unsupported("ndimage", "with an integer result", "Convert the input first: input.astype(float).")
    return cast(input, np.promote_types(dtype, dtype_of(input)))


def delivered(result: Array, output: Any) -> Array:
    if isinstance(output, np.ndarray):
        return deliver(result, output)
    return result if output is None else cast(result, np.dtype(output))


def each(value: Any, count: int) -> list[Any]:
    """A setting for each axis, from one for all or a sequence."""
    if not isinstance(value, list | tuple) and not np.ndim(value):
        return [value] * count
    if len(value) != count:
        raise RuntimeError("sequence argument must have length equal to input rank")
    return list(value)


def chosen_axes(x: Array, axes: Any) -> tuple[int, ...]:
    return tuple(range(x.ndim)) if axes is None else normalize_axis_tuple(axes, x.ndim)


def margins(x: Array, axes: Sequence[int], sizes: Sequence[int], origin: Any) -> list[tuple[int, int]]:
    """How far a window of these sizes reaches past each end of each axis."""
    found = [(0, 0)] * x.ndim
    for axis, size, shift in zip(axes, sizes, each(origin, len(axes)), strict=True):
        found[axis] = size // 2 + shift, (size - 1) // 2 - shift
        if min(found[axis]) < 0:
            raise ValueError("Invalid origin; it must lie within the filter.")
    return found


def shifted(padded: Array, offsets: Sequence[int], shape: Sequence[int]) -> Array:
    return padded[tuple(slice(offset, offset + n) for offset, n in zip(offsets, shape))]


@defines(ndimage.correlate)
def correlate(
    input: Array,
    weights: Array,
    output: Any = None,
    mode: str = "reflect",
    cval: Array = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Array:
    x, weights = image(input, output), conjugate(inexact(weights))
    x = cast(x, np.promote_types(x.dtype, np.complex64)) if weights.dtype.kind == "c" else x
    axes = chosen_axes(x, axes)
    if weights.ndim != len(axes) or list(axes) != sorted(axes):
        raise RuntimeError("The weights need a dimension for each of the axes, and those must be in order.")
    padded = extended(x, margins(x, axes, weights.shape, origin), mode, cval)
    weights = np.expand_dims(weights, tuple(i for i in range(x.ndim) if i not in axes))
    if weights.size <= FEW_WEIGHTS:
        terms = (weights[tap] * shifted(padded, tap, x.shape) for tap in np.ndindex(weights.shape))
        result = functools.reduce(operator.add, terms)
    else:
        result = convolution(padded, flipped(weights), mode="valid", method="direct")
    return delivered(cast(result, x.dtype), output)


@defines(ndimage.convolve)
def convolve(
    input: Array,
    weights: Array,
    output: Any = None,
    mode: str = "reflect",
    cval: Array = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Array:
    weights = inexact(weights)
    origins = [-shift - (size + 1) % 2 for shift, size in zip(each(origin, weights.ndim), weights.shape)]
    return correlate(input, conjugate(flipped(weights)), output, mode, cval, origins, axes=axes)


def _along_one_axis(filter: Rule) -> Rule:
    def body(
        input: Array,
        weights: Array,
        axis: int = -1,
        output: Any = None,
        mode: str = "reflect",
        cval: Array = 0.0,
        origin: int = 0,
    ) -> Array:
        return filter(input, weights, output, mode, cval, origin, axes=(axis,))

    return body


correlate1d = defines(ndimage.correlate1d)(_along_one_axis(correlate))
convolve1d = defines(ndimage.convolve1d)(_along_one_axis(convolve))


def _gaussian_weights(sigma: Array, order: int, truncate: float, radius: int | None) -> Array:
    radius = operator.index(to_int(truncate * sigma + 0.5)) if radius is None else radius
    z = np.arange(-radius, radius + 1) / sigma
    bell = np.exp(-0.5 * z * z)
    previous, hermite = 0, 1
    for n in range(order):
        previous, hermite = hermite, z * hermite - n * previous
    return bell / np.sum(bell) * hermite / (-sigma) ** order


@defines(ndimage.gaussian_filter1d)
def gaussian_filter1d(
    input: Array,
    sigma: Array,
    axis: int = -1,
    order: int = 0,
    output: Any = None,
    mode: str = "reflect",
    cval: Array = 0.0,
    truncate: float = 4.0,
    *,
    radius: int | None = None,
) -> Array:
    return convolve1d(input, _gaussian_weights(sigma, order, truncate, radius), axis, output, mode, cval)


@defines(ndimage.gaussian_filter)
def gaussian_filter(
    input: Array,
    sigma: Array,
    order: Any = 0,
    output: Any = None,
    mode: Any = "reflect",
    cval: Array = 0.0,
    truncate: float = 4.0,
    *,
    radius: Any = None,
    axes: Any = None,
) -> Array:
    x = image(input, output).copy()
    axes = chosen_axes(x, axes)
    for axis, width, n, edge, reach in zip(axes, *(each(value, len(axes)) for value in (sigma, order, mode, radius))):
        if width > 1e-15:
            x = gaussian_filter1d(x, width, axis, n, None, edge, cval, truncate, radius=reach)
    return delivered(x, output)


@defines(ndimage.uniform_filter1d)
def uniform_filter1d(
    input: Array,
    size: int,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: Array = 0.0,
    origin: int = 0,
) -> Array:
    return correlate1d(input, np.full(size, 1 / size), axis, output, mode, cval, origin)


@defines(ndimage.uniform_filter)
def uniform_filter(
    input: Array,
    size: Any = 3,
    output: Any = None,
    mode: Any = "reflect",
    cval: Array = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Array:
    x = image(input, output)
    axes = chosen_axes(x, axes)
    for axis, n, edge, shift in zip(axes, *(each(value, len(axes)) for value in (size, mode, origin))):
        x = uniform_filter1d(x, max(int(n), 1), axis, None, edge, cval, shift)
    return delivered(x, output)


def _define_edge_filter(function: Rule, smoothing: list[float]) -> None:
    @defines(function)
    def body(input: Array, axis: int = -1, output: Any = None, mode: Any = "reflect", cval: Array = 0.0) -> Array:
        x = image(input, output)
        axis, modes = normalize_axis_index(axis, x.ndim), each(mode, x.ndim)
        x = correlate1d(x, [-1.0, 0.0, 1.0], axis, None, modes[axis], cval)
        for other in range(x.ndim):
            if other != axis:
                x = correlate1d(x, smoothing, other, None, modes[other], cval)
        return delivered(x, output)


_define_edge_filter(ndimage.sobel, [1.0, 2.0, 1.0])
_define_edge_filter(ndimage.prewitt, [1.0, 1.0, 1.0])


@defines(ndimage.laplace)
def laplace(input: Array, output: Any = None, mode: Any = "reflect", cval: Array = 0.0, *, axes: Any = None) -> Array:
    x = image(input, output)
    axes = chosen_axes(x, axes)
    terms = (
        correlate1d(x, [1.0, -2.0, 1.0], axis, None, edge, cval) for axis, edge in zip(axes, each(mode, len(axes)))
    )
    return delivered(functools.reduce(operator.add, terms), output)


def _define_gaussian_derivatives(function: Rule, order: int, combine: Rule) -> None:
    @defines(function)
    def body(
        input: Array,
        sigma: Array,
        output: Any = None,
        mode: Any = "reflect",
        cval: Array = 0.0,
        *,
        truncate: float = 4.0,
    ) -> Array:
        x = image(input, output)
        terms = [
            gaussian_filter(x, sigma, [order * (i == axis) for i in range(x.ndim)], None, edge, cval, truncate)
            for axis, edge in enumerate(each(mode, x.ndim))
        ]
        return delivered(combine(np.stack(terms), axis=0), output)


_define_gaussian_derivatives(ndimage.gaussian_laplace, 2, np.sum)
_define_gaussian_derivatives(ndimage.gaussian_gradient_magnitude, 1, np.linalg.norm)


@defines(ndimage.center_of_mass)
def center_of_mass(input: Array) -> tuple[Array, ...]:
    x = inexact(input)
    return tuple(np.sum(x * grid) / np.sum(x) for grid in np.indices(x.shape, sparse=True))
