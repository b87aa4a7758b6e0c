import numpy as np
from sample_calls import normal, positive, row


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
]
