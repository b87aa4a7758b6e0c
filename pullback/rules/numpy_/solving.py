"""Linear systems, inverses, determinants and the Cholesky factor."""

import numpy as np

from ..arrays import asarray
from ..elementary import require_real
from ..op import Array, Op, dtype_of, operand
from ..table import defines, general, on_values

SlogdetResult = type(np.linalg.slogdet(np.eye(1)))


def _solve_pullback(g: Array, x: Array, a: Array, b: Array) -> tuple[Array, Array]:
    db = solve(a.mT, g)
    return -db @ x.mT, db


def cofactors(a: Array) -> Array:
    """The derivative of the determinant. The SVD finds it for a singular matrix too."""
    if np.all(np.abs(np.linalg.det(a)) > 0):
        return np.linalg.det(a)[..., None, None] * np.linalg.inv(a).mT
    u, s, vh = np.linalg.svd(a)
    others = np.prod(np.where(np.eye(s.shape[-1], dtype=bool), 1, s[..., None, :]), axis=-1)
    return (np.linalg.det(u) * np.linalg.det(vh))[..., None, None] * np.conj((u * others[..., None, :]) @ vh)


def _cofactors_pullback(g: Array, y: Array, a: Array) -> Array:
    inverse_t = inverse(a).mT
    return np.sum(g * y, axis=(-2, -1), keepdims=True) * inverse_t - y @ g.mT @ inverse_t


def log_abs_det(a: Array) -> Array:
    return np.linalg.slogdet(a)[1]


def det_sign(a: Array) -> Array:
    return np.linalg.slogdet(a)[0]


def _cholesky_pullback(g: Array, factor: Array, a: Array) -> Array:
    require_real("numpy.linalg.cholesky", a)
    n = a.shape[-1]
    lower_with_half_diagonal = (np.tri(n) - 0.5 * np.eye(n)).astype(a.dtype)
    factor_inverse = inverse(factor)
    both = factor_inverse.mT @ (lower_with_half_diagonal * (factor.mT @ g)) @ factor_inverse
    return lower_with_half_diagonal * (both + both.mT)  # NumPy reads only the lower triangle


solve: Op = general(np.linalg.solve, joint=_solve_pullback)  # the right-hand side is always a matrix
inverse: Op = general(np.linalg.inv, lambda g, y, a: -y.mT @ g @ y.mT)
cofactors_op = general(cofactors, _cofactors_pullback)
determinant = general(np.linalg.det, lambda g, y, a: per_matrix(g) * cofactors_op(a))
log_determinant = general(log_abs_det, lambda g, y, a: per_matrix(g) * inverse(a).mT)
sign_of_determinant = Op("det_sign", det_sign, "discrete")
cholesky = general(np.linalg.cholesky, _cholesky_pullback)


def per_matrix(g: Array) -> Array:
    return g[..., None, None] if g.ndim else g


defines(np.linalg.inv)(lambda a: inverse(a))
defines(np.linalg.det)(lambda a: determinant(a))


@defines(np.linalg.solve)
def solve_system(a: Array, b: Array) -> Array:
    b = operand(b)
    return solve(a, b[:, None])[..., 0] if b.ndim == 1 else solve(a, b)


@defines(np.linalg.slogdet)
def slogdet(a: Array) -> Array:
    a = operand(a)
    logarithm = log_determinant(a)
    if dtype_of(a).kind != "c":
        return SlogdetResult(sign_of_determinant(a), logarithm)
    size = on_values(np.exp)(np.where(np.isfinite(logarithm), logarithm, 0) / max(a.shape[-1], 1))
    return SlogdetResult(np.sign(determinant(a / per_matrix(size))), logarithm)  # that determinant cannot overflow


@defines(np.linalg.cholesky)
def cholesky_factor(a: Array, /, *, upper: bool = False) -> Array:
    a = operand(a)
    return asarray(cholesky(a.mT).mT, order="C") if upper else cholesky(a)
