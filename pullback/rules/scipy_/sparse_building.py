"""Making sparse matrices from traced numbers, and from other sparse matrices."""

from typing import Any

import numpy as np
from scipy import sparse

from ..arrays import array, asarray
from ..callbacks import values_of
from ..op import Array, Rule, refuse
from ..table import defines
from .sparse_entries import Entries, Labels
from .sparse_matrix import LISTED, Sparse, class_for, entries_of, fillable, is_sparse, made, rearranged, unlabelled


def _retyped(matrix: Any, dtype: Any) -> Any:
    return matrix if dtype is None or matrix.dtype == dtype else matrix.astype(dtype)


def _from_parts(kind: Any, name: str, parts: tuple[Any, ...], shape: Any, dtype: Any, copy: bool) -> Any:
    data, structure = asarray(parts[0], dtype), values_of(parts[1:])
    if name == "dia":
        return unlabelled(kind(((labels := Labels()).of(data), *structure), shape), labels)
    if name not in LISTED:
        raise refuse(f"A {kind.__name__} is built from differentiated parts.", "Build a COO matrix and convert it.")
    is_listed = len(parts) == 2
    places = (sparse.coo_array if is_listed else kind)((np.ones(data.shape), *structure), shape)
    entries = entries_of(places).with_data(data if not copy and (name == "coo") == is_listed else data.copy())
    entries = entries._replace(rows=entries.rows.copy(), columns=entries.columns.copy())
    return made(kind, entries, is_exact=True) if is_listed else Sparse(kind, entries, is_exact=True)


def _define_class(name: str, is_matrix: bool) -> None:
    kind = class_for(name, is_matrix)

    @defines(kind, always=name in ("lil", "dok"))
    def construct(arg1: Any, shape: Any = None, dtype: Any = None, copy: bool = False) -> Any:
        if type(arg1) is Sparse:
            return _retyped(arg1._converted(kind, copy), dtype)
        if name in ("lil", "dok") and (type(arg1) is tuple or is_sparse(arg1)):
            return fillable(kind(arg1, shape, dtype, copy))
        if type(arg1) is tuple:
            return _from_parts(kind, name, arg1, shape, dtype, copy)
        return made(kind, Entries.of_dense(array(arg1, dtype)))


for _name in ("csr", "csc", "coo", "dia", "lil", "dok"):
    _define_class(_name, is_matrix=True)
    _define_class(_name, is_matrix=False)


@defines((sparse.spmatrix, "tolil"), (sparse.sparray, "tolil"), always=True)
def to_lil(matrix: Any, copy: bool = False) -> Any:
    return fillable(matrix.tolil(copy))


def _define_from_diagonals(function: Rule) -> None:
    @defines(function)
    def from_diagonals(diagonals: Array, *args: Any, dtype: Any = None, **options: Any) -> Any:
        labels = Labels()
        labelled = [*map(labels.of, diagonals)] if type(diagonals) in (list, tuple) else labels.of(diagonals)
        return _retyped(unlabelled(function(labelled, *args, **options), labels), dtype)


def _define_rearrangement(function: Rule) -> None:
    @defines(function)
    def rearrange(matrices: Any, *args: Any, dtype: Any = None, **options: Any) -> Any:
        return _retyped(rearranged(function, matrices, *args, **options), dtype)


for _function in (sparse.diags, sparse.diags_array, sparse.spdiags):
    _define_from_diagonals(_function)
for _name in ("vstack", "hstack", "bmat", "block_array", "block_diag", "triu", "tril"):
    _define_rearrangement(getattr(sparse, _name))


@defines(sparse.kron)
def kron(A: Any, B: Any, format: str | None = None) -> Any:
    is_matrix = not any(isinstance(factor, sparse.sparray) for factor in (A, B))
    return made(class_for(format or "bsr", is_matrix), entries_of(A).kronecker(entries_of(B)))


defines(sparse.issparse)(lambda x: is_sparse(x))
