"""The singular value and QR decompositions.

The rules are derived with adjoints, as is usual, so they conjugate on the way in and out.
"""

from typing import Any

import numpy as np

from ..op import Array, refuse
from ..shaping import conjugate
from ..table import defines, general
from .degeneracy import (
    completed,
    is_repeated,
    negligible,
    reciprocal_gaps,
    reciprocal_unless,
    resolution,
    undefined_at,
    with_real_pivots,
)
from .eigenproblems import eigh, eigvalsh, hermitian_from
from .floating import adjoint, as_floating, is_complex
from .norms import length
from .ties import sharing_ties

SVDResult = type(np.linalg.svd(np.eye(1)))
QRResult = type(np.linalg.qr(np.eye(1)))

_of_degenerate_value = undefined_at("the singular vectors of a repeated or zero singular value")
_of_dependent_columns = undefined_at("the QR factors of a matrix with dependent columns")


def thin_svd(a: Array) -> tuple[Array, Array, Array]:
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    return u, s, vh


def _defined_vectors(u: Array, s: Array, vh: Array) -> tuple[Array, Array]:
    """A simple zero singular value still has a smooth null vector on the shorter side."""
    repeated = is_repeated(s)
    either = repeated | negligible(s, s)
    left, right = (either, repeated) if u.shape[-2] >= vh.shape[-1] else (repeated, either)
    return _of_degenerate_value(u, left[..., None, :]), _of_degenerate_value(vh, right[..., :, None])


def _svd_pullback(g: Any, y: Any, a: Array) -> Array:
    s, (u, vh) = y[1], _defined_vectors(*y)  # a second derivative passes through them
    parts = [] if g[1] is None else [(u * g[1][..., None, :]) @ vh]
    if g[0] is not None:
        parts.append(_through_left_vectors(conjugate(g[0]), u, s, vh))
    if g[2] is not None:
        parts.append(adjoint(_through_left_vectors(g[2].mT, adjoint(vh), s, adjoint(u))))
    return conjugate(sum(parts[1:], parts[0]))


def _through_left_vectors(g: Array, u: Array, s: Array, vh: Array) -> Array:
    """With P = U* dA V, U turns by sym(P) / (s[j] - s[i]) + skew(P) / (s[j] + s[i]) and tilts by dA V / s."""
    inside = adjoint(u) @ g
    sums = s[..., None, :] + s[..., :, None]
    turn = (inside - adjoint(inside)) / 2
    left = u @ (turn * (reciprocal_gaps(s) + reciprocal_unless(negligible(sums, s[..., None, :]), sums)))
    if u.shape[-2] != u.shape[-1]:
        left = left + (g - u @ inside) * reciprocal_unless(negligible(s, s), s)[..., None, :]
    return left @ vh


def singular_values(a: Array) -> Array:
    return np.linalg.svd(a, compute_uv=False)


singular_triples = general(thin_svd, _svd_pullback)
values_alone = general(singular_values, lambda g, y, a: _svd_pullback((None, g, None), singular_triples(a), a))


def _with_kinks(s: Array) -> Array:
    """A singular value is a magnitude: like `abs`, it has the slope 0 at 0."""
    return sharing_ties(np.abs(s))


def spare_left_vectors(a: Array) -> Array:
    return np.linalg.svd(a)[0][..., a.shape[-1] :]


def spare_right_vectors(a: Array) -> Array:
    return np.conjugate(np.linalg.svd(a)[2][..., a.shape[-2] :, :]).mT


def _hermitian_svd(a: Array, compute_uv: bool) -> Any:
    if not compute_uv:
        return np.sort(np.abs(eigvalsh(a)))[..., ::-1]
    values, vectors = eigh(a)
    order = np.argsort(np.abs(values))[..., ::-1]
    values, u = np.take_along_axis(values, order, -1), np.take_along_axis(vectors, order[..., None, :], -1)
    return SVDResult(u, np.abs(values), adjoint(u * np.copysign(1, values)[..., None, :]))


@defines(np.linalg.svd)
def svd(a: Array, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False) -> Any:
    a = as_floating(a)
    if hermitian:
        return _hermitian_svd(a, compute_uv)
    if not compute_uv:
        return _with_kinks(values_alone(a))
    u, s, vh = singular_triples(a)
    rows, columns = a.shape[-2:]
    if is_complex(a):
        pivots = adjoint(vh[..., :1]) if rows >= columns else u[..., :1, :]
        u, vh = with_real_pivots(u, pivots), adjoint(with_real_pivots(adjoint(vh), pivots))
    u, vh = _defined_vectors(u, s, vh)
    if full_matrices and rows > columns:
        u = completed(u, spare_left_vectors, a)
    if full_matrices and rows < columns:
        vh = adjoint(completed(adjoint(vh), spare_right_vectors, a))
    return SVDResult(u, _with_kinks(s), vh)


defines(np.linalg.svdvals)(lambda x, /: svd(x, compute_uv=False))


def _is_dependent(r: Array) -> Array:
    """Which columns lie in the span of the earlier ones."""
    return np.abs(np.linalg.diagonal(r)) <= resolution(r) * length(r, (r.ndim - 2,))


def _qr_pullback(g: Any, y: Any, a: Array) -> Array:
    q, r = y
    by_q, by_r = (np.zeros_like(part) if seed is None else conjugate(seed) for seed, part in zip(g, y))
    mixed = np.triu(by_r) @ adjoint(r) - adjoint(q) @ by_q
    invertible = np.where(_is_dependent(r)[..., None, :], np.eye(r.shape[-1], dtype=r.dtype), r)
    return np.linalg.solve(invertible, adjoint(by_q + q @ hermitian_from(mixed, "U"))).mT


tall_qr = general(np.linalg.qr, _qr_pullback)


def spare_qr_columns(a: Array) -> Array:
    return np.linalg.qr(a, "complete")[0][..., a.shape[-1] :]


@defines(np.linalg.qr)
def qr(a: Array, mode: str = "reduced") -> Any:
    if mode not in ("reduced", "complete", "r"):
        raise refuse(
            f"numpy.linalg.qr cannot be differentiated with mode={mode!r}.", 'Use "reduced", "complete" or "r".'
        )
    a = as_floating(a)
    rows, columns = a.shape[-2:]
    q, r = tall_qr(a[..., :rows])
    is_spoiled = np.cumsum(_is_dependent(r), axis=-1) > 0  # each column of Q is built on the earlier ones
    q, r = _of_dependent_columns(q, is_spoiled[..., None, :]), _of_dependent_columns(r, is_spoiled[..., None, :])
    if rows < columns:
        r = np.concatenate([r, adjoint(q) @ a[..., rows:]], axis=-1)
    if mode == "complete" and rows > columns:
        q = completed(q, spare_qr_columns, a)
        r = np.concatenate([r, np.zeros_like(a[..., columns:, :])], axis=-2)
    return r if mode == "r" else QRResult(q, r)
