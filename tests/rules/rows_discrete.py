"""Results with no derivative, each beside a result that has one."""

import numpy as np
from sample_calls import normal, row

POSITIONS = (np.argsort, np.argmax, np.argmin, np.nanargmax, np.nanargmin, np.lexsort, np.count_nonzero)
TESTS = (np.isposinf, np.isneginf, np.iscomplex, np.isreal, np.iscomplexobj, np.isrealobj, np.isscalar, np.iterable)
INTEGER_TYPES = [np.dtype(code).type for code in "?" + np.typecodes["AllInteger"]]
TEXTS = (np.array2string, np.array_repr, np.array_str)


def typed(x):
    kinds = np.result_type(x, 1.0), np.common_type(x), np.result_type(float(x[0]), np.float32), np.min_scalar_type(x)
    return x, [np.ones(1, kind) for kind in kinds], np.finfo(x[0]).eps * 0, np.can_cast(x, np.float32)


ROWS = [
    row(lambda a: (a, [f(a) for f in POSITIONS], a.argsort(), a.argmax(1), a.argmin()), normal(2, 3)),
    row(lambda x: (x[np.argpartition(x, 2)[2]], x[x.argpartition(0)[0]]), normal(5)),
    row(lambda x: (x[np.flatnonzero(x)], np.argwhere(x)), normal(3)),
    row(lambda x: (x, np.searchsorted([0, 1], x), np.digitize(x, [0, 1]), np.sort(x).searchsorted(0)), normal(4)),
    row(lambda a: [a[f(a)] for f in (np.diag_indices_from, np.tril_indices_from, np.triu_indices_from)], normal(3, 3)),
    row(lambda x: (x, [f(x, [x[0], 1]) for f in (np.allclose, np.isclose, np.array_equal, np.array_equiv)]), normal(2)),
    row(lambda x: (x, np.isin(x, x[:1]), np.isfortran(x), [f(x) for f in TESTS]), normal(2)),
    row(lambda x: x * (np.round(x, 1) + np.around(x) + x.round(2) + np.fix(x)), 3 * normal(3)),
    row(lambda a: a * np.linalg.matrix_rank(a), normal(2, 3)),
    row(lambda a: a * len(np.einsum_path("ij,jk", a, a)[0]), normal(2, 2)),
    row(lambda x: [x * kind(x) for kind in INTEGER_TYPES], 2.6),
    row(lambda x: x * [f(x).count(".") for f in TEXTS], normal(3)),
    row(
        lambda x: x * len(np.format_float_positional(x, 1)) * len(np.format_float_scientific(x, 1)),
        1.23,
    ),
    row(typed, normal(2)),
]
