"""Filters that pick one entry of each window."""

from typing import Any

import numpy as np

from ..op import Array, Rule, reach
from ..shaping import cast
from ..table import defines
from .common import double, unsupported
from .convolution import extended
from .library import ndimage
from .ndimage_windows import chosen_axes, delivered, each, image, margins, require_in_order, shifted


def _filter_by(pick: Rule) -> Rule:
    """`pick` reduces a stack that holds, along its first axis, the window of each entry."""

    def body(
        input: Array,
        size: Any = None,
        footprint: Any = None,
        output: Any = None,
        mode: str = "reflect",
        cval: Array = 0.0,
        origin: Any = 0,
        *,
        axes: Any = None,
    ) -> Array:
        x = image(input, output)
        axes = chosen_axes(x, axes)
        require_in_order(axes)
        if not isinstance(mode, str):
            raise unsupported("ndimage", "with a mode for each axis", "Filter one axis at a time.")
        if size is None and footprint is None:
            raise RuntimeError("no footprint or filter size provided")
        window = np.ones(each(size, len(axes)), bool) if footprint is None else np.asarray(footprint, bool)
        padded = extended(x, margins(x, axes, window.shape, origin), mode, cval)
        taps = np.argwhere(np.expand_dims(window, tuple(i for i in range(x.ndim) if i not in axes))).tolist()
        return delivered(pick(np.stack([shifted(padded, tap, x.shape) for tap in taps])), output)

    return body


def _ranked(rank_among: Rule) -> Rule:
    return _filter_by(lambda windows: np.sort(windows, axis=0)[rank_among(len(windows))])


def _define_extreme(function: Rule, in_one_dimension: Rule, pick: Rule) -> Rule:
    filter = defines(function)(_filter_by(lambda windows: pick(windows, axis=0)))

    @defines(in_one_dimension)
    def body(
        input: Array,
        size: int,
        axis: int = -1,
        output: Any = None,
        mode: str = "reflect",
        cval: Array = 0.0,
        origin: int = 0,
    ) -> Array:
        return filter(input, size, None, output, mode, cval, origin, axes=(axis,))

    return filter


_define_extreme(ndimage.maximum_filter, ndimage.maximum_filter1d, np.max)
minimum_filter = _define_extreme(ndimage.minimum_filter, ndimage.minimum_filter1d, np.min)
median_filter = defines(ndimage.median_filter)(_ranked(lambda count: count // 2))


@defines(ndimage.rank_filter)
def rank_filter(input: Array, rank: int, *args: Any, **kwargs: Any) -> Array:
    return _ranked(lambda count: rank)(input, *args, **kwargs)


@defines(ndimage.percentile_filter)
def percentile_filter(input: Array, percentile: float, *args: Any, **kwargs: Any) -> Array:
    if not -100 <= percentile <= 100:
        raise RuntimeError("invalid percentile")
    share = percentile + 100 * (percentile < 0)
    return _ranked(lambda count: min(int(count * share / 100), count - 1))(input, *args, **kwargs)


@defines(ndimage.generic_filter)
def generic_filter(
    input: Array, function: Rule, *args: Any, extra_arguments: Any = (), extra_keywords: Any = None, **kwargs: Any
) -> Array:
    def pick(windows: Array) -> Array:
        rows = np.reshape(double(windows), (len(windows), -1)).T
        results = [reach(function)(row.copy(), *extra_arguments, **extra_keywords or {}) for row in rows]
        return cast(np.reshape(np.stack(results), windows.shape[1:]), windows.dtype)

    return _filter_by(pick)(input, *args, **kwargs)


@defines(ndimage.grey_erosion)
def grey_erosion(
    input: Array, size: Any = None, footprint: Any = None, *, mode: str = "reflect", cval: Array = 0.0
) -> Array:
    return minimum_filter(input, size, footprint, None, mode, cval)


@defines(ndimage.grey_dilation)
def grey_dilation(
    input: Array, size: Any = None, footprint: Any = None, *, mode: str = "reflect", cval: Array = 0.0
) -> Array:
    """Its window is the mirror image of an erosion's."""
    return -np.flip(grey_erosion(-np.flip(input), size, footprint, mode=mode, cval=-cval))
