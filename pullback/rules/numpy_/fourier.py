"""`numpy.fft`. The transform's matrix is symmetric, so it is its own transpose."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..arrays import asarray
from ..op import Array, Op, Rule, operand
from ..reductions import axes_of
from ..shaping import conjugate, same_extent, with_extent
from ..table import defines, linear
from ..ufuncs import deliver
from .floating import real_dtype, sliced

_OPPOSITE = {None: "forward", "backward": "forward", "forward": "backward", "ortho": "ortho"}


def _multiplicities(spectrum: Array, n: int, axis: int) -> Array:
    """How often each entry of half a spectrum occurs in the whole."""
    k = np.arange(n // 2 + 1)
    counts = np.where((k == 0) | (2 * k == n), 1, 2).astype(real_dtype(spectrum))
    return counts[(slice(None),) + (None,) * (spectrum.ndim - 1 - axis)]


def _rfft_transpose(g: Array, x: Array, axis: int, norm: str | None) -> Array:
    n = x.shape[axis]
    return from_half(np.conjugate(g) / _multiplicities(g, n, axis), n=n, axis=axis, norm=_OPPOSITE[norm])


def _irfft_transpose(g: Array, x: Array, n: int, axis: int, norm: str | None) -> Array:
    return np.conjugate(to_half(g, axis=axis, norm=_OPPOSITE[norm])) * _multiplicities(x, n, axis)


forward: Op = linear(np.fft.fft, lambda g, x, axis, norm: forward(g, axis=axis, norm=norm))
backward: Op = linear(np.fft.ifft, lambda g, x, axis, norm: backward(g, axis=axis, norm=norm))
to_half: Op = linear(np.fft.rfft, _rfft_transpose)
from_half: Op = linear(np.fft.irfft, _irfft_transpose)


def _resized(a: Array, n: int | None, axis: int) -> Array:
    """Cropped, or padded with zeros, to `n` entries along the axis."""
    if n is None or same_extent(n, a.shape[axis]):
        return a
    if n < 1:
        raise ValueError(f"Invalid number of FFT data points ({n}) specified.")
    if n <= a.shape[axis]:
        return sliced(a, axis, None, n)
    padding = np.zeros_like(a, shape=with_extent(a, axis, n - a.shape[axis]))
    return np.concatenate([a, padding], axis=axis)


def _along_one_axis(op: Op) -> Rule:
    def body(a: Array, n: int | None = None, axis: int = -1, norm: str | None = None, out: Array = None) -> Array:
        a = asarray(a)
        axis = normalize_axis_index(axis, a.ndim)
        if op is not from_half:
            return deliver(op(_resized(a, n, axis), axis=axis, norm=norm), out)
        n = 2 * (a.shape[axis] - 1) if n is None else n
        return deliver(op(_resized(a, n // 2 + 1, axis), n=n, axis=axis, norm=norm), out)

    return defines(op.evaluate)(body)


fft, ifft, rfft, irfft = map(_along_one_axis, (forward, backward, to_half, from_half))


@defines(np.fft.hfft)
def hfft(a: Array, n: int | None = None, axis: int = -1, norm: str | None = None, out: Array = None) -> Array:
    return irfft(conjugate(asarray(a)), n, axis, _OPPOSITE.get(norm, norm), out)


@defines(np.fft.ihfft)
def ihfft(a: Array, n: int | None = None, axis: int = -1, norm: str | None = None, out: Array = None) -> Array:
    return deliver(np.conjugate(rfft(a, n, axis, _OPPOSITE.get(norm, norm))), out)


def _define_along_axes(function: Any, default_axes: tuple[int, ...] | None, last: Rule, others: Rule) -> None:
    @defines(function)
    def body(
        a: Array,
        s: Sequence[int | None] | None = None,
        axes: Sequence[int] | None = default_axes,
        norm: str | None = None,
        out: Array = None,
    ) -> Array:
        a = asarray(a)
        if axes is None:
            axes = range(-(a.ndim if s is None else len(s)), 0)
        if s is not None and len(s) != len(axes):
            raise ValueError("Shape and axes have different lengths.")
        sizes = [None] * len(axes) if s is None else [a.shape[i] if n == -1 else n for n, i in zip(s, axes)]
        steps = list(zip([others] * (len(axes) - 1) + [last], sizes, axes))
        for transform, n, axis in steps if last is irfft else reversed(steps):
            a = transform(a, n, axis, norm)
        return deliver(a, out)


for _name, _last, _others in (("fft", fft, fft), ("ifft", ifft, ifft), ("rfft", rfft, fft), ("irfft", irfft, ifft)):
    _define_along_axes(getattr(np.fft, f"{_name}n"), None, _last, _others)
    _define_along_axes(getattr(np.fft, f"{_name}2"), (-2, -1), _last, _others)


def _shifted(x: Array, axes: Any, direction: int) -> Array:
    x = asarray(x)
    axes = axes_of(x, axes)
    return np.roll(x, [direction * (x.shape[axis] // 2) for axis in axes], axes)


defines(np.fft.fftshift)(lambda x, axes=None: _shifted(x, axes, 1))
defines(np.fft.ifftshift)(lambda x, axes=None: _shifted(x, axes, -1))
defines(np.fft.fftfreq)(lambda n, d=1.0: np.fft.fftfreq(n.__index__()) / operand(d))
defines(np.fft.rfftfreq)(lambda n, d=1.0: np.fft.rfftfreq(n.__index__()) / operand(d))
