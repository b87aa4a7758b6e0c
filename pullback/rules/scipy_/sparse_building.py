"""Making sparse matrices from traced numbers, and from other sparse matrices."""

import functools
from typing import Any

import numpy as np

from ..arrays import array, asarray
from ..callbacks import values_of
from ..op import Rule, carried, operand, refuse
from ..table import defines
from .common import defines_by_keyword
from .library import sparse
from .sparse_entries import Entries, Labels
from .sparse_matrix import (
    LISTED,
    Sparse,
    class_for,
    entries_of,
    fillable,
    is_sparse,
    made,
    other_than_two_axes,
    rearranged,
    unlabelled,
)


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
        if is_sparse(arg1) and (held := carried(arg1)) is not None:
            arg1 = held
        if name in ("lil", "dok") and type(arg1) is not Sparse and (type(arg1) is tuple or is_sparse(arg1)):
            return fillable(kind(arg1, shape, dtype, copy))
        if type(arg1) is tuple:
            return _from_parts(kind, name, arg1, shape, dtype, copy)
        if type(arg1) is Sparse:
            matrix = _retyped(arg1._converted(kind, copy), dtype)
        elif is_matrix or np.ndim(operand(arg1)) == 2:
            matrix = made(kind, Entries.of_dense(array(arg1, dtype)))
        else:
            raise other_than_two_axes()
        if shape is not None and tuple(shape) != matrix.shape:
            raise ValueError(f"inconsistent shapes: {shape} != {matrix.shape}")
        return matrix


for _name in ("csr", "csc", "coo", "dia", "lil", "dok"):
    _define_class(_name, is_matrix=True)
    _define_class(_name, is_matrix=False)


@defines((sparse.spmatrix, "tolil"), (sparse.sparray, "tolil"), always=True)
def to_lil(matrix: Any, copy: bool = False) -> Any:
    return fillable(matrix.tolil(copy))


def _define_from_diagonals(function: Rule, first: str) -> None:
    @defines_by_keyword(function)
    def from_diagonals(dtype: Any = None, **options: Any) -> Any:
        diagonals, labels = options.pop(first), Labels()
        labelled = [*map(labels.of, diagonals)] if type(diagonals) in (list, tuple) else labels.of(diagonals)
        return _retyped(unlabelled(function(labelled, **options), labels), dtype)


def _define_rearrangement(function: Rule, first: str) -> None:
    @defines_by_keyword(function)
    def rearrange(dtype: Any = None, **options: Any) -> Any:
        matrices = options.pop(first)
        return _retyped(rearranged(functools.partial(function, **options), matrices), dtype)


for _name, _first in {"diags": "diagonals", "diags_array": "diagonals", "spdiags": "data"}.items():
    _define_from_diagonals(getattr(sparse, _name), _first)
for _first, _names in {"blocks": "vstack hstack bmat block_array", "mats": "block_diag", "A": "triu tril"}.items():
    for _name in _names.split():
        _define_rearrangement(getattr(sparse, _name), _first)


@defines(sparse.kron)
def kron(A: Any, B: Any, format: str | None = None) -> Any:
    is_matrix = not any(isinstance(factor, sparse.sparray) for factor in (A, B))
    right = entries_of(B)
    usual = "bsr" if 2 * right.rows.size >= right.shape[0] * right.shape[1] else "coo"
    return made(class_for(format or usual, is_matrix), entries_of(A).kronecker(right))


defines(sparse.issparse)(lambda x: is_sparse(x))
