"""Recursive filters, and the filters and transforms built on them. Inside, time is the last axis."""

from typing import Any

import numpy as np

from ..op import Array, Op, Rule, operand
from ..table import defines, general
from .common import checked, inexact, option, unsupported
from .convolution import convolution, extended_last
from .library import signal
from .ndimage_linear import convolve1d
from .ndimage_ranks import median_filter


def _backwards(b: Array, a: Array, g: Array) -> Array:
    """The transpose of a filter is the same filter, run from the end."""
    return _filter(b, a, g[..., ::-1])[..., ::-1]


def _by_lag(g: Array, a: Array, x: Array, count: Any) -> Array:
    """The cotangent of coefficients that multiply `x`, delayed by 0, 1, ... steps, before the recursion."""
    weights, history = _backwards(np.ones(1, a.dtype), a, g), extended_last(x, count - 1, 0)
    rows = [np.reshape(part, (-1, part.shape[-1])) if x.ndim > 1 else part for part in (weights, history)]
    return np.reshape(convolution(np.flip(rows[1]), rows[0], mode="valid", method="direct"), -1)


_filter: Op = general(
    signal.lfilter,
    lambda g, y, b, a, x: _by_lag(g, a, x, b.shape[0]),
    lambda g, y, b, a, x: -_by_lag(g, a, y, a.shape[0]),
    lambda g, y, b, a, x: _backwards(b, a, g),
)


def _coefficients(b: Array, a: Array) -> tuple[Array, Array]:
    """Both of one length, and scaled so that a[0] is 1."""
    b, a = np.atleast_1d(inexact(b)), np.atleast_1d(inexact(a))
    n = max(len(a), len(b))
    return extended_last(b, 0, n - len(b)) / a[0], extended_last(a, 0, n - len(a)) / a[0]


def _continued(b: Array, a: Array, x: Array, state: Array) -> tuple[Array, Array]:
    """The output and the final state, from an initial one."""
    (b, a), n = _coefficients(b, a), x.shape[-1]
    order = len(a) - 1
    if state.shape[-1] != order:
        raise ValueError(f"Unexpected shape for zi: expected {order} values along the axis, found {state.shape[-1]}.")
    state = extended_last(np.broadcast_to(state, (*x.shape[:-1], order)), 0, n)
    y = _filter(b, a, x) + _filter(np.ones(1, a.dtype), a, state[..., :n])
    # What the last inputs and outputs have still to add to later outputs.
    last_x, last_y = (extended_last(extended_last(part, order, 0)[..., n:], 0, order) for part in (x, y))
    one = np.ones(1, a.dtype)
    return y, (_filter(b, one, last_x) - _filter(a, one, last_y))[..., order:] + state[..., n:]


@defines(signal.lfilter)
def lfilter(b: Array, a: Array, x: Array, axis: int = -1, zi: Array = None) -> Any:
    x = np.swapaxes(inexact(x), axis, -1)
    if zi is None:
        return np.swapaxes(_filter(np.atleast_1d(inexact(b)), np.atleast_1d(inexact(a)), x), axis, -1)
    return tuple(np.swapaxes(part, axis, -1) for part in _continued(b, a, x, np.swapaxes(inexact(zi), axis, -1)))


@defines(signal.lfilter_zi)
def steady_state(b: Array, a: Array) -> Array:
    a = np.atleast_1d(inexact(a))
    b, a = _coefficients(b, checked(a, a[0] == 0, complaint="The first coefficient of `a` must not be zero."))
    return np.cumsum((b - np.sum(b) / np.sum(a) * a)[:0:-1])[::-1]


def _sections(sos: Array) -> Array:
    sos = np.atleast_2d(inexact(sos))
    if sos.ndim != 2 or sos.shape[1] != 6:
        raise ValueError("sos array must be shape (n_sections, 6)")
    return sos


@defines(signal.sosfilt)
def sosfilt(sos: Array, x: Array, axis: int = -1, zi: Array = None) -> Any:
    states = []
    for i, section in enumerate(_sections(sos)):
        if zi is None:
            x = lfilter(section[:3], section[3:], x, axis)
        else:
            x, state = lfilter(section[:3], section[3:], x, axis, operand(zi)[i])
            states.append(state)
    return x if zi is None else (x, np.stack(states))


@defines(signal.sosfilt_zi)
def steady_states(sos: Array) -> Array:
    gain, states = 1.0, []
    for section in _sections(sos):
        states.append(gain * steady_state(section[:3], section[3:]))
        gain = gain * np.sum(section[:3]) / np.sum(section[3:])
    return np.stack(states)


def _there_and_back(run: Rule, x: Array, axis: int, padtype: str | None, padlen: int) -> Array:
    """Filter in both directions. `run(x)` starts in the steady state for x's first value."""
    x, edge = np.swapaxes(inexact(x), axis, -1), 0 if padtype is None else padlen
    if x.shape[-1] <= edge:
        raise ValueError(f"The length of the input vector x must be greater than padlen, which is {edge}.")
    if edge:
        level, even = extended_last(x, edge, edge, "nearest"), extended_last(x, edge, edge, "mirror")
        x = option("padtype", padtype, {"odd": 2 * level - even, "even": even, "constant": level})
    y = run(run(x)[..., ::-1])[..., ::-1]
    return np.swapaxes(y[..., edge : y.shape[-1] - edge], axis, -1)


@defines(signal.filtfilt)
def filtfilt(
    b: Array, a: Array, x: Array, axis: int = -1, padtype: str | None = "odd", padlen: int | None = None
) -> Array:
    state = steady_state(b, a)
    run = lambda x: _continued(b, a, x, state * x[..., :1])[0]
    return _there_and_back(run, x, axis, padtype, 3 * (len(state) + 1) if padlen is None else padlen)


@defines(signal.sosfiltfilt)
def sosfiltfilt(sos: Array, x: Array, axis: int = -1, padtype: str | None = "odd", padlen: int | None = None) -> Array:
    sos = _sections(sos)
    states = steady_states(sos)
    if padlen is None:
        padlen = 3 * (2 * len(sos) + 1 - int(np.minimum(np.sum(sos[:, 2] == 0), np.sum(sos[:, 5] == 0))))
    run = lambda x: sosfilt(sos, x, -1, [state * x[..., :1] for state in states])[0]
    return _there_and_back(run, x, axis, padtype, padlen)


@defines(signal.freqz)
def freqz(b: Array, a: Array = 1, worN: Any = 512, whole: bool = False, *, fs: Array = 2 * np.pi) -> Any:
    b, a = np.atleast_1d(inexact(b)), np.atleast_1d(inexact(a))
    if b.ndim > 1 or a.ndim > 1:
        raise unsupported("signal.freqz", "on several filters at once", "Pass one at a time.")
    worN = 512 if worN is None else worN
    is_count = isinstance(worN, int | np.integer)
    w = np.arange(worN) * (fs / (worN if whole else 2 * worN)) if is_count else np.atleast_1d(inexact(worN))
    delay = np.exp(-2j * np.pi / fs * w)
    return w, np.polyval(b[::-1], delay) / np.polyval(a[::-1], delay)


@defines(signal.savgol_filter)
def savgol_filter(
    x: Array,
    window_length: int,
    polyorder: int,
    deriv: int = 0,
    delta: Array = 1.0,
    axis: int = -1,
    mode: str = "interp",
    cval: Array = 0.0,
) -> Array:
    x, half = np.swapaxes(inexact(x), axis, -1), window_length // 2
    weights = signal.savgol_coeffs(window_length, polyorder, deriv)
    y = convolve1d(x, weights, mode="constant" if mode == "interp" else mode, cval=cval)
    if mode == "interp" and half:
        fits = signal.savgol_filter(np.eye(window_length), window_length, polyorder, deriv).astype(x.dtype)
        ends = x[..., :window_length] @ fits[:, :half], x[..., -window_length:] @ fits[:, -half:]
        y = np.concatenate([ends[0], y[..., half:-half], ends[1]], axis=-1)
    return np.swapaxes(y / delta**deriv, axis, -1)


@defines(signal.detrend)
def detrend(data: Array, axis: int = -1, type: str = "linear") -> Array:
    x = np.swapaxes(inexact(data), axis, -1)
    x = x - np.mean(x, axis=-1, keepdims=True)
    if type not in ("constant", "c", "linear", "l"):
        raise ValueError("Trend type must be 'linear' or 'constant'.")
    if type[0] == "l" and x.shape[-1] > 1:
        time = (np.arange(x.shape[-1]) - (x.shape[-1] - 1) / 2).astype(x.dtype)
        x = x - np.expand_dims(x @ time / (time @ time), -1) * time
    return np.swapaxes(x, axis, -1)


@defines(signal.hilbert)
def hilbert(x: Array, N: int | None = None, axis: int = -1) -> Array:
    if (x := inexact(x)).dtype.kind == "c":
        raise ValueError("x must be real.")
    spectrum = np.fft.fft(np.swapaxes(x, axis, -1), N)
    n = spectrum.shape[-1]
    gains = np.where(np.arange(n) == 0, 1, 1 + np.sign(n - 2 * np.arange(n))).astype(spectrum.dtype)
    return np.swapaxes(np.fft.ifft(spectrum * gains), axis, -1)


@defines(signal.medfilt)
def medfilt(volume: Array, kernel_size: Any = None) -> Array:
    sizes = 3 if kernel_size is None else kernel_size
    if np.any(np.remainder(sizes, 2) == 0):
        raise ValueError("Each element of kernel_size should be odd.")
    return median_filter(volume, sizes, mode="constant")


defines(signal.medfilt2d)(lambda input, kernel_size=3: medfilt(input, kernel_size))
