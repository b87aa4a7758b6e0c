"""Sparse linear systems. One factorisation serves the solution and all its derivatives."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from ..callbacks import unusable, values_of, with_value
from ..op import Array, Op, Rule, Wrapper, dtype_of, no_rule, operand, refuse
from ..table import defines, general
from .sparse_entries import Entries
from .sparse_matrix import entries_of, is_sparse


@dataclass(frozen=True, eq=False)
class Factors:
    """SuperLU's factors of the matrix whose entries lie at these places."""

    lu: Any
    rows: Any
    columns: Any
    dtype: np.dtype[Any]


def substituted(data: Array, b: Array, factors: Factors, transposed: bool) -> Array:
    """`data` is what was factorised."""
    if b.dtype.kind == "c" and factors.dtype.kind != "c":
        return substituted(data, b.real, factors, transposed) + 1j * substituted(data, b.imag, factors, transposed)
    return factors.lu.solve(b.astype(factors.dtype), "T" if transposed else "N")


def _pullback(g: Array, x: Array, data: Array, b: Array, factors: Factors, transposed: bool) -> tuple[Array, Array]:
    db = _solution(data, g, factors=factors, transposed=not transposed)
    left, right = (x, db) if transposed else (db, x)
    terms = -left[factors.rows] * right[factors.columns]
    return terms if terms.ndim == 1 else np.sum(terms, axis=1), db


_solution: Op = general(substituted, joint=_pullback)


def _plain(entries: Entries, dtype: Any = 1.0) -> Any:
    data = values_of(entries.data)
    matrix = entries.plain(sparse.csc_array, data.astype(np.result_type(data, dtype)))
    matrix.eliminate_zeros()
    return matrix


class Factorisation(Wrapper):
    """What `splu` gives."""

    def __init__(self, factors: Factors, data: Array) -> None:
        self._factors, self._data = factors, data
        self.shape, self.perm_r, self.perm_c = factors.lu.shape, factors.lu.perm_r, factors.lu.perm_c

    @classmethod
    def of(cls, entries: Entries, dtype: Any = 1.0, **options: Any) -> "Factorisation":
        matrix = _plain(entries, dtype)
        factors = Factors(linalg.splu(matrix, **options), entries.rows.copy(), entries.columns.copy(), matrix.dtype)
        return cls(factors, entries.data.copy())

    def solve(self, rhs: Array, trans: str = "N") -> Array:
        if trans not in ("N", "T", "H"):
            raise ValueError("trans must be N, T, or H")
        if trans == "H":
            return np.conjugate(self.solve(np.conjugate(operand(rhs)), "T"))
        return _solution(self._data, operand(rhs), factors=self._factors, transposed=trans == "T")

    def __getattr__(self, name: str) -> Any:
        if name in ("L", "U", "nnz"):
            raise no_rule(f"scipy.sparse.linalg.SuperLU.{name}")
        raise AttributeError(name)


@defines(linalg.splu)
def splu(A: Any, permc_spec: str | None = None, **options: Any) -> Factorisation:
    return Factorisation.of(entries_of(A), permc_spec=permc_spec, **options)


defines(linalg.factorized)(lambda A: splu(A).solve)


@defines((linalg.SuperLU, "solve"))
def solve_with_constant_factors(lu: Any, rhs: Array, trans: str = "N") -> Array:
    nowhere, dtype = np.zeros(0, np.intp), lu.solve(np.zeros(lu.shape[0], np.float32)).dtype
    return Factorisation(Factors(lu, nowhere, nowhere, dtype), np.zeros(0)).solve(rhs, trans)


@defines(linalg.spsolve)
def spsolve(A: Any, b: Array, permc_spec: str | None = None, use_umfpack: bool = True) -> Array:
    if is_sparse(b) and b.shape[1] != 1:
        raise refuse("spsolve is given a sparse right-hand side.", "Give it b.toarray().")
    entries, b = entries_of(A), entries_of(b).dense() if is_sparse(b) else operand(b)
    b = b[:, 0] if b.shape[1:] == (1,) else b
    try:
        factorisation = Factorisation.of(entries, np.result_type(dtype_of(b), 1.0), permc_spec=permc_spec)
    except RuntimeError:  # where `splu` raises, `spsolve` warns and gives NaN
        source = np.concatenate([entries.data, np.ravel(b)])
        failed = linalg.spsolve(_plain(entries), values_of(b))
        return unusable(failed, source, "The matrix is singular.", "Fix a reference value, or add boundary conditions.")
    return factorisation.solve(b)


@defines(linalg.spsolve_triangular)
def spsolve_triangular(A: Any, b: Array, lower: bool = True, *, unit_diagonal: bool = False) -> Array:
    entries = entries_of(A)
    if np.any(values_of(entries.data)[entries.rows < entries.columns if lower else entries.rows > entries.columns]):
        raise refuse("spsolve_triangular is given a matrix that is not triangular.", "Take its tril or triu first.")
    if unit_diagonal:
        entries = entries.selected(entries.rows != entries.columns).plus(entries_of(sparse.eye_array(A.shape[0])))
    return Factorisation.of(entries, np.result_type(dtype_of(operand(b)), 1.0), permc_spec="NATURAL").solve(b)


def _define_iteration(solver: Rule) -> None:
    @defines(solver)
    def iterate(A: Any, b: Array, x0: Array = None, **options: Any) -> tuple[Array, int]:
        """The solver's own result, with the derivative of the exact solution."""
        if isinstance(A, linalg.LinearOperator):
            raise no_rule(f"scipy.sparse.linalg.{solver.__name__} of a LinearOperator")
        found, status = solver(_plain(entries_of(A)), *values_of((b, x0)), **options)
        exact = spsolve(A, b)
        if np.linalg.norm(values_of(exact) - found) <= 1e-2 * np.linalg.norm(found):
            return with_value(exact, found), status
        cause = f"{solver.__name__} has not found the one solution of this system."
        return unusable(found, exact, cause, "Tighten rtol, or raise maxiter."), status


for _solver in (linalg.cg, linalg.bicgstab, linalg.gmres, linalg.minres):
    _define_iteration(_solver)


@defines(linalg.norm)
def frobenius_norm(x: Any) -> Array:
    return np.linalg.norm(entries_of(x).canonical().data)
