import numpy as np
from sample_calls import normal, positive, row

MASK = np.array([True, False, True, True, False])
ASSOCIATIVE = (np.add, np.multiply, np.maximum, np.minimum, np.fmax, np.fmin, np.logaddexp, np.logaddexp2, np.hypot)
ORDERED = (np.subtract, np.divide)


def updated_at(x, y):
    results = []
    for ufunc in (np.add, np.subtract, np.multiply, np.maximum, np.logaddexp):
        results.append(x.copy())
        ufunc.at(results[-1], ([0, 1, 0, 0], [2, 1, 2, 2]), y)
    return results


def updated_at_without_operand(x):
    x = x.copy()
    np.sin.at(x, [0, 0, 2])
    return x


def segment_maxima(y):
    best = np.full(3, -5.0)
    np.maximum.at(best, [0, 2, 0, 2], y)
    return best


def into_a_plain_array(x):
    largest = np.array([-9.0, 9.0, -9.0])
    np.maximum.at(largest, [0, 0, 1, 0], x)
    return largest


ROWS = [
    row(lambda a: [f.reduce(a) for f in ASSOCIATIVE + ORDERED], positive(5, 2)),
    row(lambda a: [f.reduce(a, axis=(0, 2), keepdims=True) for f in ASSOCIATIVE], normal(2, 2, 3)),
    row(lambda a, s: [f.reduce(a, 1, initial=s, where=MASK) for f in ASSOCIATIVE + ORDERED], positive(2, 5), 0.7),
    row(lambda x: np.logaddexp.reduce([x[0], -np.inf, x[1] + 800, -np.inf]), normal(2)),
    row(lambda x: x * np.logical_or.reduce(x > 0) * np.logical_xor.accumulate(x), normal(3)),
    row(lambda a: [f.accumulate(a, axis=1) for f in ASSOCIATIVE + ORDERED if f is not np.multiply], positive(2, 5)),
    row(lambda a: [f.reduceat(a, [0, 3, 1, 4], axis=1) for f in (np.add, np.maximum, np.subtract)], normal(2, 6)),
    row(lambda a, b: (np.subtract.outer(a, b), np.multiply.outer(b, [1, 2])), normal(2, 2), normal(3)),
    row(lambda x: (np.add.reduce((x, x * x)), np.maximum.reduce((x[0], 0)), np.hypot.reduce(-x[:1])), positive(2)),
    row(updated_at, normal(2, 3), normal(4)),
    row(updated_at_without_operand, normal(3)),
    row(segment_maxima, normal(4)),
    row(into_a_plain_array, normal(4)),
]
