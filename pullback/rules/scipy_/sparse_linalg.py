"""Sparse linear systems. One factorisation serves the solution and all its derivatives."""

from typing import Any

import numpy as np

from ..callbacks import unusable, values_of
from ..indexing import getitem
from ..op import Array, Op, Rule, dtype_of, no_rule, operand, refuse
from ..scalars import with_value
from ..table import defines, general, on_values
from .common import StandIn, defines_by_keyword
from .library import sparse
from .library import sparse_linalg as linalg
from .sparse_entries import Entries
from .sparse_matrix import entries_of, is_sparse, made


def factorised(data: Array, rows: Any, columns: Any, shape: Any, dtype: Any, options: Any) -> Any:
    matrix = sparse.csc_array((data.astype(dtype), (rows, columns)), shape=shape)
    matrix.eliminate_zeros()
    return linalg.splu(matrix, **dict(options))


def substituted(data: Array, b: Array, rows: Any, columns: Any, lu: Any, dtype: Any, trans: str) -> Array:
    """`lu` has the factors of the matrix with `data` at these places."""
    if b.dtype.kind == "c" and np.dtype(dtype).kind != "c":
        return lu.solve(b.real.astype(dtype), trans) + 1j * lu.solve(b.imag.astype(dtype), trans)
    return lu.solve(b.astype(dtype), trans)


def _pullback(
    g: Array, x: Array, data: Array, b: Array, rows: Any, columns: Any, lu: Any, dtype: Any, trans: str
) -> tuple[Array, Array, None, None]:
    db = _solution(data, g, rows, columns, lu=lu, dtype=dtype, trans="N" if trans == "T" else "T")
    left, right = (x, db) if trans == "T" else (db, x)
    terms = -getitem(left, index=rows) * getitem(right, index=columns)
    return terms if terms.ndim == 1 else np.sum(terms, axis=1), db, None, None


_factors = Op("splu", factorised, "discrete")
_solution: Op = general(substituted, joint=_pullback)


def dtype_of_factors(lu: Any) -> Any:
    return lu.solve(np.zeros((lu.shape[0], 0), np.float32)).dtype


def _plain(entries: Entries) -> Any:
    data = values_of(entries.data)
    matrix = entries.plain(sparse.csc_array, data.astype(np.result_type(data, 1.0)))
    matrix.eliminate_zeros()
    return matrix


class Factorisation(StandIn):
    """What `splu` gives. In compiled code `lu` is a run-time value."""

    def __init__(self, lu: Any, entries: Entries, dtype: Any) -> None:
        self._lu, self._entries, self._dtype, self.shape = lu, entries, dtype, entries.shape

    @classmethod
    def of(cls, entries: Entries, dtype: Any = 1.0, **options: Any) -> "Factorisation":
        entries = Entries(entries.rows.copy(), entries.columns.copy(), entries.data.copy(), entries.shape)
        data, dtype = on_values(np.copy)(entries.data), np.result_type(entries.data.dtype, dtype)
        lu = _factors(data, *entries[:2], shape=entries.shape, dtype=dtype, options=tuple(options.items()))
        return cls(lu, entries, dtype)

    @classmethod
    def constant(cls, lu: Any, shape: tuple[int, int], dtype: Any) -> "Factorisation":
        nowhere = np.zeros(0, np.intp)
        return cls(lu, Entries(nowhere, nowhere, np.zeros(0), shape), dtype)

    def solve(self, rhs: Array, trans: str = "N") -> Array:
        if trans not in ("N", "T", "H"):
            raise ValueError("trans must be N, T, or H")
        if trans == "H":
            return np.conjugate(self.solve(np.conjugate(operand(rhs)), "T"))
        rows, columns, data, _ = self._entries
        return _solution(data, operand(rhs), rows, columns, lu=self._lu, dtype=self._dtype, trans=trans)

    perm_r, perm_c = property(lambda self: self._lu.perm_r), property(lambda self: self._lu.perm_c)

    def _title(self) -> str:
        return "sparse.linalg.SuperLU"

    def _has(self, name: str) -> bool:
        return hasattr(linalg.SuperLU, name)


@defines_by_keyword(linalg.splu)
def splu(A: Any, permc_spec: str | None = None, **options: Any) -> Factorisation:
    return Factorisation.of(entries_of(A), permc_spec=permc_spec, **options)


defines(linalg.factorized)(lambda A: splu(A).solve)


@defines((linalg.SuperLU, "solve"))
def solve_with_constant_factors(lu: Any, rhs: Array, trans: str = "N") -> Array:
    return Factorisation.constant(lu, lu.shape, dtype_of_factors(lu)).solve(rhs, trans)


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
    if np.any(entries.data[entries.rows < entries.columns if lower else entries.rows > entries.columns] != 0):
        raise refuse("spsolve_triangular is given a matrix that is not triangular.", "Take its tril or triu first.")
    if unit_diagonal:
        entries = entries.selected(entries.rows != entries.columns).plus(
            entries_of(sparse.eye_array(A.shape[0], dtype=A.dtype))
        )
    return Factorisation.of(entries, np.result_type(dtype_of(operand(b)), 1.0), permc_spec="NATURAL").solve(b)


def _define_iteration(solver: Rule) -> None:
    @defines(solver)
    def iterate(A: Any, b: Array, x0: Array = None, **options: Any) -> tuple[Array, int]:
        """The solver's own result, with the derivative of the exact solution."""
        if isinstance(A, linalg.LinearOperator):
            raise no_rule(f"scipy.sparse.linalg.{solver.__name__} of a LinearOperator")
        if is_sparse(options.get("M")):  # a preconditioner only steers the solver
            options["M"] = _plain(entries_of(options["M"]))
        entries = entries_of(A)
        found, status = solver(_plain(entries), *values_of((b, x0)), **values_of(options))
        if "shift" in options:  # minres solves (A - shift * I) x = b
            identity = entries_of(sparse.eye_array(entries.shape[0], dtype=entries.data.dtype))
            A = made(sparse.coo_array, entries.plus(identity.with_data(-options["shift"] * identity.data)))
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
