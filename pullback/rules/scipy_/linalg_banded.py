"""Banded systems, at the cost of the band. Entry (i, j) of the matrix is stored at `ab[upper + i - j, j]`."""

import operator
from typing import Any

import numpy as np

from ..elementary import require_real
from ..indexing import getitem, scatter
from ..op import Array, Op, Rule
from ..table import defines, general
from .library import linalg
from .linalg_solving import by_columns, matrices, require_single


def _shifted(x: Array, offset: int) -> Array:
    """`x[..., j + offset]` for each j, and zero where there is no such entry."""
    n = x.shape[-1]
    sources = np.arange(n) + offset
    return np.where((sources >= 0) & (sources < n), getitem(x, index=(..., np.clip(sources, 0, n - 1))), 0)


def _transposed(ab: Array, lower: int, upper: int) -> Array:
    return np.stack([_shifted(ab[..., upper - offset, :], offset) for offset in range(-lower, upper + 1)], axis=-2)


def _band_of_product(left: Array, right: Array, lower: int, upper: int) -> Array:
    """The band of `left @ right.mT`."""
    diagonals = [np.sum(_shifted(left.mT, offset) * right.mT, axis=-2) for offset in range(-upper, lower + 1)]
    return np.stack(diagonals, axis=-2)


def solve_band(ab: Array, b: Array, lower: int, upper: int) -> Array:
    return linalg.solve_banded((lower, upper), ab, b, check_finite=False)


def _band_pullback(g: Array, x: Array, ab: Array, b: Array, lower: int, upper: int) -> list[Array]:
    db = band_solution(_transposed(ab, lower, upper), g, lower=upper, upper=lower)
    return [-_band_of_product(db, x, lower, upper), db]


def solve_positive_band(ab: Array, b: Array, lower: bool) -> Array:
    return linalg.solveh_banded(ab, b, lower=lower, check_finite=False)


def _widths(ab: Array, lower: bool) -> tuple[int, int]:
    width = operator.index(ab.shape[-2]) - 1
    return (width, 0) if lower else (0, width)


def _positive_band_pullback(g: Array, x: Array, ab: Array, b: Array, lower: bool) -> list[Array]:
    require_real("scipy.linalg.solveh_banded", ab)
    db, widths = _positive_band_solution(ab, g, lower=lower), _widths(ab, lower)
    both = _band_of_product(db, x, *widths) + _band_of_product(x, db, *widths)
    return [np.where(np.arange(sum(widths) + 1) == widths[1], -0.5, -1)[:, None] * both, db]


band_solution: Op = general(solve_band, joint=_band_pullback)
_positive_band_solution: Op = general(solve_positive_band, joint=_positive_band_pullback)


@defines(linalg.solve_banded)
def solve_banded(
    l_and_u: Any, ab: Array, b: Array, overwrite_ab: bool = False, overwrite_b: bool = False, check_finite: bool = True
) -> Array:
    ab, b = matrices(check_finite, ab, b)
    return by_columns(lambda b: band_solution(ab, b, lower=l_and_u[0], upper=l_and_u[1]), b)


@defines(linalg.solveh_banded)
def solveh_banded(
    ab: Array,
    b: Array,
    overwrite_ab: bool = False,
    overwrite_b: bool = False,
    lower: bool = False,
    check_finite: bool = True,
) -> Array:
    ab, b = matrices(check_finite, ab, b)
    return by_columns(lambda b: _positive_band_solution(ab, b, lower=bool(lower)), b)


@defines(linalg.cholesky_banded)
def cholesky_banded(ab: Array, overwrite_ab: bool = False, lower: bool = False, check_finite: bool = True) -> Array:
    """Through the dense factor, which has the same band."""
    (ab,) = matrices(check_finite, ab)
    require_single("cholesky_banded", ab)
    n = ab.shape[1]
    columns = np.arange(n)
    rows = columns + np.arange(len(ab))[:, None] - _widths(ab, lower)[1]
    exists, index = (rows >= 0) & (rows < n), (np.clip(rows, 0, n - 1), columns)
    factor = np.linalg.cholesky(scatter(np.where(exists, ab, 0), index=index, shape=(n, n)), upper=not lower)
    return np.where(exists, getitem(factor, index=index), ab)


@defines(linalg.cho_solve_banded)
def cho_solve_banded(cb_and_lower: Any, b: Array, overwrite_b: bool = False, check_finite: bool = True) -> Array:
    cb, b = matrices(check_finite, cb_and_lower[0], b)
    require_real("scipy.linalg.cho_solve_banded", cb)
    widths = _widths(cb, cb_and_lower[1])
    width, other = sum(widths), _transposed(cb, *widths)
    first, second = (cb, other) if cb_and_lower[1] else (other, cb)
    halfway: Rule = lambda b: band_solution(first, b, lower=width, upper=0)
    return by_columns(lambda b: band_solution(second, halfway(b), lower=0, upper=width), b)
