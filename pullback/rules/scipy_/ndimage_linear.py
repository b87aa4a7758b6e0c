"""Linear filters: extend the array past its edges, then slide the weights over it."""

import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..op import Array, Rule, Tracer
from ..scalars import to_int
from ..shaping import cast, conjugate
from ..table import defines
from .common import inexact
from .convolution import convolution, extended, flipped
from .library import ndimage
from .ndimage_windows import chosen_axes, delivered, each, image, margins, require_in_order, shifted

FEW_WEIGHTS = 27  # up to here a sum of shifted arrays beats a call, and it compiles to one loop


def _slid(x: Array, weights: Array, axes: Sequence[int], mode: str, cval: Array, origin: Any, method: str) -> Array:
    """The weighted sum over each window. `method` is one of `convolve_arrays`."""
    x = cast(x, np.promote_types(x.dtype, np.complex64)) if weights.dtype.kind == "c" else x
    if weights.ndim != len(axes):
        raise RuntimeError("The weights need a dimension for each of the axes.")
    require_in_order(axes)
    padded = extended(x, margins(x, axes, weights.shape, origin), mode, cval)
    weights = np.expand_dims(weights, tuple(i for i in range(x.ndim) if i not in axes))
    if weights.size > FEW_WEIGHTS:
        return cast(convolution(padded, flipped(weights), mode="valid", method=method), x.dtype)

    def term(tap: tuple[int, ...]) -> Array:
        weight, part = weights[tap], shifted(padded, tap, x.shape)
        if method == "footprint" and (isinstance(weight, Tracer) or weight == 0):
            part = np.where((weight != 0) | np.isfinite(part), part, 0)
        return weight * part

    return cast(functools.reduce(operator.add, map(term, np.ndindex(weights.shape))), x.dtype)


def _define_sliding(in_several: Rule, in_one: Rule, is_flipped: bool) -> Rule:
    def run(
        input: Array, weights: Array, output: Any, axes: Any, mode: str, cval: Array, origin: Any, method: str
    ) -> Array:
        x, weights = image(input, output), inexact(weights)
        if is_flipped:
            origin = [-shift - (size + 1) % 2 for shift, size in zip(each(origin, weights.ndim), weights.shape)]
        weights = flipped(weights) if is_flipped else conjugate(weights)
        return delivered(_slid(x, weights, chosen_axes(x, axes), mode, cval, origin, method), output)

    @defines(in_several)
    def along_several(
        input: Array,
        weights: Array,
        output: Any = None,
        mode: str = "reflect",
        cval: Array = 0.0,
        origin: Any = 0,
        *,
        axes: Any = None,
    ) -> Array:
        return run(input, weights, output, axes, mode, cval, origin, "footprint")

    @defines(in_one)
    def along_one(
        input: Array,
        weights: Array,
        axis: int = -1,
        output: Any = None,
        mode: str = "reflect",
        cval: Array = 0.0,
        origin: int = 0,
    ) -> Array:
        return run(input, weights, output, (axis,), mode, cval, origin, "direct")

    return along_one


correlate1d = _define_sliding(ndimage.correlate, ndimage.correlate1d, is_flipped=False)
convolve1d = _define_sliding(ndimage.convolve, ndimage.convolve1d, is_flipped=True)


def _gaussian_weights(sigma: Array, order: int, truncate: float, radius: int | None) -> Array:
    if order < 0:
        raise ValueError("order must be non-negative")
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
        x = uniform_filter1d(x, int(n), axis, None, edge, cval, shift) if n > 1 else x.copy()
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
