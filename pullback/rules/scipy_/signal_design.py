"""Making discrete-time systems: Butterworth filters from their cutoff, and a sampled continuous system."""

from typing import Any

import numpy as np

from ..op import Array
from ..table import defines
from .common import checked, double, unsupported
from .library import signal
from .linalg_functions import exponential


def _in_unit_delays(coefficients: list[Array]) -> Array:
    """The bilinear transform of a polynomial in s, highest power first: s = (1 - d) / (1 + d), cleared of fractions."""
    n = len(coefficients) - 1
    columns = [np.poly([1] * (n - i) + [-1] * i) for i in range(n + 1)]
    return np.transpose(columns) @ np.stack(coefficients)


@defines(signal.butter)
def butter(N: int, Wn: Array, btype: str = "low", analog: bool = False, output: str = "ba", fs: Array = None) -> Any:
    btype = btype.lower()
    cutoff, is_low = double(Wn) / (1 if fs is None else fs / 2), btype in ("low", "lowpass", "lp", "l")
    if analog or output != "ba" or not (is_low or btype in ("high", "highpass", "hp", "h")):
        remedy = 'Only digital low-pass and high-pass filters with output="ba" can be.'
        raise unsupported("signal.butter", "for this kind of filter", remedy)
    cutoff = checked(cutoff, (cutoff <= 0) | (cutoff >= 1), complaint="Critical frequencies must be 0 < Wn < 1")
    warped = np.tan(np.pi / 2 * np.reshape(cutoff, ()))
    # The prototype's denominator reads the same backwards, so low-pass and high-pass filters share theirs.
    denominator = [c * warped**i for i, c in enumerate(signal.butter(N, 1, analog=True)[1])]
    b = _in_unit_delays([c * (i == (N if is_low else 0)) for i, c in enumerate(denominator)])
    a = _in_unit_delays(denominator)
    return b / a[0], a / a[0]


@defines(signal.cont2discrete)
def cont2discrete(system: Any, dt: Array, method: str = "zoh") -> tuple[Array, ...]:
    if method != "zoh" or not isinstance(system, tuple | list) or len(system) != 4:
        raise unsupported("signal.cont2discrete", "in this form", 'Pass (A, B, C, D), with method="zoh".')
    a, b, c, d = system
    top = np.hstack([double(a), double(b)])
    n, size = top.shape
    held = exponential(dt * np.vstack([top, np.zeros((size - n, size))]))
    return held[:n, :n], held[:n, n:], c, d, dt
