"""Dense linear systems: general, triangular, and by Cholesky or LU factors. Each reads the triangle that SciPy reads.

The `overwrite_*` keywords only permit SciPy to destroy an argument, so it is right to leave it as it is.
"""

from typing import Any

import numpy as np

from ..indexing import getitem
from ..numpy_.floating import adjoint, is_complex
from ..op import Array, Op, Rule
from ..table import defines, general, on_values
from .common import double, inexact, option, unsupported
from .library import linalg

_TRANS = {0: "N", 1: "T", 2: "C", "N": "N", "T": "T", "C": "C"}
_BANDS = {"diagonal": (0, 0), "tridiagonal": (1, 1), "upper triangular": (0, None), "lower triangular": (None, 0)}
_POSITIVE = ("pos", "positive definite")


def matrices(check_finite: bool, *values: Any) -> list[Array]:
    """The operands of a routine, checked as SciPy checks them."""
    operands = [*map(inexact, values)]
    for value in operands if check_finite else ():
        on_values(np.asarray_chkfinite)(value)
    return operands


def require_single(name: str, *given: Array) -> None:
    if any(matrix.ndim > 2 for matrix in given):
        raise unsupported(f"linalg.{name}", "on a stack of matrices", "Pass them one at a time.")


def triangle(a: Array, lower: bool, strict: bool = False) -> Array:
    return np.tril(a, -strict) if lower else np.triu(a, int(strict))


def mirrored(a: Array, lower: bool, hermitian: bool = True) -> Array:
    """The symmetric or Hermitian matrix of which `a` gives one triangle."""
    rest = triangle(a, lower, strict=True)
    if hermitian and is_complex(a):
        return rest + adjoint(rest) + a.real * np.eye(a.shape[-1], dtype=a.real.dtype)
    return triangle(a, lower) + rest.mT


def by_columns(solver: Rule, b: Array) -> Array:
    """`solver`, which takes a matrix of right-hand sides, applied to that or to a vector."""
    return solver(b[:, None])[..., 0] if b.ndim == 1 else solver(b)


def substitute(a: Array, b: Array, lower: bool, unit_diagonal: bool) -> Array:
    return linalg.solve_triangular(a, b, lower=lower, unit_diagonal=unit_diagonal, check_finite=False)


def _substitute_pullback(g: Array, x: Array, a: Array, b: Array, lower: bool, unit_diagonal: bool) -> list[Array]:
    db = substitution(a.mT, g, lower=not lower, unit_diagonal=unit_diagonal)
    return [triangle(-db @ x.mT, lower, strict=unit_diagonal), db]


substitution: Op = general(substitute, joint=_substitute_pullback)


def _solve_lower(a: Array, b: Array, unit_diagonal: bool = False) -> Array:
    return substitution(a, b, lower=True, unit_diagonal=unit_diagonal)


def _solve_upper(a: Array, b: Array, unit_diagonal: bool = False) -> Array:
    return substitution(a, b, lower=False, unit_diagonal=unit_diagonal)


@defines(linalg.solve_triangular)
def solve_triangular(
    a: Array,
    b: Array,
    trans: Any = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Array:
    a, b = matrices(check_finite, a, b)
    if (trans := option("trans", trans, _TRANS)) != "N":
        a, lower = a.mT if trans == "T" else adjoint(a), not lower
    return by_columns(lambda b: substitution(a, b, lower=bool(lower), unit_diagonal=bool(unit_diagonal)), b)


@defines(linalg.cholesky)
def cholesky(a: Array, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    return np.linalg.cholesky(np.atleast_2d(*matrices(check_finite, a)), upper=not lower)


@defines(linalg.cho_factor)
def cho_factor(a: Array, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True) -> Any:
    return cholesky(a, lower, check_finite=check_finite) + triangle(inexact(a), not lower, strict=True), lower


@defines(linalg.cho_solve)
def cho_solve(c_and_lower: Any, b: Array, overwrite_b: bool = False, check_finite: bool = True) -> Array:
    c, b = matrices(check_finite, c_and_lower[0], b)
    (lower,) = {*np.ravel(np.asarray(c_and_lower[1])).tolist()}  # for a stack, cho_factor repeats its flag
    factor = c if lower else adjoint(c)
    return by_columns(lambda b: _solve_upper(adjoint(factor), _solve_lower(factor, b)), b)


def _as_assumed(a: Array, assume_a: str | None, lower: bool) -> Array:
    """The matrix that SciPy sees in `a` when it is told its structure."""
    if assume_a in (None, "gen", "general", "banded"):
        return a
    if assume_a in _BANDS:
        below, above = _BANDS[assume_a]
        a = a if below is None else np.triu(a, -below)
        return a if above is None else np.tril(a, above)
    if assume_a in ("sym", "symmetric", "her", "hermitian", *_POSITIVE):
        return mirrored(a, lower, hermitian=not assume_a.startswith("sym"))
    raise ValueError(f"{assume_a} is not a recognized matrix structure")


@defines(linalg.solve)
def solve(
    a: Array,
    b: Array,
    lower: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    assume_a: str | None = None,
    transposed: bool = False,
) -> Array:
    a, b = matrices(check_finite, a, b)
    a, b = np.atleast_2d(a), np.atleast_1d(b)
    if assume_a in _POSITIVE and not is_complex(a):
        return cho_solve((cholesky(a, lower, check_finite=False), lower), b, check_finite=False)
    a = _as_assumed(a, assume_a, lower)
    return np.linalg.solve(a.mT if transposed else a, b)


@defines(linalg.inv)
def inv(
    a: Array, overwrite_a: bool = False, check_finite: bool = True, *, assume_a: str | None = None, lower: bool = False
) -> Array:
    (a,) = matrices(check_finite, a)
    if assume_a in _POSITIVE and not is_complex(a):
        return solve(a, np.eye(a.shape[-1], dtype=a.dtype), lower, check_finite=False, assume_a=assume_a)
    return np.linalg.inv(_as_assumed(a, assume_a, lower))


@defines(linalg.det)
def det(a: Array, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    return np.linalg.det(double(*matrices(check_finite, a)))


def row_order(pivots: Array, rows: int) -> Array:
    """LAPACK's successive row swaps as one permutation: `a[order]` is `L @ U`."""
    order = np.arange(rows)
    for i, j in enumerate(pivots):
        order[i], order[j] = order[j], order[i]
    return order


def packed_lu(a: Array) -> tuple[Array, Array]:
    return linalg.lu_factor(a, check_finite=False)  # type: ignore[no-any-return]


def _lu_pullback(cotangents: Any, factors: Any, a: Array) -> Array:
    """The leading square is an LU factorization of its own; the rest of a tall or wide matrix is a solve with it."""
    g, (packed, pivots), k = cotangents[0], factors, min(a.shape)
    square, g_square = packed[:k, :k], g[:k, :k]
    rest = None
    if a.shape[0] > k:
        rest = _solve_upper(square, g[k:].T).T
        g_square = g_square - np.triu(packed[k:].T @ rest)
    elif a.shape[1] > k:
        rest = _solve_upper(square.T, g[:, k:], unit_diagonal=True)
        g_square = g_square - np.tril(rest @ packed[:, k:].T, -1)
    g_lower = np.tril(g_square, -1)
    middle = np.tril(g_lower + np.tril(square, -1).T @ g_lower, -1) + np.triu(np.triu(g_square) @ np.triu(square).T)
    permuted = _solve_upper(square, _solve_upper(square.T, middle, unit_diagonal=True).T).T
    if rest is not None:
        permuted = np.concatenate([permuted, rest], axis=0 if a.shape[0] > k else 1)
    return getitem(permuted, index=np.argsort(on_values(row_order)(pivots, a.shape[0])))


_lu = general(packed_lu, _lu_pullback)


@defines(linalg.lu_factor)
def lu_factor(a: Array, overwrite_a: bool = False, check_finite: bool = True) -> Any:
    (a,) = matrices(check_finite, a)
    require_single("lu_factor", a)
    return _lu(a)


@defines(linalg.lu)
def lu(
    a: Array, permute_l: bool = False, overwrite_a: bool = False, check_finite: bool = True, p_indices: bool = False
) -> Any:
    packed, pivots = lu_factor(a, check_finite=check_finite)
    rows, k = packed.shape[0], min(packed.shape)
    lower, upper = np.tril(packed[:, :k], -1) + np.eye(rows, k, dtype=packed.dtype), np.triu(packed[:k])
    places = np.argsort(on_values(row_order)(pivots, rows))
    if permute_l:
        return getitem(lower, index=places), upper
    permutation = places.astype(np.int32) if p_indices else getitem(np.eye(rows, dtype=packed.real.dtype), index=places)
    return permutation, lower, upper


@defines(linalg.lu_solve)
def lu_solve(lu_and_piv: Any, b: Array, trans: Any = 0, overwrite_b: bool = False, check_finite: bool = True) -> Array:
    packed, b = matrices(check_finite, lu_and_piv[0], b)
    require_single("lu_solve", packed)
    if b.shape[-min(b.ndim, 2)] != packed.shape[0]:
        raise ValueError(f"Shapes of lu {packed.shape} and b {b.shape} are incompatible")
    order, trans = on_values(row_order)(lu_and_piv[1], packed.shape[0]), option("trans", trans, _TRANS)

    def solved(b: Array) -> Array:
        if trans == "N":
            return _solve_upper(packed, _solve_lower(packed, getitem(b, index=(..., order, slice(None))), True))
        turned = packed.T if trans == "T" else adjoint(packed)
        return getitem(_solve_upper(turned, _solve_lower(turned, b), True), index=(..., np.argsort(order), slice(None)))

    return by_columns(solved, b)
