"""Convolution and correlation."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..op import Array, dtype_of, operand
from ..shaping import conjugate, same_extent
from ..table import defines
from .common import option
from .convolution import convolution, extended, flipped
from .library import signal

_BOUNDARIES = {
    **dict.fromkeys(("fill", "pad"), "constant"),
    **dict.fromkeys(("wrap", "circular"), "wrap"),
    **dict.fromkeys(("symm", "symmetric"), "reflect"),
}


def _centered(full: Array, shape: Any) -> Array:
    return full[tuple(slice((n - m) // 2, (n - m) // 2 + m) for n, m in zip(full.shape, shape))]


@defines(signal.convolve)
def convolve(in1: Array, in2: Array, mode: str = "full", method: str = "auto") -> Array:
    a, b = operand(in1), operand(in2)
    if np.ndim(a) != np.ndim(b):
        raise ValueError("in1 and in2 should have the same dimensionality")
    if not np.ndim(a):
        return a * b
    if mode == "same":
        return _centered(convolution(a, b, mode="full", method=method), a.shape)
    if mode == "valid" and any(n < m for n, m in zip(a.shape, b.shape)):
        a, b = b, a
    return convolution(a, b, mode=mode, method=method)


@defines(signal.correlate)
def correlate(in1: Array, in2: Array, mode: str = "full", method: str = "auto") -> Array:
    return convolve(in1, conjugate(flipped(operand(in2))), mode, method)


@defines(signal.fftconvolve, signal.oaconvolve)
def fftconvolve(in1: Array, in2: Array, mode: str = "full", axes: Any = None) -> Array:
    a, b = operand(in1), operand(in2)
    if axes is None and (mode != "valid" or not any(same_extent(n, 1) for n in (*np.shape(a), *np.shape(b)))):
        return convolve(a, b, mode, "fft")
    # Along the other axes the two broadcast, and SciPy counts an axis of length one among those.
    axes = [
        i
        for i in normalize_axis_tuple(range(a.ndim) if axes is None else axes, a.ndim)
        if 1 not in (a.shape[i], b.shape[i])
    ]
    if mode == "valid" and len({a.shape[i] > b.shape[i] for i in axes if a.shape[i] != b.shape[i]}) > 1:
        raise ValueError("For 'valid' mode, one must be at least as large as the other in every dimension")
    sizes = [a.shape[i] + b.shape[i] - 1 for i in axes]
    is_complex = "c" in (dtype_of(a).kind, dtype_of(b).kind)
    there, back = (np.fft.fftn, np.fft.ifftn) if is_complex else (np.fft.rfftn, np.fft.irfftn)
    full = back(there(a, sizes, axes) * there(b, sizes, axes), sizes, axes) if axes else a * b
    valid = [abs(a.shape[i] - b.shape[i]) + 1 if i in axes else n for i, n in enumerate(full.shape)]
    return _centered(full, option("mode", mode, {"full": full.shape, "same": a.shape, "valid": valid}))


def _in_two_dimensions(a: Array, kernel: Array, mode: str, boundary: str, fill: Array, leans_back: bool) -> Array:
    """In the mode "same", an even kernel leans back for convolve2d and forward for correlate2d."""
    if not a.ndim == kernel.ndim == 2:
        raise ValueError("inputs must both be 2-D arrays")
    if mode != "valid":
        before = [
            option("mode", mode, {"full": m - 1, "same": (m - 1 + leans_back) // 2, "valid": 0}) for m in kernel.shape
        ]
        margins = [(k, k if mode == "full" else m - 1 - k) for k, m in zip(before, kernel.shape)]
        a = extended(
            a.astype(np.result_type(a.dtype, kernel.dtype)), margins, option("boundary", boundary, _BOUNDARIES), fill
        )
    return convolve(a, kernel, "valid", "direct")


@defines(signal.convolve2d)
def convolve2d(in1: Array, in2: Array, mode: str = "full", boundary: str = "fill", fillvalue: Array = 0) -> Array:
    return _in_two_dimensions(operand(in1), operand(in2), mode, boundary, fillvalue, True)


@defines(signal.correlate2d)
def correlate2d(in1: Array, in2: Array, mode: str = "full", boundary: str = "fill", fillvalue: Array = 0) -> Array:
    return _in_two_dimensions(operand(in1), conjugate(flipped(operand(in2))), mode, boundary, fillvalue, False)
