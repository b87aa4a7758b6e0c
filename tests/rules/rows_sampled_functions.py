import numpy as np
from sample_calls import complex_normal, normal, positive, row

MODES = ("full", "same", "valid")


def grid(n):
    return np.cumsum(positive(n))


ROWS = [
    row(lambda x: (np.diff(x), np.diff(x, 2, axis=0), np.diff(x, 0)), normal(4, 3)),
    row(lambda x, a, b: np.diff(x, prepend=a, append=b), normal(2, 3), normal(), normal(2, 2)),
    row(lambda x, a: (np.ediff1d(x), np.ediff1d(x, to_end=[a, 1.0], to_begin=a)), normal(2, 2), normal()),
    row(lambda f: np.gradient(f), normal(3, 4)),
    row(lambda f, h: np.gradient(f, h, axis=1, edge_order=2), normal(2, 4), positive()),
    row(lambda f, x, h: np.gradient(f, x, h), normal(4, 2), grid(4), positive()),
    row(lambda f, x: np.gradient(f, x, edge_order=2), normal(5), grid(5)),
    row(lambda f: np.gradient(f, np.array([0, 1, 3, 4])), normal(4).astype(np.float32)),
    row(lambda y, h: np.trapezoid(y, dx=h), normal(2, 4), positive()),
    row(lambda y, x: np.trapezoid(y, x, axis=0), normal(4, 2), grid(4)),
    row(lambda y, x: np.trapezoid(y, x), normal(2, 4), normal(2, 4)),
    row(lambda x, xp, fp: np.interp(x, xp, fp), np.linspace(-0.5, 9.0, 8), grid(5), normal(5)),
    row(lambda x: np.interp(x, [0, 1, 3], [2, 5, 4]), 1.7),
    row(lambda x, fp, a, b: np.interp(x, [0, 1, 3], fp, a, b), np.array([[-1, 0.4], [2, 4]]), normal(3), 0.5, 1.5),
    row(lambda x, xp, fp, t: np.interp(x, xp, fp, period=t), 3 * normal(5), 2 * normal(4), complex_normal(4), 2.5),
    row(lambda a, v: [np.convolve(a, v, mode) for mode in MODES], normal(5), normal(2)),
    row(lambda a, v: [np.convolve(a, v, mode) for mode in MODES], normal(3), complex_normal(4)),
    row(lambda a, v: [np.correlate(a, v, mode) for mode in MODES], normal(5), complex_normal(4)),
    row(lambda a, v: [np.correlate(a, v, mode) for mode in MODES], complex_normal(2), complex_normal(5)),
    row(lambda a, s: (np.convolve(a, [s, 1 - s]), np.correlate(a, a)), normal(3), normal()),
]
