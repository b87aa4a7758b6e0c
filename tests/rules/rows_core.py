import math

import numpy as np
from sample_calls import complex_normal, normal, positive, positive_definite, row, well_conditioned

ROWS = [
    row(lambda a, b: a * b + a / b - b**a, positive(3, 1), positive(4)),
    row(lambda x, y: math.sin(x) * math.hypot(x, y), normal(), normal()),
    row(lambda z: np.abs(np.exp(z) * z.conj()) + z.imag, complex_normal(3)),
    row(lambda a, b: a @ b, normal(2, 3, 4), normal(4, 2)),
    row(lambda x: np.max(x, axis=1) * np.sum(x[:, ::-1], axis=-1), normal(3, 4)),
    row(lambda x: np.concatenate([x[[2, 0, 2]], np.array([x[0], 1.0])]), normal(3)),
    row(lambda a, b: np.linalg.solve(a, b), well_conditioned(3), normal(3)),
    row(lambda a: np.linalg.det(a) * np.linalg.inv(a), well_conditioned(3)),
    row(lambda a: np.linalg.slogdet(a)[1], well_conditioned(2, 3)),
    row(lambda a: np.linalg.cholesky(a), positive_definite(3)),
]
