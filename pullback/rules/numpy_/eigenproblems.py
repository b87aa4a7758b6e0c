"""Eigenvalues and eigenvectors."""

from typing import Any

import numpy as np

from ..op import Array
from ..table import defines, general, on_values
from .degeneracy import is_repeated, reciprocal_gaps, resolution, undefined_at, with_real_pivots
from .floating import adjoint, as_floating, is_complex, real_if_exact
from .norms import length
from .ties import sharing_ties

EighResult = type(np.linalg.eigh(np.eye(1)))
EigResult = type(np.linalg.eig(np.eye(1)))
_ALWAYS_COMPLEX = np.iscomplexobj(np.linalg.eigvals(np.eye(1)))  # as in newer NumPy

_of_repeated_value = undefined_at("the eigenvectors of a repeated eigenvalue")
_of_defective_matrix = undefined_at("the eigenvalues of a matrix that cannot be diagonalised")


def hermitian_from(a: Array, triangle: str = "L") -> Array:
    """The matrix that LAPACK sees when it reads one triangle of `a`."""
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise np.linalg.LinAlgError("Last 2 dimensions of the array must be square")
    if triangle.upper() not in ("L", "U"):
        raise ValueError("UPLO argument must be 'L' or 'U'")
    steps = np.arange(a.shape[-1])
    mirrored = np.where(steps[:, None] > steps if triangle.upper() == "L" else steps[:, None] < steps, a, adjoint(a))
    return np.where(steps[:, None] == steps, a.real, mirrored) if is_complex(a) else mirrored


def _defined_vectors(values: Array, vectors: Array) -> Array:
    return _of_repeated_value(vectors, is_repeated(values)[..., None, :])


def _from_eigenbasis(g: Any, values: Array, vectors: Array, inverse: Array) -> Array:
    """The transpose of dw = diag(P) and dV = V (P / gaps), where P = inverse(V) dA V."""
    by_values, by_vectors = g
    parts = [] if by_values is None else [by_values[..., :, None] * vectors.mT]
    if by_vectors is not None:
        parts.append((reciprocal_gaps(values) * (vectors.mT @ by_vectors)) @ vectors.mT)
    return inverse.mT @ sum(parts[1:], parts[0])


def _eigh_pullback(g: Any, y: Any, a: Array, UPLO: str) -> Array:
    vectors = _defined_vectors(*y)  # a second derivative passes through them
    return _from_eigenbasis(g, y[0], vectors, adjoint(vectors))


def _eigvalsh_pullback(g: Array, y: Array, a: Array, UPLO: str) -> Array:
    return _eigh_pullback((g, None), hermitian_pairs(a, UPLO=UPLO), a, UPLO)


hermitian_pairs = general(np.linalg.eigh, _eigh_pullback)
hermitian_values = general(np.linalg.eigvalsh, _eigvalsh_pullback)


@defines(np.linalg.eigh)
def eigh(a: Array, UPLO: str = "L") -> Any:
    values, vectors = hermitian_pairs(hermitian_from(as_floating(a), UPLO), UPLO=UPLO)
    if is_complex(vectors):
        vectors = with_real_pivots(vectors, vectors[..., :1, :] if UPLO.upper() == "L" else vectors[..., -1:, :])
    return EighResult(sharing_ties(values), _defined_vectors(values, vectors))


@defines(np.linalg.eigvalsh)
def eigvalsh(a: Array, UPLO: str = "L") -> Array:
    return sharing_ties(hermitian_values(hermitian_from(as_floating(a), UPLO), UPLO=UPLO))


def complex_eig(a: Array) -> tuple[Array, Array]:
    """`np.linalg.eig`, with a type that does not depend on the values."""
    values, vectors = np.linalg.eig(a)
    dtype = np.result_type(a, np.complex64)
    return values.astype(dtype), vectors.astype(dtype)


def _is_defective(vectors: Array) -> Array:
    return np.expand_dims(on_values(np.linalg.cond)(vectors) * resolution(vectors) > 1, -1)


def _eig_pullback(g: Any, y: Any, a: Array) -> Array:
    vectors = _defined_vectors(*y)
    vectors = np.where(_is_defective(vectors)[..., None], np.eye(a.shape[-1], dtype=a.dtype), vectors)
    return _from_eigenbasis(g, y[0], vectors, np.linalg.inv(vectors))


general_pairs = general(complex_eig, _eig_pullback)


def _normalised(vectors: Array) -> Array:
    """LAPACK gives each vector unit length and makes its largest entry real. The rule above leaves both free."""
    vectors = vectors / length(vectors, (vectors.ndim - 2,), keepdims=True)
    if not is_complex(vectors):
        return vectors
    largest = np.argmax(np.abs(vectors) * (np.abs(vectors.imag) <= resolution(vectors)), axis=-2, keepdims=True)
    return with_real_pivots(vectors, np.take_along_axis(vectors, largest, axis=-2))


def _values_and_raw_vectors(a: Array) -> tuple[Array, Array]:
    values, vectors = general_pairs(a)
    is_defective = _is_defective(vectors)
    values = _of_defective_matrix(sharing_ties(values), is_defective)
    values = values if is_complex(a) or _ALWAYS_COMPLEX else real_if_exact(values)
    return values, _of_defective_matrix(vectors, is_defective[..., None])


@defines(np.linalg.eig)
def eig(a: Array) -> Any:
    values, vectors = _values_and_raw_vectors(as_floating(a))
    return EigResult(values, _defined_vectors(values, _normalised(vectors if is_complex(values) else vectors.real)))


defines(np.linalg.eigvals)(lambda a: _values_and_raw_vectors(as_floating(a))[0])
