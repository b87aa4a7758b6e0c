"""Reading an image between its pixels, by B-splines of order 0, 1 or 3. The coordinates can be differentiated too."""

from typing import Any

import numpy as np

from ..op import Array
from ..shaping import cast
from ..table import defines
from .common import double, unsupported, weighted_corners
from .convolution import extended, folded
from .library import ndimage
from .ndimage_windows import delivered, each, image

_MARGIN = 12  # what SciPy adds around an image, in the modes for which the prefilter has no exact boundary condition


def _nearest(position: Array, n: Any, mode: str) -> Array:
    """A tie goes to the later pixel of the image, which in a mirror image of it is the earlier position."""
    if mode not in ("reflect", "grid-mirror", "mirror"):
        return np.floor(position + 0.5)
    if mode == "mirror":  # the first pixel past the far end still counts as unmirrored
        period = np.maximum(2 * n - 2, 1)
        is_mirrored = position % period >= np.where(position < 0, n - 1, n)
    else:
        is_mirrored = (position + 0.5) % (2 * n) >= n
    return np.where(is_mirrored, np.ceil(position - 0.5), np.floor(position + 0.5))


def _weights(position: Array, order: int, n: Any, mode: str) -> tuple[Array, list[Array]]:
    """The first pixel that contributes at a position, and the weights of the pixels from there on."""
    if order == 0:
        return _nearest(position, n, mode).astype(np.intp), [1.0]
    # Where the image ends at its last pixel, the slope there is the one from within.
    cell = np.minimum(np.floor(position), n - 2) if mode == "constant" else np.floor(position)
    t = position - cell
    s, first = 1 - t, cell.astype(np.intp)
    if order == 3:
        return first - 1, [s**3 / 6, 2 / 3 - t * t * (1 + s) / 2, 2 / 3 - s * s * (1 + t) / 2, t**3 / 6]
    return first, [s, t]


@defines(ndimage.map_coordinates)
def map_coordinates(
    input: Array,
    coordinates: Array,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: Array = 0.0,
    prefilter: bool = True,
) -> Array:
    if order not in (0, 1, 3) or mode == "wrap":
        case = f"with order={order} and mode={mode!r}"
        raise unsupported("ndimage", case, 'Use order 0, 1 or 3, and the mode "grid-wrap" in place of "wrap".')
    pixels = image(input, output)
    x, positions = double(pixels), double(coordinates)
    if len(positions) != x.ndim:
        raise RuntimeError("invalid shape for coordinate array")
    if order > 1 and prefilter:
        if mode in ("nearest", "grid-constant"):
            x, positions = extended(x, [(_MARGIN, _MARGIN)] * x.ndim, mode, cval), positions + _MARGIN
        for axis, n in enumerate(x.shape):
            matrix = ndimage.spline_filter1d(np.eye(n), order, mode=mode)
            x = np.swapaxes(np.swapaxes(x, axis, -1) @ matrix, axis, -1)
    if mode == "grid-constant":
        x, positions = extended(x, [(1, 1)] * x.ndim, mode, cval), positions + 1
    taps, is_outside = [], False
    for position, n in zip(positions, x.shape):
        is_outside = is_outside | ~((position >= 0) & (position <= n - 1))
        first, weights = _weights(position, order, n, mode)
        continued = "mirror" if mode == "constant" else mode
        taps.append([(folded(first + i, n, continued), weight) for i, weight in enumerate(weights)])
    result = weighted_corners(x, taps)
    return delivered(cast(np.where(is_outside, cval, result) if mode == "constant" else result, pixels.dtype), output)


def _per_axis(values: Any, ndim: int) -> Array:
    return np.reshape(double(each(values, ndim)), (ndim,) + (1,) * ndim)


@defines(ndimage.shift)
def shift(
    input: Array,
    shift: Array,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: Array = 0.0,
    prefilter: bool = True,
) -> Array:
    positions = np.indices(np.shape(input)) - _per_axis(shift, np.ndim(input))
    return map_coordinates(input, positions, output, order, mode, cval, prefilter)


@defines(ndimage.affine_transform)
def affine_transform(
    input: Array,
    matrix: Array,
    offset: Array = 0.0,
    output_shape: Any = None,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: Array = 0.0,
    prefilter: bool = True,
) -> Array:
    matrix, ndim = double(matrix), np.ndim(input)
    if matrix.ndim == 2 and matrix.shape[1] == ndim + 1:
        matrix, offset = matrix[:ndim, :ndim], matrix[:ndim, ndim]
    if output_shape is None:
        output_shape = np.shape(output if isinstance(output, np.ndarray) else input)
    grid = np.indices(output_shape, float)
    moved = _per_axis(matrix, ndim) * grid if matrix.ndim == 1 else np.tensordot(matrix, grid, 1)
    return map_coordinates(input, moved + _per_axis(offset, ndim), output, order, mode, cval, prefilter)


@defines(ndimage.zoom)
def zoom(
    input: Array,
    zoom: Any,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: Array = 0.0,
    prefilter: bool = True,
) -> Array:
    shape = np.shape(input)
    new_shape = [round(n * factor) for n, factor in zip(shape, each(zoom, len(shape)))]
    steps = [(n - 1) / (m - 1) if m > 1 else 1.0 for n, m in zip(shape, new_shape)]
    return affine_transform(input, steps, 0.0, new_shape, output, order, mode, cval, prefilter)
