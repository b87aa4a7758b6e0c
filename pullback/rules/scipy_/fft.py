"""Fourier transforms, which are NumPy's, and the cosine and sine transforms.

`overwrite_x` and `workers` only affect speed.
"""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..op import Array, Op, Rule
from ..table import defines, linear
from .common import defines_by_keyword, inexact, option
from .convolution import extended_last
from .library import fft


def _define_fourier(name: str) -> None:
    @defines(getattr(fft, name))
    def body(
        x: Array, n: Any = None, axis: int = -1, norm: str | None = None, overwrite_x: bool = False, workers: Any = None
    ) -> Array:
        return getattr(np.fft, name)(inexact(x), n, axis, norm)


def _define_over_axes(function: Rule, default_axes: Any) -> None:
    @defines(getattr(fft, function.__name__))
    def body(
        x: Array,
        s: Any = None,
        axes: Any = default_axes,
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: Any = None,
    ) -> Array:
        x = inexact(x)
        return function(x, None if s is None else _sizes(s), _axes(x, s, axes), norm)


def _sizes(s: Any) -> list[Any]:
    return list(s) if np.iterable(s) else [s]


def _axes(x: Array, s: Any, axes: Any) -> tuple[int, ...]:
    return normalize_axis_tuple(range(-(x.ndim if s is None else len(_sizes(s))), 0) if axes is None else axes, x.ndim)


for _name in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft"):
    _define_fourier(_name)
for _name in ("fft", "ifft", "rfft", "irfft"):
    _define_over_axes(getattr(np.fft, _name + "2"), (-2, -1))
    _define_over_axes(getattr(np.fft, _name + "n"), None)
defines(fft.fftshift)(lambda x, axes=None: np.fft.fftshift(inexact(x), axes))
defines(fft.ifftshift)(lambda x, axes=None: np.fft.ifftshift(inexact(x), axes))
defines(fft.fftfreq)(lambda n, d=1.0: np.fft.fftfreq(n) / d)
defines(fft.rfftfreq)(lambda n, d=1.0: np.fft.rfftfreq(n) / d)

_INVERSE_TYPE = {1: 1, 2: 3, 3: 2, 4: 4}
# The entries of the input and of the output that SciPy rescales by sqrt(2) to make a transform orthogonal.
_RESCALED = {
    ("dct", 1): ([0, -1], [0, -1]),
    ("dct", 2): ([], [0]),
    ("dct", 3): ([0], []),
    ("dst", 2): ([], [-1]),
    ("dst", 3): ([-1], []),
}


def orthogonal_transform(x: Array, name: str, type: int) -> Array:
    return getattr(fft, name)(x, type, norm="ortho")


_orthogonal: Op = linear(
    orthogonal_transform, lambda g, x, name, type: _orthogonal(g, name=name, type=_INVERSE_TYPE[type])
)


def _rescaled(x: Array, places: list[int], factor: float) -> Array:
    for place in places:
        x = np.where(np.arange(x.shape[-1]) == place % x.shape[-1], factor * x, x)
    return x


def _define_trigonometric(name: str, is_inverse: bool) -> None:
    @defines(getattr(fft, "i" * is_inverse + name))
    def along_one(
        x: Array,
        type: int = 2,
        n: Any = None,
        axis: int = -1,
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: Any = None,
        orthogonalize: bool | None = None,
    ) -> Array:
        x, type = np.swapaxes(inexact(x), axis, -1), _INVERSE_TYPE[type] if is_inverse else type
        if n is not None:
            x = extended_last(x[..., :n], 0, max(n - x.shape[-1], 0))
        is_orthogonal = norm == "ortho" if orthogonalize is None else orthogonalize
        inputs, outputs = ([], []) if is_orthogonal else _RESCALED.get((name, type), ([], []))
        y = _rescaled(_orthogonal(_rescaled(x, inputs, math.sqrt(0.5)), name=name, type=type), outputs, math.sqrt(2))
        period = 2 * (x.shape[-1] + (type == 1) * (1 if name == "dst" else -1))
        power = option("norm", norm or "backward", {"backward": 0.5, "ortho": 0.0, "forward": -0.5})
        return np.swapaxes(y * period ** (-power if is_inverse else power), axis, -1)

    @defines_by_keyword(getattr(fft, "i" * is_inverse + name + "n"))
    def along_several(
        x: Array,
        type: int = 2,
        s: Any = None,
        axes: Any = None,
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: Any = None,
        orthogonalize: bool | None = None,
    ) -> Array:
        x = inexact(x)
        axes = _axes(x, s, axes)
        for axis, n in zip(axes, [-1] * len(axes) if s is None else _sizes(s), strict=True):
            x = along_one(x, type, None if n == -1 else n, axis, norm, orthogonalize=orthogonalize)
        return x


for _name in ("dct", "dst"):
    _define_trigonometric(_name, is_inverse=False)
    _define_trigonometric(_name, is_inverse=True)
