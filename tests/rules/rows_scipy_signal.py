import numpy as np
from sample_calls import complex_normal, normal, row
from scipy import signal

B, A = signal.butter(2, 0.3)
SECTIONS = signal.butter(3, 0.3, output="sos")


def in_mode(mode):
    yield row(lambda a, b: signal.convolve(a, b, mode), normal(5), normal(2))
    yield row(lambda a, b: signal.correlate(a, b, mode, method="direct"), normal(3), complex_normal(4))
    yield row(lambda a, b: signal.fftconvolve(a, b, mode), normal(3, 4), normal(2, 3))
    yield row(lambda a, b: signal.oaconvolve(a, b, mode, axes=1), normal(2, 4), normal(1, 2))
    yield row(lambda a, b: signal.convolve2d(a, b, mode, "symm"), normal(3, 4), normal(2, 3))
    yield row(lambda a, b: signal.correlate2d(a, b, mode, "wrap"), normal(3, 4), normal(2, 3))


def with_padding(padtype):
    return row(lambda b, a, x: signal.filtfilt(b, a, x, padtype=padtype), B, A, normal(11))


ROWS = [
    *(each for mode in ("full", "same", "valid") for each in in_mode(mode)),
    row(lambda a, b: signal.convolve(a, b), normal(2, 2, 3), normal(2, 1, 2)),
    row(lambda a: signal.convolve2d(a, [[1, -1]], "same", fillvalue=0.5), normal(2, 3)),
    row(lambda b, a, x: signal.lfilter(b, a, x), normal(4), 1.5 * A, normal(6)),
    row(lambda phi, x: signal.lfilter([1], [1, -phi], x, axis=0), 0.6, normal(5, 2)),
    row(lambda b, x: signal.lfilter(b, 1, x), normal(3), normal(2)),
    row(lambda b, a, x, zi: signal.lfilter(b, a, x, 0, zi), normal(2), 1.5 * A, normal(4, 2), normal(2, 2)),
    row(lambda x, zi: signal.lfilter(B, A, x, zi=zi), normal(1), normal(2)),
    row(lambda b, a: signal.lfilter_zi(b, a), B, A),
    row(lambda x: signal.sosfilt(SECTIONS, x), normal(2, 5)),
    row(lambda x, zi: signal.sosfilt(SECTIONS, x, zi=zi), normal(5), normal(2, 2)),
    row(lambda s: signal.sosfilt_zi(s / s[:, 3:4]), SECTIONS),
    *map(with_padding, ("odd", "even", "constant", None)),
    row(lambda x: signal.sosfiltfilt(SECTIONS, x, axis=0), normal(14, 2)),
    row(lambda b, a: signal.freqz(b, a, 4), B, A),
    row(lambda b, w: signal.freqz(b, worN=w, fs=10.0)[1], B, np.array([0.5, 2.0])),
    row(lambda x: signal.savgol_filter(x, 5, 2, deriv=1, delta=0.5), normal(8)),
    row(lambda x: signal.savgol_filter(x, 4, 2, axis=0) + signal.savgol_filter(x, 3, 1, mode="mirror"), normal(6, 3)),
    row(lambda x: signal.detrend(x) + signal.detrend(x, 0, "constant"), normal(2, 4)),
    row(lambda x: (signal.hilbert(x), signal.hilbert(x, 5, axis=0)), normal(3, 4)),
    row(lambda x: signal.medfilt(x) + signal.medfilt2d(x, (1, 3)), normal(3, 4)),
    row(lambda cutoff: (signal.butter(3, cutoff), signal.butter(2, cutoff, "high", fs=5.0)), 0.3),
]
