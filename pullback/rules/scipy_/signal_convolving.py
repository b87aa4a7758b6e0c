"""Convolution and correlation."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from scipy import signal

from ..op import Array, dtype_of, operand
from ..shaping import conjugate
from ..table import defines
from .convolution import convolution, extended, flipped

_BOUNDARIES = {"fill": "constant", "pad": "constant", "wrap": "wrap", "circular": "wrap", "symm": "reflect"}
_BOUNDARIES["symmetric"] = "reflect"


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
    if axes is None:
        return convolve(a, b, mode, "fft")
    axes = normalize_axis_tuple(axes, a.ndim)  # along the others, the two broadcast
    sizes = [a.shape[i] + b.shape[i] - 1 for i in axes]
    is_complex = "c" in (dtype_of(a).kind, dtype_of(b).kind)
    there, back = (np.fft.fftn, np.fft.ifftn) if is_complex else (np.fft.rfftn, np.fft.irfftn)
    full = back(there(a, sizes, axes) * there(b, sizes, axes), sizes, axes)
    valid = [abs(a.shape[i] - b.shape[i]) + 1 if i in axes else n for i, n in enumerate(full.shape)]
    return _centered(full, {"full": full.shape, "same": a.shape, "valid": valid}[mode])


def _in_two_dimensions(a: Array, kernel: Array, mode: str, boundary: str, fill: Array, leans_back: bool) -> Array:
    """In the mode "same", an even kernel leans back for convolve2d and forward for correlate2d."""
    if not a.ndim == kernel.ndim == 2:
        raise ValueError("inputs must both be 2-D arrays")
    if mode != "valid":
        before = [{"full": m - 1, "same": (m - 1 + leans_back) // 2}[mode] for m in kernel.shape]
        margins = [(k, k if mode == "full" else m - 1 - k) for k, m in zip(before, kernel.shape)]
        a = extended(a.astype(np.result_type(a.dtype, kernel.dtype)), margins, _BOUNDARIES[boundary], fill)
    return convolve(a, kernel, "valid", "direct")


@defines(signal.convolve2d)
def convolve2d(in1: Array, in2: Array, mode: str = "full", boundary: str = "fill", fillvalue: Array = 0) -> Array:
    return _in_two_dimensions(operand(in1), operand(in2), mode, boundary, fillvalue, True)


@defines(signal.correlate2d)
def correlate2d(in1: Array, in2: Array, mode: str = "full", boundary: str = "fill", fillvalue: Array = 0) -> Array:
    return _in_two_dimensions(operand(in1), conjugate(flipped(operand(in2))), mode, boundary, fillvalue, False)
