"""What the functions of ndimage share: the type of the result, settings for each axis, and windows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..op import Array, dtype_of, operand
from ..shaping import cast
from ..ufuncs import deliver
from .common import unsupported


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
    if output is None:
        return result
    is_complex = dtype_of(result).kind == "c"  # SciPy then widens a real type
    return cast(result, np.promote_types(output, np.complex64) if is_complex else np.dtype(output))


def each(value: Any, count: int) -> list[Any]:
    """A setting for each axis, from one for all or a sequence."""
    if not isinstance(value, list | tuple) and not np.ndim(value):
        return [value] * count
    if len(value) != count:
        raise RuntimeError("sequence argument must have length equal to input rank")
    return list(value)


def chosen_axes(x: Array, axes: Any) -> tuple[int, ...]:
    return tuple(range(x.ndim)) if axes is None else normalize_axis_tuple(axes, x.ndim)


def require_in_order(axes: Sequence[int]) -> None:
    if list(axes) != sorted(axes):
        raise unsupported("ndimage", "with axes out of order", "Sort them, and transpose the window to match.")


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
