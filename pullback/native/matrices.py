"""Small solves, inverses, determinants and factors as arithmetic on single entries, which then live in registers.

An entry is a number, or for a stack of matrices an array. Staging these functions shares one elimination among
all that are asked of a matrix.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..rules.numpy_ import solving
from ..rules.op import Array, Op

LARGEST = 6
Rows = list[list[Array]]
Require = Callable[[Array], None]


def _rows(a: Array) -> Rows:
    stack = (...,) * (a.ndim > 2)
    return [[a[*stack, i, j] for j in range(a.shape[-1])] for i in range(a.shape[-2])]


def _matrix(rows: Rows) -> Array:
    entries = np.stack(
        np.broadcast_arrays(*sum(rows, [])) if any(map(np.ndim, sum(rows, []))) else sum(rows, []), axis=-1
    )
    return np.reshape(entries, (*entries.shape[:-1], len(rows), len(rows[0])))


def _choose(condition: Array, a: Array, b: Array) -> Array:
    chosen: Array = np.where(condition, a, b)
    return chosen[()]


def _eliminated(a: Array, right: Rows | None = None) -> tuple[Rows, Array]:
    """`[a | right]` in upper triangular form, by Gaussian elimination with partial pivoting, and the swaps' sign."""
    rows = [row + extra for row, extra in zip(_rows(a), right or [[]] * a.shape[-1])]
    sign = a.dtype.type(1)
    for k in range(len(rows)):
        for i in range(k + 1, len(rows)):
            swaps = np.abs(rows[i][k]) > np.abs(rows[k][k])
            pairs = [(_choose(swaps, y, x), _choose(swaps, x, y)) for x, y in zip(rows[k][k:], rows[i][k:])]
            rows[k][k:], rows[i][k:] = zip(*pairs)
            sign = _choose(swaps, -sign, sign)
        for i in range(k + 1, len(rows)):
            factor = rows[i][k] / _choose(rows[k][k] == 0, a.dtype.type(1), rows[k][k])
            rows[i][k + 1 :] = [x - factor * y for x, y in zip(rows[i][k + 1 :], rows[k][k + 1 :])]
    return rows, sign


def _solved(require: Require, a: Array, right: Rows) -> Array:
    rows, size = _eliminated(a, right)[0], len(right)
    solution: Rows = [[] for _ in rows]
    for i in reversed(range(size)):
        require(rows[i][i] != 0)
        for column, total in enumerate(rows[i][size:]):
            for j in range(i + 1, size):
                total = total - rows[i][j] * solution[j][column]
            solution[i].append(total / rows[i][i])
    return _matrix(solution)


def _inverse(require: Require, a: Array) -> Array:
    return _solved(require, a, [[*row] for row in np.eye(a.shape[-1], dtype=a.dtype)])


def _over_pivots(a: Array, each: Callable[[Array], Array]) -> Array:
    rows, product = _eliminated(a)
    for k, row in enumerate(rows):
        product = product * each(row[k])
    return product


def _log_determinant(require: Require, a: Array) -> Array:
    logs = [np.log(np.abs(row[k])) for k, row in enumerate(_eliminated(a)[0])]
    return sum(logs[1:], logs[0])


def _cofactors(require: Require, a: Array) -> Array:
    """Up to size three, from the minors, which needs no inverse."""
    size, m = a.shape[-1], _rows(a)
    if size > 3:
        return solving.per_matrix(_over_pivots(a, np.positive)) * _inverse(require, a).mT
    if size < 3:
        return _matrix([[m[1][1], -m[1][0]], [-m[0][1], m[0][0]]]) if size == 2 else np.ones_like(a)
    return _matrix(
        [[m[i - 2][j - 2] * m[i - 1][j - 1] - m[i - 2][j - 1] * m[i - 1][j - 2] for j in range(3)] for i in range(3)]
    )


def _cholesky(require: Require, a: Array) -> Array:
    factor = _rows(a)
    for i, row in enumerate(factor):
        for j in range(i + 1):
            for k in range(j):
                row[j] = row[j] - row[k] * factor[j][k]
            if j == i:
                require(row[j] > 0)
            row[j] = np.sqrt(row[j]) if j == i else row[j] / factor[j][j]
        row[i + 1 :] = [a.dtype.type(0)] * (len(row) - i - 1)
    return _matrix(factor)


ALGORITHMS: dict[Op, Callable[..., Any]] = {
    solving.solve: lambda require, a, b: _solved(require, a, _rows(b)),
    solving.inverse: _inverse,
    solving.determinant: lambda require, a: _over_pivots(a, np.positive),
    solving.sign_of_determinant: lambda require, a: _over_pivots(a, np.sign),
    solving.log_determinant: _log_determinant,
    solving.cofactors_op: _cofactors,
    solving.cholesky: _cholesky,
}
