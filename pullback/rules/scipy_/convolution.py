"""Convolution in any number of dimensions, and extending an array past its edges: for signal and ndimage."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy  # its subpackages load when they are first used

from ..indexing import getitem
from ..op import Array, Op
from ..shaping import along
from ..table import bilinear


def convolve_arrays(a: Array, b: Array, mode: str, method: str) -> Array:
    """`mode` is "full" or "valid"; for "valid", `b` fits inside `a`.

    The method "footprint" is "direct", except that a zero in `b` ignores even a NaN in `a`, as in ndimage.
    """
    if method == "footprint":
        if mode == "valid" and not b.all() and not np.isfinite(a).all():
            whole = scipy.ndimage.convolve(a.astype(np.result_type(a, b)), b, mode="constant")
            return whole[tuple(slice((m - 1) // 2, n - m // 2) for n, m in zip(a.shape, b.shape))]
        method = "direct"
    if method == "direct" and a.ndim == 2:
        return scipy.signal.convolve2d(a, b, mode)
    return scipy.signal.convolve(a, b, mode, method)


def flipped(x: Array) -> Array:
    return x[(slice(None, None, -1),) * x.ndim]


def _by_first(g: Array, y: Array, a: Array, b: Array, mode: str, method: str) -> Array:
    return convolution(g, flipped(b), mode="valid" if mode == "full" else "full", method=method)


def _by_second(g: Array, y: Array, a: Array, b: Array, mode: str, method: str) -> Array:
    larger, smaller = (g, flipped(a)) if mode == "full" else (flipped(a), g)
    return convolution(larger, smaller, mode="valid", method=method)


convolution: Op = bilinear(convolve_arrays, _by_first, _by_second)


def folded(index: Array, n: Any, mode: str) -> Array:
    """The entry that stands at `index` when an axis of length `n` is continued in one of ndimage's modes."""
    if mode in ("nearest", "constant", "grid-constant"):
        return np.clip(index, 0, n - 1)
    if mode in ("wrap", "grid-wrap"):
        return index % n
    if mode in ("reflect", "grid-mirror"):
        return np.minimum(index % (2 * n), (-1 - index) % (2 * n))
    if mode == "mirror":
        period = 2 * n - 2 + (n == 1)
        return np.minimum(index % period, -index % period)
    raise RuntimeError(f"boundary mode {mode!r} not supported")


def extended(x: Array, margins: Sequence[tuple[Any, Any]], mode: str, fill: Array = 0) -> Array:
    """`x` with `margins[axis]` more entries before and after each axis."""
    for axis, (before, after) in enumerate(margins):
        n, pieces = x.shape[axis], []
        for start, stop in ((-before, 0), (n, n + after)) if before or after else ():
            if mode.endswith("constant"):
                pieces.append(np.zeros((*x.shape[:axis], stop - start, *x.shape[axis + 1 :]), x.dtype) + fill)
            else:
                pieces.append(getitem(x, index=along(axis, folded(np.arange(start, stop), n, mode))))
        if pieces:
            x = np.concatenate([pieces[0], x, pieces[1]], axis=axis, dtype=x.dtype)
    return x


def extended_last(x: Array, before: Any, after: Any, mode: str = "constant") -> Array:
    """`extended` along the last axis alone."""
    return extended(x, [(0, 0)] * (x.ndim - 1) + [(before, after)], mode)
