"""Spectral estimates, and resampling by the spectrum. Inside, time is the last axis."""

import functools
from typing import Any

import numpy as np

from ..op import Array, Rule, reach
from ..table import defines
from .common import inexact, option, unsupported
from .library import signal
from .signal_filtering import detrend as without_trend


def _taper(window: Any, length: int | None, available: int) -> Array:
    if isinstance(window, str | tuple):
        return signal.get_window(window, min(256 if length is None else int(length), available))
    if length not in (None, len(window)) or len(window) > available:
        raise ValueError("The window must be as long as nperseg, and no longer than the signal.")
    return inexact(window)


def _segment_spectra(
    x: Array, fs: Array, taper: Array, noverlap: int, nfft: int, detrend: Any, scaling: str, is_onesided: bool
) -> Array:
    """The transform of each segment, scaled so that its squared magnitude is the estimate."""
    if not noverlap < len(taper) <= nfft:
        raise ValueError("noverlap must be less than nperseg, and nfft at least nperseg.")
    segments = np.lib.stride_tricks.sliding_window_view(x, len(taper), axis=-1)[..., :: len(taper) - noverlap, :]
    if detrend:
        segments = reach(detrend)(segments) if callable(detrend) else without_trend(segments, type=detrend)
    power = option("scaling", scaling, {"density": fs * np.sum(taper * taper), "spectrum": np.sum(taper) ** 2})
    segments = (segments * (taper / np.sqrt(power))).astype(x.dtype)
    if not is_onesided:
        return np.fft.fft(segments, nfft)
    has_twin = (np.arange(nfft // 2 + 1) > 0) & (2 * np.arange(nfft // 2 + 1) < nfft)
    return np.fft.rfft(segments, nfft) * np.sqrt(1 + has_twin).astype(x.dtype)


def _on_each_segment(detrend: Rule, segments: Array) -> Array:
    """As `csd` calls a function of the user's. `spectrogram` hands it all the segments at once."""
    return np.stack([reach(detrend)(segment) for segment in np.moveaxis(segments, -2, 0)], axis=-2)


def _frequencies(nfft: int, fs: Array, is_onesided: bool) -> Array:
    return (np.fft.rfftfreq if is_onesided else np.fft.fftfreq)(nfft) * fs


@defines(signal.csd)
def csd(
    x: Array,
    y: Array,
    fs: Array = 1.0,
    window: Any = "hann_periodic",
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: Any = "constant",
    return_onesided: bool = True,
    scaling: str = "density",
    axis: int = -1,
) -> tuple[Array, Array]:
    signals = [np.moveaxis(inexact(part), axis, -1) for part in ([x] if x is y else [x, y])]
    if signals[0].shape[-1] != signals[-1].shape[-1]:
        raise unsupported("signal.csd", "on signals of two lengths", "Pad the shorter one with zeros.")
    taper = _taper(window, nperseg, signals[0].shape[-1])
    noverlap, nfft = len(taper) // 2 if noverlap is None else noverlap, nfft or len(taper)
    is_onesided = return_onesided and all(part.dtype.kind == "f" for part in signals)
    detrend = functools.partial(_on_each_segment, detrend) if callable(detrend) else detrend
    spectra = [_segment_spectra(part, fs, taper, noverlap, nfft, detrend, scaling, is_onesided) for part in signals]
    return _frequencies(nfft, fs, is_onesided), np.moveaxis(np.mean(np.conj(spectra[0]) * spectra[-1], -2), -1, axis)


@defines(signal.welch)
def welch(
    x: Array,
    fs: Array = 1.0,
    window: Any = "hann_periodic",
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: Any = "constant",
    return_onesided: bool = True,
    scaling: str = "density",
    axis: int = -1,
) -> tuple[Array, Array]:
    frequencies, power = csd(x, x, fs, window, nperseg, noverlap, nfft, detrend, return_onesided, scaling, axis)
    return frequencies, power.real


@defines(signal.periodogram)
def periodogram(
    x: Array,
    fs: Array = 1.0,
    window: Any = "boxcar",
    nfft: int | None = None,
    detrend: Any = "constant",
    return_onesided: bool = True,
    scaling: str = "density",
    axis: int = -1,
) -> tuple[Array, Array]:
    x = inexact(x)
    length = min(x.shape[axis], nfft or x.shape[axis])
    x = np.take(x, np.arange(length), axis)
    return welch(
        x, fs, "boxcar" if window is None else window, length, 0, nfft, detrend, return_onesided, scaling, axis
    )


@defines(signal.spectrogram)
def spectrogram(
    x: Array,
    fs: Array = 1.0,
    window: Any = ("tukey_periodic", 0.25),
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: Any = "constant",
    return_onesided: bool = True,
    scaling: str = "density",
) -> tuple[Array, Array, Array]:
    x = inexact(x)
    taper = _taper(window, nperseg, x.shape[-1])
    noverlap, nfft = len(taper) // 8 if noverlap is None else noverlap, nfft or len(taper)
    is_onesided = return_onesided and x.dtype.kind == "f"
    spectra = _segment_spectra(x, fs, taper, noverlap, nfft, detrend, scaling, is_onesided)
    times = (len(taper) / 2 + (len(taper) - noverlap) * np.arange(spectra.shape[-2])) / fs
    return _frequencies(nfft, fs, is_onesided), times, (np.conj(spectra) * spectra).real.mT


@defines(signal.resample)
def resample(x: Array, num: int, *, axis: int = 0) -> Array:
    x = np.swapaxes(inexact(x), axis, -1)
    if x.dtype.kind == "c":
        return np.swapaxes(resample(x.real, num, axis=-1) + 1j * resample(x.imag, num, axis=-1), axis, -1)
    n, shorter = x.shape[-1], min(x.shape[-1], num)
    # The highest frequency of an even length is one bin there, and two in the longer signal.
    gains = np.where(2 * np.arange(shorter // 2 + 1) == shorter, 2.0 ** np.sign(n - num), 1) * num / n
    return np.swapaxes(np.fft.irfft(np.fft.rfft(x)[..., : len(gains)] * gains.astype(x.dtype), num), axis, -1)
