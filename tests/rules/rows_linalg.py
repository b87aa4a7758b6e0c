import numpy as np
from numpy import linalg as la
from sample_calls import complex_normal, normal, row

ROWS = [
    row(lambda x: la.norm(x), normal(2, 2, 2)),
    row(lambda x: [la.norm(x, p) for p in (None, 0, 1, 2, 3, 0.5, -1.5, np.inf, -np.inf)], normal(4)),
    row(lambda x: (la.norm(x, axis=1), la.norm(x, 3, 0, True)), normal(3, 2).astype(np.float32)),
    row(lambda z: (la.norm(z), la.norm(z, 1), la.norm(z, 3)), complex_normal(3)),
    row(lambda x, p: la.norm(x, p), normal(3), 2.0, compiles=False),
    row(lambda a: [la.norm(a, p) for p in ("fro", 1, -1, np.inf, -np.inf)], normal(3, 2)),
    row(lambda a: la.norm(a, 1, axis=(2, 0), keepdims=True), normal(2, 2, 3)),
    row(lambda a: (la.vector_norm(a), la.vector_norm(a, axis=(0, 2), ord=3, keepdims=True)), normal(2, 2, 2)),
    row(lambda a: (la.matrix_norm(a), la.matrix_norm(a, ord=np.inf, keepdims=True)), normal(2, 2, 3)),
]
