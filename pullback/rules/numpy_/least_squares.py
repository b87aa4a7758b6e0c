"""The pseudo-inverse and least squares. For a matrix without full rank, the derivative keeps the rank fixed."""

from typing import Any

import numpy as np

from ..arrays import asarray
from ..op import Array, Tracer, operand
from ..shaping import conjugate
from ..table import defines, general
from .degeneracy import reciprocal_unless
from .eigenproblems import hermitian_from
from .floating import adjoint, as_floating, real_dtype, squared_magnitude
from .norms import length
from .orthogonal_factors import svd


def _pinv_pullback(g: Array, p: Array, a: Array, rcond: Array) -> Array:
    """Golub and Pereyra's formula, in an order that never makes a square matrix of the longer side."""
    if a.shape[-2] < a.shape[-1]:
        return _pinv_pullback(g.mT, p.mT, a.mT, rcond).mT
    g, ph = conjugate(g), adjoint(p)
    beyond_range = adjoint(g) - a @ (p @ adjoint(g))
    within = p @ adjoint(g)
    return conjugate(beyond_range @ (p @ ph) + ph @ (within - within @ (p @ a) - g @ ph))


fixed_rank_inverse = general(np.linalg.pinv, _pinv_pullback, None)


def _rounding_level(a: Array) -> float:
    return float(np.finfo(a.dtype).eps) * max(a.shape[-2:])  # type: ignore[no-any-return]


def _pseudo_inverse(a: Array, rcond: Array) -> Array:
    """That formula holds if the singular values that are dropped are zero. Otherwise go through the vectors."""
    direct = fixed_rank_inverse(a, rcond)
    if not isinstance(rcond, Tracer) and np.all(rcond <= max(_rounding_level(a), 1e-15)):
        return direct
    u, s, vh = svd(a, full_matrices=False)
    is_dropped = s <= np.expand_dims(rcond, -1) * s[..., :1]
    truncates = np.any(is_dropped & (s > _rounding_level(a) * s[..., :1]), axis=-1)
    left, right = (np.where(is_dropped[..., None, :], 0, vectors) for vectors in (adjoint(vh), u))
    truncated = (left * reciprocal_unless(is_dropped, s)[..., None, :]) @ adjoint(right)
    return np.where(np.expand_dims(truncates, (-2, -1)), truncated, direct)


@defines(np.linalg.pinv)
def pinv(a: Array, rcond: Array = None, hermitian: bool = False, *, rtol: Array = ...) -> Array:
    a = as_floating(a)
    if rcond is None:
        rcond = 1e-15 if rtol is ... else _rounding_level(a) if rtol is None else rtol
    elif rtol is not ...:
        raise ValueError("`rtol` and `rcond` can't be both set.")
    return _pseudo_inverse(hermitian_from(a) if hermitian else a, operand(rcond))


@defines(np.linalg.lstsq)
def lstsq(a: Array, b: Array, rcond: float | None = None) -> tuple[Array, Array, Array, Array]:
    a, b = as_floating(a), as_floating(b)
    if a.ndim != 2 or b.ndim not in (1, 2) or a.shape[0] != b.shape[0]:
        raise np.linalg.LinAlgError("Incompatible dimensions")
    dtype = np.result_type(a.dtype, b.dtype)
    a, b = (asarray(x, np.result_type(x.dtype, float)) for x in (a, b))  # as NumPy, in double precision
    if rcond is None:
        rcond = _rounding_level(a)
    elif not 0 < rcond < 1:
        rcond = float(np.finfo(float).eps) / 2
    x, s = _pseudo_inverse(a, rcond) @ b, svd(a, compute_uv=False)
    rank = np.sum(s > rcond * s[:1], dtype=np.int32)
    squares = np.reshape(np.sum(squared_magnitude(a @ x - b), axis=0), -1)
    has_residuals = (rank == a.shape[1]) & (a.shape[0] > a.shape[1])
    real = np.finfo(dtype).dtype
    return asarray(x, dtype), asarray(squares, real)[: squares.shape[0] * has_residuals], rank, asarray(s, real)


def scaled_fit(design: Array, y: Array, weights: Array, rcond: float | None) -> tuple[Array, list[Any], Array]:
    """NumPy's polynomial fits: the coefficients, the diagnostics of `full=True`, and the weighted design."""
    y = as_floating(y)
    if design.ndim != 2 or y.ndim not in (1, 2) or y.shape[0] != design.shape[0]:
        raise TypeError("expected a vector x, and a vector or matrix y of the same length")
    if rcond is None:
        rcond = design.shape[0] * np.finfo(real_dtype(design)).eps
    if weights is not None:
        weights = asarray(weights)
        design, y = design * weights[:, None], (y.T * weights).T
    scale = length(design, (0,))
    scale = np.where(scale == 0, 1, scale)
    coefficients, *diagnostics = lstsq(design / scale, y, rcond)
    return (coefficients.T / scale).T, [*diagnostics, rcond], design
