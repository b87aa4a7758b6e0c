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
    row(lambda x, fs: signal.welch(x, fs, nperseg=4), normal(2, 9), 2.5),
    row(lambda x: signal.welch(x, 2, "hamming", 5, 1, 7, "linear", True, "spectrum", 0), normal(9, 2)),
    row(lambda x, w: signal.welch(x, window=w, detrend=False), complex_normal(8), normal(4)),
    row(lambda x: signal.welch(x, nperseg=4, return_onesided=False), normal(8).astype(np.float32)),
    row(lambda x, y: signal.csd(x, y, nperseg=4), normal(9), normal(2, 9)),
    row(
        lambda x: (signal.periodogram(x, 3.0, detrend=False), signal.periodogram(x, 1, "hann", 4, axis=0)), normal(5, 2)
    ),
    row(lambda x: signal.spectrogram(x, 2.0, nperseg=8, noverlap=5), normal(2, 12)),
    row(lambda x: [signal.resample(x[:n], num) for n in (4, 5) for num in (2, 3, 4, 7, 8)], normal(5, 2)),
    row(lambda x: signal.resample(x, 6, axis=1), complex_normal(2, 4)),
    row(lambda x: x[signal.find_peaks(x, distance=3)[0]], normal(12)),
    row(lambda x: [*signal.find_peaks(x, -9, 0, prominence=0)[1].values()], normal(12)),
    row(lambda x: (x[signal.argrelmax(x)], x[signal.argrelmin(x)], x[signal.argrelextrema(x, np.less)]), normal(9)),
    row(lambda a, b, dt: signal.cont2discrete((a, b, a, b), dt), normal(2, 2), normal(2, 1), 0.3),
    row(lambda a, b: signal.fftconvolve(a, b, "valid"), normal(1, 3), normal(4, 2)),
    row(lambda b: signal.freqz(b, worN=None)[1][::100], B),
]
