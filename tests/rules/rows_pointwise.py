import numpy as np
from sample_calls import complex_normal, normal, positive, row, uniform

SPECIAL = np.array([0.0, np.nan, np.inf, -np.inf])
SIGNS = np.array([1.0, -1.0, 1.0])


def mended_in_place(x):
    y = x + SPECIAL
    np.nan_to_num(y, copy=False, posinf=2.0, neginf=-2.0)
    return y


ROWS = [
    row(lambda x: (np.clip(x, -0.5, 0.5), x.clip(0), x.clip(max=0.2), np.clip(x, None, None)), normal(6)),
    row(lambda x, low, high: np.clip(x, low, high, out=np.zeros(6)), normal(6), -0.3, positive(6) / 4),
    row(lambda x: np.clip(x, 0.0, 1.0), np.array([-1.0, 0.5, 2.0], np.float32)),
    row(lambda x: x * (np.round(x) + np.around(x, 1) + (30 * x).round(-1) + np.fix(3 * x)), normal(5)),
    row(lambda z: z * np.round(z, 1), complex_normal(3)),
    row(lambda x: np.sinc(x), np.array([0.0, 1e-9, 0.1, -0.159, 0.16, 2.3])),
    row(lambda x: np.sinc(x), normal()),
    row(lambda x: np.i0(x), np.array([0.0, -0.4, 3.0, 12.0])),
    row(lambda beta: (np.kaiser(5, beta), np.kaiser(1, beta)), 3.0),
    row(lambda z, x: (np.angle(z), np.angle(z, deg=True), x * np.angle(x)), complex_normal(3), normal(3)),
    row(lambda p: np.unwrap(p), 4 * normal(6)),
    row(lambda p, period: np.unwrap(p, axis=0, period=period), 2 * normal(4, 2), 1.5),
    row(lambda x, fill: np.nan_to_num(x + SPECIAL, nan=fill, posinf=2 * fill, neginf=-3.0), normal(4), normal()),
    row(lambda z: np.nan_to_num(z), complex_normal(3)),
    row(mended_in_place, normal(4)),
    row(lambda z: (np.real_if_close(z * z.conj()), np.real_if_close(z)), complex_normal(3)),
    row(lambda x: (np.emath.sqrt(x), np.emath.sqrt(SIGNS * x), np.emath.log(SIGNS * x)), positive(3)),
    row(lambda x: (np.emath.log2(-x), np.emath.log10(x), np.emath.logn(x + 2, -x)), positive(3)),
    row(lambda x, p: np.emath.power(SIGNS * x, p), positive(3), 1.3),
    row(lambda x: (np.emath.arcsin(x), np.emath.arccos(x), np.emath.arctanh(x)), uniform(-0.9, 0.9, 3)),
]
